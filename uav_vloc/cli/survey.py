"""`uav-vloc survey`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.cli.common import PATH, Between, say
from uav_vloc.survey.extra import require
from uav_vloc.survey.options import FEATURES, PAIRS, Options

if TYPE_CHECKING:
    from uav_vloc.settings import Settings


side_option = click.option(
    "--side",
    "side_px",
    default=Options.side_px,
    type=click.IntRange(200, 3200),
    help="Pixels that a survey's photos are shrunk to, for finding features.",
)
keypoints_option = click.option(
    "--keypoints",
    default=Options.keypoints,
    type=click.IntRange(100, 30_000),
    help="In each of a survey's photos, at most.",
)


def survey_options(settings: "Settings", **values: Any) -> Options:
    """Also checks for pycolmap, and holds this process to its threads."""
    require("pycolmap")
    from uav_vloc.nets.runner import limit_threads, thread_count

    limit_threads(settings)
    return Options(threads=thread_count(settings), **values)


@click.command(context_settings={"show_default": True})
@click.argument("photos", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder to write in.")
@click.option("--features", default=Options.features, type=click.Choice(FEATURES))
@click.option("--weights", type=PATH, metavar="FILE", help="For hardnet or keynet.")
@click.option("--pairs", default=Options.pairs, type=click.Choice(PAIRS))
@click.option(
    "--resolution",
    "resolution_m",
    type=Between(0.01, 10),
    metavar="METRES",
    help="The orthophoto's pixel. Default: the photos' own, but no finer than 0.1.",
)
@click.option(
    "--takeoff-amsl",
    "takeoff_amsl_m",
    type=Between(-500, 9000),
    metavar="METRES",
    help="The take-off's height above sea level, to use in place of GNSS altitude.",
)
@click.option(
    "--neighbours",
    default=Options.neighbours,
    type=click.IntRange(1, 200),
    help="Photos to match each with.",
)
@side_option
@keypoints_option
@click.option(
    "--threads", default=0, type=click.IntRange(0, 256), help="0: one a core, four at most."
)
def survey(photos: Path, out: Path, threads: int, **values: Any) -> None:
    """Make an orthophoto and a height model from overlapping photos with GNSS positions.

    Run it again with the same DIR to resume.
    """
    from uav_vloc.settings import Settings

    options = survey_options(Settings(threads=threads), **values)
    from uav_vloc.survey.run import HEIGHTS, ORTHO, run_survey

    report = run_survey(photos, out, options, say)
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
