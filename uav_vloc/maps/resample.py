"""Sharp, antialiased resampling of imagery with holes, from any number of layers."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.maps.disk import DiskArray

_LOBES = 3
_REMAP_REACH_PX = 5
_KNOTS = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Layer:
    bgra: DiskArray  # alpha is the share of a pixel that is known
    to_pixels: Callable[[NDArray], NDArray]  # from (..., 2) east, north
    corners_m: NDArray  # (2, 2) east, north: it adds nothing beyond this top left and bottom right


def resample(layers: Iterable[Layer], pixels: PixelGrid, shape: tuple[int, int]) -> NDArray:
    """(H, W, 4) uint8 on `pixels`. Where layers overlap, the first one shows.

    Colour and weight are filtered alike and summed over layers before they are divided. So
    holes add no black, and abutting tiles give what one raster would.
    """
    total = np.zeros((*shape, 4), np.float32)
    open_ = np.ones(shape, bool)
    for layer in layers:
        corners_px = np.ceil(pixels.to_pixels(layer.corners_m)).astype(int)
        (left, top), (right, bottom) = np.clip(corners_px, 0, shape[::-1]).tolist()
        part = np.s_[top:bottom, left:right]
        if not open_[part].any():
            continue
        sample = _sample(layer, pixels.shifted(left, top), (bottom - top, right - left))
        if sample is not None:
            sample[~open_[part]] = 0
            total[part] += sample
            open_[part] &= np.abs(sample[..., 3] - 1) > 1e-4
    return unweighted(total, total[..., 3] > 0.5, 255)


def shrunk(finer: DiskArray, step_px: float, rows: slice, columns: slice) -> NDArray:
    """A window of a level with the same corner, and pixels `step_px` times as large."""
    (down, from_rows), (across, from_columns) = (
        _shrinker(span, step_px, side)
        for span, side in zip((rows, columns), finer.shape, strict=False)
    )
    total = weighted(finer.read(from_rows, from_columns))
    for matrix in (down, across):
        filtered = matrix @ total.reshape(len(total), -1)
        total = cv2.transpose(filtered.reshape(len(filtered), -1, 4))
    return unweighted(total, total[..., 3] > 0.5, 255)


def weighted(bgra: NDArray) -> NDArray[np.float32]:
    """Colour times weight, and a weight from 0 to 1."""
    result = bgra.astype(np.float32)
    weight = result[..., 3] / 255
    if bgra[..., 3].min() < 255:
        result *= cv2.merge([weight] * 4)
    result[..., 3] = weight
    return result


def unweighted(total: NDArray, valid: NDArray, alpha: NDArray | int) -> NDArray[np.uint8]:
    """The inverse of `weighted`, with zero where not `valid`."""
    scale = valid / np.maximum(total[..., 3], np.float32(1e-6))
    bgra: NDArray = cv2.multiply(total, cv2.merge([scale] * 4), dtype=cv2.CV_8U)
    bgra[..., 3] = np.clip(np.rint(valid * alpha), 0, 255)
    return bgra


def _shrinker(span: slice, step_px: float, side: int) -> tuple[csr_matrix, slice]:
    """The filter along one axis, and the finer pixels that it takes. Beyond them is a hole."""
    centres = (np.arange(span.start, span.stop)[:, None] + 0.5) * step_px - 0.5
    reach = math.ceil(_LOBES * step_px)
    taps = np.floor(centres).astype(int) + np.arange(1 - reach, reach + 1)
    weights = _lanczos((taps - centres) / step_px)
    weights *= ((taps >= 0) & (taps < side)) / weights.sum(axis=1, keepdims=True)
    taps = np.clip(taps, 0, side - 1)
    row_starts = np.arange(len(taps) + 1) * taps.shape[1]
    matrix = csr_matrix((weights.astype("f4").ravel(), taps.ravel() - taps.min(), row_starts))
    return matrix, slice(taps.min(), taps.max() + 1)


def _sample(layer: Layer, pixels: PixelGrid, shape: tuple[int, int]) -> NDArray | None:
    # Projections are smooth: a lattice and a polynomial give every pixel for a few calls.
    knots_y, knots_x = (_KNOTS * side - 0.5 for side in shape)
    lattice = layer.to_pixels(pixels.to_east_north_m(np.dstack(np.meshgrid(knots_x, knots_y))))
    along_x = (lattice[2, -1] - lattice[2, 0]) / shape[1]
    along_y = (lattice[-1, 2] - lattice[0, 2]) / shape[0]
    kernels = [_low_pass(step) for step in np.hypot(along_x, along_y)]
    reach = np.array([len(kernel) // 2 + _REMAP_REACH_PX for kernel in kernels])
    # The filter spreads a layer beyond its own edge, and that part belongs in the sum.
    size = np.array(layer.bgra.shape[1::-1])
    low = np.maximum(np.floor(lattice.min(axis=(0, 1))) - reach, -reach).astype(int)
    high = np.minimum(np.ceil(lattice.max(axis=(0, 1))) + reach, size + reach).astype(int)
    start, stop = np.maximum(low, 0), np.minimum(high, size)
    if (stop <= start).any():
        return None
    bgra = layer.bgra.read(slice(start[1], stop[1]), slice(start[0], stop[0]))
    if not bgra[..., 3].any():
        return None
    (left, top), (right, bottom) = start - low, high - stop
    padded = cv2.copyMakeBorder(bgra, top, bottom, left, right, cv2.BORDER_CONSTANT)
    source: NDArray = weighted(padded)
    if max(map(len, kernels)) > 1:
        source = cv2.sepFilter2D(source, -1, kernels[0], kernels[1], borderType=cv2.BORDER_CONSTANT)
    down, across = map(_from_knots, shape)
    x, y = (down @ values @ across.T for values in np.moveaxis(lattice - low, -1, 0))
    return cv2.remap(source, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LANCZOS4)


def _from_knots(side: int) -> NDArray:
    """(side, knots): each pixel's weights, for the polynomial through the knots."""
    powers = np.vander((np.arange(side) + 0.5) / side, len(_KNOTS))
    return powers @ np.linalg.inv(np.vander(_KNOTS))


def _low_pass(step_px: float) -> NDArray:
    """A Lanczos kernel that removes what samples `step_px` apart cannot hold."""
    if step_px < 1.02:
        return np.ones(1)
    reach = math.floor(_LOBES * step_px)
    kernel = _lanczos(np.arange(-reach, reach + 1) / step_px)
    return kernel / kernel.sum()


def _lanczos(x: NDArray) -> NDArray:
    return np.sinc(x) * np.sinc(x / _LOBES) * (np.abs(x) < _LOBES)
