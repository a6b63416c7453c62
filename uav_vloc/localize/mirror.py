"""Whether a frame is a mirror image: a street that is nearly symmetric matches its own."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.propose import Embedded, Window, sharpened
from uav_vloc.localize.rectify import View
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import Correlator, crop, pooled
from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.extractor import Extractor

_TURNS_DEG = np.arange(0, 360, 5)
_TURNS_TRIED = 5
_SHRINK = 0.25


def mirror_gain(window: Window, extractor: Extractor, built: BuiltMap) -> float:
    """The best score of the view's mirror images near the window, over the window's own."""
    embedded = window.embedded
    mirrors = [_mirrored(embedded, deg, extractor) for deg in _symmetric_turns_deg(embedded.view)]
    height, width = embedded.cells.shape[:2]
    x, y = window.x - width // 2, window.y - height // 2
    near = crop(built.levels[window.level].descriptors, x, y, 2 * width, 2 * height)
    peaks = Correlator(pooled(near)).peaks([each.cells for each in mirrors], 1, 0)
    rough = (Window(mirrors[p.template], window.level, x + p.x, y + p.y, 0) for p in peaks)
    return max((sharpened(each, built).score for each in rough), default=0) / window.score


def _symmetric_turns_deg(view: View) -> NDArray:
    """The turns that best lay the flipped view on itself, found on a small copy."""
    contrast = normalise_contrast(view.bgr, view.valid).mean(0)
    small = cv2.resize(contrast, None, fx=_SHRINK, fy=_SHRINK, interpolation=cv2.INTER_AREA)
    fit = np.array(
        [
            cv2.filter2D(small, -1, _flipped(small, deg), borderType=cv2.BORDER_CONSTANT).max()
            for deg in _TURNS_DEG.tolist()
        ]
    )
    is_peak = (fit >= np.roll(fit, 1)) & (fit >= np.roll(fit, -1))
    return _TURNS_DEG[np.argsort(-fit * is_peak)[:_TURNS_TRIED]]


def _mirrored(embedded: Embedded, turn_deg: float, extractor: Extractor) -> Embedded:
    view = embedded.view
    valid = _flipped(view.valid.astype(np.float32), turn_deg) > 0.99
    return replace(embedded, cells=extractor.embed(_flipped(view.bgr, turn_deg), valid))


def _flipped(image: NDArray, turn_deg: float) -> NDArray:
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), float(turn_deg), 1)
    return cv2.warpAffine(cv2.flip(image, 1), turn, (width, height))
