"""Answers made by hand, and what reaches an inbox."""

import math
import time
from dataclasses import replace

import numpy as np

from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.live.inbox import Inbox

LAT_DEG, LON_DEG = 47.0, 8.0
M_PER_LAT_DEG, M_PER_LON_DEG = 111_170.9, 76_056.0  # from tables, at 47 degrees
EAST_M_S, NORTH_M_S = 12.0, -5.0


def answer(time_s, since_s=0.0, resets=0, **changes):
    """A vehicle that was at LAT_DEG, LON_DEG `since_s` before. The ellipse's long axis is 2 m."""
    pose = Estimate(
        lat_deg=LAT_DEG + NORTH_M_S * since_s / M_PER_LAT_DEG,
        lon_deg=LON_DEG + EAST_M_S * since_s / M_PER_LON_DEG,
        east_m=30.0,
        north_m=-40.0,
        height_agl_m=100.0,
        height_amsl_m=520.0,
        roll_deg=0.0,
        pitch_deg=0.0,
        yaw_deg=0.0,
        covariance_enu_m2=np.array([[3.0, math.sqrt(2), 0], [math.sqrt(2), 2.0, 0], [0, 0, 16.0]]),
        attitude_covariance_enu_rad2=np.eye(3),
        footprint_east_north_m=np.zeros((4, 2)),
        velocity_enu_m_s=np.array([EAST_M_S, NORTH_M_S, 1.0]),
        velocity_covariance_enu_m2_s2=np.diag([0.09, 0.04, 4.0]),
    )
    pose = replace(pose, **changes)
    elsewhere = replace(pose, lat_deg=10.0)  # what is shown must never be what is sent
    return Answer(time_s, State.FIX, None, elsewhere, pose, resets)


def unconfirmed(time_s):
    return replace(answer(time_s), confirmed=None)


def lost(time_s, reason=Refusal.NO_TEXTURE):
    return Answer(time_s, State.LOST, reason, None)


def wxyz(roll_deg, pitch_deg, yaw_deg):
    halves = [math.radians(angle_deg) / 2 for angle_deg in (roll_deg, pitch_deg, yaw_deg)]
    (cr, cp, cy), (sr, sp, sy) = map(math.cos, halves), map(math.sin, halves)
    return [
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    ]


def new_inbox():
    return Inbox(["image", "attitude", "height"], max_gap_s=0.5, wait_s=0)


def job_at(inbox, stamp_s):
    inbox.add_image(stamp_s, None)
    return inbox.take()


def until(condition, what):
    deadline_s = time.monotonic() + 60  # only a failing test waits this long
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"no sign of {what}"
        time.sleep(0.01)
    return value
