"""`uav-vloc info`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, recording_options, with_settings

if TYPE_CHECKING:
    from uav_vloc.settings import Settings


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@recording_options
@with_settings
def info(
    source: Path,
    camera: Path | None,
    log: Path | None,
    log_offset: float | None,
    settings: "Settings",
) -> None:
    """Say what a recording, a log or a map holds, what it lacks, and what will be assumed."""
    from uav_vloc.cli.misplaced import refuse_options
    from uav_vloc.recordings import facts
    from uav_vloc.recordings.logs.read import is_log, read_log
    from uav_vloc.recordings.open import open_recording

    if is_log(source) or facts.is_map(source):
        refuse_options(("camera", "log", "log_offset"), "a log or a map")
        lines = (
            facts.log_facts(read_log(source, settings.max_telemetry_gap_s))
            if is_log(source)
            else facts.map_facts(source)
        )
    else:
        recording = open_recording(source, settings, camera, log_path=log, log_offset_s=log_offset)
        lines = facts.recording_facts(recording)
    click.echo("\n".join(lines))
