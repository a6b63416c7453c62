"""Whether a match is the place, or only the best that a wrong map has to offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_vloc.localize.align import Aligned
from uav_vloc.localize.propose import Window
from uav_vloc.localize.types import Refusal
from uav_vloc.localize.verify import Verified
from uav_vloc.maps.built import BuiltMap

_ELSEWHERE_CELLS = 5.0
_LEAST_LEAD = 0.4
_FULL_SIDE_CELLS = 35.0
# A logistic fit, by benchmarks/calibrate.py and benchmarks/fit_judge.py.
WEIGHTS = (0.34, 1.55, 43.0, 2.2, 15.0)
LEAST_STRENGTH = 20.0


@dataclass(frozen=True)
class Evidence:
    """Signs of a true match, which fail on different frames."""

    score: float  # how alike the aligned view and the map are
    prominence: float  # of the detail's fit over the same a few cells away: low along a road
    agreement: float  # the share of QATM's mutual matches that fit the pose
    lead: float  # of the best window over the best one elsewhere
    side_cells: float  # of the view, where it lies on imagery: small views agree by chance

    @classmethod
    def of(
        cls, windows: Sequence[Window], verified: Verified, aligned: Aligned, built: BuiltMap
    ) -> "Evidence":
        return cls(
            aligned.overlay.score,
            aligned.overlay.prominence,
            verified.agreeing(aligned.solution.pose) / verified.mutual,
            windows[0].score - _rival_score(windows, built),
            aligned.overlay.side_cells,
        )

    @property
    def signs(self) -> tuple[float, ...]:
        """The lead is capped, since small maps flatter it, and the size at the largest usual."""
        size = math.log(min(self.side_cells / _FULL_SIDE_CELLS, 1))
        return self.score, self.prominence, self.agreement, min(self.lead, 3), size


def judge(evidence: Evidence) -> Refusal | None:
    if not np.dot(WEIGHTS, evidence.signs) >= LEAST_STRENGTH:
        return Refusal.OFF_MAP
    return None if evidence.lead >= _LEAST_LEAD else Refusal.AMBIGUOUS


def _rival_score(windows: Sequence[Window], built: BuiltMap) -> float:
    """The best score of a window that puts the view somewhere else than the first does."""
    reach_m = _ELSEWHERE_CELLS * built.levels[windows[0].level].cells.pixel_m
    centre_m = windows[0].centre_m(built)
    return next((w.score for w in windows if math.dist(w.centre_m(built), centre_m) > reach_m), 0.0)
