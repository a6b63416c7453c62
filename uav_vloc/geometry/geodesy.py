"""The local metric grid that maps are warped to, and its relation to WGS 84 and true north."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj
from numpy.typing import ArrayLike, NDArray

_WGS84 = pyproj.Geod(ellps="WGS84")


@dataclass(frozen=True)
class LocalGrid:
    """East and north metres from an origin: transverse Mercator, true to scale at the origin."""

    origin_lat_deg: float
    origin_lon_deg: float

    @property
    def proj(self) -> str:
        """The grid as a PROJ string, which GDAL takes as a CRS."""
        return (
            f"+proj=tmerc +lat_0={self.origin_lat_deg:.10f} +lon_0={self.origin_lon_deg:.10f} "
            "+k=1 +datum=WGS84 +units=m"
        )

    @cached_property
    def projection(self) -> pyproj.Proj:
        return pyproj.Proj(self.proj)

    def to_east_north_m(self, lat_deg: float, lon_deg: float) -> tuple[float, float]:
        return self.projection(lon_deg, lat_deg)

    def to_lat_lon_deg(self, east_m: float, north_m: float) -> tuple[float, float]:
        lon_deg, lat_deg = self.projection(east_m, north_m, inverse=True)
        return lat_deg, lon_deg

    def convergence_deg(self, east_m: float, north_m: float) -> float:
        """The true bearing of grid north at a point: true yaw = grid yaw + convergence."""
        lat_deg, lon_deg = self.to_lat_lon_deg(east_m, north_m)
        ahead_lat_deg, ahead_lon_deg = self.to_lat_lon_deg(east_m, north_m + 10)
        return _WGS84.inv(lon_deg, lat_deg, ahead_lon_deg, ahead_lat_deg)[0]


@dataclass(frozen=True)
class PixelGrid:
    """North-up square pixels on a LocalGrid. Pixel (0, 0) is the centre of the top left one."""

    west_m: float  # outer edges of the top left pixel
    north_m: float
    pixel_m: float

    def to_east_north_m(self, pixels: ArrayLike) -> NDArray:
        """Maps (..., 2) x, y to (..., 2) east, north."""
        steps = (np.asarray(pixels) + 0.5) * (self.pixel_m, -self.pixel_m)
        return np.add(steps, (self.west_m, self.north_m))

    def to_pixels(self, east_north_m: ArrayLike) -> NDArray:
        """The inverse of `to_east_north_m`."""
        offsets_m = np.subtract(east_north_m, (self.west_m, self.north_m))
        return offsets_m / (self.pixel_m, -self.pixel_m) - 0.5

    def coarser(self, factor: float) -> "PixelGrid":
        """Larger pixels from the same corner."""
        return PixelGrid(self.west_m, self.north_m, self.pixel_m * factor)

    def shifted(self, x_px: float, y_px: float) -> "PixelGrid":
        """The grid of a crop whose top left pixel is this one's (x, y)."""
        return PixelGrid(
            self.west_m + x_px * self.pixel_m, self.north_m - y_px * self.pixel_m, self.pixel_m
        )


def offset_east_north_m(
    from_lat_lon_deg: tuple[float, float], to_lat_lon_deg: tuple[float, float]
) -> NDArray:
    """Metres to true east and north along the geodesic between two points."""
    bearing_deg, _, distance_m = _WGS84.inv(*from_lat_lon_deg[::-1], *to_lat_lon_deg[::-1])
    return distance_m * np.array([np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))])
