"""What the navigator says of each frame."""

from dataclasses import dataclass
from enum import Enum

from numpy.typing import NDArray

from uav_vloc.localize.types import Fix, Refusal


class State(str, Enum):
    FIX = "fix"  # the latest search, moments ago, found the frame on the map
    COAST = "coast"  # carried on from an earlier fix
    LOST = "lost"


@dataclass(frozen=True)
class Estimate(Fix):
    """The vehicle's pose with its velocity, which is None until it has been measured."""

    velocity_enu_m_s: NDArray | None = None  # (3,), from true north
    velocity_covariance_enu_m2_s2: NDArray | None = None  # (3, 3)


@dataclass(frozen=True)
class Answer:
    time_s: float | None  # the frame's
    state: State
    reason: Refusal | None  # why the state is not `fix`
    estimate: Estimate | None  # None when lost. It shows a new fix at once
    confirmed: Estimate | None = None  # the only pose that may go to an autopilot
    resets: int = 0  # how often `confirmed` has jumped or started afresh
