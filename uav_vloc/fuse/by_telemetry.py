"""Corrects the belief by the telemetry, whose steady errors it learns."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.belief import (
    GROUND,
    HEIGHT_ERROR,
    MOUNT_ERROR,
    SIZE,
    TILT_ERROR,
    VELOCITY,
    VELOCITY_ERROR,
    YAW_ERROR,
    Belief,
    corrected,
)
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.motion import height_agl_m
from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.geometry.heights import Datum

_FRESH_S = 0.2  # samples closer together than this repeat each other's error
_STEP_SIGMAS = 4.0  # a reading further off has had its error change, as on a compass reset
_UNCALIBRATED_TILT_RAD = math.radians(4.0)  # a guessed lens sees every tilt too large or small
_LEAST_VELOCITY_SIGMA_M_S = 0.3

# Measured less expected, its Jacobian, its sigma, and the state that holds its steady error.
_Row = tuple[float, NDArray, float, int]


def by_telemetry(belief: Belief, moment: Moment, since_s: float) -> Belief:
    told = moment.told
    if told is None:
        return belief
    if told.height_m is not None and told.height_datum is not belief.datum:
        unknown = 1.0 if told.height_datum is Datum.GROUND else 1e3
        belief = _forgetting_height_error(replace(belief, datum=told.height_datum), unknown)
    rows = [*_attitude(belief, moment), *_height(belief, moment), *_velocity(belief, moment)]
    misfits, jacobian, sigmas, errors = (np.array(each) for each in zip(*rows, strict=True))
    sigmas = sigmas * math.sqrt(max(1, _FRESH_S / since_s))
    variances = np.einsum("ij,jk,ik->i", jacobian, belief.covariance, jacobian) + sigmas**2
    for row in np.flatnonzero(misfits**2 > _STEP_SIGMAS**2 * variances):
        belief = belief.loosened(errors[row], misfits[row] ** 2)
    misfits, jacobian = misfits / sigmas, jacobian / sigmas[:, None]
    return corrected(belief, lambda _: (misfits, jacobian), passes=1)[0]


def _forgetting_height_error(belief: Belief, sigma: float) -> Belief:
    kept = np.arange(SIZE) != HEIGHT_ERROR
    covariance = belief.covariance * np.outer(kept, kept)
    return replace(belief, mean=belief.mean * kept, covariance=covariance).loosened(
        HEIGHT_ERROR, sigma**2
    )


def _attitude(belief: Belief, moment: Moment) -> list[_Row]:
    prior, rotation = moment.prior, belief.pose.grid_from_optical
    turn_rad = prior.pose(0.0).turn_from_rad(belief.pose)
    levelled = yawed_enu(math.degrees(turn_rad)) @ prior.grid_from_optical
    # About the body's level axes, where a mount's error stays put as the vehicle turns.
    forward = rotation[:2] @ prior.mounting[0]
    bearing_rad = math.atan2(forward[1], forward[0])
    east, north = math.cos(bearing_rad), math.sin(bearing_rad)
    axes = np.array([[east, north], [north, -east]])
    tilt_rad = axes @ cv2.Rodrigues(levelled @ rotation.T)[0][:2, 0]
    tilt_rad -= belief.mean[TILT_ERROR] + belief.mean[MOUNT_ERROR]
    sigma_rad = math.radians(prior.tilt_sigma_deg) if prior.calibrated else _UNCALIBRATED_TILT_RAD
    rows = []
    for axis in (0, 1):
        slopes = {3: axes[axis, 0], 4: axes[axis, 1], MOUNT_ERROR.start + axis: 1.0}
        rows.append(_row(tilt_rad[axis], slopes, sigma_rad, TILT_ERROR.start + axis))
    if moment.told and moment.told.yaw_deg is not None:
        misfit_rad = math.remainder(turn_rad - belief.mean[YAW_ERROR], math.tau)
        sigma_rad = math.radians(moment.settings.yaw_sigma_deg)
        rows.append(_row(misfit_rad, {5: 1.0}, sigma_rad, YAW_ERROR))
    return rows


def _height(belief: Belief, moment: Moment) -> list[_Row]:
    if moment.told is None or (told_m := moment.told.height_m) is None:
        return []
    error, share = belief.mean[HEIGHT_ERROR], moment.prior.height_sigma
    above_m = height_agl_m(belief, moment)
    if belief.datum is Datum.GROUND:
        if min(told_m, above_m) <= 0:
            return []
        slopes = {2: 1 / above_m, GROUND.start: -1 / above_m}
        return [_row(math.log(told_m / above_m) - error, slopes, share, HEIGHT_ERROR)]
    misfit_m = told_m - belief.pose.position_m[2] - error
    return [_row(misfit_m, {2: 1.0}, max(0.5, share * above_m), HEIGHT_ERROR)]


def _velocity(belief: Belief, moment: Moment) -> list[_Row]:
    """Its error wanders, so only its changes count: it may itself rest on our positions."""
    told = moment.told
    if told is None or told.velocity_enu_m_s is None:
        return []
    sigma_m_s = max(_LEAST_VELOCITY_SIGMA_M_S, told.velocity_sigma_m_s or 0.0)
    misfits = told.velocity_enu_m_s[:2] - belief.mean[VELOCITY][:2] - belief.mean[VELOCITY_ERROR]
    if not np.isfinite([*misfits, sigma_m_s]).all() or np.abs(misfits).max() > 200:
        return []
    return [
        _row(misfits[axis], {VELOCITY.start + axis: 1.0}, sigma_m_s, VELOCITY_ERROR.start + axis)
        for axis in (0, 1)
    ]


def _row(misfit: float, slopes: dict[int, float], sigma: float, error: int) -> _Row:
    jacobian = np.zeros(SIZE)
    jacobian[[*slopes, error]] = [*slopes.values(), 1.0]
    return misfit, jacobian, sigma, error
