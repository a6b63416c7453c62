"""The orthophoto and the height model, as GeoTIFFs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter
from rasterio.windows import Window
from scipy.spatial import KDTree
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.maps.plan import MAX_MAP_PX
from uav_vloc.survey.mosaic import Mosaic
from uav_vloc.survey.site import Site
from uav_vloc.survey.surface import Surface
from uav_vloc.survey.view import View

_FINEST_DEFAULT_M = 0.1  # half of what `map build` keeps by default
_CELLS_PER_HEIGHT = 50
_TILE_PX = 768
_NO_HEIGHT = -9999.0
_GDAL_CACHE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Rasters:
    resolution_m: float
    area_m2: float
    height_agl_m: float  # the photos' median


def write_rasters(
    ortho: Path,
    heights: Path,
    views: Sequence[View],
    points_m: NDArray,
    site: Site,
    resolution_m: float | None,
) -> Rasters:
    centres_m = np.array([view.pose.position_m for view in views])
    _, below = KDTree(points_m[:, :2]).query(centres_m[:, :2], min(50, len(points_m)))
    height_m = float(np.median(centres_m[:, 2] - points_m[below.T, 2]))
    if height_m < 1:
        raise InputError("the photos do not look down on the ground")
    photo_pixel_m = height_m / float(np.median([view.pose.camera.fx_px for view in views]))
    pixel_m = resolution_m or max(_FINEST_DEFAULT_M, float(f"{photo_pixel_m:.2g}"))
    cell_px = max(1, round(height_m / _CELLS_PER_HEIGHT / pixel_m))
    surface = Surface.through(points_m, cell_px * pixel_m, reach_m=height_m)
    if surface.up_m.size * cell_px**2 > MAX_MAP_PX:
        raise InputError(
            f"at {pixel_m:g} m a pixel the orthophoto is over the limit of {MAX_MAP_PX:,} pixels; "
            "give a coarser --resolution"
        )
    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):
        seen = _write_ortho(ortho, Mosaic(views, surface, cell_px, pixel_m / photo_pixel_m), site)
    if not seen.any():
        raise InputError("the photos do not look down on the ground")
    zero_m = -np.median(surface.up_m[seen]) if site.height_zero_m is None else site.height_zero_m
    with _created(heights, site, surface.cells, (1, *seen.shape), "float32", _NO_HEIGHT) as file:
        file.units = ("m",)
        file.write(np.where(seen, surface.up_m + zero_m, _NO_HEIGHT).astype(np.float32), 1)
    return Rasters(pixel_m, float(seen.sum() * surface.cells.pixel_m**2), height_m)


def _write_ortho(path: Path, mosaic: Mosaic, site: Site) -> NDArray:
    """Returns which of the surface's cells it shows."""
    surface, cell_px = mosaic.surface, mosaic.cell_px
    seen = np.zeros_like(surface.known)
    step = math.ceil(_TILE_PX / cell_px)
    spans = [[range(n)[at : at + step] for at in range(0, n, step)] for n in seen.shape]
    shape = (3, seen.shape[0] * cell_px, seen.shape[1] * cell_px)
    with _created(path, site, surface.cells.coarser(1 / cell_px), shape, "uint8", 0) as file:
        for rows, columns in tqdm(list(product(*spans)), "orthophoto", leave=False, disable=None):
            if surface.known[np.ix_(rows, columns)].any():
                bgr, seen[np.ix_(rows, columns)] = mosaic.tile(rows, columns)
                window = Window(columns.start * cell_px, rows.start * cell_px, *bgr.shape[1::-1])
                file.write(np.moveaxis(bgr, -1, 0)[::-1], window=window)
        file.build_overviews([4, 16], Resampling.average)
    return seen


def _created(
    path: Path, site: Site, pixels: PixelGrid, shape: Sequence[int], dtype: str, nodata: float
) -> DatasetWriter:
    west_m, north_m = site.origin_m + np.array([pixels.west_m, pixels.north_m])
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        **dict(zip(("count", "height", "width"), shape, strict=True)),
        dtype=dtype,
        nodata=nodata,
        crs=site.crs,
        transform=rasterio.Affine(pixels.pixel_m, 0, west_m, 0, -pixels.pixel_m, north_m),
        tiled=True,
        compress="deflate",
        predictor=2,
        zlevel=3,
        bigtiff="if_safer",
    )
