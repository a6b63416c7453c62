"""A flight whose camera, attitude and GNSS are off in known ways, for calibration to find."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.sim.render import Ground

LENS = Camera.pinhole(480, 360, across_deg=60)
# One sigma of roll, pitch and yaw, then of the height as a share, then of GNSS in metres.
_NOISE = np.array([0.1, 0.1, 0.2, 0.005, 0.2, 0.2])
_DRIFT, _DRIFT_LASTS_S = np.array([0.4, 0.4, 1.0, 0.01, 0.7, 0.7]), 5.0


@dataclass(frozen=True)
class Rig:
    mounting_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # tilt, yaw and roll
    delay_s: float = 0.0
    yaw_offset_deg: float = 0.0  # what makes the telemetry's heading true
    height_factor: float = 1.0  # of the telemetry's height
    height_datum: Datum = Datum.GROUND
    map_offset_m: tuple[float, float] = (0.0, 0.0)  # from the ground's places to GNSS's
    lens: Camera = LENS
    stated: Camera | None = LENS  # the calibration that comes with the frames


@dataclass(frozen=True)
class Eight:
    """A figure of eight, nose first. With no radius to the north it is a straight line."""

    centre_m: tuple[float, float]
    radii_m: tuple[float, float]  # east and north
    height_m: float
    lap_s: float = 60.0
    sway_deg: float = 8.0  # at most

    def position_m(self, time_s: float) -> NDArray:
        phase = math.tau * time_s / self.lap_s
        eight = (math.sin(phase), math.sin(2 * phase))
        path = eight if self.radii_m[1] else (phase / math.pi - 1, 0.0)
        return np.append(np.multiply(path, self.radii_m) + self.centre_m, self.height_m)

    def attitude_deg(self, time_s: float) -> tuple[float, float, float]:
        east, north, _ = self.position_m(time_s + 0.01) - self.position_m(time_s - 0.01)
        roll = 0.7 * math.sin(1.7 * time_s) + 0.3 * math.sin(3.9 * time_s)
        pitch = 0.7 * math.sin(1.3 * time_s + 1) + 0.3 * math.sin(3.1 * time_s)
        return self.sway_deg * roll, self.sway_deg * pitch, math.degrees(math.atan2(east, north))

    def frames(
        self, ground: Ground, rig: Rig, rate_hz: float, seed: int = 0
    ) -> Iterator[tuple[Frame, tuple[float, float]]]:
        """One lap. Each frame has the telemetry and the GNSS of the time that it is stamped."""
        rng, count = np.random.default_rng(seed), round(self.lap_s * rate_hz)
        kept = math.exp(-1 / rate_hz / _DRIFT_LASTS_S)
        shocks = rng.normal(0, _DRIFT, (count, len(_DRIFT)))
        shocks[1:] *= math.sqrt(1 - kept**2)
        errors = lfilter([1], [1, -kept], shocks, axis=0) + rng.normal(0, _NOISE, shocks.shape)
        mounting = frames.frd_from_optical(*rig.mounting_deg)
        for time_s, error in zip((np.arange(count) / rate_hz).tolist(), errors, strict=True):
            exposed_s = time_s - rig.delay_s
            turned = frames.enu_from_optical(self.attitude_deg(exposed_s), mounting)
            bgr = ground.photograph(Pose(rig.lens, self.position_m(exposed_s), turned), rng)
            place_m = self.position_m(time_s)[:2]
            roll_deg, pitch_deg, yaw_deg = (self.attitude_deg(time_s) + error[:3]).tolist()
            yaw_deg += ground.grid.convergence_deg(*place_m) - rig.yaw_offset_deg
            height_m = float(self.height_m * (rig.height_factor + error[3]))
            told = Telemetry(roll_deg, pitch_deg, yaw_deg % 360, None, height_m, rig.height_datum)
            gnss = ground.grid.to_lat_lon_deg(*(place_m + rig.map_offset_m + error[4:]))
            yield Frame(bgr, time_s, rig.stated, told), gnss
