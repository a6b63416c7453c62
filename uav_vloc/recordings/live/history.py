"""The last half minute of every telemetry input, and the vehicle at a frame's time."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.frames import turned_toward
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.pointing import gimbal_mounting
from uav_vloc.recordings.timeline import Samples, Series, Timeline

KEEP_S = 30.0  # how far images may lag telemetry
GNSS_PERIOD_S = 1.2  # the slowest receiver's, with its jitter


class History:
    """Each input is kept apart, because one may fail or restart while another goes on."""

    def __init__(self, max_gap_s: float) -> None:
        self.attitude, self.height = Timeline(max_gap_s, KEEP_S), Timeline(max_gap_s, KEEP_S)
        self.velocity = Samples[NDArray](max_gap_s, KEEP_S)  # east, north, up and sigma
        self._gimbal = Samples[NDArray](max_gap_s, KEEP_S, turned_toward)
        self._gimbal_from_north = False
        self._lat, self._lon = (Series(GNSS_PERIOD_S / 2, KEEP_S, low) for low in (None, -180))
        self._stores: dict[str, tuple[Timeline | Samples, ...]] = {
            "attitude": (self.attitude,),
            "height": (self.height,),
            "velocity": (self.velocity,),
            "gimbal": (self._gimbal,),
            "gnss": (self._lat, self._lon),
        }

    def add_gimbal(self, stamp_s: float, ned_from_gimbal: NDArray, yaw_from_north: bool) -> None:
        if yaw_from_north != self._gimbal_from_north:  # the two cannot be interpolated
            self._gimbal.clear()
            self._gimbal_from_north = yaw_from_north
        self._gimbal.add(stamp_s, np.array(ned_from_gimbal, float))

    def add_gnss(self, stamp_s: float, lat_deg: float, lon_deg: float) -> None:
        self._lat.add(stamp_s, lat_deg)
        self._lon.add(stamp_s, lon_deg)

    def forget(self, name: str) -> None:
        for store in self._stores.get(name, ()):
            store.clear()

    def gnss_lat_lon_deg(self, stamp_s: float, reach_s: float) -> tuple[float, float] | None:
        lat_deg, lon_deg = self._lat.along(stamp_s, reach_s), self._lon.along(stamp_s, reach_s)
        return None if lat_deg is None or lon_deg is None else (lat_deg, lon_deg)

    def with_velocity(self, telemetry: Telemetry, stamp_s: float) -> Telemetry:
        if (values := self.velocity.at(stamp_s)) is None:
            return telemetry
        east, north, up, sigma = values.tolist()
        return replace(telemetry, velocity_enu_m_s=(east, north, up), velocity_sigma_m_s=sigma)

    def gimbal_mounting(self, vehicle: Telemetry, stamp_s: float) -> NDArray | None:
        if (ned_from_gimbal := self._gimbal.at(stamp_s)) is None:
            return None
        return gimbal_mounting(vehicle, ned_from_gimbal, self._gimbal_from_north)
