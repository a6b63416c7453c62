"""`uav-vloc prepare`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, say


@click.command()
@click.option("--map", "map_path", type=PATH, help="A built map or a raster. Default: the file's.")
@click.option("--config", type=PATH, help="The nodes' ROS parameter file.")
@click.option("--tracker-config", type=PATH, help="The tracker's own parameter file.")
def prepare(**options: Any) -> None:
    """Fetch and build all that the nodes need, so that they start with no network.

    Run it on the vehicle's computer, as the user who runs the nodes. It needs no ROS.
    """
    cache = uav_vloc.prepare(**options, say=say, show=click.echo)
    click.echo(f"ready: keep {cache} as it is")
