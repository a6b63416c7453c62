"""`uav-vloc map`, and its `build`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, say, with_settings
from uav_vloc.cli.map_fetch import fetch

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

crs_option = click.option(
    "--crs", metavar="EPSG:CODE", help="For rasters that name no coordinate system."
)


@click.group("map", commands=[fetch])
def map_group() -> None:
    """Prepare maps."""


@map_group.command()
@click.argument("rasters", metavar="RASTER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="MAP", help="The map file to write.")
@click.option("--dem", type=PATH, metavar="RASTER", help="Ground heights above sea level.")
@click.option(
    "--resolution",
    type=float,
    metavar="METRES",
    help="The finest pixel. Default: the rasters' own, but no finer than 0.2.",
)
@crs_option
@with_settings
def build(
    rasters: tuple[Path, ...],
    out: Path,
    dem: Path | None,
    resolution: float | None,
    crs: str | None,
    settings: "Settings",
) -> None:
    """Build one map file from georeferenced rasters."""
    from uav_vloc.api.building import build_map

    built = build_map(
        rasters, out, dem=dem, resolution_m=resolution, crs=crs, settings=settings, say=say
    )
    pixel_m = built.levels[0].pixels.pixel_m
    height, width = built.levels[0].bgra.shape[:2]
    say(
        f"{out}: {width * pixel_m:,.0f} x {height * pixel_m:,.0f} m at {pixel_m:g} m a pixel, "
        f"round latitude {built.grid.origin_lat_deg}, longitude {built.grid.origin_lon_deg}; "
        f"{len(built.levels)} levels, {out.stat().st_size / 1e6:,.0f} MB"
    )
    if built.terrain:
        say("terrain: {:,.0f} to {:,.0f} m above sea level".format(*built.terrain.range_amsl_m))
    for attribution in built.attributions:
        say(f"attribution: {attribution}")
