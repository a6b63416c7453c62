"""Correlation of small cell arrays with a large one, through cached spectra of its tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

MAX_TEMPLATE_CELLS = 56
_POOL = 2  # the search runs on cells averaged 2 x 2, at a quarter of the cost
_TILE = 96
_SPAN = MAX_TEMPLATE_CELLS // _POOL
_STEP = _TILE - _SPAN
_TILES_AT_ONCE = 12
_PEAK_SPACING = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Peak:
    """A template laid on the image with its top left cell at (x, y), which may be outside."""

    template: int
    x: int
    y: int
    score: float  # the sum of the products of the cells


class Correlator:
    """Searches one (H, W, C) image. A template's middle may lie anywhere on it."""

    def __init__(self, image: NDArray) -> None:
        self._image = image
        rows, columns = (range(0, -(-side // _POOL), _STEP) for side in image.shape[:2])
        corners = [(x - _SPAN // 2, y - _SPAN // 2) for y in rows for x in columns]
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

        Templates are (h, w, C) with even sides of at most MAX_TEMPLATE_CELLS. Spectra are kept
        for the next call up to `keep_bytes`; the rest are computed again.
        """
        found: list[list[Peak]] = [[] for _ in templates]
        # Each template sits in the middle of one common square.
        insets = [
            ((_SPAN - t.shape[1] // _POOL) // 2, (_SPAN - t.shape[0] // _POOL) // 2)
            for t in templates
        ]
        squares = np.stack(
            [
                crop(_pooled(t), -x, -y, _SPAN, _SPAN)
                for t, (x, y) in zip(templates, insets, strict=True)
            ],
            2,
        )
        filters = fft.fft(fft.rfft(squares, _TILE, axis=1), _TILE, axis=0, overwrite_x=True)
        np.conjugate(filters, out=filters)
        for corners, spectra in self._spectra(keep_bytes):
            products = np.ascontiguousarray((filters @ spectra).transpose(2, 3, 0, 1))
            rows = fft.ifft(products, axis=2, overwrite_x=True)[:, :, :_STEP]
            surfaces = np.ascontiguousarray(fft.irfft(rows, _TILE, axis=3)[..., :_STEP])
            for index, (surface, (inset_x, inset_y)) in enumerate(
                zip(surfaces, insets, strict=True)
            ):
                for row, column, score in summits(surface.reshape(-1, _STEP), count):
                    x, y = corners[row // _STEP]
                    x, y = x + column + inset_x, y + row % _STEP + inset_y
                    found[index].append(Peak(index, x * _POOL, y * _POOL, score * _POOL**2))
        return [p for peaks in found for p in sorted(peaks, key=lambda p: -p.score)[:count]]

    def _spectra(self, keep_bytes: int) -> Iterator[tuple[list[tuple[int, int]], NDArray]]:
        for index, corners in enumerate(self._groups):
            spectra = self._kept.get(index)
            if spectra is None:
                side = _TILE * _POOL
                tiles = [
                    _pooled(crop(self._image, x * _POOL, y * _POOL, side, side)) for x, y in corners
                ]
                spectra = fft.rfft2(np.stack(tiles, 3), axes=(0, 1))
                if self.kept_bytes + spectra.nbytes <= keep_bytes:
                    self._kept[index] = spectra
            yield corners, spectra


def crop(image: NDArray, x: int, y: int, width: int, height: int) -> NDArray[np.float32]:
    """A window that is zero where it leaves the image."""
    window = np.zeros((height, width, *image.shape[2:]), np.float32)
    left, top = max(x, 0), max(y, 0)
    inside = image[top : max(y + height, 0), left : max(x + width, 0)]
    window[top - y : top - y + inside.shape[0], left - x : left - x + inside.shape[1]] = inside
    return window


def shifted_products(template: NDArray, window: NDArray) -> NDArray:
    """(dy, dx, h, w): each template cell times the window's cell, at every shift that fits."""
    shifts = np.lib.stride_tricks.sliding_window_view(window, template.shape)[:, :, 0]
    return np.einsum("abyxc,yxc->abyx", shifts, template)


def _pooled(cells: NDArray) -> NDArray:
    rows = cells[::2] + cells[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / _POOL**2


def summits(surface: NDArray, count: int) -> Iterator[tuple[int, int, float]]:
    """Row, column and score of the highest separate places that score above zero."""
    flat = surface.ravel()
    summits = np.flatnonzero((surface >= cv2.dilate(surface, _PEAK_SPACING)) & (surface > 1e-3))
    for index in summits[np.argsort(-flat[summits])[:count]].tolist():
        yield index // surface.shape[1], index % surface.shape[1], float(flat[index])
