"""From a verified window to a view that lies on the map to a fraction of a cell."""

import math
from collections.abc import Iterator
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
from uav_vloc.nets.layers import CELL_PX

_PASSES = 6
_LEAST_PROMINENCE = 0.5  # below this the view could slide, or is not there at all
_NEAR_CELLS = 1.0
_MOST_WARP = 0.15  # cells that were drawn more turned or scaled than this give a biased fit
_SETTLED_CELLS = 0.6
_SETTLED_DOUBTING_CELLS = 0.25
_FREE_TILT_RAD = math.radians(4.0)
_DOUBT_RAD = math.radians(2.0)  # past this much from the telemetry, see how far the tilt goes


@dataclass(frozen=True)
class Aligned:
    solution: Solution
    overlay: Overlay
    ground_up_m: float
    redrawn: bool  # from its pose; else it is the view that was searched for

    @property
    def height_agl_m(self) -> float:
        return float(self.solution.pose.position_m[2] - self.ground_up_m)


def alignments(
    window: Window,
    verified: Verified,
    prior: Prior,
    rectifier: Rectifier,
    extractor: Extractor,
    built: BuiltMap,
    *,
    keep_fine: bool = False,
) -> Iterator[Aligned]:
    """First with the cells in hand. Then the frame is redrawn from its pose until it stays put.

    With `keep_fine`, it is not redrawn on a coarser level than the window's.
    """
    coarsest = window.level if keep_fine else len(built.levels) - 1
    guess = window.pose(built)
    ground_up_m = float(np.median(verified.plausible.points_m[:, 2]))
    solution = solve(verified.plausible, guess, guess, prior, _FREE_TILT_RAD)
    for passes in range(_PASSES + 1):
        if solution is None:
            return
        before, redrawn = solution.pose, passes > 0
        if redrawn:
            window = _redrawn(before, ground_up_m, coarsest, rectifier, extractor, built)
        laid = overlay(window, before, built)
        if laid is None or laid.prominence < _LEAST_PROMINENCE:
            return
        doubting = math.hypot(*prior.tilt_error_rad(before)) > _DOUBT_RAD
        tilt_rad = WRONG_TILT_RAD if doubting and redrawn else _FREE_TILT_RAD
        solution = solve(laid.matches, before, guess, prior, tilt_rad)
        if solution is None:
            return
        shift_cells = (
            _shift_m(laid, before, solution.pose) / built.levels[window.level].cells.pixel_m
        )
        tilt_error_rad = math.hypot(*prior.tilt_error_rad(solution.pose))
        if not redrawn:
            noise_rad = math.sqrt(solution.covariance[3:5, 3:5].trace())
            settled = (
                shift_cells < _NEAR_CELLS
                and tilt_error_rad < _DOUBT_RAD + noise_rad
                and _warp(guess, solution.pose, ground_up_m) < _MOST_WARP
            )
        elif doubting:
            settled = shift_cells < _SETTLED_DOUBTING_CELLS or passes == _PASSES
        else:
            settled = shift_cells < _SETTLED_CELLS and tilt_error_rad < _DOUBT_RAD
        if settled:
            yield Aligned(solution, laid, ground_up_m, redrawn)
            if redrawn:
                return


def _redrawn(
    pose: Pose,
    ground_up_m: float,
    coarsest: int,
    rectifier: Rectifier,
    extractor: Extractor,
    built: BuiltMap,
) -> Window:
    size_px = view_size_px(pose, built.levels[0].pixels.pixel_m, ground_up_m)
    index = min(level_for(size_px), coarsest)
    level = built.levels[index]
    view = rectifier.view(pose, level.pixels, built.terrain)
    corner_m = view.pixels.coarser(CELL_PX).to_east_north_m((0, 0))
    x, y = np.round(level.cells.to_pixels(corner_m)).astype(int).tolist()
    return Window(Embedded(view, extractor.embed(view.bgr, view.valid), (index,)), index, x, y, 0.0)


def _warp(drawn_from: Pose, pose: Pose, ground_up_m: float) -> float:
    """Radians of heading and share of the height, together."""
    rise = (pose.position_m[2] - ground_up_m) / (drawn_from.position_m[2] - ground_up_m) - 1
    return math.hypot(pose.turn_from_rad(drawn_from), rise)


def _shift_m(laid: Overlay, before: Pose, after: Pose) -> float:
    shifts_m = laid.matches.errors_m(after) - laid.matches.errors_m(before)
    return float(np.sqrt((shifts_m**2).sum(1).mean()))
