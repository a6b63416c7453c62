"""What the tracker's training pairs are made from: shots of real targets, cut-outs and ground."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.nets.anchors import Layout, middle_px
from uav_vloc.track.boxes import Box, crop

MOST_SHOTS = 20_000  # 5 GB at most
_MOST_CUTOUTS = 2000
_MOST_GROUNDS = 500
_SHOT = Layout(96, 288, 0, 0)  # room for a search crop that is off centre
_GROUND_PX = 1280
_CUTOUT_PX = 64
_READERS = 16


class Labelled(Protocol):
    @property
    def boxes(self) -> NDArray:
        """(N, 4); NaN where the target is absent."""

    def images(self, wanted: Sequence[int]) -> Iterable[NDArray]: ...


class Shot(NamedTuple):
    bgr: NDArray  # centred on the target
    size_px: NDArray


@dataclass(frozen=True)
class Stock:
    shots: list[list[Shot]]  # by sequence, in order of time
    cutouts: list[list[NDArray]]  # likewise; BGRA
    grounds: list[NDArray]


def take_stock(sequences: Sequence[Labelled], grounds: Sequence[NDArray]) -> Stock:
    """Large sets are thinned evenly, to MOST_SHOTS frames."""
    sequences = _thinned(sequences, MOST_SHOTS // 2)
    with ThreadPoolExecutor(_READERS) as pool:
        taken = pool.map(partial(_take, sequences), range(len(sequences)))
        progress = tqdm(taken, "reading", len(sequences), leave=False, disable=None)
        shots, cutouts, frames = zip(*progress, strict=True)
    if not any(shots):
        raise InputError("no sequence has a frame with a box")
    return Stock(
        list(filter(None, shots)), list(filter(None, cutouts)), [*chain(*frames), *grounds]
    )


def _take(sequences: Sequence[Labelled], number: int) -> tuple[list[Shot], list, list[NDArray]]:
    """One sequence's share of the shots, cut-outs and ground."""
    share = partial(_share, number, len(sequences))
    shots, frames = _read(sequences[number], share(MOST_SHOTS), share(_MOST_GROUNDS))
    cutouts = map(_cut_out, _thinned(shots[::2], share(_MOST_CUTOUTS)))
    return shots, [cutout for cutout in cutouts if cutout is not None], frames


def _share(number: int, among: int, total: int) -> int:
    """One of several whole shares that add up to the total. The first is never empty."""
    return -total * number // among - -total * (number + 1) // among


def _read(
    sequence: Labelled, most_shots: int, most_frames: int
) -> tuple[list[Shot], list[NDArray]]:
    wanted = _thinned(np.flatnonzero(sequence.boxes[:, 2] > 0).tolist(), most_shots)
    for_ground = _thinned(wanted[::10], most_frames)
    shots, frames = [], []
    for index, bgr in zip(wanted, sequence.images(wanted), strict=True):
        box = Box(*sequence.boxes[index])
        step_px = _SHOT.step_px(box.size_px)
        shot_bgr = crop(bgr, box.centre_px, step_px, _SHOT.search_px)
        shots.append(Shot(shot_bgr, box.size_px / step_px))
        if index in for_ground:
            shrink = min(1.0, _GROUND_PX / max(bgr.shape))
            frames.append(cv2.resize(bgr, None, None, shrink, shrink, cv2.INTER_AREA))
    return shots, frames


def centre_of(shot: Shot) -> NDArray:
    return np.full(2, middle_px(len(shot.bgr)) + 0.5)


def _cut_out(shot: Shot) -> NDArray | None:
    """GrabCut's mask of the target; None unless it spans the labelled box."""
    side_px = 3 * _CUTOUT_PX // 2
    step_px = shot.size_px.max() / _CUTOUT_PX
    bgr = crop(shot.bgr, centre_of(shot), step_px, side_px)
    size_px = np.maximum(shot.size_px / step_px, 4)
    box = Box.around(np.full(2, middle_px(side_px) + 0.5), size_px)
    labels = np.zeros((side_px, side_px), np.uint8)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    x, y, w, h = map(round, box)
    labels[y : y + h, x : x + w] = cv2.GC_PR_FGD
    # Without a core that is surely the target, it gives up the whole of a faint one.
    labels[y + h // 3 : y + h - h // 3, x + 2 * w // 5 : x + w - 2 * w // 5] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(bgr, labels, (x, y, w, h), *models, 2, cv2.GC_INIT_WITH_MASK)
    mask = (labels & cv2.GC_FGD) * 255
    x, y, w, h = cv2.boundingRect(mask)
    if min((w, h) / size_px) < 0.7 or np.count_nonzero(mask) < 0.2 * size_px.prod():
        return None
    return np.dstack([bgr, mask])[y : y + h, x : x + w].copy()


def _thinned(items: Sequence, most: int) -> list:
    return [items[i] for i in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
