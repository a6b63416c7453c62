"""An aligned view as the vehicle's fix."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.align import Aligned
from uav_vloc.localize.prior import Prior, datums
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.solve import Solution
from uav_vloc.localize.tilt import assume_tilt, weigh_tilt
from uav_vloc.localize.types import Fix, Refusal, Telemetry
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

# How far two dates of imagery lie apart, whatever the matching does: one sigma, each axis.
_REGISTRATION_M, _REGISTRATION_PX = 0.8, 0.5


@dataclass(frozen=True)
class Match:
    fix: Fix
    aligned: Aligned  # what the image alone says
    registration_m: float  # one sigma of the map's own error, on each axis
    weak: bool = False  # under the bar: no fix, unless later frames bear it out


def make_match(
    aligned: Aligned, prior: Prior, told: Telemetry, built: BuiltMap, settings: Settings
) -> Match | Refusal:
    if prior.calibrated:
        solution = weigh_tilt(aligned.solution, prior, on_terrain=built.terrain is not None)
    else:
        solution = assume_tilt(aligned.solution, prior, aligned.ground_up_m)
    registration_m = math.hypot(_REGISTRATION_M, _REGISTRATION_PX * built.levels[0].pixels.pixel_m)
    solution = widened(solution, registration_m, aligned.ground_up_m)
    # A bare frame's fix is the ground under its centre, however high it was taken from.
    tilted = frames.off_nadir_deg(prior.grid_from_optical) > 1
    judged = prior.calibrated or prior.level_known or tilted
    if judged and sigma_m(solution.covariance) > settings.max_sigma_m:
        return Refusal.UNCERTAIN
    fix = make_fix(solution, aligned.ground_up_m, prior, told, built, settings)
    return Match(fix, aligned, registration_m)


def sigma_m(covariance: NDArray) -> float:
    """Along the longer axis of the ellipse, for a covariance that starts with east and north."""
    (ee, en), (_, nn) = covariance[:2, :2].tolist()
    return math.sqrt((ee + nn) / 2 + math.hypot((ee - nn) / 2, en))


def widened(solution: Solution, map_sigma_m: float, ground_up_m: float) -> Solution:
    """By what no match can show: the map's own error, and the lens's."""
    pose, covariance = solution.pose, solution.covariance.copy()
    covariance[:2, :2] += np.eye(2) * map_sigma_m**2
    # A longer lens sees the same ground from farther back along its axis.
    axis = pose.grid_from_optical[:, 2]
    back_m = axis * (pose.position_m[2] - ground_up_m) / axis[2]
    covariance[:3, :3] += np.outer(back_m, back_m) * pose.camera.focal_sigma**2
    return replace(solution, covariance=covariance)


def make_fix(
    solution: Solution,
    ground_up_m: float,
    prior: Prior,
    told: Telemetry,
    built: BuiltMap,
    settings: Settings,
) -> Fix:
    covariance = solution.covariance
    east_m, north_m, up_m = solution.pose.position_m.tolist()
    true_from_grid = frames.yawed_enu(built.grid.convergence_deg(east_m, north_m))
    height_agl_m = height_amsl_m = None
    if prior.calibrated or prior.measured_agl_m:
        height_agl_m = up_m - float(on_ground_m(solution.pose.position_m[:2], built.terrain)[2])
        height_amsl_m = up_m if built.terrain else None
    if height_amsl_m is None and told.height_m is not None:
        height_amsl_m = datums(settings).convert_m(
            told.height_m, told.height_datum, Datum.SEA_LEVEL
        )
    return Fix(
        *built.grid.to_lat_lon_deg(east_m, north_m),
        east_m,
        north_m,
        height_agl_m,
        height_amsl_m,
        *frames.vehicle_attitude_deg(
            true_from_grid @ solution.pose.grid_from_optical, prior.mounting
        ),
        covariance_enu_m2=true_from_grid @ covariance[:3, :3] @ true_from_grid.T,
        attitude_covariance_enu_rad2=true_from_grid @ covariance[3:, 3:] @ true_from_grid.T,
        footprint_east_north_m=solution.pose.footprint_m(ground_up_m),
    )
