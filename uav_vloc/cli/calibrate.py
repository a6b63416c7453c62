"""`uav-vloc calibrate`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, config_file, recording_options, say, with_settings


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--map", "map_path", required=True, type=PATH, metavar="MAP_OR_RASTER")
@click.option("--out", required=True, type=PATH, metavar="vehicle.yaml", help="ROS parameters.")
@click.option(
    "--gnss-sigma",
    "gnss_sigma_m",
    default=1.5,
    metavar="METRES",
    show_default=True,
    help="GNSS's steady error; 0.05 for RTK.",
)
@recording_options
@with_settings
def calibrate(**options: Any) -> None:
    """Find the camera's mounting, delay and focal length, and the map's offset, from a flight."""
    uav_vloc.calibrate(**options, config=config_file(), say=say, show=click.echo)
