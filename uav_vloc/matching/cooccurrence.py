"""Template matching by co-occurrence (Kat et al., CVPR 2018), on arrays of labels.

    C(a, b) = sum over pixels p labelled a and q labelled b of exp(-|p - q|² / 2 sigma²)
    M(a, b) = C(a, b) / (h(a) h(b)), where C and the label counts h each add up to 1

A window scores the mean of log M over its pixels, each paired with the template's pixel.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

SIGMA_PER_SIDE = 0.1  # of the root of the template's area
FLOOR = 0.5  # added to M, so that one pair of labels that never meet does not sink a window
_KNOTS_PER_SIGMA = 1.5  # gives C to four digits


def cooccurrence_heat(template: NDArray, image: NDArray) -> NDArray:
    """Maps labels (h, w) and (H, W) to scores (H - h + 1, W - w + 1)."""
    count = int(max(template.max(), image.max())) + 1
    sigma = SIGMA_PER_SIDE * math.sqrt(template.size)
    log_affinity = np.log(affinity(image, count, sigma) + FLOOR, dtype=np.float32)
    rows, columns = np.subtract(image.shape, template.shape) + 1
    heat = np.zeros((rows, columns), np.float32)
    for label in np.unique(template):
        paired = log_affinity[label][image]
        for y, x in np.argwhere(template == label):
            heat += paired[y : y + rows, x : x + columns]
    return heat / template.size


def affinity(labels: NDArray, count: int, sigma: float) -> NDArray:
    """M (count, count) of labels (H, W). It is 0 for a label that does not occur.

    The Gaussian between p and q is the integral, over r, of a narrower one between p and r times
    the same between r and q. So C is the Gram matrix of the labels' blurred masks, and those are
    smooth enough to be sampled at a few knots.
    """
    height, width = labels.shape
    y, x = np.indices(labels.shape).reshape(2, -1)
    masks = sparse.csr_matrix(
        (np.ones(labels.size, np.float32), (labels.ravel().astype(int) * height + y, x)),
        (count * height, width),
    )
    across = (masks @ _blur(width, sigma)).reshape(count, height, -1)
    blurred = (_blur(height, sigma).T @ across).reshape(count, -1)
    together = blurred @ blurred.T
    shares = np.bincount(labels.ravel(), minlength=count).clip(1) / labels.size
    return together / together.sum() / np.outer(shares, shares)


def _blur(length: int, sigma: float) -> NDArray[np.float32]:
    """(length, knots)."""
    knots = np.arange(-3 * sigma, length - 1 + 3 * sigma, sigma / _KNOTS_PER_SIGMA)
    exponents = ((np.arange(length)[:, None] - knots) / sigma) ** 2
    return np.where(exponents < 18, np.exp(-exponents), 0).astype(np.float32)  # no denormals
