"""Which photos to match with which: the nearest by position, or the most alike."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans, vq
from scipy.spatial import KDTree

from uav_vloc.survey.features import Features

Pair = tuple[int, int]  # the lower index first

_WORDS = 64
_VOCABULARY_SAMPLES = 8000


def pairs_by_position(east_north_m: NDArray, neighbours: int) -> set[Pair]:
    """Each of (N, 2) with its nearest, and with the next taken. NaN is an unknown position."""
    known = np.flatnonzero(np.isfinite(east_north_m).all(axis=1))
    pairs = {(index, index + 1) for index in range(len(east_north_m) - 1)}
    if len(known) > 1:
        count = min(neighbours + 1, len(known))
        _, nearest = KDTree(east_north_m[known]).query(east_north_m[known], count)
        pairs |= _pairs(known.tolist(), known[nearest])
    return pairs


def pairs_by_retrieval(
    features: Sequence[Features], queries: Collection[int], neighbours: int
) -> set[Pair]:
    """Each query with the most alike by VLAD, on a vocabulary made from these photos."""
    if not queries:
        return set()
    share = _VOCABULARY_SAMPLES // len(features) + 1
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.permutation(f.descriptors())[:share].copy() for f in features])
    if len(samples) < _WORDS:
        return set()
    words, _ = kmeans(samples, rng.permutation(samples)[:_WORDS], thresh=1e-3)
    summaries = np.array([_vlad(each.descriptors(), words) for each in features])
    likeness = summaries[list(queries)] @ summaries.T
    return _pairs(queries, np.argsort(-likeness, axis=1)[:, : neighbours + 1])


def _vlad(descriptors: NDArray, words: NDArray) -> NDArray:
    residuals = np.zeros_like(words)
    if len(descriptors):
        nearest, _ = vq(descriptors, words)
        np.add.at(residuals, nearest, descriptors - words[nearest])
    # Word by word, so that one repeated texture does not speak for the whole photo.
    return (residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9)).ravel()


def _pairs(queries: Collection[int], answers: NDArray) -> set[Pair]:
    rows = zip(queries, answers.tolist(), strict=True)
    return {(min(a, b), max(a, b)) for a, row in rows for b in row if a != b}
