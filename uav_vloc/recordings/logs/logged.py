"""What subtitles or a log hold, against their own time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.geometry.frames import roll_pitch_yaw_deg, wrap_deg
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.pointing import pointing
from uav_vloc.recordings.readings import is_place, is_unit
from uav_vloc.recordings.telemetry import log_gap_s
from uav_vloc.recordings.timeline import Samples

_LONELY_S = 60.0
_LARGEST = 1e7


class Channel(Samples[NDArray]):
    """Rows of a time and `width` values. Those that only damage explains are left out."""

    def __init__(self, rows: ArrayLike, width: int, max_gap_s: float) -> None:
        table = np.asarray(rows, float).reshape(-1, 1 + width)
        table = table[np.isfinite(table[:, 0]) & (np.abs(table[:, 1:]) < _LARGEST).all(1)]
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        if len(table) > 1:
            near = np.diff(table[:, 0]) < _LONELY_S
            table = table[np.append(near, False) | np.append(False, near)]
        table = self._tidy(table)
        self.times_s, self.values = np.ascontiguousarray(table[:, 0]), table[:, 1:]
        super().__init__(log_gap_s(self.times_s.tolist(), max_gap_s))
        self.load(self.times_s, self.values)

    def _tidy(self, table: NDArray) -> NDArray:
        return table


class Turns(Channel):
    """`ned_from_frd`, as quaternions with w last."""

    def __init__(self, rows: ArrayLike, max_gap_s: float) -> None:
        super().__init__(rows, 4, max_gap_s)

    @classmethod
    def of_angles(cls, rows: ArrayLike, max_gap_s: float) -> "Turns":
        """From rows of time, and roll, pitch and yaw in degrees."""
        angles = Channel(rows, 3, max_gap_s)
        if not angles:
            return cls([], max_gap_s)
        turns = Rotation.from_euler("xyz", angles.values, degrees=True)
        return cls(np.column_stack([angles.times_s, turns.as_quat()]), max_gap_s)

    def matrix(self, time_s: float) -> NDArray | None:
        xyzw = self.at(time_s)
        return None if xyzw is None else Rotation.from_quat(xyzw).as_matrix()

    def _tidy(self, table: NDArray) -> NDArray:
        """Of a rotation's two quaternions, each takes the one nearer the last, so as to blend."""
        table = table[is_unit(np.linalg.norm(table[:, 1:], axis=1))]
        flips = np.cumsum((table[1:, 1:] * table[:-1, 1:]).sum(1) < 0)
        table[1:, 1:][flips % 2 == 1] *= -1
        return table


class Fixes(Channel):
    """Latitude and longitude. Longitude runs on across the antimeridian."""

    def __init__(self, rows: ArrayLike, max_gap_s: float) -> None:
        super().__init__(rows, 2, max_gap_s)

    def _tidy(self, table: NDArray) -> NDArray:
        table = table[is_place(table[:, 1], table[:, 2])]
        table[:, 2] = np.unwrap(table[:, 2], period=360)
        return table


@dataclass(frozen=True)
class Logged:
    """A channel that was not recorded is empty. Velocity is never read: it rests on GNSS."""

    body: Turns
    gimbal: Turns  # x along the view, against north and the horizon
    height_takeoff_m: Channel
    places_deg: Fixes  # the receiver's own
    focal_35mm: Channel

    @property
    def is_empty(self) -> bool:
        return not any(vars(self).values())

    @property
    def span_s(self) -> tuple[float, float]:
        times_s = np.concatenate([channel.times_s for channel in vars(self).values()])
        return (float(times_s.min()), float(times_s.max())) if len(times_s) else (0.0, 0.0)

    @property
    def path_deg(self) -> NDArray:
        lat_deg, lon_deg = self.places_deg.values.T
        return np.column_stack([lat_deg, wrap_deg(lon_deg)])

    def telemetry(self, time_s: float, yaw_offset_deg: float = 0.0) -> Telemetry:
        """A gap in the attitude makes it stale. A height that is missing is only unknown."""
        body, gimbal = self.body.matrix(time_s), self.gimbal.matrix(time_s)
        height = self.height_takeoff_m.at(time_s)
        told = pointing(
            None if body is None else roll_pitch_yaw_deg(body),
            gimbal,
            None if height is None else float(height[0]),
            yaw_offset_deg,
        )
        silent = gimbal is None if self.gimbal else bool(self.body) and body is None
        return replace(told, stale=silent)

    def lat_lon_deg(self, time_s: float) -> tuple[float, float] | None:
        place = self.places_deg.at(time_s)
        return None if place is None else (float(place[0]), wrap_deg(float(place[1])))
