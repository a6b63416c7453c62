"""What is solved for, and where each stands in the state."""

import numpy as np
from numpy.typing import NDArray

TILT, YAW, ROLL = 0, 1, 2  # degrees, added to the mounting that was given
HEADING = 3  # degrees, added to the telemetry's to give the grid's
DELAY = 4  # seconds
ZOOM, K1 = 5, 6  # the log of the focal length's factor; added to k1
EAST, NORTH = 7, 8  # metres, added to the map to give GNSS
HEIGHT = 9  # the log of the telemetry's height over the true one
GNSS_LAG = 10  # seconds
SLOPE = np.arange(11, 13)  # of all the ground, to the east and north
SHARED = 13
MOUNT, LENS, OFFSET = np.array([TILT, YAW, ROLL]), np.array([ZOOM, K1]), np.array([EAST, NORTH])


class Layout:
    """Indices of what belongs to one frame, link or anchor."""

    def __init__(self, frames: int, links: int, anchors: int) -> None:
        self.size = SHARED
        self.turns = self._more(frames, 3)  # radians about the grid's axes, from the first guess
        self.drifts = self._more(frames, 3)  # of the telemetry's two tilts and heading
        self.slopes = self._more(frames, 2)  # of the ground in view, beyond SLOPE
        self.moves = self._more(links, 3)  # of the camera, in heights
        self.positions = self._more(anchors, 3)  # metres

    def _more(self, count: int, each: int) -> NDArray:
        start, self.size = self.size, self.size + count * each
        return np.arange(start, self.size).reshape(count, each)
