"""Matches between two photos: ratio test and cross-check, then RANSAC on the fundamental matrix."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycolmap
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from uav_vloc.survey.features import Features
from uav_vloc.survey.options import Options
from uav_vloc.survey.pairs import Pair
from uav_vloc.survey.photos import key_of
from uav_vloc.survey.saved import load, save

MIN_INLIERS = 15
_VERSION = 1  # raise it when the same features would give other matches
_RATIO = 0.8
_RANSAC_PX = 2.0  # the method's 1 px loses a wide lens's corners, where strips meet
_SAMPLE_STEP, _MIN_IN_SAMPLE = 4, 3
_BLOCK = 512  # rows of similarities at a time


@dataclass(frozen=True)
class Link:
    """Two photos that share ground."""

    path: Path
    candidates: int
    inliers: int

    def indices(self) -> NDArray:
        """(inliers, 2) into the two photos' keypoints."""
        return load(self.path)["inliers"]


def link_pairs(
    features: Sequence[Features], pairs: Collection[Pair], options: Options, work: Path
) -> dict[Pair, Link]:
    def link(pair: Pair) -> Link:
        a, b = (features[index] for index in pair)
        path = work / "matches" / f"{key_of(_VERSION, a.path.name, b.path.name)}.safetensors"
        if not (saved := load(path)):
            candidates = mutual_matches(a.descriptors(), b.descriptors())
            inliers = _verified(a, b, candidates, _RANSAC_PX * a.photo.shrink(options.side_px))
            saved = {"candidates": np.array([len(candidates)]), "inliers": inliers}
            save(path, **saved)
        return Link(path, int(saved["candidates"][0]), len(saved["inliers"]))

    ordered = sorted(pairs)
    pool = ThreadPoolExecutor(options.threads)
    try:
        with threadpool_limits(1):
            done = tqdm(pool.map(link, ordered), "matches", len(ordered), False, disable=None)
            links = dict(zip(ordered, done, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every pair
    return {pair: found for pair, found in links.items() if found.inliers >= MIN_INLIERS}


def mutual_matches(a: NDArray, b: NDArray) -> NDArray:
    """(M, 2) indices of unit descriptors that are each other's clear nearest.

    Most pairs share no ground. If a sample of `a` finds next to nothing, the rest is not tried.
    """
    if min(len(a), len(b)) < 2:
        return np.empty((0, 2), np.uint32)
    sampled = np.arange(len(a)) % _SAMPLE_STEP == 0
    found = _mutual(a, b, np.flatnonzero(sampled))
    if len(found) < _MIN_IN_SAMPLE:
        return found
    return np.concatenate([found, _mutual(a, b, np.flatnonzero(~sampled))])


def _mutual(a: NDArray, b: NDArray, rows: NDArray) -> NDArray:
    clear, in_b = _clear_nearest(a[rows], b)
    in_a = rows[clear]
    asked, answers = _clear_nearest(b[in_b], a)  # few pass, so the way back costs little
    mutual = asked[answers == in_a[asked]]
    return np.stack([in_a[mutual], in_b[mutual]], axis=1).astype(np.uint32)


def _clear_nearest(queries: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """The queries that pass the ratio test, and their nearest."""
    nearest, clear = np.zeros(len(queries), int), np.zeros(len(queries), bool)
    for start in range(0, len(queries), _BLOCK):
        block = slice(start, start + _BLOCK)
        cosines = queries[block] @ others.T
        nearest[block] = cosines.argmax(axis=1)
        at = np.arange(len(cosines)), nearest[block]
        best = np.minimum(cosines[at], 1)
        cosines[at] = -1
        clear[block] = 1 - best < _RATIO**2 * (1 - cosines.max(axis=1))
    return np.flatnonzero(clear), nearest[clear]


def _verified(a: Features, b: Features, candidates: NDArray, within_px: float) -> NDArray:
    if len(candidates) < MIN_INLIERS:
        return candidates[:0]
    ransac = pycolmap.RANSACOptions(
        max_error=within_px, min_num_trials=50, max_num_trials=2000, random_seed=0
    )
    fit = pycolmap.estimate_fundamental_matrix(
        a.positions_px()[candidates[:, 0]], b.positions_px()[candidates[:, 1]], ransac
    )
    return candidates[fit["inlier_mask"]] if fit else candidates[:0]
