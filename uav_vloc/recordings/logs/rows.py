"""An autopilot's log as rows of numbers, whichever autopilot it is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.errors import InputError
from uav_vloc.recordings.logs.logged import Channel, Fixes, Logged, Turns
from uav_vloc.recordings.readings import is_measured, yaw_is_from_north

LONGEST_S = 6 * 3600.0


@dataclass(frozen=True)
class Rows:
    """Each row starts with its time in seconds. An attitude is w, x, y, z, or else three angles."""

    body: ArrayLike  # attitude
    gimbal: ArrayLike  # attitude, then MAVLink's flags
    height_takeoff_m: ArrayLike
    gnss: ArrayLike  # latitude, longitude, and MAVLink's fix type

    def logged(self, max_gap_s: float) -> Logged:
        body = _turns(np.array(self.body, float), max_gap_s)
        if len(body) < 2:
            raise InputError("holds no attitude: it is cut off, damaged, or no flight's log")
        start_s = body.times_s[0]
        if body.times_s[-1] - start_s > LONGEST_S:
            raise InputError(f"spans more than the limit of {LONGEST_S / 3600:.0f} hours")

        def from_start(rows: ArrayLike, width: int) -> NDArray:
            table = np.array(rows, float).reshape(-1, 1 + width)
            table[:, 0] -= start_s
            return table[np.abs(table[:, 0]) <= LONGEST_S]  # the rest are on another clock

        gnss = from_start(self.gnss, 3)
        return Logged(
            body=Turns(from_start(np.column_stack([body.times_s, body.values]), 4), max_gap_s),
            gimbal=Turns(from_start(self._gimbal_from_north(body, max_gap_s), 4), max_gap_s),
            height_takeoff_m=Channel(from_start(self.height_takeoff_m, 1), 1, max_gap_s),
            places_deg=Fixes(gnss[is_measured(gnss[:, 3]), :3], max_gap_s),
            focal_35mm=Channel([], 1, max_gap_s),
        )

    def _gimbal_from_north(self, body: Turns, max_gap_s: float) -> ArrayLike:
        table = np.array(self.gimbal, float)
        if not len(table) or not (gimbal := _turns(table[:, :-1], max_gap_s)):
            return []
        flags = Channel(table[:, [0, -1]], 1, max_gap_s)
        bits = np.interp(gimbal.times_s, flags.times_s, flags.values[:, 0]).astype(int)
        nose = Rotation.from_quat(body.values).apply([1, 0, 0])
        yaws_rad = np.unwrap(np.arctan2(nose[:, 1], nose[:, 0]))
        added_rad = np.interp(gimbal.times_s, body.times_s, yaws_rad) * ~yaw_is_from_north(bits)
        turns = Rotation.from_euler("z", added_rad[:, None]) * Rotation.from_quat(gimbal.values)
        return np.column_stack([gimbal.times_s, turns.as_quat()])


def _turns(table: NDArray, max_gap_s: float) -> Turns:
    if table.shape[1:] == (5,):
        return Turns(table[:, [0, 2, 3, 4, 1]], max_gap_s)
    return Turns.of_angles(table, max_gap_s)
