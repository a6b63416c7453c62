"""A stalled driver sends one picture again and again, each time with a fresh stamp."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.prior import Prior
from uav_vloc.localize.types import Telemetry

_MOVING_M_S = 1.0
_TURNED_RAD = math.radians(5.0)


class Freeze:
    """A simulated camera that stands still repeats itself too, so there must be signs of motion."""

    def __init__(self) -> None:
        self.was_moving = False  # as the flow had it, when the picture last changed
        self._grey, self._orientation = np.empty((0, 0), np.uint8), np.eye(3)
        self.repeats = False

    def is_frozen(self, grey: NDArray, prior: Prior, told: Telemetry | None) -> bool:
        self.repeats = np.array_equal(grey, self._grey)
        if not self.repeats:
            self._grey, self._orientation = grey, prior.grid_from_optical
            return False
        turn_rad = cv2.Rodrigues(prior.grid_from_optical @ self._orientation.T)[0]
        if np.linalg.norm(turn_rad) > _TURNED_RAD:
            return True
        if told and told.velocity_enu_m_s is not None:
            return math.hypot(*told.velocity_enu_m_s) > _MOVING_M_S
        return self.was_moving
