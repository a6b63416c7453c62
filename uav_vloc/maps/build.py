"""Rasters in, one map file out."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.maps.dataset import source_files
from uav_vloc.maps.dem import Dem
from uav_vloc.maps.describe import WINDOW_PX, channel_count, describe
from uav_vloc.maps.disk import DiskArray, windows
from uav_vloc.maps.imagery import Tile, shrink, warp_tiles
from uav_vloc.maps.mapfile import Arrays, Header, Plane, is_map_file, reading_map, writing_map
from uav_vloc.maps.plan import Source, name_of, plan_levels
from uav_vloc.nets.extractor import Extractor


def build_map(
    rasters: Sequence[Path],
    out: Path,
    extractor: Extractor,
    dem: Path | None = None,
    resolution_m: float | None = None,
    crs: str | None = None,
) -> None:
    """Writes the map to `out`, whole or not at all. `crs` is for rasters that declare none."""
    if not rasters:
        raise InputError(f"{out}: no rasters to build it from")
    sources = [Source.open(path, crs) for path in rasters]
    _check_target(out, [*rasters, dem] if dem else rasters)
    grid, levels = plan_levels(sources, resolution_m)
    heights = Dem.read(dem, grid, levels[0], crs) if dem else None
    header = _header(grid, levels, _terrain_plane(heights), extractor)
    tiles = [Tile.of(source, grid, levels[0].pixels.pixel_m) for source in sources]
    with writing_map(out, header, sum(tile.scratch_bytes for tile in tiles)) as arrays:
        with (
            # Beside the map, since /tmp is often in memory.
            tempfile.TemporaryFile(dir=out.resolve().parent) as scratch,
            _progress("imagery", [*(s.place.shape for s in sources), *_shapes(levels)]) as bar,
        ):
            warp_tiles(tiles, scratch, levels[0].pixels, arrays.bgra[0], bar.update)
            for (finer, bgra), (level, target) in pairwise(zip(levels, arrays.bgra, strict=True)):
                shrink(bgra, finer.pixels, level.pixels, target, bar.update)
        parts = windows(levels[0].shape, WINDOW_PX)
        if not any(arrays.bgra[0].read(*part).any() for part in parts):
            raise InputError(f"{name_of(sources)}: holds no imagery: all is nodata, black or white")
        _finish(levels, arrays, heights, extractor)


def rebuild_map(built: Path, out: Path, extractor: Extractor, dem: Path | None = None) -> None:
    """Writes a built map's imagery to `out` with new descriptors, and new terrain if given."""
    with reading_map(built) as (old, stored):
        heights = Dem.read(dem, old.grid, old.levels[0]) if dem else None
        header = _header(old.grid, old.levels, _terrain_plane(heights) or old.terrain, extractor)
        with writing_map(out, header) as arrays:
            for source, target in zip(stored.bgra, arrays.bgra, strict=True):
                _copy(source, target)
            if stored.terrain and arrays.terrain and not heights:
                _copy(stored.terrain, arrays.terrain)
            _finish(old.levels, arrays, heights, extractor)


def _check_target(out: Path, inputs: Sequence[Path]) -> None:
    if not out.is_file():
        return
    if any(out.samefile(file) for path in inputs for file in source_files(path)):
        raise InputError(f"{out}: is one of the inputs; name another file to write")
    # `--out tiles/*.tif` makes the first tile the target, and no longer an input.
    if out.suffix.lower() in {path.suffix.lower() for path in inputs} and not is_map_file(out):
        raise InputError(f"{out}: looks like a raster, not a built map; name another file to write")


def _header(
    grid: LocalGrid, levels: list[Plane], terrain: Plane | None, extractor: Extractor
) -> Header:
    return Header(
        grid=grid,
        weights_identity=extractor.identity,
        channels=channel_count(extractor),
        levels=levels,
        terrain=terrain,
    )


def _terrain_plane(dem: Dem | None) -> Plane | None:
    if dem is None:
        return None
    rows, columns = dem.terrain.amsl_m.shape
    return Plane(pixels=dem.terrain.pixels, shape=(rows, columns))


def _finish(levels: list[Plane], arrays: Arrays, dem: Dem | None, extractor: Extractor) -> None:
    """Adds terrain and descriptors to the imagery."""
    if dem and arrays.terrain:
        index = next(i for i, level in enumerate(levels) if max(level.shape) <= WINDOW_PX)
        imaged = np.argwhere(arrays.bgra[index].read(slice(None), slice(None))[..., 3])
        dem.check_covers(levels[index].pixels.to_east_north_m(imaged[:, ::-1]))
        arrays.terrain.write(0, 0, dem.terrain.amsl_m)
    with _progress("descriptors", _shapes(levels)) as bar:
        for bgra, descriptors in zip(arrays.bgra, arrays.descriptors, strict=True):
            describe(bgra, descriptors, extractor, bar.update)


def _copy(source: DiskArray, target: DiskArray) -> None:
    for rows, columns in windows(source.shape, WINDOW_PX):
        target.write(rows.start, columns.start, source.read(rows, columns))


def _shapes(levels: list[Plane]) -> list[tuple[int, int]]:
    return [level.shape for level in levels]


def _progress(stage: str, shapes: Iterable[tuple[int, int]]) -> tqdm:
    total = sum(map(math.prod, shapes))
    return tqdm(desc=stage, total=total, unit="px", unit_scale=True, leave=False, disable=None)
