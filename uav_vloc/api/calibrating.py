"""A recorded flight in, a parameter file out."""

from pathlib import Path

from uav_vloc.api.common import Say, check_range, log_line
from uav_vloc.api.inputs import open_input
from uav_vloc.api.vehicle import Vehicle
from uav_vloc.errors import InputError
from uav_vloc.field.calibration.findings import findings
from uav_vloc.field.calibration.parameter_file import camera_path, write_parameters
from uav_vloc.field.calibration.recording import calibrate_recording, uncorrected
from uav_vloc.field.calibration.result import FOCAL, GNSS_SIGMA_M, Unusable
from uav_vloc.field.finding import Finding
from uav_vloc.files import AnyPath, check_target, optional_path
from uav_vloc.nets.runner import limit_threads
from uav_vloc.settings import Settings


def calibrate(
    source: AnyPath,
    map_path: AnyPath,
    out: AnyPath,
    *,
    config: AnyPath | None = None,
    settings: Settings | None = None,
    gnss_sigma_m: float = GNSS_SIGMA_M,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
    say: Say = log_line,
    show: Say = log_line,
) -> list[Finding]:
    """Measures the camera and the map's offset from a flight, as `uav-vloc calibrate` does.

    `out` is the file `config` with what `settings` names and what was measured. `show` is given
    each finding's line.
    """
    map_path, out, config = Path(map_path), Path(out), optional_path(config)
    check_range("--gnss-sigma", gnss_sigma_m, 100, least=0)
    vehicle = Vehicle(config, settings)
    settings = vehicle.settings
    limit_threads(settings)
    recording = open_input(source, uncorrected(settings), camera, log, log_offset_s, map_path)
    inputs = [map_path, config, *recording.files]
    check_target(out, (".yaml", ".yml"), inputs)
    check_target(camera_path(out), (), inputs)
    say(recording.choices)
    try:
        result = calibrate_recording(recording, map_path, settings, gnss_sigma_m)
    except Unusable as error:
        raise InputError(f"{source}: {'; '.join(error.args)}") from None
    found = findings(result, settings, corrected=True)
    for finding in found:
        show(str(finding))
    write_parameters(
        out, result, vehicle.sections, vehicle.filed("localizer_node"), vehicle.changes
    )
    say(f"{out}: give it to the nodes as params_file, or to a command as --config")
    if result.measures[FOCAL].taken:
        say(f"{camera_path(out)}: the lens, which that file names as camera_file")
    return found
