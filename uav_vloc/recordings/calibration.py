"""Calibrations as ROS gives them: camera.yaml, and the fields of CameraInfo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.files import read_yaml_mapping, replacing
from uav_vloc.geometry.camera import Camera


def camera_from_ros(
    width: int, height: int, k: Sequence[float], model: str, d: Sequence[float]
) -> Camera | None:
    """The camera that CameraInfo's fields describe, or None if they say "uncalibrated"."""
    if len(k) != 9:
        raise InputError(f"the camera matrix has {len(k)} values, not 9")
    fx, skew, cx, below_fx, fy, cy, *last_row = map(float, k)
    if fx == 0:
        return None
    if below_fx or last_row != [0, 0, 1] or abs(skew) > 0.01 * abs(fx):
        raise InputError("the camera matrix should read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    distortion = tuple(map(float, d))
    if not model and any(distortion):
        raise InputError("there are distortion coefficients but no distortion_model")
    return Camera(int(width), int(height), fx, fy, cx, cy, model or "plumb_bob", distortion)


def read_camera(path: Path) -> Camera:
    """Reads the file that ROS's camera_calibration writes."""
    fields = read_yaml_mapping(path)
    try:
        model = str(fields.get("distortion_model") or "")
        distortion = _numbers(fields, "distortion_coefficients")
        if not model and len(distortion) == 5:
            model = "plumb_bob"  # as ROS reads files older than that field
        camera = camera_from_ros(
            _size_px(fields, "image_width"),
            _size_px(fields, "image_height"),
            _numbers(fields, "camera_matrix"),
            model,
            distortion,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if camera is None:
        raise InputError(f"{path}: the focal length is 0: this camera was never calibrated")
    return camera


def fitting_camera(path: Path | None, bgr: NDArray) -> Camera | None:
    """The calibration in a file, if one is named. It must be for frames of this size."""
    if path is None:
        return None
    camera = read_camera(path)
    height_px, width_px = bgr.shape[:2]
    if (camera.width_px, camera.height_px) != (width_px, height_px):
        raise InputError(
            f"{path}: is a calibration for {camera.width_px} x {camera.height_px} images, "
            f"but the frames are {width_px} x {height_px}"
        )
    return camera


def write_camera(path: Path, camera: Camera) -> None:
    k = [(camera.fx_px, 0.0, camera.cx_px), (0.0, camera.fy_px, camera.cy_px), (0.0, 0.0, 1.0)]
    fields = {
        "image_width": int(camera.width_px),
        "image_height": int(camera.height_px),
        "camera_name": "camera",
        "camera_matrix": _matrix(k),
        "distortion_model": camera.model,
        "distortion_coefficients": _matrix([camera.distortion]),
        "rectification_matrix": _matrix([[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        "projection_matrix": _matrix([[*row, 0] for row in k]),
    }
    with replacing(path) as draft:
        draft.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None), "utf-8")


def _matrix(rows: Sequence[Sequence[float]]) -> dict[str, Any]:
    return {"rows": len(rows), "cols": len(rows[0]), "data": [float(v) for r in rows for v in r]}


def _numbers(fields: dict[str, Any], name: str) -> list[float]:
    if name not in fields:
        raise InputError(f"has no {name}; it should be in ROS's camera_calibration format")
    entry = fields[name]
    if isinstance(entry, dict):
        entry = entry.get("data", "")
    try:
        # float() also takes 1e-5, which YAML 1.1 leaves as text.
        return [float(value) for value in (entry if isinstance(entry, list) else [entry])]
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} should hold only numbers") from None


def _size_px(fields: dict[str, Any], name: str) -> int:
    size = _numbers(fields, name)
    if len(size) != 1 or not size[0].is_integer():
        raise InputError(f"{name} should be a whole number of pixels")
    return int(size[0])
