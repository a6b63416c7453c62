"""`uav-vloc match`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, check_output, with_settings
from uav_vloc.errors import InputError
from uav_vloc.files import PICTURES

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

METHOD_NAMES = ("blend", "cooccurrence", "fused", "correlation", "qatm", "ncc")


@click.command()
@click.argument("template", type=PATH)
@click.argument("image", type=PATH)
@click.option(
    "--method", default="blend", metavar="NAME", help=f"{', '.join(METHOD_NAMES)}. Default: blend."
)
@click.option("--heatmap", type=PATH, metavar="FILE", help="A PNG or JPEG of the scores to write.")
@with_settings
def match(
    template: Path, image: Path, method: str, heatmap: Path | None, settings: "Settings"
) -> None:
    """Find a picture of an object in an image.

    Prints one JSON object: the box x, y, w, h in pixels, its score and, if IMAGE is
    georeferenced, lat_deg and lon_deg of its centre.
    """
    from uav_vloc.maps.raster import pixel_lat_lon_deg
    from uav_vloc.matching.finder import METHODS, Finder, draw_heat
    from uav_vloc.recordings.pictures import read_picture

    if method.lower() not in METHODS:
        raise InputError(f"--method {method}: is not one of {', '.join(METHODS)}")
    if heatmap:
        check_output(heatmap, PICTURES, (template, image))
    template_bgr, image_bgr = read_picture(template), read_picture(image)
    try:
        found = Finder(settings).find(template_bgr, image_bgr, method.lower())
    except InputError as error:
        raise InputError(f"{template} in {image}: {error}") from error
    x, y, w, h = found.x, found.y, found.w, found.h
    result = {"x": x, "y": y, "w": w, "h": h, "score": float(f"{found.score:.4g}")}
    if place := pixel_lat_lon_deg(image, x + (w - 1) / 2, y + (h - 1) / 2):
        result |= {"lat_deg": round(place[0], 8), "lon_deg": round(place[1], 8)}
    if heatmap:
        from uav_vloc.report.picture import write_picture

        write_picture(heatmap, draw_heat(image_bgr, found))
    click.echo(json.dumps(result))
