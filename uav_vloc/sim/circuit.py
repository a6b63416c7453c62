"""A smooth flight round an ellipse, whose telemetry has steady errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.types import Frame
from uav_vloc.sim.blank import cloud
from uav_vloc.sim.render import Ground

_YAW_ERROR_DEG, _YAW_NOISE_DEG, _HEIGHT_ERROR = 3.0, 0.3, 0.04


@dataclass(frozen=True)
class Circuit:
    centre_m: tuple[float, float]
    radii_m: tuple[float, float]  # east and north
    height_m: float
    speed_m_s: float = 10.0  # on average
    start_rad: float = 0.0
    cloud_s: tuple[float, float] = (0.0, 0.0)  # from and until
    jump_s: float = math.inf
    jump_m: tuple[float, float] = (0.0, 0.0)

    def position_m(self, time_s: float) -> NDArray:
        east_m, north_m = np.add(self.centre_m, np.multiply(self.jump_m, time_s >= self.jump_s))
        phase = self._phase(time_s)
        return np.array(
            [
                east_m + self.radii_m[0] * math.cos(phase),
                north_m + self.radii_m[1] * math.sin(phase),
                self.height_m * (1 + 0.04 * math.sin(time_s / 6)),
            ]
        )

    def attitude_deg(self, time_s: float) -> tuple[float, float, float]:
        phase = self._phase(time_s)
        east, north = -self.radii_m[0] * math.sin(phase), self.radii_m[1] * math.cos(phase)
        roll_deg, pitch_deg = 3 * math.sin(1.3 * time_s), 2 * math.sin(0.9 * time_s) - 2
        return roll_deg, pitch_deg, math.degrees(math.atan2(east, north)) % 360

    def frames(
        self, ground: Ground, times_s: NDArray, seed: int = 0
    ) -> Iterator[tuple[Frame, tuple[float, float]]]:
        """Each frame with its true latitude and longitude."""
        rng = np.random.default_rng(seed)
        for time_s in times_s.tolist():
            position_m, attitude_deg = self.position_m(time_s), self.attitude_deg(time_s)
            frame = ground.frame(position_m, attitude_deg, time_s, rng)
            told = replace(
                frame.telemetry,
                yaw_deg=rng.normal(attitude_deg[2] + _YAW_ERROR_DEG, _YAW_NOISE_DEG) % 360,
                height_m=float(position_m[2] * (1 + _HEIGHT_ERROR)),
            )
            clouded = self.cloud_s[0] <= time_s < self.cloud_s[1]
            frame = replace(frame, telemetry=told, bgr=cloud(rng) if clouded else frame.bgr)
            yield frame, ground.grid.to_lat_lon_deg(*position_m[:2])

    def _phase(self, time_s: float) -> float:
        return self.start_rad + time_s * self.speed_m_s / (sum(self.radii_m) / 2)
