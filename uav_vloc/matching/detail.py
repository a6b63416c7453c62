"""What cells say of layout, once the kind of ground that they share is taken out."""

import cv2
import numpy as np
from numpy.typing import NDArray

NEIGHBOURHOOD_CELLS = 9
FAINT_ENERGY = 0.03  # detail weaker than this is not raised to full length
_WHITENING_FLOOR = 0.2


def imaged(cells: NDArray) -> NDArray[np.bool_]:
    """Which cells (..., C) show something: the others are zero. One channel tells."""
    return cells[..., 0] != 0


def detail(cells: NDArray) -> NDArray[np.float32]:
    """Cells (H, W, C) less their neighbourhood's mean, at about unit length. Zero ones stay so.

    Forest matches any forest and a street any street; their detail matches only the same one.
    """
    valid = imaged(cells)
    share = valid / np.maximum(_box(valid.astype(np.float32)), 1e-6)
    return _unit(cells - _box(cells) * share[..., None], FAINT_ENERGY)


def whitened(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    """Evens out the channels over both, so that a pattern that fills them counts only once."""
    flats = [cells.reshape(-1, cells.shape[-1]) for cells in (first, second)]
    covariance = (flats[0].T @ flats[0] + flats[1].T @ flats[1]) / sum(map(len, flats))
    floor = _WHITENING_FLOOR * covariance.diagonal().mean() + 1e-9
    root = np.linalg.cholesky(covariance + np.eye(len(covariance), dtype=np.float32) * floor)
    whitening = cv2.invert(root)[1].T
    even, evener = (_unit(flat @ whitening, 1.0) for flat in flats)
    return even.reshape(first.shape), evener.reshape(second.shape)


def _unit(cells: NDArray, faint_energy: float) -> NDArray:
    return cells / np.sqrt(np.einsum("...c,...c->...", cells, cells) + faint_energy)[..., None]


def _box(values: NDArray) -> NDArray:
    return cv2.blur(values, (NEIGHBOURHOOD_CELLS,) * 2, borderType=cv2.BORDER_CONSTANT)
