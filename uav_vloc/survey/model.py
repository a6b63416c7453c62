"""COLMAP's models, placed on the site and turned into plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pycolmap
from numpy.typing import NDArray

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.pose import Pose
from uav_vloc.survey.options import Options
from uav_vloc.survey.photos import Photo
from uav_vloc.survey.placement import Placement, fit_placement
from uav_vloc.survey.reconstruct import shows_focal_length
from uav_vloc.survey.site import Site
from uav_vloc.survey.view import View

_GIMBAL_SIGMA_DEG, _ASSUMED_SIGMA_DEG = 1.0, 4.0
_OUTLIER_PX = 2.0  # of the pixels that features were found in
_MIN_ANGLE_DEG = 3.0  # between a point's rays; under it, its height is a guess


@dataclass(frozen=True)
class Part:
    """A group of photos that hangs together, in the site's frame."""

    views: dict[int, View]  # by the photo's index
    points_m: NDArray  # (P, 3)
    errors_px: NDArray  # (P,): each point's mean reprojection error, in the photos' own pixels
    sigma_m: float  # of the recorded positions, east or north


def place_model(
    model: pycolmap.Reconstruction, photos: Sequence[Photo], site: Site, options: Options
) -> Part | None:
    """None if the photos' positions do not place it."""
    if not (placement := _move_onto_site(model, photos, site)):
        return None
    members = [photos[image_id - 1] for image_id in model.reg_image_ids()]
    _adjust(model, site, placement.sigma_m, shows_focal_length(members), options.threads)
    shrink = max(photo.shrink(options.side_px) for photo in members)
    pycolmap.ObservationManager(model).filter_all_points3D(_OUTLIER_PX * shrink, _MIN_ANGLE_DEG)
    # COLMAP's adjustment knows nothing of gravity, and may have rolled a strip.
    if not (model.num_points3D() and (placement := _move_onto_site(model, photos, site))):
        return None
    model.update_point_3d_errors()
    points = np.array([(*point.xyz, point.error) for point in model.points3D.values()])
    views = {i - 1: _view(model, i, photos) for i in sorted(model.reg_image_ids())}
    return Part(views, points[:, :3], points[:, 3], float(placement.sigma_m[0]))


def _move_onto_site(
    model: pycolmap.Reconstruction, photos: Sequence[Photo], site: Site
) -> Placement | None:
    indices = [image_id - 1 for image_id in model.reg_image_ids()]
    views = [_view(model, index + 1, photos) for index in indices]
    attitudes = [photos[index].tags.ned_from_optical for index in indices]
    # With no attitude recorded, the cameras look straight down on average.
    downs = [
        view.pose.grid_from_optical @ ((0, 0, 1) if attitude is None else attitude[2])
        for view, attitude in zip(views, attitudes, strict=True)
    ]
    gimballed = all(photos[index].tags.gimbal_deg for index in indices)
    placement = fit_placement(
        np.array([view.pose.position_m for view in views]),
        site.enu_m[indices],
        np.median(downs, axis=0),
        _GIMBAL_SIGMA_DEG if gimballed else _ASSUMED_SIGMA_DEG,
    )
    if placement:
        rotation = pycolmap.Rotation3d(placement.rotation.as_quat())
        model.transform(pycolmap.Sim3d(placement.scale, rotation, placement.shift_m))
    return placement


def _adjust(
    model: pycolmap.Reconstruction, site: Site, sigma_m: NDArray, free_focal: bool, threads: int
) -> None:
    """Bundle adjustment with the recorded positions, which keep a long model from bending."""
    config, priors = pycolmap.BundleAdjustmentConfig(), []
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
        image, recorded_m = model.image(image_id), site.enu_m[image_id - 1]
        if np.isfinite(recorded_m[0]):
            prior = pycolmap.PosePrior(
                corr_data_id=image.data_id,
                position=np.where(np.isfinite(recorded_m), recorded_m, image.projection_center()),
                position_covariance=np.diag(sigma_m**2),
                coordinate_system=pycolmap.PosePriorCoordinateSystem.CARTESIAN,
            )
            priors.append(prior)
    options = pycolmap.BundleAdjustmentOptions(print_summary=False, refine_focal_length=free_focal)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
    options.ceres.solver_options.num_threads = threads
    options.ceres.solver_options.max_num_iterations = 30
    options.ceres.solver_options.function_tolerance = 1e-5
    prior_options = pycolmap.PosePriorBundleAdjustmentOptions()
    prior_options.ceres.prior_position_loss_function_type = pycolmap.LossFunctionType.CAUCHY
    prior_options.alignment_ransac.random_seed = 0
    pycolmap.create_pose_prior_bundle_adjuster(
        options, prior_options, config, priors, model
    ).solve()


def _view(model: pycolmap.Reconstruction, image_id: int, photos: Sequence[Photo]) -> View:
    image, photo = model.image(image_id), photos[image_id - 1]
    focal_px, cx_px, cy_px, *radial = model.camera(image.camera_id).params.tolist()
    centre_px = cx_px - 0.5, cy_px - 0.5
    camera = Camera(*photo.size_px, focal_px, focal_px, *centre_px, "plumb_bob", tuple(radial))
    rotation = image.cam_from_world().rotation.matrix().T
    return View(photo.path, Pose(camera, image.projection_center(), rotation))
