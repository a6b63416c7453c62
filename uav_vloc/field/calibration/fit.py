"""The steps of a calibration: follow the ground, fit, find the map, fit again, and judge."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from uav_vloc.field.calibration import unknowns as at
from uav_vloc.field.calibration.anchors import find_anchors
from uav_vloc.field.calibration.footage import Footage, read_footage, with_lens
from uav_vloc.field.calibration.problem import Problem
from uav_vloc.field.calibration.readout import Readout
from uav_vloc.field.calibration.result import FOCAL, Calibration, Unusable
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Frame
from uav_vloc.settings import Settings

_FEWEST_ANCHORS = 4
_WORST_TILT_DEG, _WORST_HEADING_DEG = 3.0, 10.0
_USABLE_FOCAL_PERCENT = 5.0  # one sigma; no worse than a height
_GIMBALLED = dict.fromkeys(
    ("mount_yaw_deg", "mount_roll_deg"),
    "correct the gimbal or tf; for a fixed camera, calibrate with mounting_source=parameters",
)

Flight = Callable[[], Iterable[tuple[Frame, tuple[float, float] | None]]]


def calibrate(
    flight: Flight, localizer: Localizer, settings: Settings, gnss_sigma_m: float
) -> Calibration:
    """`flight` gives frames with GNSS, twice. recording.py says how to open it and `localizer`."""
    footage = read_footage(flight(), settings)
    problem = Problem(footage, settings)
    problem.solve()
    _check_attitude(*problem.misfit_deg)
    anchors, refusals = find_anchors(
        (frame for frame, _ in flight()),
        footage,
        localizer,
        _camera(footage, problem),
        problem.orientations,
    )
    if len(anchors) < _FEWEST_ANCHORS:
        reasons = ", ".join(f"{count} {reason.value}" for reason, count in refusals.most_common())
        raise Unusable(
            f"{len(anchors)} of {len(anchors) + refusals.total()} frames tried are on the map, at "
            f"any heading and height ({reasons})",
            "check that the map covers the flight, and that the camera does not flip its picture",
        )
    problem.anchor(anchors, localizer.map)
    assert problem.heights
    problem.solve()
    _check_attitude(*problem.misfit_deg)
    middle_m = np.mean([anchor.pose.position_m[:2] for anchor in anchors], axis=0)
    readout = Readout(footage, settings, localizer.map.grid.convergence_deg(*middle_m))

    measures = readout.measures(problem, gnss_sigma_m)
    focal = measures[FOCAL]
    usable = focal.differs if footage.calibrated else focal.sigma < _USABLE_FOCAL_PERCENT
    if footage.calibrated and not usable:  # it is believed, and so sharpens the rest
        problem.hold(at.ZOOM, 0.0)
        measures = readout.measures(problem, gnss_sigma_m)
    measures = {name: replace(m, taken=m.told or m.differs) for name, m in measures.items()}
    measures[FOCAL] = replace(focal, taken=usable)
    return Calibration(
        readout.together(problem, measures),
        _camera(footage, problem) if usable else footage.camera,
        footage.calibrated,
        _GIMBALLED if footage.gimballed else {},
        math.exp(problem.state[at.HEIGHT]) if problem.heights.known.any() else None,
        problem.heights.over_takeoff,
        len(footage.told),
        len(anchors),
        len(anchors) + refusals.total(),
    )


def _check_attitude(across_deg: float, along_deg: float, heading_deg: float) -> None:
    tilt_deg = max(across_deg, along_deg)
    if not (tilt_deg < _WORST_TILT_DEG and heading_deg < _WORST_HEADING_DEG):
        raise Unusable(
            f"its attitude does not follow its images: {tilt_deg:.0f} deg of tilt and "
            f"{heading_deg:.0f} deg of heading are left, however the camera is mounted",
            "check the angles' signs (ROS is east-north-up), that the clocks agree to 0.5 s, that "
            "a gimbal reports its angles, and that the camera does not flip its picture",
        )


def _camera(footage: Footage, problem: Problem) -> Camera:
    return with_lens(footage.camera, *problem.state[at.LENS].tolist())
