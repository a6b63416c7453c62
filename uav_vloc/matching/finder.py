"""Finds a picture of an object in an image, at about the same scale and the same way up."""

import math
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.matching.blend import blend_heat
from uav_vloc.matching.cooccurrence import cooccurrence_heat
from uav_vloc.matching.labels import LABEL_PX, labels_of
from uav_vloc.matching.pixels import copy_xy, grey, ncc_heat
from uav_vloc.matching.sizing import refitted
from uav_vloc.matching.template import (
    correlation_heat,
    qatm_heat,
    standardised,
    summit_xy,
    z_scored,
)
from uav_vloc.matching.zoomed import Zoom
from uav_vloc.nets.layers import CELL_PX, layer_for_template
from uav_vloc.nets.plain import PlainVgg, cells_shape
from uav_vloc.nets.taps import VggTaps
from uav_vloc.settings import Settings

MIN_SIDE_PX = 4
MAX_FEATURE_GB = 1.7
MAX_QATM_PAIRS = 5 * 10**9


@dataclass(frozen=True)
class Match:
    x: int  # of the box's top left pixel, from 0
    y: int
    w: int
    h: int
    score: float  # on the method's own scale
    heat: NDArray  # the score of each position of the template
    stride_px: int  # between those positions
    template_px: tuple[int, int]  # its width and height


def _mean_quality(template: NDArray, image: NDArray) -> NDArray:
    return qatm_heat(template, image) / math.prod(template.shape[:2])


def _fused(template: NDArray, image: NDArray) -> NDArray:
    return z_scored(qatm_heat(template, image)) + z_scored(correlation_heat(template, image))


_CELL_SCORES = {"fused": _fused, "correlation": correlation_heat, "qatm": _mean_quality}
# The image's area to aim at, and the least side to leave a template, in pixels.
_ZOOMS = {"blend": (200_000, 32), "cooccurrence": (50_000, 20)}
METHODS = ("sized", *_ZOOMS, *_CELL_SCORES, "ncc")


class Finder:
    def __init__(self, settings: Settings) -> None:
        self._network = cache(partial(PlainVgg.open, settings=settings))
        self._taps = cache(partial(VggTaps.open, settings))

    def find(self, template_bgr: NDArray, image_bgr: NDArray, method: str) -> Match:
        """The best place, whether or not the object is there. `method` is one of METHODS."""
        _check_pictures(grey(template_bgr), grey(image_bgr))
        sized = method == "sized"
        method = "blend" if sized else method
        if method == "ncc":
            heat, stride_px = ncc_heat(template_bgr, image_bgr), 1
        elif method in _CELL_SCORES:
            heat, stride_px = self._on_one_layer(template_bgr, image_bgr, method)
        else:
            heat, stride_px = self._zoomed(template_bgr, image_bgr, method)
        height, width = template_bgr.shape[:2]
        x, y = (round(cell * stride_px) for cell in summit_xy(heat))
        score = float(heat.max())
        # Cells can miss a small cut-out: theirs see padding where the image's see the surroundings.
        if method in ("blend", "fused") and (copy := copy_xy(template_bgr, image_bgr)):
            (x, y), sized = copy, False
            score = float(heat[y // stride_px, x // stride_px])
        # Cells leave out the template's last few pixels, which must fit too.
        x, y = min(x, image_bgr.shape[1] - width), min(y, image_bgr.shape[0] - height)
        x, y, w, h = self._refit(template_bgr, image_bgr, x, y) if sized else (x, y, width, height)
        return Match(x, y, w, h, score, heat, stride_px, (width, height))

    def _refit(
        self, template: NDArray, image: NDArray, x: int, y: int
    ) -> tuple[int, int, int, int]:
        """The object's own box, from the image within one template's side of the found one."""
        height, width = template.shape[:2]
        origin = left, top = max(x - width, 0), max(y - height, 0)
        near = image[top : y + 2 * height, left : x + 2 * width]
        zoom = Zoom.choose(template.shape, near.shape, *_ZOOMS["blend"])
        if not zoom.fits(near.shape):  # a sliver, too long for the network
            return x, y, width, height
        cells_per_px = zoom.xy / CELL_PX
        fit = refitted(
            self._taps().template_cells(zoom.of(template)),
            self._taps().cells(zoom.of(near)),
            np.subtract((x, y), origin) * cells_per_px,
        )
        if fit is None:
            return x, y, width, height
        corner, size = fit
        corners = np.rint(origin + np.array([corner, corner + size]) / cells_per_px).astype(int)
        (left, top), (right, bottom) = corners.clip(0, image.shape[1::-1]).tolist()
        return left, top, right - left, bottom - top

    def _on_one_layer(self, template: NDArray, image: NDArray, method: str) -> tuple[NDArray, int]:
        layer = layer_for_template(min(template.shape[:2]))
        _check_cost(template.shape, image.shape, layer, method)
        network = self._network(layer)
        cells = standardised(network.cells(template), network.cells(image), overwrite=True)
        return _CELL_SCORES[method](*cells), network.stride_px

    def _zoomed(self, template: NDArray, image: NDArray, method: str) -> tuple[NDArray, int]:
        zoom = Zoom.choose(template.shape, image.shape, *_ZOOMS[method])
        if not zoom.fits(image.shape):
            if method == "blend":
                return self._on_one_layer(template, image, "fused")
            raise InputError(
                "the image is too large for a template this small; crop it, or use the method blend"
            )
        pictures = zoom.of(template), zoom.of(image)
        cells = self._taps().template_cells(pictures[0]), self._taps().cells(pictures[1])
        if method == "blend":
            heat, stride_px = blend_heat(*cells), CELL_PX
        else:
            heat, stride_px = cooccurrence_heat(*labels_of(pictures, cells)), LABEL_PX
        rows, columns = np.subtract(image.shape[:2], template.shape[:2]) + 1
        return zoom.undone(heat, stride_px, (rows, columns)), 1


def draw_heat(image_bgr: NDArray, match: Match) -> NDArray:
    """The image, each pixel coloured by the score of the box centred there, and the best box."""
    levels = cv2.normalize(match.heat, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    stride, (width, height) = match.stride_px, match.template_px
    to_centres = np.array([[stride, 0, (width - 1) / 2], [0, stride, (height - 1) / 2]])
    colours = cv2.applyColorMap(
        cv2.warpAffine(levels, to_centres, image_bgr.shape[1::-1]), cv2.COLORMAP_INFERNO
    )
    picture = cv2.addWeighted(colours, 0.7, image_bgr, 0.3, 0)
    thickness = 1 + max(image_bgr.shape) // 1000
    return cv2.rectangle(picture, (match.x, match.y, match.w, match.h), (0, 255, 0), thickness)


def _check_pictures(template_grey: NDArray, image_grey: NDArray) -> None:
    (height, width), (rows, columns) = template_grey.shape, image_grey.shape
    if min(height, width) < MIN_SIDE_PX:
        raise InputError(f"the template, {width} x {height}, is under {MIN_SIDE_PX} px a side")
    if height > rows or width > columns:
        raise InputError(
            f"the template, {width} x {height}, does not fit in the image, {columns} x {rows}; "
            "the template comes first"
        )
    for name, levels in (("template", template_grey), ("image", image_grey)):
        if levels.min() == levels.max():
            raise InputError(f"the {name} is blank: every pixel is equally bright")


def _check_cost(template: tuple[int, ...], image: tuple[int, ...], layer: int, method: str) -> None:
    template_shape, image_shape = cells_shape(template, layer), cells_shape(image, layer)
    gigabytes = 4e-9 * (math.prod(template_shape) + math.prod(image_shape))
    if gigabytes > MAX_FEATURE_GB:
        raise InputError(
            f"their features would take {gigabytes:.2f} GB, over the limit of {MAX_FEATURE_GB} GB; "
            "crop the image, or use the method ncc"
        )
    pairs = math.prod(template_shape[:2] + image_shape[:2])
    if method != "correlation" and pairs > MAX_QATM_PAIRS:
        raise InputError(
            f"QATM would compare {pairs:,} pairs of cells, over the limit of {MAX_QATM_PAIRS:,}; "
            "crop them, or use the method correlation"
        )
