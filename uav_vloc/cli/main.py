"""The `uav-vloc` command. Each command imports what it needs when it runs, to start fast."""

import signal
import sys
from typing import NoReturn

import click

from uav_vloc import __version__
from uav_vloc.cli.bench import bench
from uav_vloc.cli.calibrate import calibrate
from uav_vloc.cli.check import check
from uav_vloc.cli.common import say
from uav_vloc.cli.demo import demo
from uav_vloc.cli.info import info
from uav_vloc.cli.locate import locate
from uav_vloc.cli.map import map_group
from uav_vloc.cli.match import match
from uav_vloc.cli.prepare import prepare
from uav_vloc.cli.report import report
from uav_vloc.cli.sim import sim
from uav_vloc.cli.survey import survey
from uav_vloc.cli.track import track
from uav_vloc.cli.train import train
from uav_vloc.errors import InputError

COMMANDS = [
    bench,
    calibrate,
    check,
    demo,
    info,
    locate,
    map_group,
    match,
    prepare,
    report,
    sim,
    survey,
    track,
    train,
]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Find a drone on a satellite map, without GNSS."""


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    try:
        cli.main(arguments, prog_name="uav-vloc")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> NoReturn:
    say("error: " + " ".join(message.split()))
    sys.exit(1)
