"""A calibration as a ROS parameter file. ROS takes no unknown names, so sigmas are comments."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from uav_vloc.field.calibration.findings import finding_for
from uav_vloc.field.calibration.result import FOCAL, Calibration
from uav_vloc.files import replacing
from uav_vloc.recordings.calibration import write_camera

_HEAD = "# From `uav-vloc calibrate`. Each +- is one standard deviation.\n"
_ALL, _PARAMETERS = "/**", "ros__parameters"
_DEEPEST = 8  # YAML may refer to itself


class _Noted(NamedTuple):
    value: Any
    note: str


def camera_path(path: Path) -> Path:
    return path.with_suffix(".camera.yaml")


def write_parameters(
    path: Path,
    result: Calibration,
    sections: Mapping[str, Any],
    filed: Mapping[str, Any],
    changes: Mapping[str, Any],
) -> None:
    """Writes the `sections` of a parameter file again, with new values for all nodes.

    `filed` is what those gave the localiser, and `changes` what the user has set since. A focal
    length goes in a camera file beside it.
    """
    measured = list(_measured(path, result))
    new = {**changes, **{name: value for name, value, _ in measured}}

    def stale(node: str, name: str, value: Any) -> bool:
        if node == "tracker_node":  # a value of its own is for a camera of its own
            return name in new and value == filed.get(name)
        return name in new and node in ("localizer_node", "*", "**")

    tree = _without(stale, sections, "", _DEEPEST)
    tree = tree if _ALL in tree else {_ALL: {}, **tree}
    notes = {name: f"  # {note}" for name, _, note in measured}
    tree[_ALL].setdefault(_PARAMETERS, {}).update(
        {
            name: _Noted(value, notes.get(name, ""))
            for name, value in new.items()
            if value is not None
        }
    )
    with replacing(path) as draft:
        draft.write_text(_HEAD + "".join(_lines(tree, "")), "utf-8")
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


def _without(stale: Callable[..., bool], tree: Mapping, node: str, depth: int) -> dict:
    """A copy that lacks the stale parameters, and any section that is then empty."""
    kept = {}
    for key, content in tree.items():
        if not isinstance(content, dict):
            if not stale(node, key, content):
                kept[key] = content
            continue
        inner = node if key == _PARAMETERS else str(key).rpartition("/")[2]
        if depth and (section := _without(stale, content, inner, depth - 1)):
            kept[key] = section
    return kept


def _lines(tree: Mapping, indent: str) -> Iterator[str]:
    for key, content in tree.items():
        start = f"{indent}{_text(key, None)}:"
        if isinstance(content, dict):
            yield start + "\n"
            yield from _lines(content, indent + "  ")
            continue
        value, note = content if isinstance(content, _Noted) else (content, "")
        first = value[0] if value and isinstance(value, list) else value
        style = '"' if isinstance(first, str) else None  # or ROS takes "y" or "1e3" for no string
        yield f"{start} {_text(value, style)}{note}\n"


def _text(value: Any, style: str | None) -> str:
    text = yaml.safe_dump([value], default_style=style, default_flow_style=True, width=2**30)
    return text.strip()[1:-1]
