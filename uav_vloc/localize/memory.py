"""What one frame hands to the next: heading and scale, and when a wide search last failed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from uav_vloc.localize.align import Aligned
from uav_vloc.localize.hypotheses import Hypothesis, everything, likeliest
from uav_vloc.localize.prior import Prior
from uav_vloc.maps.built import BuiltMap

_NEARBY = 0.17  # radians of heading, and share of the height
_LOW_M = 35.0
_PAUSE_S = 0.5


@dataclass(frozen=True)
class _Found:
    told: tuple[bool, bool]  # whether the telemetry gave heading and height
    yaw_offset_deg: float  # from the telemetry's heading, or from north
    height_factor: float  # times the telemetry's height, or metres


class Memory:
    """No position is kept here, so a search of the whole map stands on its own frame."""

    def __init__(self) -> None:
        self._found: _Found | None = None
        self._failed_s = [-math.inf] * 2  # on the whole map, and in a region
        self.unmirrored = False  # a frame has shown that the camera does not flip its image
        self.pausing = False  # the last frame was spared the wide search

    def searches(
        self, prior: Prior, built: BuiltMap, time_s: float | None, *, bounded: bool
    ) -> Iterator[list[Hypothesis]]:
        """Ever wider searches. Asking for the next says that the last one failed."""
        self.pausing = False
        low_m, high_m = prior.height_range_m
        wide = prior.yaw_reach_deg > 30 or high_m > 2 * low_m
        if self._found and self._found.told == _told(prior):
            height_m = self._found.height_factor * (prior.height_agl_m or 1.0)
            nearby = prior.narrowed(self._found.yaw_offset_deg, height_m, _NEARBY)
            yield likeliest(nearby, built)
            if wide:
                # The last frame's telemetry may have been the odd one.
                yield likeliest(prior, built)
                yield everything(nearby, built)
        else:
            yield likeliest(prior, built)
        if wide and time_s is not None:
            self.pausing = 0 < time_s - self._failed_s[bounded] < _PAUSE_S
            if self.pausing:
                return
            self._failed_s[bounded] = time_s  # until `keep` says otherwise
        if prior.height_agl_m is None:
            # Low heights need a fine map's finest levels, which cost most and are seldom right.
            yield everything(prior, built, (_LOW_M, math.inf))
            yield everything(prior, built, (0.0, _LOW_M))
        else:
            yield everything(prior, built)

    def keep(self, aligned: Aligned, prior: Prior) -> None:
        self._found = _Found(
            _told(prior),
            prior.yaw_offset_deg(aligned.solution.pose),
            aligned.height_agl_m / (prior.height_agl_m or 1.0),
        )
        self._failed_s = [-math.inf] * 2


def _told(prior: Prior) -> tuple[bool, bool]:
    return prior.yaw_reach_deg < 180, prior.height_agl_m is not None
