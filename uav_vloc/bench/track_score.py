"""One-pass scores of a tracker's boxes, as the tracking benchmarks define them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uav_vloc.track.boxes import overlap

_THRESHOLDS = np.linspace(0, 1, 21)
_PRECISE_PX = 20


class TrackScore(NamedTuple):
    auc: float  # of the share of frames whose overlap passes a threshold
    precision: float
    hidden: int  # frames without the target
    hidden_tracked: int  # those of them that got a box

    @classmethod
    def of(cls, found: NDArray, truth: NDArray) -> "TrackScore":
        """Both (N, 4), NaN for no box. A frame that shows the target and got no box scores 0."""
        visible, boxed = np.isfinite(truth[:, 0]), np.isfinite(found[:, 0])
        found, truth = found[visible], truth[visible]
        difference = found - truth
        errors_px = np.hypot(*(difference[:, :2] + difference[:, 2:] / 2).T)
        return cls(
            float((overlap(found, truth)[:, None] > _THRESHOLDS).mean()),
            float((errors_px <= _PRECISE_PX).mean()),
            int((~visible).sum()),
            int((~visible & boxed).sum()),
        )
