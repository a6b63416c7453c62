"""A tracked box as a place on the ground, with a velocity."""

from collections import deque
from dataclasses import replace

import numpy as np

from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.localize.types import Fix, Frame
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint, geolocate

_BOX_SIGMA, _LEAST_SIGMA_PX = 0.1, 1.0  # of the box's centre; the first is a share of its size
_VELOCITY_S = (0.5, 2.0)  # the least and the most that a velocity is measured over
_FEWEST, _MOST = 4, 256
_WANDER = 0.5  # of a place's sigma: error that drifts within that time, and so passes for speed


class GroundTrack:
    """Make a new one for each marked target."""

    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        self._built, self._settings = built, settings
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=_MOST)

    def step(self, frame: Frame, box: Box | None, fix: Fix | None) -> GroundPoint | None:
        """`fix` is the vehicle's at this frame."""
        if box is None or fix is None:
            return None
        sigma_px = float(np.hypot(_LEAST_SIGMA_PX, _BOX_SIGMA * np.sqrt(box.w * box.h)))
        point = geolocate(box.centre_px - 0.5, sigma_px, frame, fix, self._built, self._settings)
        if point is None or frame.time_s is None:
            return point
        self._recent.append((frame.time_s, point.east_m, point.north_m))
        recent = np.array(self._recent) - self._recent[-1]
        recent = recent[(recent[:, 0] <= 0) & (recent[:, 0] >= -_VELOCITY_S[1])]
        span_s = -recent[:, 0].min()
        if len(recent) < _FEWEST or span_s < _VELOCITY_S[0]:
            return point
        times_s, places_m = np.split(recent - recent.mean(0), [1], 1)
        velocity = (times_s * places_m).sum(0) / (times_s**2).sum()
        misses_m = places_m - times_s * velocity
        scatter = misses_m.T @ misses_m / (len(recent) - 2) / (times_s**2).sum()
        turn = yawed_enu(self._built.grid.convergence_deg(point.east_m, point.north_m))[:2, :2]
        covariance = turn @ scatter @ turn.T + point.covariance_en_m2 * (_WANDER / span_s) ** 2
        return replace(point, velocity_en_m_s=turn @ velocity, velocity_covariance_m2_s2=covariance)
