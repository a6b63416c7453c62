"""Rasters in, one map file out."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.maps.built import LEVEL_STEP
from uav_vloc.maps.dataset import source_files
from uav_vloc.maps.dem import Dem
from uav_vloc.maps.describe import WINDOW_PX, channel_count, describe
from uav_vloc.maps.disk import DiskArray, windows
from uav_vloc.maps.draft import Draft, drafting
from uav_vloc.maps.imagery import Tile, shrink, warp_tiles
from uav_vloc.maps.mapfile import Header, Plane, is_map_file, reading_map
from uav_vloc.maps.plan import Source, name_of, plan_levels
from uav_vloc.maps.work import Work
from uav_vloc.nets.extractor import Extractor


def build_map(
    rasters: Sequence[Path],
    out: Path,
    extractor: Extractor,
    dem: Path | None = None,
    resolution_m: float | None = None,
    crs: str | None = None,
    threads: int = 0,
) -> None:
    """Writes the map to `out`, whole or not at all. `crs` is for rasters that declare none.

    No `threads` is one a core. An interrupted build goes on from where it was.
    """
    if not rasters:
        raise InputError(f"{out}: no rasters to build it from")
    sources = [Source.open(path, crs) for path in rasters]
    paths = [*rasters, dem] if dem else rasters
    files = [file for path in paths for file in source_files(path)]
    _check_target(out, paths, files)
    grid, levels = plan_levels(sources, resolution_m)
    heights = Dem.read(dem, grid, levels[0], crs) if dem else None
    credits = [raster.attribution for raster in (*sources, heights) if raster]
    header = _header(grid, levels, _terrain_plane(heights), credits, extractor)
    tiles = [Tile.of(source, grid, levels[0].pixels.pixel_m) for source in sources]
    with drafting(out, header, files, threads, sum(tile.scratch_bytes for tile in tiles)) as draft:
        arrays, work = draft.arrays, draft.work
        with work.stage("imagery", [*(s.place.shape for s in sources), *_shapes(levels)]):
            warp_tiles(tiles, draft.scratch, levels[0].pixels, arrays.bgra[0], work)
            for finer, coarser in pairwise(arrays.bgra):
                shrink(finer, LEVEL_STEP, coarser, work)
        parts = windows(levels[0].shape, WINDOW_PX)
        if not any(arrays.bgra[0].read(*part).any() for part in parts):
            raise InputError(f"{name_of(sources)}: holds no imagery: all is nodata, black or white")
        _finish(levels, draft, heights, extractor)


def rebuild_map(built: Path, out: Path, extractor: Extractor, dem: Path | None = None) -> None:
    """Writes a built map's imagery to `out` with new descriptors, and new terrain if given."""
    with reading_map(built) as (old, stored):
        heights = Dem.read(dem, old.grid, old.levels[0]) if dem else None
        credits = [*old.attributions, heights.attribution if heights else ""]
        terrain = _terrain_plane(heights) or old.terrain
        header = _header(old.grid, old.levels, terrain, credits, extractor)
        with drafting(out, header, [built], threads=0) as draft:
            with draft.work.stage("imagery", _shapes(old.levels)):
                for source, target in zip(stored.bgra, draft.arrays.bgra, strict=True):
                    _copy(source, target, draft.work)
            if stored.terrain and draft.arrays.terrain and not heights:
                draft.arrays.terrain.write(0, 0, stored.terrain.mapped())
            _finish(old.levels, draft, heights, extractor)


def _check_target(out: Path, inputs: Sequence[Path], files: Sequence[Path]) -> None:
    if not out.is_file():
        return
    if any(map(out.samefile, files)):
        raise InputError(f"{out}: is one of the inputs; name another file to write")
    # `--out tiles/*.tif` makes the first tile the target, and no longer an input.
    if out.suffix.lower() in {path.suffix.lower() for path in inputs} and not is_map_file(out):
        raise InputError(f"{out}: looks like a raster, not a built map; name another file to write")


def _header(
    grid: LocalGrid,
    levels: list[Plane],
    terrain: Plane | None,
    credits: list[str],
    extractor: Extractor,
) -> Header:
    return Header(
        grid=grid,
        weights_identity=extractor.identity,
        channels=channel_count(extractor),
        levels=levels,
        terrain=terrain,
        attributions=tuple(dict.fromkeys(filter(None, credits))),
    )


def _terrain_plane(dem: Dem | None) -> Plane | None:
    if dem is None:
        return None
    rows, columns = dem.terrain.amsl_m.shape
    return Plane(pixels=dem.terrain.pixels, shape=(rows, columns))


def _finish(levels: list[Plane], draft: Draft, dem: Dem | None, extractor: Extractor) -> None:
    """Adds terrain and descriptors to the imagery."""
    arrays = draft.arrays
    if dem and arrays.terrain:
        index = next(i for i, level in enumerate(levels) if max(level.shape) <= WINDOW_PX)
        imaged = np.argwhere(arrays.bgra[index].read(slice(None), slice(None))[..., 3])
        dem.check_covers(levels[index].pixels.to_east_north_m(imaged[:, ::-1]))
        arrays.terrain.write(0, 0, dem.terrain.amsl_m)
    with draft.work.stage("descriptors", _shapes(levels)):
        for bgra, cells, coarse in zip(arrays.bgra, arrays.descriptors, arrays.coarse, strict=True):
            describe(bgra, cells, coarse, extractor, draft.work)


def _copy(source: DiskArray, target: DiskArray, work: Work) -> None:
    for rows, columns in work.pending(windows(source.shape, WINDOW_PX)):
        work.submit(target.write, rows.start, columns.start, source.read(rows, columns))


def _shapes(levels: list[Plane]) -> list[tuple[int, int]]:
    return [level.shape for level in levels]
