"""ArduPilot's .bin, and a ground station's .tlog.

`mavutil.mavlink_connection` is never called: for some file names it runs the file.
"""

import math
from array import array
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pymavlink import DFReader, mavutil
from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.recordings.logs.rows import Rows
from uav_vloc.recordings.readings import YAW_FROM_NOSE

_FIELDS = {
    "ATT": ("Roll", "Pitch", "Yaw"),
    "MNT": ("Roll", "Pitch", "YawB"),
    "BARO": ("Alt",),  # from where it was calibrated, on the ground
    "GPS": ("Lat", "Lng", "Status"),
}
_REBOOT_S = 5.0


def read_bin(path: Path) -> Rows:
    numbers = {kind: array("d") for kind in _FIELDS}
    with closing(DFReader.DFReader_binary(str(path))) as log:
        while message := log.recv_match(type=list(_FIELDS)):
            values = message.to_dict()
            if not values.get("I"):  # the first of several sensors
                time_s = values.get("TimeUS", math.nan) / 1e6
                fields = _FIELDS[message.get_type()]
                numbers[message.get_type()].extend(
                    [time_s, *(values.get(name, math.nan) for name in fields)]
                )
    body, gimbal, height, gnss = (
        _table(numbers[kind], len(fields)) for kind, fields in _FIELDS.items()
    )
    return Rows(body, np.column_stack([gimbal, np.full(len(gimbal), YAW_FROM_NOSE)]), height, gnss)


def read_tlog(path: Path) -> Rows:
    """Of the first vehicle heard, by its own clock: a radio delays each message differently."""
    body, gimbal, height, gnss = (array("d") for _ in range(4))
    vehicle, boot_s, booted_s = None, math.inf, 0.0
    with closing(mavutil.mavlogfile(str(path))) as log:
        # Left to itself it takes the version from the first packet, for the whole process.
        log.mav, log.first_byte = dialect.MAVLink(None), False
        log.mav.robust_parsing = True
        while message := log.recv_msg():
            kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
            if kind == "ATTITUDE" and source[1] == 1 and vehicle in (None, source):
                if message.time_boot_ms / 1000 < boot_s - _REBOOT_S:
                    booted_s = log.timestamp - message.time_boot_ms / 1000
                vehicle, boot_s = source, message.time_boot_ms / 1000
                angles_rad = (message.roll, message.pitch, message.yaw)
                body.extend([booted_s + boot_s, *map(math.degrees, angles_rad)])
            elif vehicle != source:
                continue
            elif kind == "GLOBAL_POSITION_INT":
                height.extend([booted_s + message.time_boot_ms / 1000, message.relative_alt / 1000])
            elif kind == "GIMBAL_DEVICE_ATTITUDE_STATUS" and message.gimbal_device_id <= 1:
                gimbal.extend([booted_s + message.time_boot_ms / 1000, *message.q, message.flags])
            elif kind == "GPS_RAW_INT":
                since_s = message.time_usec / 1e6  # from boot or from 1970
                time_s = booted_s + (since_s if abs(since_s - boot_s) < _REBOOT_S else boot_s)
                gnss.extend([time_s, message.lat / 1e7, message.lon / 1e7, message.fix_type])
    return Rows(_table(body, 3), _table(gimbal, 5), _table(height, 1), _table(gnss, 3))


def _table(numbers: "array[float]", width: int) -> NDArray:
    return np.array(numbers).reshape(-1, 1 + width)
