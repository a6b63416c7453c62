"""The filter's state, and the iterated Kalman update that every measurement goes through."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.heights import Datum
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.solve import ground_jacobian

POSE = slice(0, 6)  # the camera, as a step of `Pose.moved`
KEY = slice(6, 12)  # likewise, at the odometry's key frame
VELOCITY = slice(12, 15)  # on the grid, m/s
YAW_ERROR = 15  # the telemetry's, anticlockwise in radians
HEIGHT_ERROR = 16  # the telemetry's: a share of a height above ground, else metres
TILT_ERROR = slice(17, 19)  # the telemetry's, about the body's forward and right axes
GROUND = slice(19, 22)  # above the terrain, or 0, at the anchor; and its slope east and north
VELOCITY_ERROR = slice(22, 24)  # the autopilot's, east and north
WARP = slice(24, 30)  # the error, in sigmas, that all fixes of the ground in view share
MOUNT_ERROR = slice(30, 32)  # as TILT_ERROR, but for good
SIZE = 32


@dataclass(frozen=True)
class Belief:
    time_s: float
    pose: Pose
    key: Pose
    mean: NDArray  # (SIZE,); its two poses are unused
    covariance: NDArray
    anchor_m: NDArray  # east and north
    told: NDArray | None = None  # the telemetry's last orientation
    datum: Datum | None = None  # of the telemetry's last height

    def moved(self, step: NDArray) -> "Belief":
        pose, key = self.pose.moved(step[POSE]), self.key.moved(step[KEY])
        return replace(self, pose=pose, key=key, mean=self.mean + step)

    def loosened(self, part: int | slice, variance: NDArray | float) -> "Belief":
        more = np.zeros(SIZE)
        more[part] = variance
        return replace(self, covariance=self.covariance + np.diag(more))

    def keyed(self) -> "Belief":
        """With this frame as the key frame."""
        order = np.arange(SIZE)
        order[KEY] = order[POSE]
        return replace(self, key=self.pose, covariance=self.covariance[np.ix_(order, order)])

    def rise_m(self, east_north_m: NDArray) -> float:
        """How far the ground at a point lies above the map's terrain, or above 0."""
        ground = self.mean[GROUND]
        return float(ground[0] + ground[1:] @ (east_north_m - self.anchor_m))

    def hits_m(self, pose: Pose, rays: NDArray, terrain_m: NDArray) -> NDArray:
        """Where rays (N, 3) meet the ground (N, 3), given the map's terrain there."""
        heading = rays @ pose.grid_from_optical.T
        above_m = pose.position_m[2] - self.rise_m(pose.position_m[:2]) - terrain_m
        descent = heading[:, :2] @ self.mean[GROUND][1:] - heading[:, 2]
        return pose.position_m + heading * (above_m / descent)[:, None]

    def moving(self, part: slice, points_m: NDArray) -> NDArray:
        """(N, 2, SIZE): how what POSE or KEY sees at these hits moves with the state."""
        pose, slope = self.pose if part is POSE else self.key, self.mean[GROUND][1:]
        heading = points_m - pose.position_m
        outward = heading[:, :2] / -heading[:, 2:]
        jacobian = np.zeros((len(points_m), 2, SIZE))
        jacobian[..., part] = ground_jacobian(pose, pose.to_rays(points_m), points_m[:, 2])
        levers = np.column_stack([np.ones(len(points_m)), points_m[:, :2] - self.anchor_m])
        jacobian[..., GROUND] = -outward[..., None] * levers[:, None]
        downhill = outward / (1 + outward @ slope)[:, None]
        return jacobian - downhill[..., None] * (slope @ jacobian)[:, None]


# Measured less expected (M,), and how the expected moves with the state (M, SIZE), in sigmas.
Measure = Callable[[Belief], tuple[NDArray, NDArray]]


def corrected(
    belief: Belief, measure: Measure, start: NDArray | None = None, passes: int = 8
) -> tuple[Belief, float]:
    """The belief after a measurement, and the square of how many sigmas it had to give way."""
    step = np.zeros(SIZE) if start is None else start
    moved = belief if start is None else belief.moved(start)
    for _ in range(passes):
        misfit, jacobian = measure(moved)
        innovation = misfit + jacobian @ step
        if len(misfit) > SIZE:  # the same information in fewer rows
            used = jacobian.any(0)
            root = np.linalg.qr(np.column_stack([jacobian[:, used], innovation]), "r")[:-1]
            jacobian, innovation = np.zeros((len(root), SIZE)), root[:, -1]
            jacobian[:, used] = root[:, :-1]
        carried = _carrying(step)
        spread = carried @ belief.covariance @ carried.T if step.any() else belief.covariance
        cross = spread @ jacobian.T
        inverse = np.linalg.inv(jacobian @ cross + np.eye(len(jacobian)))
        pull = inverse @ innovation
        before, step = step, cross @ pull
        moved = belief.moved(step)
        if _nearly_linear(step - before):
            break
    carried = _carrying(step - before)
    gain = carried @ cross @ inverse
    kept = carried - gain @ jacobian
    covariance = kept @ spread @ kept.T + gain @ gain.T
    return replace(moved, covariance=(covariance + covariance.T) / 2), float(pull @ jacobian @ step)


def _carrying(step: NDArray) -> NDArray:
    """Takes a covariance along with a step, as an invariant filter does.

    No flow can tell whether the whole world is tilted. Left behind, the covariance would tilt it
    about the old positions, and the next flow would seem to know better.
    """
    carrying = np.eye(SIZE)
    for moved, turned in ((0, 3), (KEY.start, KEY.start + 3), (VELOCITY.start, 3)):
        x, y, z = step[moved : moved + 3].tolist()
        carrying[moved : moved + 3, turned : turned + 3] = ((0, z, -y), (-z, 0, x), (y, -x, 0))
    return carrying


def _nearly_linear(step: NDArray) -> bool:
    """Whether the step turned the cameras and the ground too little for a second to matter."""
    return bool(np.abs(np.concatenate([step[3:6], step[9:12], step[GROUND][1:]])).max() < 0.01)
