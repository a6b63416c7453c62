"""Scores for each place where a template's cells (h, w, C) fit inside an image's (H, W, C).

A score map is (H - h + 1, W - w + 1), indexed by the template's top left cell.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from uav_vloc.matching.qatm import BETA, best_log_quality

_TINY = 1e-6
_CHANNELS_AT_ONCE = 16


def standardised(
    template_cells: NDArray, image_cells: NDArray, *, overwrite: bool = False
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """QATM's pre-processing: each channel to mean 0 and spread 1 over both, then unit cells."""
    both = template_cells, image_cells
    count = sum(cells.shape[0] * cells.shape[1] for cells in both)
    mean = sum(cells.sum((0, 1), np.float64) for cells in both) / count
    template, image = (
        np.subtract(cells, mean, out=cells if overwrite else None, dtype=np.float32)
        for cells in both
    )
    squares = (np.einsum("yxc,yxc->yc", c, c).sum(0, np.float64) for c in (template, image))
    spread = np.sqrt(sum(squares) / count).astype(np.float32)
    for cells in (template, image):
        cells /= np.maximum(spread, _TINY)  # some channels never fire
        cells /= np.maximum(np.sqrt(np.einsum("yxc,yxc->yx", cells, cells)), _TINY)[..., None]
    return template, image


def cell_quality(
    template_cells: NDArray, image_cells: NDArray, beta: float = BETA, power: float = 1.0
) -> NDArray:
    """(H, W): each image cell's best match quality D, raised to `power`.

    Cells are at most 1 long, as `standardised` leaves them.
    """
    channels = template_cells.shape[2]
    log_quality = best_log_quality(
        template_cells.reshape(-1, channels), image_cells.reshape(-1, channels), beta
    )
    return np.exp(power * log_quality, dtype=np.float64).reshape(image_cells.shape[:2])


def qatm_heat(
    template_cells: NDArray, image_cells: NDArray, beta: float = BETA, power: float = 1.0
) -> NDArray:
    """QATM as published: the sum of `cell_quality` over the window."""
    height, width = template_cells.shape[:2]
    quality = cell_quality(template_cells, image_cells, beta, power)
    sums = np.pad(quality, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
    columns = sums[height:] - sums[:-height]
    return columns[:, width:] - columns[:, :-width]


def correlation_heat(template_cells: NDArray, image_cells: NDArray) -> NDArray:
    """The mean dot product of each template cell with the image cell under it."""
    height, width, channels = template_cells.shape
    rows, columns = image_cells.shape[:2]
    size = fft.next_fast_len(rows), fft.next_fast_len(columns, real=True)
    spectrum = np.zeros((size[0], size[1] // 2 + 1), np.complex128)
    for start in range(0, channels, _CHANNELS_AT_ONCE):
        template, image = (
            fft.rfft2(cells[..., start : start + _CHANNELS_AT_ONCE], size, axes=(0, 1))
            for cells in (template_cells, image_cells)
        )
        spectrum += np.einsum("yxc,yxc->yx", template.conj(), image)
    return fft.irfft2(spectrum, size)[: rows - height + 1, : columns - width + 1] / (height * width)


def z_scored(heat: NDArray) -> NDArray:
    return (heat - heat.mean()) / (heat.std() or 1.0)


def summit_xy(heat: NDArray) -> tuple[float, float]:
    """The highest place, between cells: the top of a parabola along each axis."""
    y, x = divmod(int(heat.argmax()), heat.shape[1])
    return _vertex(heat[y], x), _vertex(heat[:, x], y)


def _vertex(scores: NDArray, best: int) -> float:
    if not 0 < best < len(scores) - 1:
        return best
    fall_before, fall_after = scores[best] - scores[[best - 1, best + 1]]
    # `best` is the first of equals, so the fall before it is not zero.
    return best + float((fall_before - fall_after) / (fall_before + fall_after)) / 2
