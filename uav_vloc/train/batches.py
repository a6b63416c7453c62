"""What each training step sees: pairs, and the patches of their views that are to be placed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uav_vloc.nets.layers import CELL_PX
from uav_vloc.train.augment import Pair, make_pair

Dates = Sequence[NDArray]  # co-registered BGR images of one place


class Kind(NamedTuple):
    side_cells: int
    per_pair: int
    of_detail: bool
    sharpness: float  # of its softmax, to start with


class Patches(NamedTuple):
    cells: Tensor  # (N, side, side): positions among all the cells of the batch's views
    pair: Tensor  # (N,)
    truth_cells: Tensor  # (N, 2): x and y of the first cell in the pair's map


class Batch(NamedTuple):
    maps: Tensor
    views: Tensor
    valid: Tensor  # (B, 1, h, w), of the views' cells
    patches: list[Patches]  # one of each kind


def draw_batch(
    places: Sequence[Dates], shares: NDArray, pairs: int, kinds: Sequence[Kind], step: int
) -> Batch:
    """The step's number fixes its batch, whichever process draws it."""
    rng = np.random.default_rng(step)
    turn_deg = rng.uniform(0, 360)  # shared, so that parallel streets are hard negatives
    chosen = rng.choice(len(places), pairs, p=shares)
    return batch_of([make_pair(places[index], turn_deg, rng) for index in chosen], kinds, rng)


def batch_of(pairs: Sequence[Pair], kinds: Sequence[Kind], rng: np.random.Generator) -> Batch:
    valid = np.stack([pair.view_valid[2::CELL_PX, 2::CELL_PX] for pair in pairs])
    map_from_view_px = np.stack([pair.map_from_view_px for pair in pairs])
    return Batch(
        torch.from_numpy(np.stack([pair.map_input for pair in pairs])).bfloat16(),
        torch.from_numpy(np.stack([pair.view_input for pair in pairs])).bfloat16(),
        torch.from_numpy(valid[:, None]).float(),
        [_patches(valid, map_from_view_px, kind, rng) for kind in kinds],
    )


def _patches(
    valid: NDArray, map_from_view_px: NDArray, kind: Kind, rng: np.random.Generator
) -> Patches:
    side, half = kind.side_cells, kind.side_cells // 2
    starts = np.argwhere(valid[:, half : valid.shape[1] - half, half : valid.shape[2] - half])
    pair, row, column = starts[rng.choice(len(starts), kind.per_pair * len(valid), False)].T
    numbers = np.arange(valid.size).reshape(valid.shape)
    cells = np.lib.stride_tricks.sliding_window_view(numbers, (side, side), (1, 2))
    middle_px = (CELL_PX * side - 1) / 2
    view_px = np.stack([column * CELL_PX + middle_px, row * CELL_PX + middle_px, 0 * row + 1], 1)
    truth = (np.einsum("nij,nj->ni", map_from_view_px[pair], view_px) - middle_px) / CELL_PX
    return Patches(
        torch.tensor(cells[pair, row, column]), torch.tensor(pair), torch.tensor(truth).float()
    )
