"""Messages for a bag, from plain values."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore
from scipy.spatial.transform import Rotation

from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Frame
from uav_vloc.recordings import topics

BASE_FRAME, CAMERA_FRAME = "base_link", "camera_optical"


@cache
def written_types() -> Typestore:
    # Jazzy's Range ends in a field that Humble's lacks. Humble skips it; Jazzy would miss it.
    return get_typestore(Stores.ROS2_JAZZY)


def message(kind: str, types: Typestore | None = None, /, **values: Any) -> Any:
    """A message such as sensor_msgs/msg/Imu. A dict is a nested message; what is left out is 0."""
    types = types or written_types()
    fields = {
        name: _field(types, node, detail, values.pop(name, None))
        for name, (node, detail) in types.fielddefs[kind][1]
    }
    return types.types[kind](**fields, **values)


def nanoseconds(time_s: float) -> int:
    return round(Fraction(time_s) * 10**9)  # a float cannot hold today's date in them


def header(stamp_s: float, frame_id: str = BASE_FRAME) -> dict[str, Any]:
    sec, nanosec = divmod(nanoseconds(stamp_s), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def quaternion(rotation: NDArray) -> dict[str, float]:
    return dict(zip("xyzw", Rotation.from_matrix(rotation).as_quat().tolist(), strict=True))


def frame_messages(
    frame: Frame, lat_lon_deg: tuple[float, float] | None, stamp_s: float, jpeg: bool = False
) -> Iterator[tuple[str, Any]]:
    """What is known of a frame, on the node's default topics. The image comes last."""
    telemetry, body = frame.telemetry, header(stamp_s)
    if telemetry.yaw_deg is not None:
        attitude_deg = (telemetry.roll_deg or 0, telemetry.pitch_deg or 0, telemetry.yaw_deg)
        orientation = quaternion(frames.enu_from_flu(*attitude_deg))
        yield "/imu", message(topics.IMU, header=body, orientation=orientation)
    if (height_m := telemetry.height_m) is not None:
        if telemetry.height_datum is Datum.GROUND:
            yield "/height", message(topics.RANGE, header=body, range=height_m, max_range=1e4)
        elif telemetry.height_datum is Datum.TAKEOFF:
            yield "/height", message(topics.POSE, header=body, pose={"position": {"z": height_m}})
        else:
            raise ValueError("a bag takes heights above the ground or take-off")
    if telemetry.velocity_enu_m_s is not None:
        twist = {"linear": dict(zip("xyz", telemetry.velocity_enu_m_s, strict=True))}
        yield "/velocity", message(topics.TWIST, header=header(stamp_s, "map"), twist=twist)
    if lat_lon_deg:
        place = {"latitude": lat_lon_deg[0], "longitude": lat_lon_deg[1], "altitude": np.nan}
        yield "/gnss", message(topics.NAVSATFIX, header=body, **place)
    yield from _camera_messages(frame, header(stamp_s, CAMERA_FRAME), jpeg)


def _camera_messages(frame: Frame, stamp: dict[str, Any], jpeg: bool) -> Iterator[tuple[str, Any]]:
    if camera := frame.camera:
        k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
        size = {"width": camera.width_px, "height": camera.height_px}
        lens = {"distortion_model": camera.model, "d": camera.distortion or [0] * 5}
        matrices = {"k": k, "r": np.eye(3), "p": k @ np.eye(3, 4)}
        yield "/camera_info", message(topics.CAMERA_INFO, header=stamp, **size, **lens, **matrices)
    if frame.bgr is None:
        raise ValueError("the frame has no pixels")
    if jpeg:
        _, data = cv2.imencode(".jpg", frame.bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
        image = message(topics.COMPRESSED_IMAGE, header=stamp, format="jpeg", data=data)
        yield "/image/compressed", image
    else:
        height, width = frame.bgr.shape[:2]
        layout = {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width}
        yield "/image", message(topics.IMAGE, header=stamp, data=frame.bgr, **layout)


def _field(types: Typestore, node: Nodetype, detail: Any, value: Any) -> Any:
    if node == Nodetype.NAME:
        return message(detail, types, **(value or {}))
    if node == Nodetype.BASE:
        return value if value is not None else "" if detail[0] == "string" else 0
    (item_node, item), length = detail
    if value is None:
        value = [0] * length if node == Nodetype.ARRAY else []
    if item_node == Nodetype.NAME:
        return [message(item, types, **fields) for fields in value]
    return np.asarray(value, item[0]).ravel()
