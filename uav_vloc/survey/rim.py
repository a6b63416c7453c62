"""Photos on a survey's rim, which share ground with single photos and so with no 3D point.

Their matches are dropped onto the ground from the photo that is already placed. That often fixes
only a corner of the photo, so the recorded position holds the rest.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.pose import Pose
from uav_vloc.survey.features import Features
from uav_vloc.survey.matches import MIN_INLIERS, Link
from uav_vloc.survey.pairs import Pair
from uav_vloc.survey.surface import Relief
from uav_vloc.survey.view import View

_WEIGHT = 0.3  # so that it shows only where no better-placed photo does
_PIXEL_SIGMA_RAD = 0.002  # mostly the ground's unknown relief
_POSITION_SIGMA_M = 3.0
_MAX_SIGMAS = 4.0


def rim_views(
    features: Sequence[Features],
    links: Mapping[Pair, Link],
    views: Mapping[int, View],
    points_m: NDArray,
    recorded_m: NDArray,
) -> dict[int, View]:
    """Views for the photos that have none, a recorded (N, 3) position, and a placed partner."""
    relief = Relief(points_m)
    cameras = {features[index].photo.lens: view.pose.camera for index, view in views.items()}
    sightings: dict[int, list[NDArray]] = {}
    for pair, link in links.items():
        if (pair[0] in views) != (pair[1] in views):
            step = 1 if pair[0] in views else -1
            (placed, other), indices = pair[::step], link.indices()[:, ::step]
            placed_px = features[placed].positions_px()[indices[:, 0]] - 0.5
            other_px = features[other].positions_px()[indices[:, 1]] - 0.5
            ground_m = relief.seen_m(views[placed].pose, placed_px)
            sightings.setdefault(other, []).append(np.hstack([other_px, ground_m]))
    found = {}
    for index, seen in sightings.items():
        photo, rows = features[index].photo, np.concatenate(seen)
        camera = cameras.get(photo.lens)
        if camera and (pose := resect(camera, rows[:, :2], rows[:, 2:], recorded_m[index])):
            found[index] = View(photo.path, pose, _WEIGHT)
    return found


def resect(camera: Camera, pixels: NDArray, ground_m: NDArray, recorded_m: NDArray) -> Pose | None:
    """The pose that sees (N, 3) points at (N, 2) pixels; None if it is not near `recorded_m`."""
    rays = _unit(camera.unproject(pixels))
    usable = np.isfinite(rays + ground_m + recorded_m).all(axis=1)
    rays, ground_m = rays[usable], ground_m[usable]
    if len(rays) < MIN_INLIERS:
        return None
    turn = Rotation.align_vectors(_unit(ground_m - recorded_m), rays)[0]
    start = Pose(camera, recorded_m, turn.as_matrix())

    def misses(step: NDArray) -> NDArray:
        return (_unit(start.moved(step).to_rays(ground_m)) - rays) / _PIXEL_SIGMA_RAD

    def residuals(step: NDArray) -> NDArray:
        # Relief errs alike for all the matches, so they count as no more than the fewest would.
        softened = np.arcsinh(misses(step)).ravel() * np.sqrt(MIN_INLIERS / len(rays))
        return np.concatenate([softened, step[:3] / _POSITION_SIGMA_M])

    step = least_squares(residuals, np.zeros(6), x_scale="jac").x
    agreeing = (np.linalg.norm(misses(step), axis=1) < 2).sum()
    near = np.linalg.norm(step[:3]) < _MAX_SIGMAS * _POSITION_SIGMA_M
    return start.moved(step) if near and agreeing >= max(MIN_INLIERS, len(rays) / 2) else None


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
