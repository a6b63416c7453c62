"""Filling the cache for a vehicle that has no network."""

from pathlib import Path
from typing import Any

from uav_vloc.api.common import Say, log_line
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, cache_dir
from uav_vloc.localize.localizer import Localizer
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.ros.parameters import read_parameter_file, settings_from, without_effect
from uav_vloc.ros.tracking.parameters import tracker_settings_from
from uav_vloc.track.tracker import Tracker


def prepare(
    *,
    map_path: AnyPath | None = None,
    config: AnyPath | None = None,
    tracker_config: AnyPath | None = None,
    say: Say = log_line,
    show: Say = log_line,
) -> Path:
    """Fetches and builds all that the nodes need, as `uav-vloc prepare` does.

    `show` is given a line for each thing that is ready. Returns the cache's folder.
    """

    def given(node: str, *files: AnyPath | None) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for file in filter(None, files):
            values |= read_parameter_file(Path(file), node)
        return values | ({"map": str(Path(map_path))} if map_path else {})

    if not (for_localizer := given("localizer_node", config)).get("map"):
        raise InputError("name a map, with --map or in the --config file")
    localizer = settings_from(for_localizer)
    tracker = tracker_settings_from(given("tracker_node", config, tracker_config))
    for problem in without_effect(localizer):
        say(f"warning: {problem}")
    for node, settings in (("localizer_node", localizer), ("tracker_node", tracker)):
        if settings.camera_file:
            read_camera(Path(settings.camera_file).expanduser())
        if settings.map:
            say(f"{node}: opening {settings.map}; the first time, this can take minutes")
            opened = Localizer.open(Path(settings.map).expanduser(), settings)
            show(f"{node}: map {settings.map}, runner {opened.extractor.runner.name}")
    runner = Tracker.open(tracker, tracker.network).network.embed.name
    show(f"tracker_node: network {tracker.network}, runner {runner}")
    return cache_dir("")
