"""MAVLink's two messages on a tracked target, and the one that says a camera can track."""

import math
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.localize.answer import sigma_m
from uav_vloc.localize.types import Fix
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint

_IDLE, _ACTIVE, _ERROR = 0, 1, 2  # CAMERA_TRACKING_STATUS_FLAGS
_NOWHERE = 2**31 - 1  # MAVLink's usual unknown latitude or longitude: 0, 0 is a place
_NAN = math.nan


def information() -> Any:
    can = dialect.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE
    can |= dialect.CAMERA_CAP_FLAGS_HAS_TRACKING_GEO_STATUS
    vendor, model = (list(name.ljust(32, b"\0")) for name in (b"uav_vloc", b"tracker"))
    return dialect.MAVLink_camera_information_message(
        0, vendor, model, 0, _NAN, _NAN, _NAN, 0, 0, 0, can, 0, b""
    )


def image_status(shares: Box | None, marked: bool) -> Any:
    """`shares` is the box as shares of the image's sides."""
    mode = dialect.CAMERA_TRACKING_MODE_RECTANGLE if marked else dialect.CAMERA_TRACKING_MODE_NONE
    x, y, w, h = shares or [_NAN] * 4
    data = dialect.CAMERA_TRACKING_TARGET_DATA_IN_STATUS if shares else 0
    return dialect.MAVLink_camera_tracking_image_status_message(
        _status(shares, marked), mode, data, _NAN, _NAN, _NAN, x, y, x + w, y + h
    )


def geo_status(place: tuple[GroundPoint, Fix] | None, marked: bool) -> Any:
    """`place` is the target's, with the vehicle's."""
    message = dialect.MAVLink_camera_tracking_geo_status_message(
        _status(place, marked), _NOWHERE, _NOWHERE, *[_NAN] * 10
    )
    if place is None:
        return message
    point, vehicle = place
    message.lat, message.lon = round(point.lat_deg * 1e7), round(point.lon_deg * 1e7)
    message.h_acc = sigma_m(point.covariance_en_m2)
    drop_m = vehicle.height_agl_m
    if point.height_amsl_m is not None:
        message.alt = point.height_amsl_m
        drop_m = vehicle.height_amsl_m and vehicle.height_amsl_m - point.height_amsl_m
    if drop_m is not None:
        across_m = (point.east_m - vehicle.east_m, point.north_m - vehicle.north_m)
        message.dist = math.hypot(*across_m, drop_m)
    if point.velocity_en_m_s is not None and point.velocity_covariance_m2_s2 is not None:
        message.vel_e, message.vel_n = np.asarray(point.velocity_en_m_s).tolist()
        message.vel_acc = sigma_m(point.velocity_covariance_m2_s2)
    return message


def _status(found: object, marked: bool) -> int:
    return _ACTIVE if found else _ERROR if marked else _IDLE
