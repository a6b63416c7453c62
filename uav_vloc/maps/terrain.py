"""Ground elevation under the map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates

from uav_vloc.geometry.geodesy import PixelGrid

PLAUSIBLE_AMSL_M = (-500, 9000)


@dataclass(frozen=True)
class Terrain:
    pixels: PixelGrid
    amsl_m: NDArray  # (H, W) float32, finite everywhere

    def elevation_amsl_m(self, east_north_m: ArrayLike) -> NDArray:
        """Maps (..., 2) to (...). Beyond the rim the ground stays at the rim's height."""
        xy = self.pixels.to_pixels(east_north_m)
        rows_columns = xy.reshape(-1, 2).T[::-1]
        values = map_coordinates(self.amsl_m, rows_columns, order=1, mode="nearest")
        return values.reshape(xy.shape[:-1])

    @cached_property
    def range_amsl_m(self) -> tuple[float, float]:
        return float(np.min(self.amsl_m)), float(np.max(self.amsl_m))
