"""`uav-vloc check`."""

import sys
from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, config_file, recording_options, say, with_settings
from uav_vloc.field.finding import Level

_FAILED = 3  # 1 is bad input, and 2 a bad command line


@click.command()
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="Default: --config's.")
@click.option("--mission", type=PATH, metavar="FILE", help="A .plan or .waypoints file.")
@click.option(
    "--height",
    "height_m",
    type=float,
    metavar="METRES",
    help="Above ground. Default: the mission's.",
)
@click.option("--speed", "speed_m_s", type=float, metavar="M_S", help="Default: 10.")
@click.option("--picture", type=PATH, metavar="chance.png", help="Draw where a fix is likely.")
@click.option("--recording", type=PATH, metavar="INPUT", help="A flight over the map.")
@click.option("--running", is_flag=True, help="Listen to the running node.")
@click.option("--seconds", default=5.0, show_default=True, help="How long to listen.")
@click.option("--computer", is_flag=True, help="Check it too. The default if nothing else is.")
@click.option("--strict", is_flag=True, help="Fail on a warning.")
@recording_options
@with_settings
def check(strict: bool, **options: Any) -> None:
    """Check the computer, the map against a mission, a recording, or the running node.

    It prints a line a finding, with what to do about it, and exits with 3 if one is a FAIL.
    """
    found = uav_vloc.check(**options, config=config_file(), say=say, show=click.echo)
    levels = [finding.level for finding in found]
    failed, warned = levels.count(Level.FAIL), levels.count(Level.WARN)
    noun = "finding" if len(levels) == 1 else "findings"
    say(f"{len(levels)} {noun}: {failed} FAIL, {warned} WARN")
    if failed or (strict and warned):
        sys.exit(_FAILED)
