"""`uav-vloc info`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, recording_options, with_settings


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@recording_options
@with_settings
def info(**options: Any) -> None:
    """Say what a recording, a log or a map holds, what it lacks, and what will be assumed."""
    click.echo("\n".join(uav_vloc.describe(**options)))
