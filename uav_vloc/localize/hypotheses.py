"""The headings and heights to try for a frame, and the level of the map that suits each."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_vloc.geometry.pose import Pose, polygon_area
from uav_vloc.localize.prior import Prior
from uav_vloc.maps.built import LEVEL_STEP, BuiltMap

# A view's size is the root of its area. The coarsest level that keeps it this large is used.
VIEW_PX = 100.0
SMALLEST_VIEW_PX = 48.0  # on the finest level; fewer cells than that match anywhere
_SMALLEST_BLIND_VIEW_PX = 80.0
_YAW_STEP_DEG = 10.0
_HEIGHTS_PER_LEVEL = 3


@dataclass(frozen=True)
class Hypothesis:
    """One way to draw the frame. The drawing also fits `levels[i]`, from that much higher up."""

    pose: Pose  # above the grid's origin, for the first of the levels
    levels: tuple[int, ...]


def view_size_px(pose: Pose, pixel_m: float, ground_up_m: float = 0.0) -> float:
    return math.sqrt(polygon_area(pose.footprint_m(ground_up_m))) / pixel_m


def level_for(finest_size_px: float) -> int:
    """The level for a view of this size on the finest one. The map may lack so coarse a level."""
    return max(0, math.floor(math.log(finest_size_px / VIEW_PX, LEVEL_STEP) + 1e-6))


def usable_heights_m(prior: Prior, built: BuiltMap) -> tuple[float, float]:
    """Between these heights a frame can be matched to some level of the map."""
    px_per_m = prior.view_per_height / built.levels[0].pixels.pixel_m
    smallest_px = SMALLEST_VIEW_PX if prior.height_agl_m else _SMALLEST_BLIND_VIEW_PX
    return smallest_px / px_per_m, VIEW_PX * LEVEL_STEP ** len(built.levels) / px_per_m


def likeliest(prior: Prior, built: BuiltMap) -> list[Hypothesis]:
    """The telemetry taken at its word, if it gives both heading and height."""
    if prior.height_agl_m is None or prior.yaw_reach_deg >= 180:
        return []
    return _hypotheses(prior, built, [prior.height_agl_m], [0.0])


def as_seen_from(pose: Pose, prior: Prior, built: BuiltMap) -> list[Hypothesis]:
    """A known attitude and height, for a pose whose `up` is above the ground."""
    as_told = _hypotheses(prior, built, [float(pose.position_m[2])], [0.0])
    turned = pose.grid_from_optical
    return [replace(h, pose=replace(h.pose, grid_from_optical=turned)) for h in as_told]


def everything(
    prior: Prior, built: BuiltMap, within_m: tuple[float, float] = (0.0, math.inf)
) -> list[Hypothesis]:
    """A grid over all that the prior allows, within a range of heights."""
    usable_m = usable_heights_m(prior, built)
    low_m, high_m = (
        max(prior.height_range_m[0], usable_m[0], within_m[0]),
        min(prior.height_range_m[1], usable_m[1], within_m[1]),
    )
    if low_m > high_m:
        return []
    log_heights = _cover(
        math.log(low_m), math.log(high_m), math.log(LEVEL_STEP) / _HEIGHTS_PER_LEVEL
    )
    yaws_deg = _cover(-prior.yaw_reach_deg, prior.yaw_reach_deg, _YAW_STEP_DEG)
    return _hypotheses(prior, built, [math.exp(value) for value in log_heights], yaws_deg)


def _cover(low: float, high: float, step: float) -> list[float]:
    """The fewest values, a step apart, that leave nothing farther than half a step from one."""
    count = max(1, math.ceil((high - low) / step - 1e-9))
    return ((low + high) / 2 + step * (np.arange(count) - (count - 1) / 2)).tolist()


def _hypotheses(
    prior: Prior, built: BuiltMap, heights_m: list[float], yaw_offsets_deg: list[float]
) -> list[Hypothesis]:
    px_per_m = prior.view_per_height / built.levels[0].pixels.pixel_m
    by_size: dict[float, tuple[float, list[int]]] = {}
    for height_m in heights_m:
        if height_m * px_per_m < SMALLEST_VIEW_PX:
            continue
        level = level_for(height_m * px_per_m)
        if level < len(built.levels):
            size_px = round(height_m * px_per_m / LEVEL_STEP**level, 3)
            by_size.setdefault(size_px, (height_m, []))[1].append(level)
    return [
        Hypothesis(prior.pose(height_m, yaw_deg), tuple(levels))
        for height_m, levels in by_size.values()
        for yaw_deg in yaw_offsets_deg
    ]
