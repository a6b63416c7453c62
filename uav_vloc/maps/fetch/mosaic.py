"""Cached tiles as one GeoTIFF, of imagery or of heights."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.windows import Window
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.maps.dataset import ATTRIBUTION_TAG, opened
from uav_vloc.maps.fetch.matrix import Matrix, TileXy
from uav_vloc.maps.fetch.tiles import TileCache

# Metres for a step of the 24-bit colour, and the height of black.
HEIGHT_CODES = {"terrarium": (1 / 256, -32768), "terrain-rgb": (0.1, -10000)}
_NOTICE_REPEATS = 4  # no two pieces of real ground are the same file
_STORAGE = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}


def write_mosaic(
    out: Path,
    matrix: Matrix,
    tiles: Sequence[TileXy],
    cache: TileCache,
    attribution: str,
    heights: str | None,
) -> int:
    """Gives the number of tiles that are not holes."""
    used = cache.pictured(tiles)
    shape = _bands(*cache.read(used[0]), heights).shape
    count, height, width = shape
    if not heights:
        used = _without_notices(used, cache)
    (left, top), (right, bottom) = np.min(tiles, 0).tolist(), (np.max(tiles, 0) + 1).tolist()
    x, y = matrix.corner(left, top)
    step_x, step_y = matrix.pixel * np.divide(matrix.tile_px, (width, height))
    profile = {
        **{"width": (right - left) * width, "height": (bottom - top) * height, "count": count},
        **{"crs": matrix.crs, "transform": Affine(step_x, 0, x, 0, -step_y, y), **_STORAGE},
        **({"dtype": "float32", "nodata": np.nan} if heights else {}),
        **({} if heights else {"dtype": "uint8", "alpha": "yes", "photometric": "rgb"}),
    }
    filled = 0
    with replacing(out) as draft:
        # GDAL does not raise for every write that fails, so make sure of the room first.
        needed, free = 4 * len(used) * width * height + 2**20, shutil.disk_usage(draft).free
        if needed > free:
            raise InputError(f"{out}: needs {needed / 1e6:,.0f} MB, and {free / 1e6:,.0f} are free")
        with rasterio.open(draft, "w", "GTiff", predictor=2, **profile) as file:
            file.update_tags(**{ATTRIBUTION_TAG: attribution})
            for x, y in tqdm(used, "raster", leave=False, disable=None):
                bands = _bands(*cache.read((x, y)), heights)
                if bands.shape != shape:
                    raise InputError(f"{out}: the source's tiles differ in size")
                if heights or bands[3].any():
                    window = Window((x - left) * width, (y - top) * height, width, height)
                    file.write(bands, window=window)
                    filled += 1
        if not filled:
            raise InputError(
                f"{out}: every tile is blank or the same picture, so the source has no imagery "
                f"of this area at zoom {matrix.zoom}; check the area, or give a lower --zoom"
            )
        with opened(draft) as written:
            written.checksum(1)
    return filled


def _without_notices(tiles: Sequence[TileXy], cache: TileCache) -> list[TileXy]:
    """Some servers send a picture of the words "no imagery"."""
    digests = [hashlib.sha256(cache.path(tile).read_bytes()).digest() for tile in tiles]
    repeats = Counter(digests)
    return [t for t, d in zip(tiles, digests, strict=True) if repeats[d] < _NOTICE_REPEATS]


def _bands(rgb: NDArray, holes: NDArray, heights: str | None) -> NDArray:
    """(4, H, W) red, green, blue and alpha, or (1, H, W) metres with NaN in holes."""
    if heights:
        step_m, black_m = HEIGHT_CODES[heights]
        amsl_m = np.tensordot([65536.0, 256, 1], rgb, 1) * step_m + black_m
        return np.where(holes, np.nan, amsl_m).astype(np.float32)[None]
    holes = holes | (rgb == rgb[:, :1, :1]).all()  # a server's background
    return np.concatenate([rgb, np.full_like(rgb[:1], 255)]) * ~holes
