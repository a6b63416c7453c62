"""From a verified window to a view that lies on the map to a fraction of a cell."""

import math
from dataclasses import dataclass

import numpy as np

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.hypotheses import level_for, view_size_px
from uav_vloc.localize.prior import Prior
from uav_vloc.localize.propose import Embedded, Window
from uav_vloc.localize.rectify import Rectifier
from uav_vloc.localize.refine import Overlay, overlay
from uav_vloc.localize.solve import Solution, solve
from uav_vloc.localize.tilt import WRONG_TILT_RAD
from uav_vloc.localize.verify import Verified
from uav_vloc.maps.built import BuiltMap
from uav_vloc.nets.extractor import Extractor

_PASSES = 6
_LEAST_PROMINENCE = 0.5  # below this the view could slide, or is not there at all
_SETTLED_CELLS = 0.6
_SETTLED_DOUBTING_CELLS = 0.25
_FREE_TILT_RAD = math.radians(4.0)
_DOUBT_RAD = math.radians(2.0)  # past this much from the telemetry, see how far the tilt goes


@dataclass(frozen=True)
class Aligned:
    solution: Solution
    overlay: Overlay
    ground_up_m: float

    @property
    def height_agl_m(self) -> float:
        return float(self.solution.pose.position_m[2] - self.ground_up_m)


def align(
    window: Window,
    verified: Verified,
    prior: Prior,
    rectifier: Rectifier,
    extractor: Extractor,
    built: BuiltMap,
) -> Aligned | None:
    """Solves, redraws the frame from that pose, and matches again until it stays put."""
    guess = window.pose(built)
    ground_up_m = float(np.median(verified.plausible.points_m[:, 2]))
    solution = solve(verified.plausible, guess, guess, prior, _FREE_TILT_RAD)
    for passes in range(1, _PASSES + 1):
        if solution is None:
            return None
        drawn_from = solution.pose
        size_px = view_size_px(drawn_from, built.levels[0].pixels.pixel_m, ground_up_m)
        index = min(level_for(size_px), len(built.levels) - 1)
        level = built.levels[index]
        view = rectifier.view(drawn_from, level.pixels, built.terrain)
        laid = overlay(Embedded(view, extractor.embed(view.bgr, view.valid), (index,)), built)
        if laid is None or laid.prominence < _LEAST_PROMINENCE:
            return None
        doubting = math.hypot(*prior.tilt_error_rad(drawn_from)) > _DOUBT_RAD
        tilt_rad = WRONG_TILT_RAD if doubting else _FREE_TILT_RAD
        solution = solve(laid.matches, drawn_from, guess, prior, tilt_rad)
        if solution is None:
            return None
        shift_cells = _shift_m(laid, drawn_from, solution.pose) / level.cells.pixel_m
        if doubting:
            settled = shift_cells < _SETTLED_DOUBTING_CELLS or passes == _PASSES
        else:
            settled = (
                shift_cells < _SETTLED_CELLS
                and math.hypot(*prior.tilt_error_rad(solution.pose)) < _DOUBT_RAD
            )
        if settled:
            return Aligned(solution, laid, ground_up_m)
    return None


def _shift_m(laid: Overlay, before: Pose, after: Pose) -> float:
    shifts_m = laid.matches.errors_m(after) - laid.matches.errors_m(before)
    return float(np.sqrt((shifts_m**2).sum(1).mean()))
