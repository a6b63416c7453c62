"""Poses as GPS_INPUT, which has no usable stamp: each is carried to the time ArduPilot assumes."""

import math
from typing import Any

import pyproj
from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.autopilot.link import amsl_sigma_m
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.fuse.types import Estimate
from uav_vloc.localize.answer import sigma_m

_WGS84 = pyproj.Geod(ellps="WGS84")
_ACCELERATION_M_S2 = 2.0  # one sigma of what carrying a pose in a straight line leaves out
_GPS_EPOCH_S = 315_964_800 - 18  # in Unix time, with the leap seconds since
_WEEK_MS = 604_800_000
_PLAUSIBLE_WEEKS = range(2400, 4096)  # from 2026
_M_PER_DOP = 2.0  # so that EKF3's limits on accuracy and on HDOP are the same one
_WORST_DOP = 99.99
# Vertical velocity is rough, and ArduPilot would weigh it as it does the horizontal.
_IGNORED = dialect.GPS_INPUT_IGNORE_FLAG_VEL_VERT | dialect.GPS_INPUT_IGNORE_FLAG_VDOP


def no_fix(time_s: float, settings: AutopilotSettings) -> Any:
    week, week_ms = divmod(round((time_s - _GPS_EPOCH_S) * 1000), _WEEK_MS)
    return dialect.MAVLink_gps_input_message(
        time_usec=max(0, round(time_s * 1e6)),
        gps_id=settings.ardupilot_gps - 1,
        ignore_flags=0xFF & ~dialect.GPS_INPUT_IGNORE_FLAG_HDOP,
        time_week_ms=week_ms,
        # ArduPilot sets its calendar by any other week than 0, so an unset clock must not give one.
        time_week=week if week in _PLAUSIBLE_WEEKS else 0,
        fix_type=dialect.GPS_FIX_TYPE_NO_FIX,
        lat=0,
        lon=0,
        alt=0.0,
        hdop=_WORST_DOP,
        vdop=_WORST_DOP,
        vn=0.0,
        ve=0.0,
        vd=0.0,
        speed_accuracy=0.0,
        horiz_accuracy=0.0,
        vert_accuracy=0.0,
        satellites_visible=0,
    )


def fix(
    time_s: float, pose: Estimate, since_s: float, amsl_m: float, settings: AutopilotSettings
) -> Any:
    """The vehicle at `time_s`, which is `since_s` after a pose that has a velocity."""
    assert pose.velocity_enu_m_s is not None and pose.velocity_covariance_enu_m2_s2 is not None
    east_m_s, north_m_s, up_m_s = pose.velocity_enu_m_s.tolist()
    bearing_deg, speed_m_s = (
        math.degrees(math.atan2(east_m_s, north_m_s)),
        math.hypot(east_m_s, north_m_s),
    )
    lon_deg, lat_deg, _ = _WGS84.fwd(pose.lon_deg, pose.lat_deg, bearing_deg, speed_m_s * since_s)
    speed_sigma_m_s = sigma_m(pose.velocity_covariance_enu_m2_s2)
    swerve_m_s = _ACCELERATION_M_S2 * abs(since_s)
    message = no_fix(time_s, settings)
    message.fix_type, message.ignore_flags = dialect.GPS_FIX_TYPE_3D_FIX, _IGNORED
    message.satellites_visible = settings.ardupilot_satellites
    message.lat, message.lon = round(lat_deg * 1e7), round(lon_deg * 1e7)
    message.vn, message.ve, message.vd = north_m_s, east_m_s, -up_m_s
    message.speed_accuracy = math.hypot(speed_sigma_m_s, swerve_m_s)
    # A sum, since the errors of position and velocity go together.
    drift_m = (speed_sigma_m_s + swerve_m_s / 2) * abs(since_s)
    message.horiz_accuracy = sigma_m(pose.covariance_enu_m2) + drift_m
    message.hdop = min(max(1.0, message.horiz_accuracy / _M_PER_DOP), _WORST_DOP)
    message.alt = amsl_m
    if pose.height_amsl_m is None:  # a guess, of which no accuracy is claimed
        message.ignore_flags |= dialect.GPS_INPUT_IGNORE_FLAG_VERTICAL_ACCURACY
    else:
        message.vert_accuracy = amsl_sigma_m(pose)
    return message
