"""Whether a match is the place, or only the best that a wrong map has to offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_vloc.localize.align import Aligned
from uav_vloc.localize.propose import Window
from uav_vloc.localize.refine import REACH_CELLS, Overlay, block_sums
from uav_vloc.localize.types import Refusal
from uav_vloc.localize.verify import Verified
from uav_vloc.maps.built import BuiltMap

_ELSEWHERE_CELLS = 5.0


@dataclass(frozen=True)
class Evidence:
    sharpness: float  # how much better the detail fits here than a few cells away
    score: float  # of the aligned view
    lead: float  # of the best window over the best one elsewhere
    agreement: float  # the share of QATM's mutual matches that fit the pose
    prominence: float
    size: float
    rival: float

    @classmethod
    def of(
        cls, windows: Sequence[Window], verified: Verified, aligned: Aligned, built: BuiltMap
    ) -> "Evidence":
        rival = _rival_score(windows, built)
        return cls(
            _sharpness(aligned.overlay),
            aligned.overlay.score,
            windows[0].score - rival,
            verified.agreeing(aligned.solution.pose) / verified.mutual,
            _prominence(aligned.overlay),
            math.sqrt(aligned.overlay.areas.sum()),
            rival,
        )


def judge(evidence: Evidence) -> Refusal | None:
    if 0.17 * evidence.sharpness + 2 * min(evidence.lead, 3) + 0.32 * evidence.score < 19:
        return Refusal.OFF_MAP
    return None if evidence.lead > 0.5 else Refusal.AMBIGUOUS


def _sharpness(laid: Overlay) -> float:
    """Each patch votes by its unshifted score, in standard deviations of its scores at all shifts.

    No one patch can carry the vote, and patches that have changed abstain.
    """
    areas, scores = block_sums(laid.areas, 2), block_sums(laid.detail_scores, 2)
    votes = (scores[REACH_CELLS, REACH_CELLS] - scores.mean((0, 1))) / (scores.std((0, 1)) + 1e-6)
    return float((votes * areas).sum() / np.sqrt(areas.sum()))


def _prominence(laid: Overlay) -> float:
    """How far the whole view's detail score stands above the best one two cells off or more.

    It is low along a road or a furrow, where the view could slide.
    """
    scores = laid.detail_scores.sum((2, 3))
    top = scores[REACH_CELLS, REACH_CELLS]
    near = slice(REACH_CELLS - 1, REACH_CELLS + 2)
    scores[near, near] = -np.inf
    return float((top - scores.max()) / np.sqrt(laid.areas.sum()))


def _rival_score(windows: Sequence[Window], built: BuiltMap) -> float:
    """The best score of a window that puts the view somewhere else than the first does."""
    reach_m = _ELSEWHERE_CELLS * built.levels[windows[0].level].cells.pixel_m
    centre_m = windows[0].centre_m(built)
    return next((w.score for w in windows if math.dist(w.centre_m(built), centre_m) > reach_m), 0.0)
