"""`uav-vloc sim`."""

import json
from typing import Any

import click

import uav_vloc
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
    "--elevation",
    "elevation_m",
    default=0.0,
    metavar="METRES",
    help="The ground's, above sea level. Default: 0.",
)
@click.option(
    "--resolution",
    "resolution_m",
    type=float,
    metavar="METRES",
    help="A pixel of the ground. Default: the rasters' own, but no finer than 0.2.",
)
@crs_option
def world(**options: Any) -> None:
    """Write a Gazebo world whose ground is the rasters, at their true scale and position."""
    uav_vloc.write_world(**options, say=say)


@sim.command("plan-replay", hidden=True)
@click.argument("arguments", type=json.loads)
def plan_replay(arguments: dict[str, str]) -> None:
    """For replay.launch.py: its arguments in, and how to start the node and the player out."""
    from uav_vloc.ros import replay_plan

    click.echo(json.dumps(replay_plan.plan_replay(arguments)))
