"""Rasters in, a Gazebo world out: NAME.sdf, and beside it a folder of the ground's pictures."""

import math
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.maps.disk import DiskArray, windows
from uav_vloc.maps.imagery import Tile, warp_tiles
from uav_vloc.maps.mapfile import Plane, is_map_file
from uav_vloc.maps.plan import Source, name_of, plan_levels
from uav_vloc.maps.work import Work
from uav_vloc.sim.gazebo_sdf import SIGNATURE, Patch, world_sdf

TILE_PX = 4096  # a texture that any graphics card takes
MAX_WORLD_PX = 16 * TILE_PX**2  # 1.4 GB of textures, all loaded at once
MAX_SIDE_M = 20_000  # 10 km out, level ground stands 8 m above the Earth
_ELEVATIONS_M = (-500, 9000)
_EARTH_RADIUS_M = 6_371_000
_HOLE_GREY = 128
_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,39}")  # it becomes part of ROS topics' names


@dataclass(frozen=True)
class World:
    sdf: Path
    grid: LocalGrid
    plane: Plane
    tile_count: int


def write_world(
    rasters: Sequence[Path],
    folder: Path,
    name: str,
    elevation_m: float = 0.0,
    resolution_m: float | None = None,
    crs: str | None = None,
) -> World:
    """Whole or not at all. It replaces an earlier world of that name, and nothing else."""
    sdf = folder / f"{name}.sdf"
    _check_request(rasters, sdf, name, elevation_m)
    sources = [Source.open(path, crs) for path in rasters]
    grid, (plane, *_) = plan_levels(sources, resolution_m)
    _check_size(name_of(sources), plane)
    # A new folder each time, so that replacing the SDF file switches everything at once.
    pictures = folder / f"{name}.tiles.{secrets.token_hex(4)}"
    earlier = list(folder.glob(f"{name}.tiles.{'[0-9a-f]' * 8}"))
    try:
        with replacing(sdf) as draft:
            pictures.mkdir()
            patches = []
            for top, left, bgr in _tiles(sources, grid, plane, pictures):
                picture = f"{pictures.name}/{top // TILE_PX}_{left // TILE_PX}.png"
                (folder / picture).write_bytes(cv2.imencode(".png", bgr)[1].tobytes())
                patches.append(_patch(picture, plane, (left, top), bgr.shape[1::-1], elevation_m))
            if not patches:
                raise InputError(
                    f"{name_of(sources)}: holds no imagery: all is nodata, black or white"
                )
            draft.write_bytes(world_sdf(name, grid, elevation_m, patches))
    except BaseException:
        shutil.rmtree(pictures, ignore_errors=True)
        raise
    for unused in earlier:
        shutil.rmtree(unused, ignore_errors=True)
    return World(sdf, grid, plane, len(patches))


def _check_request(rasters: Sequence[Path], sdf: Path, name: str, elevation_m: float) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"--name {name}: use up to 40 letters and digits, starting with a letter, "
            "with single underscores between them"
        )
    if not _ELEVATIONS_M[0] <= elevation_m <= _ELEVATIONS_M[1]:
        raise InputError(
            "--elevation {:g}: give metres, from {} to {}".format(elevation_m, *_ELEVATIONS_M)
        )
    if sdf.parent.exists() and not sdf.parent.is_dir():
        raise InputError(f"{sdf.parent}: is not a folder; name a folder to write the world in")
    if sdf.is_file() and SIGNATURE.encode() not in sdf.read_bytes():
        raise InputError(f"{sdf}: was not written by this command; give another --name or --out")
    for built in filter(is_map_file, rasters):
        raise InputError(f"{built}: is a built map; name the rasters themselves")


def _check_size(name: str, plane: Plane) -> None:
    height_m, width_m = np.multiply(plane.shape, plane.pixels.pixel_m)
    size = f"{name}: spans {width_m:,.0f} x {height_m:,.0f} m at {plane.pixels.pixel_m:g} m a pixel"
    if max(height_m, width_m) > MAX_SIDE_M:
        raise InputError(f"{size}, over a world's limit of {MAX_SIDE_M / 1000:.0f} km; crop it")
    if math.prod(plane.shape) > MAX_WORLD_PX:
        raise InputError(
            f"{size}, over a world's limit of {MAX_WORLD_PX:,} pixels; "
            "crop it, or give a coarser --resolution"
        )


def _tiles(
    sources: Sequence[Source], grid: LocalGrid, plane: Plane, scratch_folder: Path
) -> Iterator[tuple[int, int, NDArray]]:
    """Yields (top, left, BGR) for each tile that has any imagery."""
    inputs = [Tile.of(source, grid, plane.pixels.pixel_m) for source in sources]
    work = Work()
    with (
        tempfile.TemporaryFile(dir=scratch_folder) as decoded,
        tempfile.TemporaryFile(dir=scratch_folder) as file,
    ):
        warped = DiskArray(file, 0, (*plane.shape, 4), "u1")
        file.truncate(warped.end)
        with work.stage("ground", [plane.shape, *(source.place.shape for source in sources)]):
            warp_tiles(inputs, decoded, plane.pixels, warped, work)
        for rows, columns in windows(plane.shape, TILE_PX):
            bgra = warped.read(rows, columns)
            if bgra[..., 3].any():
                bgr = np.where(bgra[..., 3:], bgra[..., :3], np.uint8(_HOLE_GREY))
                yield rows.start, columns.start, bgr


def _patch(
    picture: str, plane: Plane, corner_px: Sequence[int], size_px: Sequence[int], elevation_m: float
) -> Patch:
    # The grid is true to scale at sea level. Higher up, the same degrees span more metres.
    stretch = 1 + elevation_m / _EARTH_RADIUS_M
    centre_px = np.add(corner_px, np.subtract(size_px, 1) / 2)
    east_m, north_m = plane.pixels.to_east_north_m(centre_px) * stretch
    width_m, height_m = np.multiply(size_px, plane.pixels.pixel_m * stretch)
    return Patch(picture, (east_m, north_m), (width_m, height_m))
