"""How the state starts, and how it wanders from one frame to the next."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.belief import (
    GROUND,
    HEIGHT_ERROR,
    KEY,
    MOUNT_ERROR,
    POSE,
    SIZE,
    TILT_ERROR,
    VELOCITY,
    VELOCITY_ERROR,
    WARP,
    YAW_ERROR,
    Belief,
)
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.mounting import BENT_RAD
from uav_vloc.geometry.heights import Datum
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.answer import sigma_m

_UNKNOWN_SPEED_M_S = 20.0
_ACCELERATION_M2_S3 = np.array([4.0, 4.0, 1.0])  # a multicopter that may brake at any time
_BANKING_PER_S = 0.035  # times the speed squared: an aeroplane that may turn
_TURNING_RAD2_S, _MOST_TURN_RAD2 = 0.3, 0.25
_YAW_WANDER_RAD2_S = math.radians(0.3) ** 2
_SCALE_WANDER_S = 0.003**2
_BAROMETER_WANDER_M2_S = 0.1**2
_SLOW_TILT_SHARE, _SLOW_TILT_S = 0.6, 30.0  # of the telemetry's tilt error, and how long it lasts
_GUESSED_TILT_S = 5.0
_MOUNT_S = 1e5
_SLOPE, _SLOPE_ON_TERRAIN = math.radians(4.0), math.radians(1.5)
_SLOPE_VIEWS = 3.0  # how far a slope goes on, in widths of the view
_WARP_VIEWS = 1.0
_VELOCITY_ERROR_M_S, _VELOCITY_ERROR_S = 1.0, 5.0  # at least, and how soon it wanders that far
_DRIFT = 0.005  # of the view's width, for each width flown: what odometry cannot know of itself
_CREEP_S = 0.0005**2  # likewise, standing still


def first_belief(pose: Pose, moment: Moment) -> Belief:
    """All but ignorant, about a pose that a fix is about to be applied to."""
    height_m = pose.position_m[2] - moment.terrain_m(pose.position_m[:2])
    sigmas = _lasting(moment)[0]
    sigmas[POSE] = sigmas[KEY] = (*[height_m] * 3, *[0.5] * 3)
    sigmas[VELOCITY] = (_UNKNOWN_SPEED_M_S, _UNKNOWN_SPEED_M_S, 3.0)
    sigmas[YAW_ERROR], sigmas[VELOCITY_ERROR] = 0.5, 2 * _velocity_error_m_s(moment)
    return Belief(
        moment.time_s, pose, pose, np.zeros(SIZE), np.diag(sigmas**2), pose.position_m[:2]
    )


def height_agl_m(belief: Belief, moment: Moment) -> float:
    east_north_m, up_m = belief.pose.position_m[:2], belief.pose.position_m[2]
    return float(up_m - moment.terrain_m(east_north_m) - belief.rise_m(east_north_m))


def has_velocity(belief: Belief) -> bool:
    return sigma_m(belief.covariance[VELOCITY, VELOCITY]) < _UNKNOWN_SPEED_M_S / 2


def predicted(belief: Belief, moment: Moment) -> Belief:
    dt_s = moment.time_s - belief.time_s
    travel_m = belief.mean[VELOCITY] * dt_s
    view_m = max(1.0, height_agl_m(belief, moment)) * moment.view_per_height
    views = math.hypot(*travel_m[:2]) / view_m

    sigmas, per_s, per_view = _lasting(moment)
    fading = np.exp(-dt_s * per_s - views * per_view)
    change, wander = np.diag(fading), sigmas**2 * (1 - fading**2)
    change[:3, VELOCITY] = np.eye(3) * dt_s
    change[GROUND.start, GROUND.start + 1 : GROUND.stop] = travel_m[:2]
    wander[3:6] = min(_TURNING_RAD2_S * dt_s, _MOST_TURN_RAD2)
    wander[YAW_ERROR] = _YAW_WANDER_RAD2_S * dt_s
    above_ground = belief.datum is Datum.GROUND
    wander[HEIGHT_ERROR] = (_SCALE_WANDER_S if above_ground else _BAROMETER_WANDER_M2_S) * dt_s
    wander[GROUND.start] = (0.2 * sigmas[GROUND.start + 1] * view_m) ** 2 * views
    wander[VELOCITY_ERROR] = _velocity_error_m_s(moment) ** 2 * dt_s / _VELOCITY_ERROR_S
    noise = np.diag(wander)
    banking_m2_s3 = _BANKING_PER_S * np.sum(belief.mean[VELOCITY] ** 2) * np.array([1, 1, 0])
    acceleration_m2_s3 = np.maximum(_ACCELERATION_M2_S3, banking_m2_s3)
    axes = np.arange(3)
    speeds = axes + VELOCITY.start
    noise[axes, axes] = acceleration_m2_s3 * dt_s**3 / 3
    noise[axes, speeds] = noise[speeds, axes] = acceleration_m2_s3 * dt_s**2 / 2
    noise[speeds, speeds] = acceleration_m2_s3 * dt_s
    for axis in (0, 1):  # both cameras drift as one, so that no flow can undo it
        both = np.ix_(*[(axis, KEY.start + axis)] * 2)
        noise[both] += view_m**2 * (_DRIFT**2 * views + _CREEP_S * dt_s)

    told = moment.prior.grid_from_optical if moment.told else None
    rotation = belief.pose.grid_from_optical
    if told is not None and belief.told is not None:  # only a first guess, given the noise above
        rotation = rotation @ belief.told.T @ told
    return replace(
        belief,
        time_s=moment.time_s,
        pose=Pose(belief.pose.camera, belief.pose.position_m + travel_m, rotation),
        mean=change @ belief.mean,
        covariance=change @ belief.covariance @ change.T + noise,
        anchor_m=belief.anchor_m + travel_m[:2],
        told=told,
    )


def _velocity_error_m_s(moment: Moment) -> float:
    stated_m_s = moment.told and moment.told.velocity_sigma_m_s
    return min(_UNKNOWN_SPEED_M_S, max(_VELOCITY_ERROR_M_S, stated_m_s or 0.0))


def _lasting(moment: Moment) -> NDArray:
    """For errors that stay within bounds: their sigma, and how they fade with time and travel."""
    table, prior = np.zeros((SIZE, 3)), moment.prior
    tilt_rad = math.radians(prior.tilt_sigma_deg)
    if prior.level_known:
        table[TILT_ERROR] = (_SLOW_TILT_SHARE * tilt_rad, 1 / _SLOW_TILT_S, 0)
    else:
        table[TILT_ERROR] = (tilt_rad, 1 / _GUESSED_TILT_S, 0)
    slope = _SLOPE_ON_TERRAIN if moment.terrain else _SLOPE
    table[GROUND.start + 1 : GROUND.stop] = (slope, 0, 1 / _SLOPE_VIEWS)
    table[MOUNT_ERROR] = (BENT_RAD, 1 / _MOUNT_S, 0)
    table[WARP] = (1, 0, 1 / _WARP_VIEWS)
    return table.T
