"""`uav-vloc bench --survey`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, say
from uav_vloc.cli.survey import keypoints_option, side_option
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.cli.bench_kinds import Outcome
    from uav_vloc.settings import Settings

SURVEY_PEERS = ("rootsift", "pycolmap")


def with_survey_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        keypoints_option,
        side_option,
        click.option("--keynet", type=PATH, metavar="FILE", help="--survey: Key.Net's weights."),
        click.option("--hardnet", type=PATH, metavar="FILE", help="--survey: HardNet's weights."),
        click.option("--survey", is_flag=True, help="Compare a survey's features, on its photos."),
    ):
        command = option(command)
    return command


def surveys(
    folders: tuple[Path, ...],
    settings: "Settings",
    hardnet: Path | None,
    keynet: Path | None,
    side_px: int,
    keypoints: int,
    skip: tuple[str, ...],
) -> "Outcome":
    from uav_vloc.api.surveying import survey_options

    if len(folders) > 1:
        raise InputError(f"{folders[1]}: with --survey, name one folder of photos")
    options = survey_options(settings, side_px=side_px, keypoints=keypoints)
    entrants = [] if "rootsift" in skip else [options]
    for name, weights in (("hardnet", hardnet), ("keynet", keynet)):
        entrants += [replace(options, features=name, weights=weights)] if weights else []
    plain = None if "pycolmap" in skip else options
    if not (entrants or plain):
        raise InputError("--skip leaves no method to run")

    from uav_vloc.bench.survey_race import race, table

    by_method = race(folders[0], entrants, plain, say)
    return by_method, table(by_method)
