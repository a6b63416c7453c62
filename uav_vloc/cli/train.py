"""`uav-vloc train features`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, check_output, say, with_settings

if TYPE_CHECKING:
    from uav_vloc.settings import Settings


@click.group()
def train() -> None:
    """Train networks."""


@train.command()
@click.argument("rasters", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.onnx", help="The graph to write.")
@click.option("--steps", default=10500, show_default=True, type=click.IntRange(1))
@click.option(
    "--pairs", default=48, show_default=True, type=click.IntRange(2, 256), help="In each step."
)
def features(rasters: tuple[Path, ...], out: Path, steps: int, pairs: int) -> None:
    """Train the thin descriptor on rasters of the same ground on different dates.

    An interrupted run resumes from FILE.checkpoint.
    """
    from uav_vloc.nets.export import export_onnx
    from uav_vloc.recordings.places import read_places
    from uav_vloc.train.split import split
    from uav_vloc.train.thin import train_thin

    check_output(out, (".onnx",), rasters)
    places, _ = split(read_places(rasters))
    say(f"training on {len(places)} places")
    checkpoint = out.with_suffix(".checkpoint")
    dates_bgr = [[bgra[..., :3].copy() for bgra in place.dates_bgra] for place in places]
    export_onnx(train_thin(dates_bgr, steps, pairs, checkpoint), out)
    checkpoint.unlink(missing_ok=True)
    say(f"{out}: use it with --set features={out}")


@train.command()
@click.argument("rasters", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.safetensors")
@with_settings
def projection(rasters: tuple[Path, ...], out: Path, settings: "Settings") -> None:
    """Fit the projection that the package ships for features=vgg16."""
    from safetensors.torch import save

    from uav_vloc.files import replacing
    from uav_vloc.nets.imagenet import imagenet_vgg
    from uav_vloc.nets.layers import CONV3_3
    from uav_vloc.recordings.places import read_places
    from uav_vloc.train.projection import fit_projection
    from uav_vloc.train.split import split

    check_output(out, (".safetensors",), rasters)
    places, _ = split(read_places(rasters))
    with replacing(out) as draft:
        model = fit_projection(places, imagenet_vgg(CONV3_3, settings))
        draft.write_bytes(save(model.projection.state_dict()))
