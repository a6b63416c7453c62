"""Where a raster's pixels lie on the Earth."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyproj
from numpy.typing import ArrayLike, NDArray
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid, offset_east_north_m
from uav_vloc.maps.dataset import prj_file


class UnreferencedError(InputError):
    """A raster that does not say where it is."""


@dataclass(frozen=True)
class Georeference:
    """Pixel (0, 0) is the centre of the top left one.

    Every CRS goes by way of WGS 84 in pyproj, so that all users see one datum shift.
    """

    crs: pyproj.CRS
    to_wgs84: pyproj.Transformer
    affine: NDArray  # (2, 3), from pixel corners to the CRS
    shape: tuple[int, int]

    @classmethod
    def of(cls, dataset: DatasetReader, path: Path, crs: str | None = None) -> "Georeference":
        """`crs` is for a raster that declares none."""
        if dataset.transform.is_identity or dataset.transform.is_degenerate:
            if dataset.gcps[0] or dataset.rpcs:
                raise UnreferencedError(f"{path}: has only control points; rectify it by gdalwarp")
            raise UnreferencedError(f"{path}: is not georeferenced, and has no world file")
        if dataset.crs:
            system = coordinate_system(dataset.crs.to_wkt(version="WKT2_2019"), str(path))
        elif prj := prj_file(path):
            system = coordinate_system(prj.read_text("utf-8-sig", "replace"), str(prj))
        elif crs:
            system = coordinate_system(crs, f"--crs {crs}")
        else:
            raise UnreferencedError(
                f"{path}: names no coordinate system; put a .prj file beside it, "
                "or give one to `uav-vloc map build --crs`"
            )
        place = cls(*system, np.reshape(dataset.transform[:6], (2, 3)), dataset.shape)
        lon_deg, lat_deg = place.outline_lon_lat_deg().T
        if not (np.all(np.abs(lat_deg) <= 91) and np.all(np.abs(lon_deg) <= 361)):
            raise InputError(f"{path}: its coordinates are not on the Earth in {place.crs.name}")
        return place

    def to_lon_lat_deg(self, pixels: ArrayLike) -> NDArray:
        """Maps (..., 2) x, y to (..., 2) longitude, latitude."""
        xy = self._to_crs(pixels)
        return np.stack(self.to_wgs84.transform(xy[..., 0], xy[..., 1]), axis=-1)

    def to_pixels(self, grid: LocalGrid, east_north_m: NDArray) -> NDArray:
        """Maps (..., 2) on a local grid to (..., 2) x, y."""
        lon_lat_deg = grid.projection(east_north_m[..., 0], east_north_m[..., 1], inverse=True)
        x, y = self.to_wgs84.transform(*lon_lat_deg, direction="INVERSE")
        if self.crs.is_geographic:  # longitudes may run past 180
            x += 360 * np.round((self._to_crs(self._centre_px)[0] - x) / 360)
        offsets = np.stack([x, y], axis=-1) - self.affine[:, 2]
        return offsets @ np.linalg.inv(self.affine[:, :2]).T - 0.5

    def outline_lon_lat_deg(self) -> NDArray:
        """(N, 2) points that span the raster, out to its edges, which may be curved."""
        x, y = (np.linspace(0, side, 9) - 0.5 for side in self.shape[::-1])
        return self.to_lon_lat_deg(np.dstack(np.meshgrid(x, y)).reshape(-1, 2))

    def outline_east_north_m(self, grid: LocalGrid) -> NDArray:
        return np.stack(grid.projection(*self.outline_lon_lat_deg().T), axis=-1)

    def pixel_sides_m(self) -> NDArray:
        """The true ground length of a step in x and in y, at the centre."""
        centre, *ends = self.to_lon_lat_deg(self._centre_px + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.linalg.norm([offset_east_north_m(centre[::-1], e[::-1]) for e in ends], axis=1)

    @property
    def _centre_px(self) -> NDArray:
        return (np.array(self.shape[::-1]) - 1) / 2

    def _to_crs(self, pixels: ArrayLike) -> NDArray:
        return np.add(pixels, 0.5) @ self.affine[:, :2].T + self.affine[:, 2]


def coordinate_system(text: str, origin: str) -> tuple[pyproj.CRS, pyproj.Transformer]:
    try:
        return _parsed(text)
    except ProjError as error:
        raise InputError(f"{origin}: the coordinate system is not a known one on Earth") from error


@lru_cache(maxsize=32)  # finding a datum shift is slow, and tiles share theirs
def _parsed(text: str) -> tuple[pyproj.CRS, pyproj.Transformer]:
    crs = pyproj.CRS(text)
    if not (crs.is_geographic or crs.is_projected):
        raise ProjError("neither geographic nor projected")
    return crs, pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
