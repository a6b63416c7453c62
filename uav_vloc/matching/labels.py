"""Two pictures as labels: colour, HOG and VGG layers, fused, reduced by PCA and clustered."""

import warnings
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from uav_vloc.matching.reduction import principal_axes

LABEL_PX = 2  # a label stands for a square of this side
_LAYERS = ("conv1_2", "conv3_3", "conv4_3")
_CLUSTERS, _ROUNDS, _SAMPLES = 256, 5, 2048
_VARIANCE_KEPT = 0.95
_HOG_BINS, _HOG_CELL = 9, 4  # a cell's side is in labels


def labels_of(
    pictures_bgr: Sequence[NDArray], cells: Sequence[Mapping[str, NDArray]]
) -> list[NDArray[np.intp]]:
    """Maps each picture (H, W, 3), with its `VggTaps.cells`, to (H / LABEL_PX, W / LABEL_PX).

    The searched image comes last.
    """
    pictures = [
        (_colour_and_hog(bgr), np.dstack([layers[name] for name in _LAYERS]))
        for bgr, layers in zip(pictures_bgr, cells, strict=True)
    ]
    # Of the image alone: a label that only the template has would match nowhere.
    samples = _sampled(*pictures[-1])
    # Each kind of feature weighs the same, however many channels it has.
    widths = [3, _HOG_BINS, *(cells[0][name].shape[2] for name in _LAYERS)]
    variances = np.add.reduceat(samples.var(0), np.cumsum([0, *widths[:-1]]))
    scales = np.repeat(np.maximum(variances, 1e-9) ** -0.5, widths)
    weights, offsets = _clusters(samples * scales)
    return [_nearest(fine, deep, weights * scales, offsets) for fine, deep in pictures]


def _sampled(fine: NDArray, deep: NDArray) -> NDArray:
    count = deep.shape[0] * deep.shape[1]
    y, x = np.divmod(np.random.default_rng(0).permutation(count)[:_SAMPLES], deep.shape[1])
    step = len(fine) // len(deep)
    return np.hstack([fine[y * step, x * step], deep[y, x]])


def _clusters(samples: NDArray) -> tuple[NDArray, NDArray]:
    """PCA and k-means as one linear map: the nearest centre has the top weights @ x + offset."""
    variances, axes = principal_axes(samples)
    kept = 1 + np.searchsorted(variances.cumsum(), _VARIANCE_KEPT * variances.sum())
    axes = np.ascontiguousarray(axes[:, :kept])
    reduced = samples @ axes
    first = np.random.default_rng(0).permutation(reduced)[:_CLUSTERS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a cluster may end up empty, which does no harm
        centres, _ = kmeans2(reduced, first, _ROUNDS, minit="matrix")
    return centres @ axes.T, -(centres**2).sum(1) / 2


def _nearest(fine: NDArray, deep: NDArray, weights: NDArray, offsets: NDArray) -> NDArray[np.intp]:
    """Scaling up is linear too, so VGG's share is taken on its own cells and scaled up after."""
    fine_weights, deep_weights = np.split(weights, [fine.shape[2]], 1)
    nearness = fine_weights @ fine.reshape(-1, fine.shape[2]).T
    coarse = deep_weights @ deep.reshape(-1, deep.shape[2]).T + offsets[:, None]
    for plane, share in zip(nearness, coarse, strict=True):
        plane += cv2.resize(share.reshape(deep.shape[:2]), fine.shape[1::-1]).ravel()
    return nearness.argmax(0).reshape(fine.shape[:2])


def _colour_and_hog(bgr: NDArray) -> NDArray:
    size = [side // LABEL_PX for side in bgr.shape[1::-1]]
    small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab)
    return np.dstack([lab, _hog(lab[..., 0])])


def _hog(grey: NDArray) -> NDArray:
    """Round each pixel, its cell's gradients by direction, relative to those of its block."""
    down, right = np.gradient(grey)
    turns = np.arctan2(down, right)[..., None] * (_HOG_BINS / np.pi) - np.arange(_HOG_BINS)
    apart = np.abs((turns + _HOG_BINS / 2) % _HOG_BINS - _HOG_BINS / 2).astype(np.float32)
    votes = np.hypot(down, right)[..., None] * (1 - apart).clip(0)
    histograms = cv2.blur(votes, (_HOG_CELL + 1,) * 2)
    energy = cv2.blur((histograms**2).sum(2), (2 * _HOG_CELL + 1,) * 2)
    return histograms / np.sqrt(energy + 0.1)[..., None]
