"""The place index's rival: the map's own cells, pooled and correlated with the view's."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from uav_vloc.maps.built import Level
from uav_vloc.maps.places import STEP_PX
from uav_vloc.nets.layers import CELL_PX


class PooledCells:
    """Scores each place by the best correlation within half a step of it."""

    def __init__(self, level: Level, east_north_m: NDArray, pool: int) -> None:
        self._pool = pool
        cells = self._pooled(level.descriptors)
        self._size = [fft.next_fast_len(side, real=True) for side in cells.shape[:2]]
        self.spectra = fft.rfft2(cells, self._size, axes=(0, 1))
        # Even sides put a view's middle between cells, half a cell before the one that is scored.
        xy = np.rint(level.cells.coarser(pool).to_pixels(east_north_m) + 0.5).astype(int)
        self._x, self._y = np.minimum(xy, np.subtract(cells.shape[1::-1], 1)).T
        self._catchment = np.ones((STEP_PX // (CELL_PX * pool),) * 2, np.uint8)

    def scores(self, view_cells: NDArray) -> NDArray:
        cells = self._pooled(view_cells)
        rows = fft.rfft(cells, self._size[1], axis=1)
        spectra = fft.fft(rows, self._size[0], axis=0, overwrite_x=True)
        np.conjugate(spectra, out=spectra)
        by_corner = fft.irfft2(np.einsum("yxc,yxc->yx", spectra, self.spectra), self._size)
        by_middle = np.roll(by_corner, np.floor_divide(cells.shape[:2], 2), (0, 1))
        return cv2.dilate(by_middle, self._catchment)[self._y, self._x]

    def _pooled(self, cells: NDArray) -> NDArray:
        pool = self._pool
        rows, columns = (max(side // pool, 1) for side in cells.shape[:2])
        whole = cells[: rows * pool, : columns * pool].astype(np.float32)
        return whole.reshape(rows, pool, columns, pool, -1).mean((1, 3))
