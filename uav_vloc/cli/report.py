"""`uav-vloc report`."""

from pathlib import Path
from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, check_output, recording_options, say, with_settings


@click.command()
@click.argument("source", metavar="TRACK_OR_LOG", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="report.html", help="The file to write.")
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="A log names its own.")
@click.option("--recording", type=PATH, metavar="INPUT", help="For a table's frames and GNSS.")
@click.option("--target", type=PATH, metavar="target.csv", help="Or the tracker's log.")
@click.option("--target-recording", type=PATH, metavar="INPUT", help="If the target's is another.")
@recording_options
@click.option("--title", default="Flight report", help="The page's heading.")
@with_settings
def report(source: Path, out: Path, **options: Any) -> None:
    """Show a track.csv, a node's flight log or a folder's last flight as one HTML file."""
    check_output(out, (), ())
    shown = uav_vloc.write_report(source, out, **options)
    say(f"{out}: the report of {' and '.join(map(str, shown))}")
