"""`uav-vloc match`."""

import json
from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, check_output, with_settings

METHOD_NAMES = ("sized", "blend", "cooccurrence", "fused", "correlation", "qatm", "ncc")


@click.command()
@click.argument("template", type=PATH)
@click.argument("image", type=PATH)
@click.option(
    "--method", default="sized", metavar="NAME", help=f"{', '.join(METHOD_NAMES)}. Default: sized."
)
@click.option("--heatmap", type=PATH, metavar="FILE", help="A PNG or JPEG of the scores to write.")
@with_settings
def match(**options: Any) -> None:
    """Find a picture of an object in an image.

    Prints one JSON object: the box x, y, w, h in pixels, its score and, if IMAGE is
    georeferenced, lat_deg and lon_deg of its centre.
    """
    if options["heatmap"]:
        check_output(options["heatmap"], (), ())
    click.echo(json.dumps(uav_vloc.match(**options)))
