"""`uav-vloc train`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, check_output, say, with_settings
from uav_vloc.cli.misplaced import refuse_options
from uav_vloc.cli.train_hardnet import hardnet
from uav_vloc.cli.train_int8 import int8
from uav_vloc.cli.train_places import (
    PUBLISHED_EPOCHS,
    PUBLISHED_SIDE_PX,
    SIDE,
    features_by_place,
    train_places,
)

if TYPE_CHECKING:
    from uav_vloc.settings import Settings


@click.group(commands=[hardnet, int8, train_places])
def train() -> None:
    """Train networks."""


@train.command(context_settings={"show_default": True})
@click.argument("rasters", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.onnx", help="The graph to write.")
@click.option("--recipe", default="dates", type=click.Choice(["dates", "places"]))
@click.option("--steps", default=10500, type=click.IntRange(1), help="dates: how long.")
@click.option(
    "--pairs", "batch", default=48, type=click.IntRange(2, 256), help="dates: in each step."
)
@click.option(
    "--epochs", default=PUBLISHED_EPOCHS, type=click.IntRange(1), help="places: how long."
)
@click.option("--side", default=PUBLISHED_SIDE_PX, type=SIDE, help="places: pixels a picture.")
@with_settings
def features(
    rasters: tuple[Path, ...],
    out: Path,
    recipe: str,
    steps: int,
    batch: int,
    epochs: int,
    side: int,
    settings: "Settings",
) -> None:
    """Train the thin descriptor on rasters of the same ground on different dates.

    With --recipe places, fine-tune VGG-16 as published, on a folder laid out as University-1652.

    An interrupted run resumes from FILE.checkpoint.
    """
    others = ("steps", "batch") if recipe == "places" else ("epochs", "side")
    refuse_options(others, f"--recipe {recipe}")
    check_output(out, (".onnx",), rasters)
    if recipe == "places":
        features_by_place(rasters, out, side, epochs, settings)
    else:
        _features_by_date(rasters, out, steps, batch)
    out.with_suffix(".checkpoint").unlink(missing_ok=True)
    say(f"{out}: use it with --set features={out}")


def _features_by_date(rasters: tuple[Path, ...], out: Path, steps: int, pairs: int) -> None:
    from uav_vloc.nets.export import export_onnx
    from uav_vloc.recordings.places import read_places
    from uav_vloc.train.split import split
    from uav_vloc.train.thin import train_thin

    places, _ = split(read_places(rasters))
    say(f"training on {len(places)} places")
    dates_bgr = [[bgra[..., :3].copy() for bgra in place.dates_bgra] for place in places]
    export_onnx(train_thin(dates_bgr, steps, pairs, out.with_suffix(".checkpoint")), out)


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


@train.command(context_settings={"show_default": True})
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.safetensors")
@click.option("--backbone", default="light", type=click.Choice(["light", "resnet50"]))
@click.option("--ground", multiple=True, type=PATH, metavar="FOLDER", help="Pictures to paste on.")
@click.option("--from", "start", metavar="light|FILE", help="Weights to go on from.")
@click.option("--steps", default=6000, type=click.IntRange(1))
@click.option("--pairs", "batch", default=128, type=click.IntRange(2, 256), help="In each step.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="End sooner than --steps.")
@click.option("--graphs", is_flag=True, help="Also write FILE.embed.onnx and FILE.heads.onnx.")
@with_settings
def tracker(
    folders: tuple[Path, ...],
    out: Path,
    backbone: str,
    ground: tuple[Path, ...],
    start: str | None,
    steps: int,
    batch: int,
    minutes: float | None,
    graphs: bool,
    settings: "Settings",
) -> None:
    """Train the tracker on labelled sequences: track folders, GOT-10k or UAV123.

    An interrupted run resumes from FILE.checkpoint. With --from, the backbone is that file's.
    """
    from uav_vloc.nets.tracker_graphs import weights_path
    from uav_vloc.recordings.sequences import find_sequences, read_pictures

    check_output(out, (".safetensors",), [weights_path(start) if start else None])
    sequences = find_sequences(folders)
    grounds = read_pictures(ground)

    from uav_vloc.nets.siamese_files import export_graphs, read_weights, untrained, write_weights
    from uav_vloc.train.stock import take_stock
    from uav_vloc.train.tracker import train_tracker

    model = read_weights(weights_path(start), settings) if start else untrained(backbone, settings)
    stock = take_stock(sequences, grounds)
    say(f"training on {sum(map(len, stock.shots))} frames of {len(stock.shots)} sequences")
    checkpoint = out.with_suffix(".checkpoint")
    most_s = 60 * (minutes or float("inf"))
    write_weights(train_tracker(model, stock, steps, batch, checkpoint, most_s), out)
    checkpoint.unlink(missing_ok=True)
    if graphs:
        export_graphs(read_weights(out, settings), out.with_suffix(""))
    say(f"{out}: use it with --network {out}")
