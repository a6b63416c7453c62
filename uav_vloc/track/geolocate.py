"""Where a pixel is on the ground, from the vehicle's pose at that frame."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from uav_vloc.geometry import frames
from uav_vloc.geometry.pose import Pose, polygon_area
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.types import Fix, Frame, Position
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.terrain import Terrain
from uav_vloc.settings import Settings

MOST_OFF_NADIR_DEG = 75.0
_DEM_SIGMA_M = 2.0  # with the target's own height
_LEVEL_SIGMA = 0.02  # of the vehicle's height: how uneven ground may be that has no DEM
_LEAST_SIGMA_M = 0.8  # no map is registered better
_MOST_STEPS = 4000


@dataclass(frozen=True)
class GroundPoint(Position):
    east_m: float  # on the map's LocalGrid
    north_m: float
    height_amsl_m: float | None  # None without terrain
    covariance_en_m2: NDArray  # (2, 2), from true north
    velocity_en_m_s: NDArray | None = None  # (2,), from true north
    velocity_covariance_m2_s2: NDArray | None = None


def geolocate(
    point_px: NDArray, sigma_px: float, frame: Frame, fix: Fix, built: BuiltMap, settings: Settings
) -> GroundPoint | None:
    """None for a ray near or above the horizon. The top left pixel's centre is (0, 0)."""
    pose = _camera_pose(frame, fix, built, settings)
    rays = pose.camera.unproject(point_px + sigma_px * np.array([[0.0, 0], [1, 0], [0, 1]]))
    heading = pose.grid_from_optical @ rays[0] / np.linalg.norm(rays[0])
    if not (np.isfinite(rays).all() and -heading[2] > math.cos(math.radians(MOST_OFF_NADIR_DEG))):
        return None
    point_m = _first_ground_m(pose.position_m, heading, built.terrain)
    if point_m is None:
        return None
    true_from_grid = frames.yawed_enu(built.grid.convergence_deg(*point_m[:2]))
    drop_m = pose.position_m[2] - point_m[2]
    # The matched ground's middle, and the point, from the camera.
    middle_m, reach_m = (
        true_from_grid @ (end_m - pose.position_m)
        for end_m in (np.append(fix.footprint_east_north_m.mean(0), point_m[2]), point_m)
    )
    covariance = _pose_covariance_m2(fix, middle_m, reach_m)
    slant = reach_m[:2] / drop_m
    relief_m = _DEM_SIGMA_M if built.terrain else math.hypot(1.0, _LEVEL_SIGMA * drop_m)
    by_pixel_m = (pose.to_ground_m(rays[1:], point_m[2]) - point_m[:2]) @ true_from_grid[:2, :2].T
    covariance += relief_m**2 * np.outer(slant, slant) + by_pixel_m.T @ by_pixel_m
    if not np.isfinite(covariance).all():
        return None
    east_m, north_m, up_m = point_m.tolist()
    lat_lon_deg = built.grid.to_lat_lon_deg(east_m, north_m)
    return GroundPoint(*lat_lon_deg, east_m, north_m, up_m if built.terrain else None, covariance)


def _camera_pose(frame: Frame, fix: Fix, built: BuiltMap, settings: Settings) -> Pose:
    prior = make_prior(frame, settings, built.terrain)
    yaw_deg = fix.yaw_deg - built.grid.convergence_deg(fix.east_m, fix.north_m)
    rotation = frames.enu_from_optical((fix.roll_deg, fix.pitch_deg, yaw_deg), prior.mounting)
    pose = Pose(prior.camera, np.array([fix.east_m, fix.north_m, 1.0]), rotation)
    height_m = fix.height_agl_m
    if height_m is None:  # the height from which the assumed lens would see what was matched
        areas = map(polygon_area, (fix.footprint_east_north_m, pose.footprint_m(0.0)))
        height_m = math.sqrt(next(areas) / next(areas))
    below_m = built.terrain.elevation_amsl_m(pose.position_m[:2]) if built.terrain else 0.0
    return replace(pose, position_m=np.array([fix.east_m, fix.north_m, below_m + height_m]))


def _first_ground_m(start_m: NDArray, heading: NDArray, terrain: Terrain | None) -> NDArray | None:
    """Marches along a falling ray, since a ridge may stand before the ground farther on."""
    if terrain is None:
        return start_m - heading * start_m[2] / heading[2] if start_m[2] > 0 else None

    def clearance_m(along_m: NDArray | float) -> NDArray:
        points_m = start_m + np.multiply.outer(along_m, heading)
        return points_m[..., 2] - terrain.elevation_amsl_m(points_m[..., :2])

    farthest_m = (terrain.range_amsl_m[0] - 1 - start_m[2]) / heading[2]
    steps = int(np.clip(2 * farthest_m / terrain.pixels.pixel_m, 2, _MOST_STEPS))
    along_m = np.linspace(0, farthest_m, steps)
    under = int(np.argmax(clearance_m(along_m) <= 0))
    if under == 0:  # the camera is not above the ground
        return None
    return start_m + heading * brentq(clearance_m, along_m[under - 1], along_m[under], xtol=1e-3)


def _pose_covariance_m2(fix: Fix, middle_m: NDArray, reach_m: NDArray) -> NDArray:
    """A match pins the ground in view, so errors of the vehicle's place and tilt largely cancel.

    The middle of that ground is as uncertain as the vehicle, less what attitude explains. A point
    adds only what attitude and height move it against that middle.
    """
    (middle_shift, middle_turn), (shift, turn) = _sensitivity(middle_m), _sensitivity(reach_m)
    place, attitude = fix.covariance_enu_m2, fix.attitude_covariance_enu_rad2
    spreads, axes = np.linalg.eigh(
        middle_shift @ place @ middle_shift.T - middle_turn @ attitude @ middle_turn.T
    )
    shift, turn = shift - middle_shift, turn - middle_turn
    pinned = axes * np.maximum(spreads, _LEAST_SIGMA_M**2) @ axes.T
    return pinned + shift @ place @ shift.T + turn @ attitude @ turn.T


def _sensitivity(reach_m: NDArray) -> tuple[NDArray, NDArray]:
    """(2, 3) each: how a ray's end on level ground moves with the camera's shift, and its turn."""
    along_ray = np.column_stack([np.eye(2), -reach_m[:2] / reach_m[2]])
    return along_ray, along_ray @ np.cross(np.eye(3), reach_m).T
