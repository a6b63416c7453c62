"""A calibration as a ROS parameter file. ROS takes no unknown names, so sigmas are comments."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from uav_vloc.field.calibration.findings import finding_for
from uav_vloc.field.calibration.result import FOCAL, Calibration
from uav_vloc.files import replacing
from uav_vloc.recordings.calibration import write_camera

_HEAD = """\
# From `uav-vloc calibrate`. Each +- is one standard deviation.
/**:
  ros__parameters:
"""


def camera_path(path: Path) -> Path:
    return path.with_suffix(".camera.yaml")


def write_parameters(path: Path, result: Calibration, others: Mapping[str, Any]) -> None:
    """`others` are parameters to keep. A focal length goes in a camera file beside it."""
    with replacing(path) as draft:
        measured = {name: (value, note) for name, value, note in _measured(path, result)}
        kept = {name: (value, "") for name, value in others.items() if name not in measured}
        lines = (_line(name, *entry) for name, entry in (kept | measured).items())
        draft.write_text(_HEAD + "".join(lines), "utf-8")
        if result.measures[FOCAL].taken:
            write_camera(camera_path(path), result.camera)


def _measured(path: Path, result: Calibration) -> Iterator[tuple[str, Any, str]]:
    for name, measure in result.measures.items():
        note = finding_for(measure, result, corrected=True).found.removeprefix(
            measure.text(measure.value) + " "
        )
        if name == FOCAL and measure.taken:
            yield "camera_file", str(camera_path(path).absolute()), f"focal length {note}"
        elif name != FOCAL and name not in result.elsewhere:
            yield name, float(measure.text(measure.value)) if measure.taken else measure.given, note


def _line(name: str, value: Any, note: str) -> str:
    style = '"' if isinstance(value, str) else None  # or ROS takes a name such as "1" for a number
    text = yaml.safe_dump([value], default_style=style, default_flow_style=True, width=2**30)
    return f"    {name}: {text.strip()[1:-1]}" + (f"  # {note}\n" if note else "\n")
