"""Correlation and QATM on several layers at once."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from uav_vloc.matching.template import correlation_heat, qatm_heat, standardised, z_scored

# docs/match.md says how these were chosen.
_QATM_SHARE = 2 / 3
_QATM_LAYERS = ("conv1_2", "conv2_2", "conv3_3")  # deeper, it places the box badly
_QUALITY_POWER = 0.5  # so that a few unique cells do not decide alone


def blend_heat(template: Mapping[str, NDArray], image: Mapping[str, NDArray]) -> NDArray:
    """Maps each layer's cells, all on one grid, to a weighted mean of standardised scores."""
    correlations, qualities = [], []
    for layer in template:
        cells = standardised(template[layer], image[layer])
        correlations.append(z_scored(correlation_heat(*cells)))
        if layer in _QATM_LAYERS:
            qualities.append(z_scored(qatm_heat(*cells, power=_QUALITY_POWER)))
    return (1 - _QATM_SHARE) * np.mean(correlations, 0) + _QATM_SHARE * np.mean(qualities, 0)
