"""`uav-vloc train features`."""

from pathlib import Path

import click

from uav_vloc.cli.common import PATH, say


@click.group()
def train() -> None:
    """Train networks."""


@train.command()
@click.argument("rasters", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.onnx", help="The graph to write.")
@click.option("--steps", default=14000, show_default=True, type=click.IntRange(1))
def features(rasters: tuple[Path, ...], out: Path, steps: int) -> None:
    """Train the thin descriptor on rasters of the same ground on different dates.

    An interrupted run resumes from FILE.checkpoint.
    """
    from uav_vloc.nets.export import export_onnx
    from uav_vloc.recordings.places import read_places
    from uav_vloc.train.split import split
    from uav_vloc.train.thin import train_thin

    places, _ = split(read_places(rasters))
    say(f"training on {len(places)} places")
    checkpoint = out.with_suffix(".checkpoint")
    export_onnx(train_thin(places, steps, checkpoint), out)
    checkpoint.unlink(missing_ok=True)
    say(f"{out}: use it with --set features={out}")
