"""`uav-vloc sim`."""

import json
from pathlib import Path

import click

from uav_vloc.cli.common import PATH, say
from uav_vloc.cli.map import crs_option


@click.group()
def sim() -> None:
    """Prepare simulations."""


@sim.command()
@click.argument("rasters", metavar="RASTER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Where to write NAME.sdf.")
@click.option("--name", default="uav_vloc", show_default=True, metavar="NAME", help="The world's.")
@click.option(
    "--elevation", default=0.0, metavar="METRES", help="The ground's, above sea level. Default: 0."
)
@click.option(
    "--resolution",
    type=float,
    metavar="METRES",
    help="A pixel of the ground. Default: the rasters' own, but no finer than 0.2.",
)
@crs_option
def world(
    rasters: tuple[Path, ...],
    out: Path,
    name: str,
    elevation: float,
    resolution: float | None,
    crs: str | None,
) -> None:
    """Write a Gazebo world whose ground is the rasters, at their true scale and position."""
    from uav_vloc.sim.gazebo import write_world

    written = write_world(rasters, out, name, elevation, resolution, crs)
    pixel_m, (height, width) = written.plane.pixels.pixel_m, written.plane.shape
    say(
        f"{written.sdf}: {width * pixel_m:,.0f} x {height * pixel_m:,.0f} m at {pixel_m:g} m a "
        f"pixel, round latitude {written.grid.origin_lat_deg}, "
        f"longitude {written.grid.origin_lon_deg}; tiles: {written.tile_count}"
    )


@sim.command("plan-replay", hidden=True)
@click.argument("arguments", type=json.loads)
def plan_replay(arguments: dict[str, str]) -> None:
    """For replay.launch.py: its arguments in, and how to start the node and the player out."""
    from uav_vloc.ros import replay_plan

    click.echo(json.dumps(replay_plan.plan_replay(arguments)))
