"""The trainings that tell places apart: `train places`, and `train features --recipe places`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, check_output, say, with_settings
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.recordings.university import PlaceViews
    from uav_vloc.settings import Settings

SIDE = click.IntRange(32, 512)
PUBLISHED_SIDE_PX, PUBLISHED_EPOCHS = 224, 160


@click.command("places")
@click.argument("sources", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.safetensors")
@click.option("--epochs", default=10, show_default=True, type=click.IntRange(1))
@click.option("--side", type=SIDE, metavar="PX", help="Default: 96, or 224 for University-1652.")
@click.option(
    "--whole/--head", default=None, help="What learns. Default: the whole network on a GPU."
)
@with_settings
def train_places(
    sources: tuple[Path, ...],
    out: Path,
    epochs: int,
    side: int | None,
    whole: bool | None,
    settings: "Settings",
) -> None:
    """Train the place index, on rasters of different dates or a folder laid out as University-1652.

    An interrupted run resumes from FILE.checkpoint.
    """
    from uav_vloc.maps.places import PLACE_PX
    from uav_vloc.nets.place_net import untrained, write_weights
    from uav_vloc.recordings.places import read_places
    from uav_vloc.recordings.university import is_layout
    from uav_vloc.train.loop import best_device
    from uav_vloc.train.place_index import train_head, train_whole, views_of
    from uav_vloc.train.split import split

    check_output(out, (".safetensors",), sources)
    if any(map(is_layout, sources)):
        views, side = _training_views(sources), side or PUBLISHED_SIDE_PX
    else:
        views, side = views_of(split(read_places(sources))[0]), side or PLACE_PX
    whole = best_device().type == "cuda" if whole is None else whole
    _announce("the whole network" if whole else "the head", views)
    model, checkpoint = untrained(settings), out.with_suffix(".checkpoint")
    (train_whole if whole else train_head)(model, views, side, epochs, checkpoint)
    write_weights(model, side, out, with_trunk=whole)
    checkpoint.unlink(missing_ok=True)
    say(f"{out}: score it with uav-vloc bench --retrieval --network {out}")


def features_by_place(
    sources: tuple[Path, ...], out: Path, side_px: int, epochs: int, settings: "Settings"
) -> None:
    from uav_vloc.nets.export import export_onnx
    from uav_vloc.nets.imagenet import imagenet_vgg
    from uav_vloc.nets.layers import VGG16
    from uav_vloc.train.place_features import train_vgg

    views = _training_views(sources)
    _announce("VGG-16", views)
    vgg = imagenet_vgg(len(VGG16), settings)
    export_onnx(train_vgg(vgg, views, side_px, epochs, out.with_suffix(".checkpoint")), out)


def _training_views(sources: tuple[Path, ...]) -> "PlaceViews":
    from uav_vloc.recordings.university import TRAINING, read_views

    if len(sources) > 1:
        raise InputError(f"{sources[1]}: name one folder in University-1652's layout, alone")
    return read_views(sources[0], TRAINING)


def _announce(what: str, views: "PlaceViews") -> None:
    say(f"training {what} on {len(views)} pictures of {len(set(views.places))} places")
