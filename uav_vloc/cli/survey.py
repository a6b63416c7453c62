"""`uav-vloc survey`."""

import shlex
from pathlib import Path
from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, say
from uav_vloc.survey.options import FEATURES, PAIRS, Options

side_option = click.option(
    "--side",
    "side_px",
    default=Options.side_px,
    help="Pixels that a survey's photos are shrunk to, for finding features.",
)
keypoints_option = click.option(
    "--keypoints",
    default=Options.keypoints,
    help="In each of a survey's photos, at most.",
)


@click.command(context_settings={"show_default": True})
@click.argument("photos", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder to write in.")
@click.option("--features", default=Options.features, type=click.Choice(FEATURES))
@click.option("--weights", type=PATH, metavar="FILE", help="For hardnet or keynet.")
@click.option("--pairs", default=Options.pairs, type=click.Choice(PAIRS))
@click.option(
    "--resolution",
    "resolution_m",
    type=float,
    metavar="METRES",
    help="The orthophoto's pixel. Default: the photos' own, but no finer than 0.1.",
)
@click.option(
    "--takeoff-amsl",
    "takeoff_amsl_m",
    type=float,
    metavar="METRES",
    help="The take-off's height above sea level, to use in place of GNSS altitude.",
)
@click.option(
    "--neighbours",
    default=Options.neighbours,
    help="Photos to match each with.",
)
@side_option
@keypoints_option
@click.option("--threads", default=0, help="0: one a core, four at most.")
def survey(photos: Path, out: Path, **values: Any) -> None:
    """Make an orthophoto and a height model from overlapping photos with GNSS positions.

    Run it again with the same DIR to resume.
    """
    report = uav_vloc.survey_photos(photos, out, **values, say=say)
    from uav_vloc.survey.run import HEIGHTS, ORTHO

    for name, reason in report["left_out"].items():
        say(f"left out {name}: {reason}")
    say(
        "{registered} of {images} photos placed, {gnss_rms_m:.1f} m RMS from their GNSS; "
        "{points:,} points, reprojection error {reprojection_px:.2f} px".format(**report)
    )
    if report["parts"] > 1:
        say(f"they form {report['parts']} groups, each placed alone: check where these meet")
    say(f"{out / ORTHO}: {report['area_m2'] / 1e4:,.1f} ha at {report['resolution_m']:g} m a pixel")
    say(f"{out / HEIGHTS}: heights {report['heights']}")
    ortho, heights = (shlex.quote(str(out / name)) for name in (ORTHO, HEIGHTS))
    say(f"next: uav-vloc map build {ortho} --dem {heights} --out site.map")
