"""`uav-vloc demo`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, say, with_settings


@click.command()
@click.option("--out", default="demo", show_default=True, type=PATH, metavar="DIR")
@click.option("--bag", is_flag=True, help="Write the flight as a ROS 2 bag too, and locate that.")
@with_settings
def demo(**options: Any) -> None:
    """Fly over a synthetic world, locate the flight on another year's map, and follow a car."""
    uav_vloc.demo(**options, say=say)
