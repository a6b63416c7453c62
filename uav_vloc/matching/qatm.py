"""Quality-aware template matching (Cheng et al., CVPR 2019), on arrays of cells.

With s(a, b) the dot product of template cell a and image cell b, the quality of their match is

    D(a, b) = softmax over a of (beta s) * softmax over b of (beta s)
    log D(a, b) = 2 beta s(a, b) - log sum over a of exp(beta s) - log sum over b of exp(beta s)

One pass over the pairs finds both sums and a second forms log D, each a block at a time.
D itself is never formed: it would underflow into slow denormals.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

BETA = 25.0
_BLOCK_PAIRS = 2**17  # stays in the processor's cache
_FEWEST_BLOCK_ROWS = 128  # below this a matrix product loses its speed
# Up to these, exp(-x) is a normal number and a billion exp(x) add up to a finite one.
_FLOAT32_EXPONENT, _FLOAT64_EXPONENT = 60.0, 600.0


def best_log_quality(template: NDArray, image: NDArray, beta: float = BETA) -> NDArray[np.float32]:
    """Maps cells (N, C) and (M, C) to each image cell's best log D, (M,)."""
    best = np.full(len(image), -np.inf, np.float32)
    for rows, log_quality in _log_quality_blocks(template, image, beta):
        best[rows] = log_quality.max(1)
    return best


def mutual_matches(
    template: NDArray, image: NDArray, beta: float = BETA
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """The cells of (N, C) and (M, C) that are each other's best by D; ties go to the first.

    Returns their template indices (ascending), image indices and log D.
    """
    partner = np.zeros(len(image), np.intp)
    image_best = np.full(len(image), np.nan, np.float32)
    template_best = np.full(len(template), -np.inf, np.float32)
    for rows, log_quality in _log_quality_blocks(template, image, beta):
        partner[rows] = log_quality.argmax(1)
        image_best[rows] = log_quality[np.arange(len(log_quality)), partner[rows]]
        np.maximum(template_best, log_quality.max(0), out=template_best)
    mutual = np.flatnonzero(image_best == template_best[partner]) if len(template) else partner[:0]
    template_index, first = np.unique(partner[mutual], return_index=True)
    return template_index, mutual[first], image_best[mutual[first]]


def _log_quality_blocks(
    template: NDArray, image: NDArray, beta: float
) -> Iterator[tuple[slice, NDArray]]:
    """Runs of image cells, each with its log D (m, N), which the next block overwrites."""
    if not (len(template) and len(image)):
        return
    dtype = _safe_dtype(beta * _longest(template) * _longest(image))
    channels = template.shape[1]
    step = min(len(image), max(_FEWEST_BLOCK_ROWS, _BLOCK_PAIRS // len(template)))
    runs = [slice(start, start + step) for start in range(0, len(image), step)]
    pairs = np.empty((step, len(template)), dtype)
    # Two more channels carry the logs of the sums, so that one product gives log D.
    left = np.ones((step, channels + 2), dtype)
    right = np.ones((channels + 2, len(template)), dtype)
    right[:channels] = template.T
    right[:channels] *= beta

    image_sums, template_sums = np.empty(len(image), dtype), np.zeros(len(template))
    for rows in runs:
        cells = image[rows].astype(dtype, copy=False)
        weights = np.matmul(cells, right[:channels], out=pairs[: len(cells)])
        np.exp(weights, out=weights)
        image_sums[rows] = weights @ np.ones(len(template), dtype)
        template_sums += np.ones(len(cells), dtype) @ weights

    right[:channels] *= 2
    right[-1] = -np.log(template_sums)
    for rows in runs:
        cells = left[: len(image_sums[rows])]
        cells[:, :channels] = image[rows]
        cells[:, -2] = -np.log(image_sums[rows])
        yield rows, np.matmul(cells, right, out=pairs[: len(cells)]).astype(np.float32, copy=False)


def _longest(cells: NDArray) -> float:
    return float(np.sqrt(np.einsum("nc,nc->n", cells, cells).max()))


def _safe_dtype(largest_exponent: float) -> type[np.floating]:
    if not abs(largest_exponent) <= _FLOAT64_EXPONENT:
        raise ValueError(f"beta * similarity reaches {largest_exponent:g}: normalise the cells")
    return np.float32 if abs(largest_exponent) <= _FLOAT32_EXPONENT else np.float64
