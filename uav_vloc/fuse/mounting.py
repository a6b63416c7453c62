"""Whether the camera is mounted as the settings say.

It nearly always is, and otherwise it is degrees off. No one Gaussian says that, so the filter
leaves the error free, and the two accounts are weighed here. In straight flight a bent mount looks
just like sloping ground; a turn tells them apart.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from uav_vloc.fuse.belief import GROUND, MOUNT_ERROR, Belief

BENT_RAD = math.radians(5.0)  # one sigma
_BENT_CHANCE = 0.01
_BENT_CHANCE_ON_A_SLOPE = 0.4  # most ground is level, so an apparent slope is suspect
_SUSPECT_SLOPE, _SUSPICION_WIDTH = math.radians(4.0), math.radians(0.3)


def with_mounting_weighed(belief: Belief) -> Belief:
    error_rad, spread = belief.mean[MOUNT_ERROR], belief.covariance[MOUNT_ERROR, MOUNT_ERROR]
    inverse = np.linalg.inv(spread)
    follow = belief.covariance[:, MOUNT_ERROR] @ inverse
    to_straight = -follow @ error_rad
    slope = math.hypot(*(belief.mean + to_straight)[GROUND][1:])
    suspicion = expit((slope - _SUSPECT_SLOPE) / _SUSPICION_WIDTH)
    chance = _BENT_CHANCE + _BENT_CHANCE_ON_A_SLOPE * suspicion
    # How much less likely no error has become than it was at the start (Savage and Dickey).
    evidence = (error_rad @ inverse @ error_rad + np.linalg.slogdet(spread / BENT_RAD**2)[1]) / 2
    bent = float(expit(math.log(chance / (1 - chance)) + evidence))
    covariance = belief.covariance + (1 - bent) * (
        bent * np.outer(to_straight, to_straight) - follow @ belief.covariance[MOUNT_ERROR]
    )
    return replace(belief.moved((1 - bent) * to_straight), covariance=covariance)
