"""A first guess, with no search: how the image's sway lines up with the attitude's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation, Slerp

from uav_vloc.field.calibration.footage import Footage

_DELAYS_S = np.arange(-25, 26) * 0.02
_FEWEST_LINKS = 20
_BEYOND_CHANCE = 5.0  # sigmas
_LEAST_LIKENESS = 0.4


@dataclass(frozen=True)
class Sway:
    likeness: float  # a correlation
    turn_rad: float  # of the camera about its axis, from the mounting that was given
    delay_s: float


def line_up(footage: Footage, told: NDArray) -> Sway | None:
    """`told` (N, 3, 3) is the camera's orientation by the telemetry. None if nothing lines up."""
    links, times_s = footage.links, footage.times_s
    if len(links.frames) < _FEWEST_LINKS or not footage.level_known.any():
        return None
    spans_s = np.diff(times_s[links.frames])[:, 0]

    def swaying(shifts: NDArray) -> NDArray:
        rates = shifts / spans_s
        return rates - rates.mean()  # less the flight itself

    seen = swaying(np.diff(links.pixels.mean(2), axis=1)[:, 0] @ (1, 1j))
    at = Slerp(times_s, Rotation.from_matrix(told))
    likenesses = []
    for delay_s in _DELAYS_S:
        exposed = at(np.clip(times_s - delay_s, 0, times_s[-1])).as_matrix()[links.frames]
        expected = swaying(np.einsum("nij,ni->nj", exposed[:, 1], exposed[:, 0, :, 2]) @ (1, 1j, 0))
        lengths = np.linalg.norm(seen) * np.linalg.norm(expected)
        likenesses.append(np.vdot(seen, expected) / (lengths + 1e-9))
    best = int(np.abs(likenesses).argmax())
    likeness = float(abs(likenesses[best]))
    if likeness < max(_LEAST_LIKENESS, _BEYOND_CHANCE / len(seen) ** 0.5):
        return None
    return Sway(likeness, float(np.angle(likenesses[best])), float(_DELAYS_S[best]))
