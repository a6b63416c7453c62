"""Correlation of small cell arrays with a large one, through cached spectra of its tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

MAX_TEMPLATE_CELLS = 56
POOL = 4  # the search runs on cells averaged 4 x 4, and finds as much as on 2 x 2
_SPAN = MAX_TEMPLATE_CELLS // POOL
_LONGEST_STEP = 64 - _SPAN
_TILES_AT_ONCE = 24
_PEAK_SPACING = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Peak:
    """A template laid on the image with its top left cell at (x, y), which may be outside."""

    template: int
    x: int
    y: int
    score: float  # the sum of the products of the cells


class Correlator:
    """Searches one image, given `pooled`. A template's middle may lie anywhere on it."""

    def __init__(self, coarse: NDArray) -> None:
        self._coarse = coarse
        self._steps = [_even_step(side) for side in coarse.shape[:2]]
        self._tile = [fft.next_fast_len(step + _SPAN, True) for step in self._steps]
        starts = map(range, (0, 0), coarse.shape, self._steps)
        corners = [(x - _SPAN // 2, y - _SPAN // 2) for y, x in product(*starts)]
        self._groups = [
            corners[start : start + _TILES_AT_ONCE]
            for start in range(0, len(corners), _TILES_AT_ONCE)
        ]
        self._kept: dict[int, NDArray] = {}

    @property
    def kept_bytes(self) -> int:
        return sum(spectra.nbytes for spectra in self._kept.values())

    def forget(self) -> None:
        self._kept.clear()

    def peaks(self, templates: Sequence[NDArray], count: int, keep_bytes: int) -> list[Peak]:
        """Each template's `count` best separate places, scored on pooled cells.

        Templates are (h, w, C) with sides of at most MAX_TEMPLATE_CELLS. Spectra are kept for the
        next call up to `keep_bytes`; the rest are computed again.
        """
        found: list[list[Peak]] = [[] for _ in templates]
        small = [pooled(template) for template in templates]
        # Each template sits in the middle of one common square.
        insets = [((_SPAN - t.shape[1]) // 2, (_SPAN - t.shape[0]) // 2) for t in small]
        filters = self._filters(
            [crop(t, -x, -y, _SPAN, _SPAN) for t, (x, y) in zip(small, insets, strict=True)]
        )
        down, across = self._steps
        for corners, spectra in self._spectra(keep_bytes):
            rows = fft.ifft(filters @ spectra, axis=0, overwrite_x=True)[:down]
            surfaces = fft.irfft(rows, self._tile[1], axis=1)[:, :across].transpose(2, 3, 0, 1)
            for index, (inset_x, inset_y) in enumerate(insets):
                for row, column, score in summits(surfaces[index].reshape(-1, across), count):
                    x, y = corners[row // down]
                    x, y = x + column + inset_x, y + row % down + inset_y
                    found[index].append(Peak(index, x * POOL, y * POOL, score * POOL**2))
        return [p for peaks in found for p in sorted(peaks, key=lambda p: -p.score)[:count]]

    def _filters(self, squares: Sequence[NDArray]) -> NDArray:
        """Conjugate spectra (v, u, template, C). By matrices, which skip the padding."""
        height, width = self._tile
        stack = np.stack(squares, 2)
        rows = _waves(width)[: width // 2 + 1] @ stack.reshape(_SPAN, _SPAN, -1)
        return (_waves(height) @ rows.reshape(_SPAN, -1)).reshape(height, -1, *stack.shape[2:])

    def _spectra(self, keep_bytes: int) -> Iterator[tuple[list[tuple[int, int]], NDArray]]:
        for index, corners in enumerate(self._groups):
            spectra = self._kept.get(index)
            if spectra is None:
                tiles = [crop(self._coarse, x, y, *self._tile[::-1]) for x, y in corners]
                spectra = fft.rfft2(np.stack(tiles, 3), axes=(0, 1))
                if self.kept_bytes + spectra.nbytes <= keep_bytes:
                    self._kept[index] = spectra
            yield corners, spectra


def _even_step(side: int) -> int:
    return max(1, -(-side // max(1, -(-side // _LONGEST_STEP))))


@cache
def _waves(length: int) -> NDArray:
    return np.exp(2j * np.pi * np.outer(range(length), range(_SPAN)) / length).astype("F")


def pooled(cells: NDArray) -> NDArray[np.float32]:
    """The mean of each POOL x POOL cells, taking those beyond the rim as zero."""
    height, width = pooled_shape(cells.shape)
    rows = crop(cells, 0, 0, width * POOL, height * POOL).reshape(height, POOL, -1).sum(1)
    return np.full(POOL, POOL**-2, np.float32) @ rows.reshape(height, width, POOL, -1)


def pooled_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    return -(-shape[0] // POOL), -(-shape[1] // POOL)


def crop(image: NDArray, x: int, y: int, width: int, height: int) -> NDArray[np.float32]:
    """A window that is zero where it leaves the image."""
    window = np.zeros((height, width, *image.shape[2:]), np.float32)
    left, top = max(x, 0), max(y, 0)
    inside = image[top : max(y + height, 0), left : max(x + width, 0)]
    window[top - y : top - y + inside.shape[0], left - x : left - x + inside.shape[1]] = inside
    return window


def shifted_scores(template: NDArray, window: NDArray) -> NDArray:
    """(dy, dx): the sum of the products of the cells, at every shift that fits the window."""
    height, width, channels = template.shape
    # With rows as long as the window's, each shift is one dot product of unbroken runs.
    length = ((height - 1) * window.shape[1] + width) * channels
    run = crop(template, 0, 0, window.shape[1], height).ravel()[:length]
    shape = (window.shape[0] - height + 1, window.shape[1] - width + 1, 1, length)
    window = np.ascontiguousarray(window)
    runs = np.ndarray(shape, window.dtype, window, 0, (*window.strides[:2], 0, window.itemsize))
    return (runs @ run)[..., 0]


def block_scores(blocks: NDArray, windows: NDArray) -> NDArray:
    """(dy, dx, N): `shifted_scores` of many small squares (N, b, b, C) in (N, w, w, C)."""
    count, side, _, channels = blocks.shape
    pairs = windows.reshape(count, -1, channels) @ blocks.reshape(count, -1, channels).swapaxes(
        1, 2
    )
    adder = _adder(side, windows.shape[1])
    return (adder.reshape(len(adder) ** 2, -1) @ pairs.reshape(count, -1).T).reshape(
        len(adder), len(adder), count
    )


@cache
def _adder(side: int, window_side: int) -> NDArray:
    """(dy, dx, window y, x, block y, x): 1 where the two cells meet at that shift."""
    shift, at, cell = np.ogrid[: window_side - side + 1, :window_side, :side]
    meet = (at == shift + cell).astype(np.float32)
    return np.einsum("ayi,bxj->abyxij", meet, meet).copy()


def summits(surface: NDArray, count: int) -> Iterator[tuple[int, int, float]]:
    """Row, column and score of the highest separate places that score above zero."""
    flat = surface.ravel()
    summits = np.flatnonzero((surface >= cv2.dilate(surface, _PEAK_SPACING)) & (surface > 1e-3))
    if len(summits) > count:
        summits = summits[np.argpartition(-flat[summits], count)[:count]]
    for index in summits[np.argsort(-flat[summits])].tolist():
        yield index // surface.shape[1], index % surface.shape[1], float(flat[index])
