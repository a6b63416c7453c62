"""PX4's .ulg."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pyulog import ULog

from uav_vloc.recordings.logs.rows import Rows

_BODY, _GIMBAL = "vehicle_attitude", "gimbal_device_attitude_status"
_AIR, _LANDED = "vehicle_air_data", "vehicle_land_detected"
_GNSS = ("vehicle_gps_position", "sensor_gps")
_WXYZ = ("q[0]", "q[1]", "q[2]", "q[3]")


def read_ulog(path: Path) -> Rows:
    with path.open("rb") as file:
        log = ULog(file, [_BODY, _GIMBAL, _AIR, _LANDED, *_GNSS])
    topics = {each.name: each.data for each in log.data_list if each.multi_id == 0}

    def rows(topic: str, *fields: str) -> NDArray:
        data = topics.get(topic, {})
        if not data.keys() >= {"timestamp", *fields}:
            return np.empty((0, 1 + len(fields)))
        return np.column_stack([data["timestamp"] / 1e6, *map(data.get, fields)])

    receivers = [rows(topic, "latitude_deg", "longitude_deg", "fix_type") for topic in _GNSS]
    receivers += [rows(topic, "lat", "lon", "fix_type") / (1, 1e7, 1e7, 1) for topic in _GNSS]
    return Rows(
        body=rows(_BODY, *_WXYZ),
        gimbal=rows(_GIMBAL, *_WXYZ, "device_flags"),
        height_takeoff_m=_above_takeoff(rows(_AIR, "baro_alt_meter"), rows(_LANDED, "landed")),
        gnss=max(receivers, key=len),
    )


def _above_takeoff(barometer: NDArray, landed: NDArray) -> NDArray:
    """By the barometer, since PX4's estimate rests on GNSS. Unknown if the log starts aloft."""
    if not (len(landed) and landed[0, 1]):
        return np.empty((0, 2))
    takeoff_s = min(landed[landed[:, 1] == 0, 0], default=np.inf)
    before_m = barometer[barometer[:, 0] < takeoff_s, 1]
    return barometer - (0, np.median(before_m)) if len(before_m) else np.empty((0, 2))
