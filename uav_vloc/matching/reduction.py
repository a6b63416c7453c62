"""Shorter descriptors by PCA: plain, in segments, and both combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, eigh

KEPT = 128
SEGMENT = 20
COMBINED_SEGMENTS = (3, 4, 5)


@dataclass(frozen=True)
class Reduction:
    mean: NDArray  # (D,)
    axes: NDArray  # (D, d)

    def __call__(self, vectors: NDArray) -> NDArray[np.float32]:
        """Maps (N, D) to unit vectors (N, d)."""
        return unit((vectors - self.mean) @ self.axes)


def unit(vectors: NDArray) -> NDArray[np.float32]:
    lengths = np.sqrt(np.einsum("...c,...c->...", vectors, vectors))[..., None]
    return np.divide(vectors, np.maximum(lengths, 1e-9), dtype=np.float32)


def principal_axes(samples: NDArray) -> tuple[NDArray, NDArray]:
    """The variances of (N, D), largest first, and their directions as columns."""
    centred = samples - samples.mean(0)
    variances, axes = eigh(centred.T @ centred / len(samples), driver="evd")
    return variances[::-1].clip(0), axes[:, ::-1]


def _plain(samples: NDArray) -> NDArray:
    # N samples span only N - 1 directions.
    return principal_axes(samples)[1][:, : min(KEPT, len(samples) - 1)]


def _segmented(samples: NDArray, lengths: Sequence[int]) -> NDArray:
    """For each length, every run of that many values becomes its first principal component."""
    runs = (np.split(samples, range(length, samples.shape[1], length), 1) for length in lengths)
    return np.hstack([block_diag(*(principal_axes(run)[1][:, :1] for run in r)) for r in runs])


def _combined(samples: NDArray) -> NDArray:
    joined = _segmented(samples, COMBINED_SEGMENTS)
    return joined @ _plain(samples @ joined)


_AXES: dict[str, Callable[[NDArray], NDArray]] = {
    "none": lambda samples: np.eye(samples.shape[1]),
    "plain": _plain,
    "segmented": partial(_segmented, lengths=[SEGMENT]),
    "combined": _combined,
}
REDUCTIONS = tuple(_AXES)


def fit_reduction(name: str, samples: NDArray) -> Reduction:
    """`name` is one of REDUCTIONS, and samples are (N, D)."""
    samples = samples.astype(np.float32)
    return Reduction(samples.mean(0), _AXES[name](samples).astype(np.float32))
