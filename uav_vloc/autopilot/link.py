"""What the node asks of a link to an autopilot, and what the links share."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from uav_vloc.fuse.types import Answer, Estimate

_DATUM_SIGMA_M = 3.0  # of the terrain model or take-off height that ties a pose to sea level


class Link(Protocol):
    """Every method may be called from any thread, and none blocks."""

    def send(self, answer: Answer) -> None:
        """Takes every frame's answer. Only its `confirmed` pose can reach the autopilot."""

    def reset(self) -> None:
        """Forgets the last pose: the navigator has been reset, or time has gone back."""

    def status(self) -> tuple[dict[str, str], list[str]]:
        """Values for diagnostics, and what is wrong at present."""

    def close(self) -> None: ...


def flyable(answer: Answer) -> tuple[float, Estimate] | None:
    """The time and pose that an autopilot may have, if any."""
    pose = answer.confirmed
    if pose is None or answer.time_s is None:
        return None
    parts = [answer.time_s, pose.lat_deg, pose.lon_deg, pose.height_agl_m, pose.height_amsl_m]
    arrays = [pose.covariance_enu_m2, pose.velocity_enu_m_s, pose.velocity_covariance_enu_m2_s2]
    finite = all(np.isfinite(part).all() for part in (*parts, *arrays) if part is not None)
    return (answer.time_s, pose) if finite else None


def amsl_sigma_m(pose: Estimate) -> float:
    return math.sqrt(pose.covariance_enu_m2[2, 2] + _DATUM_SIGMA_M**2)


def named(values: Mapping[str, object]) -> dict[str, str]:
    """A link's values as diagnostics list them."""
    return {f"autopilot_{name}": str(value) for name, value in values.items()}
