"""Answers to log and to report on."""

import numpy as np

from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.localize.types import Refusal


def answer_at(time_s, lat_deg=47.0, lon_deg=8.0, outline_m=((-9, 9), (9, 9), (9, -9), (-9, -9))):
    fix = Estimate(
        *(lat_deg, lon_deg, 0.0, 0.0, 100.0, None, 0.0, 0.0, 90.0),
        *(np.diag([4.0, 1.0, 9.0]), np.eye(3), np.array(outline_m, float)),
    )
    return Answer(time_s, State.FIX, None, fix, fix)


def lost_at(time_s):
    return Answer(time_s, State.LOST, Refusal.NO_TEXTURE, None)
