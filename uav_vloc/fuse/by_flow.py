"""Corrects the belief by the flow: both frames must see each point in the same place."""

import math

import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.belief import KEY, POSE, SIZE, Belief, corrected
from uav_vloc.fuse.moment import Moment

_STEEPEST_COS = math.cos(math.radians(70))  # from straight down
_FEWEST_POINTS = 8
_FRESH_S = 0.05  # flows closer together than this repeat the key frame's error
_IMPOSSIBLE = 50.0  # sigmas squared


def by_flow(belief: Belief, moment: Moment, since_s: float) -> Belief | None:
    """None with no flow, or one that no vehicle could have flown, as of cloud that passes close."""
    flow = moment.flow
    if flow is None:
        return None
    descents = -(flow.key_rays @ belief.key.grid_from_optical[2])
    steep = descents > _STEEPEST_COS * np.linalg.norm(flow.key_rays, axis=1)
    if steep.sum() < _FEWEST_POINTS:
        return None
    key_rays, rays = flow.key_rays[steep], flow.rays[steep]
    under_m = float(moment.terrain_m(belief.key.position_m[:2]))
    terrain_m = np.full(len(rays), under_m)
    for _ in range(2 if moment.terrain else 0):
        terrain_m = moment.terrain_m(belief.hits_m(belief.key, key_rays, terrain_m)[:, :2])
    # Far ground is drawn out, and so is the error in where it is seen.
    sigmas = flow.sigma_rad * math.sqrt(max(1, _FRESH_S / since_s)) / descents[steep] ** 2

    def measure(moved: Belief) -> tuple[NDArray, NDArray]:
        points_m = moved.hits_m(moved.key, key_rays, terrain_m)
        misfit_m = (points_m - moved.hits_m(moved.pose, rays, terrain_m))[:, :2]
        # Both at the same points. Were one at the noisy rays, a hover would seem to reveal a slope.
        jacobian = moved.moving(POSE, points_m) - moved.moving(KEY, points_m)
        height_m = moved.key.position_m[2] - under_m - moved.rise_m(moved.key.position_m[:2])
        weights = 1 / (sigmas * height_m)[:, None]
        return (misfit_m * weights).ravel(), (jacobian * weights[..., None]).reshape(-1, SIZE)

    followed, surprise = corrected(belief, measure)
    return followed if surprise < _IMPOSSIBLE else None
