"""`uav-vloc check`."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.cli.calibrate import GNSS_SIGMA_M, node_parameters, open_calibrator
from uav_vloc.cli.common import PATH, check_output, recording_options, say, with_settings
from uav_vloc.errors import InputError
from uav_vloc.field.finding import Finding, Level
from uav_vloc.files import PICTURES

if TYPE_CHECKING:
    from uav_vloc.autopilot.settings import AutopilotSettings
    from uav_vloc.geometry.camera import Camera
    from uav_vloc.settings import Settings

_USUAL_SIZE_PX = (1920, 1080)
_USUAL_SPEED_M_S = 10.0
_FAILED = 3  # 1 is bad input, and 2 a bad command line


@click.command()
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="Default: --config's.")
@click.option("--mission", type=PATH, metavar="FILE", help="A .plan or .waypoints file.")
@click.option(
    "--height", type=float, metavar="METRES", help="Above ground. Default: the mission's."
)
@click.option("--speed", type=float, metavar="M_S", help=f"Default: {_USUAL_SPEED_M_S:g}.")
@click.option("--picture", type=PATH, metavar="chance.png", help="Draw where a fix is likely.")
@click.option("--recording", type=PATH, metavar="INPUT", help="A flight over the map.")
@click.option("--running", is_flag=True, help="Listen to the running node.")
@click.option("--seconds", default=5.0, show_default=True, help="How long to listen.")
@click.option("--computer", is_flag=True, help="Check it too. The default if nothing else is.")
@click.option("--strict", is_flag=True, help="Fail on a warning.")
@recording_options
@with_settings
def check(
    map_path: Path | None,
    mission: Path | None,
    height: float | None,
    speed: float | None,
    picture: Path | None,
    recording: Path | None,
    running: bool,
    seconds: float,
    computer: bool,
    strict: bool,
    settings: "Settings",
    **how: Any,
) -> None:
    """Check the computer, the map against a mission, a recording, or the running node.

    It prints a line a finding, with what to do about it, and exits with 3 if one is a FAIL.
    """
    from uav_vloc.recordings.calibration import read_camera
    from uav_vloc.ros.parameters import NodeSettings

    node = NodeSettings.parse(node_parameters(settings), "parameters")
    planned = mission is not None or height is not None
    _check_ranges(height=(height, 10_000), speed=(speed, 200), seconds=(seconds, 600))
    if not planned and (picture or speed or (map_path and not recording)):
        raise InputError("a map is checked against a --mission, a --height or a --recording")
    if not recording and (how["log"] or how["log_offset"] is not None):
        raise InputError("--log and --log-offset are for a --recording")
    if (planned or recording) and not (map_path or node.map):
        raise InputError("name a map, with --map or in the --config file")
    map_path = map_path or Path(node.map).expanduser()
    camera_file = how["camera"] or (node.camera_file and Path(node.camera_file).expanduser())
    camera = read_camera(camera_file) if camera_file else None
    if picture:
        check_output(picture, PICTURES, [map_path, mission])

    parts: list[Iterator[Finding]] = []
    if planned:
        parts.append(_map(map_path, mission, height, speed, picture, camera, settings))
    if recording:
        parts.append(_recording(recording, map_path, settings, how))
    if running:
        parts.append(_running(seconds))
    if computer or not parts:
        parts.append(_computer(settings, node, camera))
    levels = []
    for finding in chain(*parts):
        click.echo(finding)
        levels.append(finding.level)
    failed, warned = levels.count(Level.FAIL), levels.count(Level.WARN)
    say(f"{len(levels)} findings: {failed} FAIL, {warned} WARN")
    if failed or (strict and warned):
        sys.exit(_FAILED)


def _check_ranges(**options: tuple[float | None, float]) -> None:
    for name, (value, most) in options.items():
        if value is not None and not 0 < value <= most:
            raise InputError(f"--{name} {value:g}: give more than 0, and {most} at most")


def _map(
    map_path: Path,
    mission_path: Path | None,
    height_m: float | None,
    speed_m_s: float | None,
    picture: Path | None,
    camera: "Camera | None",
    settings: "Settings",
) -> Iterator[Finding]:
    from uav_vloc.field.map_findings import check_map
    from uav_vloc.field.outlook import Outlook
    from uav_vloc.localize.localizer import Localizer
    from uav_vloc.maps.mission import read_mission

    mission = read_mission(mission_path) if mission_path else None
    outlook = Outlook(Localizer.open(map_path, settings).map, camera, settings)
    yield from check_map(outlook, mission, height_m, speed_m_s or _USUAL_SPEED_M_S, picture)


def _recording(source: Path, map_path: Path, settings: "Settings", how: dict) -> Iterator[Finding]:
    from uav_vloc.field.calibration.findings import findings
    from uav_vloc.field.calibration.result import Unusable

    calibrator = open_calibrator(source, map_path, settings, **how)
    say(calibrator.recording.choices)
    try:
        yield from findings(calibrator.run(map_path, GNSS_SIGMA_M), settings, corrected=False)
    except Unusable as error:
        yield Finding(Level.FAIL, "recording", *error.args)


def _running(seconds: float) -> Iterator[Finding]:
    from uav_vloc.ros.inspect import inspect_running

    yield from inspect_running(click.get_current_context().params["config"], seconds)


def _computer(
    settings: "Settings", link: "AutopilotSettings", camera: "Camera | None"
) -> Iterator[Finding]:
    from uav_vloc.field.computer import check_cv_bridge, check_networks
    from uav_vloc.field.latency import judge_latency, pose_times_ms
    from uav_vloc.nets.runner import limit_threads

    limit_threads(settings)
    tracker_network = node_parameters(settings, "tracker_node").get("network", "light")
    networks = list(check_networks(settings, str(tracker_network)))
    yield from networks
    yield check_cv_bridge()
    if not any(each.subject == "descriptor" and each.level is Level.FAIL for each in networks):
        size_px = (camera.width_px, camera.height_px) if camera else _USUAL_SIZE_PX
        times_ms = pose_times_ms(settings, size_px)
        yield judge_latency(times_ms, size_px, settings.camera_delay_s, link)
