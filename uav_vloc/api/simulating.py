"""Rasters in, a Gazebo world out."""

from collections.abc import Sequence
from pathlib import Path

from uav_vloc.api.common import Say, log_line, paths
from uav_vloc.files import AnyPath
from uav_vloc.sim import gazebo


def write_world(
    rasters: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    name: str = "uav_vloc",
    elevation_m: float = 0.0,
    resolution_m: float | None = None,
    crs: str | None = None,
    say: Say = log_line,
) -> Path:
    """Writes a Gazebo world in the folder `out`, as `uav-vloc sim world` does. Returns its SDF."""
    written = gazebo.write_world(paths(rasters), Path(out), name, elevation_m, resolution_m, crs)
    pixel_m, (height, width) = written.plane.pixels.pixel_m, written.plane.shape
    say(
        f"{written.sdf}: {width * pixel_m:,.0f} x {height * pixel_m:,.0f} m at {pixel_m:g} m a "
        f"pixel, round latitude {written.grid.origin_lat_deg}, "
        f"longitude {written.grid.origin_lon_deg}; tiles: {written.tile_count}"
    )
    return written.sdf
