"""Set-up faults in, findings out. Each part imports its own libraries, so none waits for all."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from uav_vloc.api.common import Say, check_range, log_line
from uav_vloc.api.inputs import open_input
from uav_vloc.api.vehicle import Vehicle
from uav_vloc.errors import InputError
from uav_vloc.field.finding import Finding, Level
from uav_vloc.files import PICTURES, AnyPath, check_target, optional_path
from uav_vloc.geometry.camera import Camera
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.recordings.open import Recording
from uav_vloc.settings import Settings

_USUAL_SIZE_PX = (1920, 1080)
_USUAL_SPEED_M_S = 10.0


def check(
    *,
    config: AnyPath | None = None,
    settings: Settings | None = None,
    map_path: AnyPath | None = None,
    mission: AnyPath | None = None,
    height_m: float | None = None,
    speed_m_s: float | None = None,
    picture: AnyPath | None = None,
    recording: AnyPath | None = None,
    running: bool = False,
    seconds: float = 5.0,
    computer: bool = False,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
    say: Say = log_line,
    show: Say = log_line,
) -> list[Finding]:
    """Checks a map, a recording, the running node or this computer, as `uav-vloc check` does.

    What `settings` names overrides the file `config`. `show` is given each finding's line as soon
    as it is known.
    """
    config, mission, picture = map(optional_path, (config, mission, picture))
    vehicle = Vehicle(config, settings)
    settings, node = vehicle.settings, vehicle.localizer
    check_range("--height", height_m, 10_000)
    check_range("--speed", speed_m_s, 200)
    check_range("--seconds", seconds, 600)
    planned = mission is not None or height_m is not None
    if not planned and (picture or speed_m_s or (map_path and not recording)):
        raise InputError("a map is checked against a --mission, a --height or a --recording")
    if not recording and (log or log_offset_s is not None):
        raise InputError("--log and --log-offset are for a --recording")
    if (planned or recording) and not (map_path or node.map):
        raise InputError("name a map, with --map or in the --config file")
    map_path = Path(map_path or node.map).expanduser()
    camera_file = camera or node.camera_file
    lens = read_camera(Path(camera_file).expanduser()) if camera_file else None
    flight = None
    if recording:
        from uav_vloc.field.calibration.recording import uncorrected

        flight = open_input(recording, uncorrected(settings), camera, log, log_offset_s, map_path)
        say(flight.choices)
    if picture:
        check_target(picture, PICTURES, [map_path, *(flight.files if flight else ())])
    limit_threads(settings)

    parts: list[Iterator[Finding]] = []
    if planned:
        parts.append(_map(map_path, mission, height_m, speed_m_s, picture, lens, settings))
    if flight:
        parts.append(_recording(flight, map_path, settings))
    if running:
        parts.append(_running(config, seconds))
    if computer or not parts:
        parts.append(_computer(vehicle, lens))
    found = []
    for finding in chain(*parts):
        show(str(finding))
        found.append(finding)
    return found


def _map(
    map_path: Path,
    mission_path: Path | None,
    height_m: float | None,
    speed_m_s: float | None,
    picture: Path | None,
    camera: Camera | None,
    settings: Settings,
) -> Iterator[Finding]:
    from uav_vloc.field.map_findings import check_map
    from uav_vloc.field.outlook import Outlook
    from uav_vloc.localize.localizer import Localizer
    from uav_vloc.maps.mission import read_mission

    mission = read_mission(mission_path) if mission_path else None
    outlook = Outlook(Localizer.open(map_path, settings).map, camera, settings)
    yield from check_map(outlook, mission, height_m, speed_m_s or _USUAL_SPEED_M_S, picture)


def _recording(recording: Recording, map_path: Path, settings: Settings) -> Iterator[Finding]:
    from uav_vloc.field.calibration.findings import findings
    from uav_vloc.field.calibration.recording import calibrate_recording
    from uav_vloc.field.calibration.result import GNSS_SIGMA_M, Unusable

    try:
        result = calibrate_recording(recording, map_path, settings, GNSS_SIGMA_M)
    except Unusable as error:
        yield Finding(Level.FAIL, "recording", *error.args)
    else:
        yield from findings(result, settings, corrected=False)


def _running(config: Path | None, seconds: float) -> Iterator[Finding]:
    from uav_vloc.ros.inspect import inspect_running

    yield from inspect_running(config, seconds)


def _computer(vehicle: Vehicle, camera: Camera | None) -> Iterator[Finding]:
    from uav_vloc.field.computer import check_computer

    size_px = (camera.width_px, camera.height_px) if camera else _USUAL_SIZE_PX
    network = str(vehicle.filed("tracker_node").get("network", "light"))
    yield from check_computer(vehicle.settings, vehicle.localizer, network, size_px)
