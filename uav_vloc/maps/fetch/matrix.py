"""A service's tiles at one zoom: where they lie, and which of them an area needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj

from uav_vloc.errors import InputError
from uav_vloc.maps.fetch.area import Area
from uav_vloc.maps.georeference import Georeference, coordinate_system

MERCATOR = "EPSG:3857"
_HALF_EQUATOR_M = math.pi * 6_378_137

TileXy = tuple[int, int]


@dataclass(frozen=True)
class Matrix:
    zoom: int
    crs: str
    left: float  # the top left corner and a pixel's side, in the units of the CRS
    top: float
    pixel: float
    tile_px: tuple[int, int]  # width and height; a server may send a multiple
    shape: tuple[int, int]  # rows and columns of tiles
    template: str  # the address, with {x} and {y} or {-y}, or with {bbox}
    northing_first: bool = False  # in {bbox}

    def url(self, x: int, y: int) -> str:
        (left, top), (right, bottom) = self.corner(x, y), self.corner(x + 1, y + 1)
        bbox = (bottom, left, top, right) if self.northing_first else (left, bottom, right, top)
        url = self.template.replace("{bbox}", ",".join(f"{edge:.10f}" for edge in bbox))
        for name, value in (("{x}", x), ("{y}", y), ("{-y}", self.shape[0] - 1 - y)):
            url = url.replace(name, str(value))
        return url

    def corner(self, x: int, y: int) -> tuple[float, float]:
        """A tile's top left."""
        width, height = self.tile_px
        return self.left + x * width * self.pixel, self.top - y * height * self.pixel

    def pixel_m(self, area: Area) -> float:
        steps_m = np.array([[0, 0], [1, 0], [0, 1]]) + area.corners_m.mean(axis=0)
        with np.errstate(invalid="ignore"):
            xy = self._tiles.to_pixels(area.grid, steps_m) * self.tile_px
        if not np.isfinite(xy).all():
            raise InputError("the area is outside the source's coordinate system")
        return float(abs(np.linalg.det(xy[1:] - xy[0])) ** -0.5)

    def tiles_under(self, area: Area) -> list[TileXy]:
        """Row by row."""
        outline_m = area.outline_m(self.pixel_m(area) * min(self.tile_px) / 64)
        x, y = np.floor(self._tiles.to_pixels(area.grid, outline_m) + 0.5).astype(int).T
        if np.abs(np.diff(x)).max() > 1:
            raise InputError("the area crosses longitude 180; fetch each side, and build from both")
        rows, columns = self.shape
        return [
            (column, row)
            for row in range(max(0, y.min()), min(rows, y.max() + 1))
            for column in range(max(0, x[y == row].min()), min(columns, x[y == row].max() + 1))
        ]

    @cached_property
    def _tiles(self) -> Georeference:
        """As a raster whose pixels are tiles."""
        width, height = np.multiply(self.tile_px, self.pixel)
        affine = np.array([[width, 0, self.left], [0, -height, self.top]])
        return Georeference(*coordinate_system(self.crs, "--source"), affine, self.shape)


@dataclass(frozen=True)
class Service:
    matrices: list[Matrix]
    attribution: str = ""  # what it says of itself


def world_matrix(zoom: int, template: str, tile_px: int, crs: str = MERCATOR) -> Matrix:
    """The pixels of the usual XYZ tiles at this zoom, in any coordinate system."""
    half = _HALF_EQUATOR_M / metres_a_unit(coordinate_system(crs, "--source")[0])
    count, pixel = 2**zoom * 256 // tile_px, half / 128 / 2**zoom
    template = template.replace("{z}", str(zoom))
    return Matrix(zoom, crs, -half, half, pixel, (tile_px, tile_px), (count, count), template)


def coarsest_within(matrices: Sequence[Matrix], area: Area, pixel_m: float) -> Matrix:
    """Failing that, the finest. They run from coarse to fine."""
    return next((matrix for matrix in matrices if matrix.pixel_m(area) <= pixel_m), matrices[-1])


def metres_a_unit(crs: pyproj.CRS) -> float:
    """As the OGC reckons it: a degree is one of the equator."""
    return crs.axis_info[0].unit_conversion_factor * (6_378_137 if crs.is_geographic else 1)


def northing_first(crs: pyproj.CRS) -> bool:
    first, second = (axis.direction for axis in crs.axis_info[:2])
    return first in ("north", "south") and second in ("east", "west")
