"""`uav-vloc calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.cli.common import PATH, check_output, recording_options, say, with_settings
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.field.calibration.recording import Calibrator
    from uav_vloc.settings import Settings

GNSS_SIGMA_M = 1.5


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--map", "map_path", required=True, type=PATH, metavar="MAP_OR_RASTER")
@click.option("--out", required=True, type=PATH, metavar="vehicle.yaml", help="ROS parameters.")
@click.option(
    "--gnss-sigma",
    default=GNSS_SIGMA_M,
    metavar="METRES",
    show_default=True,
    help="GNSS's steady error; 0.05 for RTK.",
)
@recording_options
@with_settings
def calibrate(
    source: Path, map_path: Path, out: Path, gnss_sigma: float, settings: "Settings", **how: Any
) -> None:
    """Find the camera's mounting, delay and focal length, and the map's offset, from a flight."""
    from uav_vloc.field.calibration.findings import findings
    from uav_vloc.field.calibration.parameter_file import camera_path, write_parameters
    from uav_vloc.field.calibration.result import FOCAL, Unusable

    if not 0 <= gnss_sigma <= 100:
        raise InputError(f"--gnss-sigma {gnss_sigma}: give 0 to 100 metres")
    calibrator = open_calibrator(source, map_path, settings, **how)
    inputs = [map_path, *calibrator.recording.files]
    check_output(out, (".yaml", ".yml"), inputs)
    check_output(camera_path(out), (), inputs)
    say(calibrator.recording.choices)
    try:
        result = calibrator.run(map_path, gnss_sigma)
    except Unusable as error:
        raise InputError(f"{source}: {'; '.join(error.args)}") from None
    for finding in findings(result, settings, corrected=True):
        click.echo(finding)
    write_parameters(out, result, node_parameters(settings))
    say(f"{out}: give it to the nodes as params_file, or to a command as --config")
    if result.measures[FOCAL].taken:
        say(f"{camera_path(out)}: the lens, which that file names as camera_file")


def open_calibrator(
    source: Path,
    map_path: Path,
    settings: "Settings",
    camera: Path | None,
    log: Path | None,
    log_offset: float | None,
) -> "Calibrator":
    from uav_vloc.field.calibration.recording import Calibrator
    from uav_vloc.nets.runner import limit_threads
    from uav_vloc.recordings.open import open_recording

    limit_threads(settings)
    return Calibrator(
        lambda raw: open_recording(
            source, raw, camera, map_path, log_path=log, log_offset_s=log_offset
        ),
        settings,
    )


def node_parameters(settings: "Settings", node: str = "localizer_node") -> dict[str, Any]:
    """All that this command's --config and --set give a node, and not only its settings."""
    from uav_vloc.files import read_yaml_mapping
    from uav_vloc.ros.parameters import NodeSettings, read_parameter_file

    config = click.get_current_context().params["config"]
    nested = config and any(isinstance(v, dict) for v in read_yaml_mapping(config).values())
    filed = read_parameter_file(config, node) if nested else {}
    return filed | {
        name: value
        for name, value in settings
        if name in NodeSettings.model_fields
        and (name in filed or value != NodeSettings.model_fields[name].default)
    }
