"""A belief as the vehicle's pose and velocity."""

import math
from dataclasses import replace

import numpy as np

from uav_vloc.fuse.belief import GROUND, POSE, SIZE, VELOCITY, Belief
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.motion import has_velocity
from uav_vloc.fuse.types import Estimate
from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.localize.answer import make_fix, widened
from uav_vloc.localize.solve import Solution
from uav_vloc.localize.tilt import assume_tilt
from uav_vloc.localize.types import Telemetry
from uav_vloc.maps.built import BuiltMap

_MAP_OFFSET_M = 0.4  # the part of a map's error that no length of flight averages out


def over_ground(belief: Belief) -> Solution:
    """The camera with its height as a fix has it: from the ground, plus the map's terrain."""
    step = np.zeros(6)
    step[2] = -belief.rise_m(belief.pose.position_m[:2])
    chosen = np.eye(SIZE)[POSE]
    chosen[2, GROUND.start] = -1
    return Solution(belief.pose.moved(step), chosen @ belief.covariance @ chosen.T, math.inf)


def make_estimate(belief: Belief, moment: Moment, built: BuiltMap) -> Estimate:
    solution = over_ground(belief)
    ground_up_m = float(moment.terrain_m(belief.pose.position_m[:2]))
    if not moment.prior.calibrated:
        solution = assume_tilt(solution, moment.prior, ground_up_m)
    told = moment.told or Telemetry()
    solution = widened(solution, _MAP_OFFSET_M, ground_up_m)
    fix = make_fix(solution, ground_up_m, moment.prior, told, built, moment.settings)
    estimate = Estimate(**vars(fix))
    covariance = belief.covariance[VELOCITY, VELOCITY]
    if not has_velocity(belief):
        return estimate
    true_from_grid = yawed_enu(built.grid.convergence_deg(fix.east_m, fix.north_m))
    return replace(
        estimate,
        velocity_enu_m_s=true_from_grid @ belief.mean[VELOCITY],
        velocity_covariance_enu_m2_s2=true_from_grid @ covariance @ true_from_grid.T,
    )
