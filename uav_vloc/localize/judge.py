"""Whether a match is the place, or only the best that a wrong map has to offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from uav_vloc.localize.propose import Window
from uav_vloc.localize.refine import Overlay
from uav_vloc.localize.types import Refusal
from uav_vloc.maps.built import BuiltMap

_ELSEWHERE_CELLS = 5.0


@dataclass(frozen=True)
class Evidence:
    lead: float
    share: float
    agreeing: int
    score: float
    rival: float
    laid: Overlay


def rival_score(windows: Sequence[Window], built: BuiltMap) -> float:
    """The best score of a window that puts the view somewhere else than the first does."""
    best = windows[0]
    reach_m = _ELSEWHERE_CELLS * built.levels[best.level].cells.pixel_m
    centre_m = best.centre_m(built)
    return next((w.score for w in windows if math.dist(w.centre_m(built), centre_m) > reach_m), 0.0)


def judge(evidence: Evidence) -> Refusal | None:
    return None if evidence.lead > 1.08 and evidence.share > 0.3 else Refusal.AMBIGUOUS
