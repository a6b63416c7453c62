"""An aligned view as the vehicle's fix."""

import math

import numpy as np

from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.align import Aligned
from uav_vloc.localize.prior import Prior, datums
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.tilt import assume_tilt, weigh_tilt
from uav_vloc.localize.types import Fix, Refusal, Telemetry
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

# How far two dates of imagery lie apart, whatever the matching does: one sigma, each axis.
_REGISTRATION_M, _REGISTRATION_PX = 0.8, 0.5


def make_fix(
    aligned: Aligned, prior: Prior, told: Telemetry, built: BuiltMap, settings: Settings
) -> Fix | Refusal:
    if prior.calibrated:
        solution = weigh_tilt(aligned.solution, prior, on_terrain=built.terrain is not None)
    else:
        solution = assume_tilt(aligned.solution, prior, aligned.ground_up_m)
    covariance = solution.covariance.copy()
    covariance[:2, :2] += np.eye(2) * (
        _REGISTRATION_M**2 + (_REGISTRATION_PX * built.levels[0].pixels.pixel_m) ** 2
    )
    # A bare frame's fix is the ground under its centre, however high it was taken from.
    tilted = frames.off_nadir_deg(prior.grid_from_optical) > 1
    judged = prior.calibrated or prior.level_known or tilted
    if judged and math.sqrt(np.linalg.eigvalsh(covariance[:2, :2])[-1]) > settings.max_sigma_m:
        return Refusal.UNCERTAIN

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
        footprint_east_north_m=aligned.solution.pose.footprint_m(aligned.ground_up_m),
    )
