"""Whether a match is the place, or only the best that a wrong map has to offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_vloc.localize.align import Aligned
from uav_vloc.localize.propose import Window, rival
from uav_vloc.localize.types import Refusal
from uav_vloc.localize.verify import Verified
from uav_vloc.maps.built import BuiltMap

_LEAST_LEAD = 0.4
_DOUBTFUL_MARGIN = 10.0
_FULL_LEAD = 5.0  # more counts for no more: a small map has few rivals
_FULL_SIDE_CELLS = 35.0
_MAP_CELLS = (50_000, 150_000)  # the bars were set on maps of about these sizes
_HINT_MARGIN, _HINT_LEAD = -10.0, 1.0
_STRENGTH_PER_E_FOLD = 1.0  # how fast false matches grow rarer with strength


@dataclass(frozen=True)
class Bar:
    """A match is the place if its signs, so weighted, add up to the least strength."""

    weights: tuple[float, ...]
    least_strength: float

    def for_search_of(self, cells: float) -> "Bar":
        """The more ground is searched, the more look-alikes it holds."""
        e_folds = math.log(cells / min(max(cells, _MAP_CELLS[0]), _MAP_CELLS[1]))
        return Bar(self.weights, self.least_strength + _STRENGTH_PER_E_FOLD * e_folds)

    def beyond_doubt(self) -> "Bar":
        """Higher than the mirror image of a symmetric street gets."""
        return Bar(self.weights, self.least_strength + _DOUBTFUL_MARGIN)


# By benchmarks/calibrate.py and benchmarks/fit_judge.py.
_THIN_BAR = Bar((17.54, 1.7, 3.37, 1.93, -3.28, 7.7), 13.4)
_VGG16_BAR = Bar((70.11, 2.76, 4.53, 0.95, -0.82, 17.41), 12.4)


def bar_for(features: str) -> Bar:
    """A user's own descriptor is taken to be trained as the thin one is."""
    return _VGG16_BAR if features == "vgg16" else _THIN_BAR


@dataclass(frozen=True)
class Evidence:
    """Signs of a true match, which fail on different frames."""

    agreement: float  # the share of QATM's mutual matches that fit the pose
    lead: float  # of the best window over the best one elsewhere
    block_prominence: float
    detail: float
    bold: float  # counts against: a look-alike shares roads and outlines, but not the detail
    side_cells: float  # of the view, where it lies on imagery: small views agree by chance

    @classmethod
    def of(
        cls, windows: Sequence[Window], verified: Verified, aligned: Aligned, built: BuiltMap
    ) -> "Evidence":
        laid, other = aligned.overlay, rival(windows, built)
        return cls(
            verified.agreeing(aligned.solution.pose) / verified.mutual,
            windows[0].score - (other.score if other else 0.0),
            laid.block_prominence,
            laid.detail,
            laid.bold,
            laid.side_cells,
        )

    @property
    def signs(self) -> tuple[float, ...]:
        lead = min(self.lead, _FULL_LEAD)
        size = math.log(min(self.side_cells / _FULL_SIDE_CELLS, 1))
        return self.agreement, lead, self.block_prominence, self.detail, self.bold, size


def judge(evidence: Evidence, bar: Bar) -> Refusal | None:
    if not _margin(evidence, bar) >= 0:
        return Refusal.OFF_MAP
    return None if evidence.lead >= _LEAST_LEAD else Refusal.AMBIGUOUS


def hints(evidence: Evidence, bar: Bar) -> bool:
    """Worth following up. Rows of like houses are not: they have no lead over one another."""
    return _margin(evidence, bar) > _HINT_MARGIN and evidence.lead >= _HINT_LEAD


def _margin(evidence: Evidence, bar: Bar) -> float:
    return float(np.dot(bar.weights, evidence.signs)) - bar.least_strength
