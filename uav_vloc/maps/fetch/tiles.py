"""Downloading tiles into the cache, which is what lets a fetch go on where it stopped."""

import hashlib
import logging
import random
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir, replacing
from uav_vloc.maps.dataset import opened
from uav_vloc.maps.fetch.client import Client, ServerError
from uav_vloc.maps.fetch.matrix import Matrix, TileXy
from uav_vloc.maps.raster import read_values

_log = logging.getLogger(__name__)

KEPT_S = 30 * 86_400
ABSENT_KEPT_S = 3_600
_CONNECTIONS = 4
_FAILURES_IN_A_ROW = 8
_TRIAL_TILES = 100
_MAX_TILE_PX = 4096
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP|II\*\0|MM\0\*", re.DOTALL)


@dataclass(frozen=True)
class TileCache:
    """A file a tile, which is empty if the server has none."""

    folder: Path

    @classmethod
    def open(cls, matrix: Matrix) -> "TileCache":
        root, now_s = cache_dir("tiles"), time.time()
        for path in root.glob("*/*"):
            with suppress(FileNotFoundError):  # another fetch was quicker
                stat = path.stat()
                if now_s - stat.st_mtime > (KEPT_S if stat.st_size else ABSENT_KEPT_S):
                    path.unlink()
        return cls(root / hashlib.sha256(repr(matrix).encode()).hexdigest()[:16])

    def path(self, tile: TileXy) -> Path:
        return self.folder / "{}_{}".format(*tile)

    def lacking(self, tiles: Sequence[TileXy]) -> list[TileXy]:
        return [tile for tile in tiles if not self.path(tile).exists()]

    def pictured(self, tiles: Sequence[TileXy]) -> list[TileXy]:
        return [t for t in tiles if self.path(t).exists() and self.path(t).stat().st_size]

    def read(self, tile: TileXy) -> tuple[NDArray, NDArray]:
        """(3, H, W) red, green and blue, and the holes. A tile that is of no use is forgotten."""
        try:
            with opened(path := self.path(tile)) as dataset:
                if max(dataset.shape) > _MAX_TILE_PX or dataset.dtypes[0] != "uint8":
                    raise InputError(f"{path}: is no 8-bit picture of up to {_MAX_TILE_PX} pixels")
                values, masked, nodata = read_values(dataset)
        except InputError:
            path.unlink(missing_ok=True)
            raise
        return np.broadcast_to(values[::-1], (3, *masked.shape)), masked | nodata


def download(
    matrix: Matrix, tiles: Sequence[TileXy], cache: TileCache, client: Client, skip_failed: bool
) -> None:
    """Fills the cache. A tile that fails is an error, unless `skip_failed`."""
    wanted = cache.lacking(tiles)
    # In a scattered order, so that the first few tell whether the source covers the area.
    random.Random(0).shuffle(wanted)
    found, failed, in_a_row, fault = bool(cache.pictured(tiles)), 0, 0, ""
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        futures = [pool.submit(_download, matrix.url(*t), cache.path(t), client) for t in wanted]
        try:
            arrivals = zip(tqdm(wanted, "tiles", leave=False, disable=None), futures, strict=True)
            for count, (tile, future) in enumerate(arrivals, 1):
                try:
                    if future.result():
                        _check_picture(tile, cache)
                        found = True
                    in_a_row = 0
                except ServerError as error:
                    failed, in_a_row, fault = failed + 1, in_a_row + 1, str(error)
                given_up = in_a_row >= _FAILURES_IN_A_ROW and not skip_failed
                if given_up or (count >= _TRIAL_TILES and not found):
                    break
        finally:
            client.close()
            pool.shutdown(cancel_futures=True)
    if failed and not found:
        raise InputError(f"{client.host}: {fault}")
    if not found:
        raise InputError(
            f"{client.host}: has no tiles of this area at zoom {matrix.zoom}; "
            "check the address and the area, or give a lower --zoom"
        )
    if failed and not skip_failed:
        raise InputError(
            f"{client.host}: {fault}; {len(cache.lacking(tiles)):,} of {len(tiles):,} tiles are "
            "lacking: the same command fetches only those, and --skip-failed makes them holes"
        )
    if failed:
        _log.warning("%s: %s; tiles that failed: %d", client.host, fault, failed)


def _check_picture(tile: TileXy, cache: TileCache) -> None:
    try:
        cache.read(tile)
    except InputError as error:
        fault = str(error).removeprefix(f"{cache.path(tile)}: ")
        raise ServerError(f"sends a tile that {fault}") from error


def _download(url: str, path: Path, client: Client) -> bool:
    body = client.get(url)
    if body and not _PICTURE.match(body):
        raise ServerError(f"answers with a page instead of a picture{client.quoted(body)}")
    try:
        with replacing(path) as draft:
            draft.write_bytes(body)
    except OSError as error:
        raise InputError(f"{path.parent}: {error.strerror}") from error
    return bool(body)
