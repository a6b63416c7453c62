"""From a fit with free tilt to the camera's position.

The image fixes the ground in view, heading and scale far better than telemetry does, but tilt
only weakly, and one degree of tilt moves the camera by 2% of its height.
"""

import math

import numpy as np

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.prior import Prior
from uav_vloc.localize.solve import Solution, ground_jacobian

WRONG_TILT_RAD = math.radians(10.0)  # one sigma, if the telemetry's tilt is plainly wrong
_BENT_CHANCE = 0.015  # that it is, as with a mount that is not as the settings say
_SLOPE_CHANCE = 0.025  # with no terrain: a slope looks exactly like a tilt
_MISLED_CHANCE = 0.15  # that changed ground has misled the image, the more so the weaker its fit
_WEAK_FIT_RAD = math.radians(0.9)
_RELIEF_SIGMA_RAD = math.radians(0.7)  # trees and roofs tilt the plane that the image sees
_FOCAL_SIGMA = 0.35  # of an assumed lens, as a share of its length
_TILT = slice(3, 5)


def weigh_tilt(loose: Solution, prior: Prior, *, on_terrain: bool) -> Solution:
    """Mixes accounts by their evidence, so that the covariance spans those left in doubt."""
    fitted = np.linalg.inv(loose.covariance[_TILT, _TILT])
    follow = loose.covariance[:, _TILT] @ fitted
    given_tilt = loose.covariance - follow @ loose.covariance[_TILT]
    # What the image alone says of the tilt: the loose fit with its prior taken back out.
    image_covariance = np.linalg.inv(fitted - np.eye(2) * (1 - 1e-6) / loose.tilt_rad**2)
    error_rad = prior.tilt_error_rad(loose.pose)
    image_rad = image_covariance @ fitted @ error_rad
    usual = image_covariance + np.eye(2) * _RELIEF_SIGMA_RAD**2
    weakness = np.trace(image_covariance) / 2 / _WEAK_FIT_RAD**2
    told_rad = math.radians(prior.tilt_sigma_deg)
    accounts = [  # chance, sigma of the telemetry's tilt, covariance of the image's
        (1.0, told_rad, usual),
        (_MISLED_CHANCE, told_rad, usual + image_covariance * min(weakness, 20)),
        (_BENT_CHANCE, WRONG_TILT_RAD, usual),
    ]
    if not on_terrain:
        accounts.append((_SLOPE_CHANCE, told_rad, usual + np.eye(2) * WRONG_TILT_RAD**2))

    chances, sigmas_rad, noises = map(np.array, zip(*accounts, strict=True))
    variances = sigmas_rad[:, None, None] ** 2
    inverses = np.linalg.inv(noises + np.eye(2) * variances)
    log_densities = (np.linalg.slogdet(inverses)[1] - inverses @ image_rad @ image_rad) / 2
    log_weights = np.log(chances) + log_densities
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    gains = variances * inverses
    mean_rad = weights @ (gains @ image_rad)
    apart_rad = gains @ image_rad - mean_rad
    spread = np.einsum(
        "a,aij->ij", weights, gains @ noises + apart_rad[:, None] * apart_rad[..., None]
    )
    pose = loose.pose.moved(follow @ (mean_rad - error_rad))
    return Solution(pose, given_tilt + follow @ spread @ follow.T, told_rad)


def assume_tilt(loose: Solution, prior: Prior, ground_up_m: float) -> Solution:
    """With no calibration the image cannot tell tilt: step back from its centre as told."""
    centre_m = np.append(loose.pose.centre_m(ground_up_m), ground_up_m)
    told = prior.pose(1.0, prior.yaw_offset_deg(loose.pose))
    back = np.append(-told.centre_m(0.0), 1.0)  # per metre of height
    slant_m = np.linalg.norm(loose.pose.position_m - centre_m)
    height_m = prior.measured_agl_m or float(slant_m / np.linalg.norm(back))
    pose = Pose(told.camera, centre_m + height_m * back, told.grid_from_optical)

    axis = np.array([[0.0, 0, 1]])
    tilt_variance = math.radians(prior.tilt_sigma_deg) ** 2
    turning = np.diag([tilt_variance, tilt_variance, loose.covariance[5, 5]])
    pivot = np.vstack([-ground_jacobian(pose, axis, ground_up_m)[0, :, 3:], np.zeros(3), np.eye(3)])
    covariance = pivot @ turning @ pivot.T
    seen = ground_jacobian(loose.pose, axis, ground_up_m)[0]
    covariance[:2, :2] += seen @ loose.covariance @ seen.T
    height_sigma_m = height_m * (prior.height_sigma if prior.measured_agl_m else _FOCAL_SIGMA)
    covariance[:3, :3] += np.outer(back, back) * height_sigma_m**2
    return Solution(pose, covariance, math.sqrt(tilt_variance))
