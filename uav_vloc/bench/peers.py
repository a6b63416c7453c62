"""The usual ways to find a frame on a map, each given our rectified view and a cached map side."""

import math
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.hypotheses import likeliest
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.rectify import Rectifier, View, filled
from uav_vloc.localize.screen import screen_angle, screen_frame, screen_size
from uav_vloc.localize.types import Frame, Position, Refusal
from uav_vloc.localize.whole_map import WholeMapQatm
from uav_vloc.maps.built import BuiltMap
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.settings import Settings

_RATIO = 0.85
_FEWEST_INLIERS = 6
_UNSCALED_FRAME_PX = 480
_UNSCALED_MAP_PX = 9_000_000


class Peer(ABC):
    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        self._built, self._settings = built, settings
        self._grey = cache(
            lambda level: cv2.cvtColor(built.levels[level].bgra, cv2.COLOR_BGRA2GRAY)
        )

    def locate(self, frame: Frame) -> Position | Refusal:
        if refusal := screen_frame(frame):
            return refusal
        assert frame.bgr is not None
        prior = make_prior(frame, self._settings, self._built.terrain)
        if refusal := screen_angle(prior, self._settings) or screen_size(prior, self._built):
            return refusal
        if hypotheses := likeliest(prior, self._built):
            level = hypotheses[0].levels[0]
            view = Rectifier(frame.bgr).view(hypotheses[0].pose, self._built.levels[level].pixels)
            map_xy = self._place(view, view.pixels.to_pixels((0, 0)), level)
        else:
            level, map_xy = self._place_unscaled(frame.bgr)
        if map_xy is None:
            return Refusal.OFF_MAP
        east_north_m = self._built.levels[level].pixels.to_east_north_m(map_xy)
        return Position(*self._built.grid.to_lat_lon_deg(*east_north_m))

    @abstractmethod
    def _place(self, view: View, nadir_xy: NDArray, level: int) -> NDArray | None:
        """Where a pixel of the view lies on the level."""

    def _place_unscaled(self, bgr: NDArray) -> tuple[int, NDArray | None]:
        """A level, and the frame's centre on it, with no heading or height to go by."""
        return 0, None


class GreyNcc(Peer):
    def _place(self, view: View, nadir_xy: NDArray, level: int) -> NDArray | None:
        image, template = self._grey(level), cv2.cvtColor(filled(view), cv2.COLOR_BGR2GRAY)
        if np.less(image.shape, template.shape).any():
            return None
        return nadir_xy + cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED))[3]


class PublishedQatm(Peer):
    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        super().__init__(built, settings)
        self._qatm = WholeMapQatm(built, settings)

    def _place(self, view: View, nadir_xy: NDArray, level: int) -> NDArray | None:
        heat = self._qatm.heat(view, level)
        return nadir_xy + CELL_PX * np.array(cv2.minMaxLoc(heat)[3]) if heat.size else None


class RootSift(Peer):
    """Matches by one matrix product, then Lowe's ratio test and RANSAC on a similarity."""

    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        super().__init__(built, settings)
        self._sift = cv2.SIFT.create()
        self._mapped = cache(lambda level: self._features(self._grey(level), None))

    def _place(self, view: View, nadir_xy: NDArray, level: int) -> NDArray | None:
        grey = cv2.cvtColor(view.bgr, cv2.COLOR_BGR2GRAY)
        map_from_view = self._register(grey, view.valid.view(np.uint8), level)
        if map_from_view is None or not 0.7 < math.hypot(*map_from_view[:, 0]) < 1.4:
            return None
        return map_from_view @ (*nadir_xy, 1)

    def _place_unscaled(self, bgr: NDArray) -> tuple[int, NDArray | None]:
        sizes_px = [level.bgra[..., 0].size for level in self._built.levels]
        level = sum(size_px > _UNSCALED_MAP_PX for size_px in sizes_px)
        zoom = min(1.0, _UNSCALED_FRAME_PX / max(bgr.shape))
        small = cv2.resize(bgr, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        map_from_view = self._register(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), None, level)
        centre = ((small.shape[1] - 1) / 2, (small.shape[0] - 1) / 2, 1)
        return level, None if map_from_view is None else map_from_view @ centre

    def _register(self, grey: NDArray, mask: NDArray | None, level: int) -> NDArray | None:
        (view_xy, seen), (map_xy, mapped) = self._features(grey, mask), self._mapped(level)
        if min(len(seen), len(mapped)) < _FEWEST_INLIERS:
            return None
        similarity = seen @ mapped.T
        rows, nearest = np.arange(len(seen)), similarity.argmax(1)
        best = similarity[rows, nearest]
        similarity[rows, nearest] = 0
        kept = 1 - best < _RATIO**2 * (1 - similarity.max(1))  # squared distances of unit vectors
        if kept.sum() < _FEWEST_INLIERS:
            return None
        transform, inliers = cv2.estimateAffinePartial2D(view_xy[kept], map_xy[nearest[kept]])
        distinct = len(set(nearest[kept][inliers.ravel() > 0]))
        return transform if distinct >= _FEWEST_INLIERS else None

    def _features(self, grey: NDArray, mask: Any) -> tuple[NDArray, NDArray]:
        keypoints, descriptors = self._sift.detectAndCompute(grey, mask)
        if not keypoints:
            return np.empty((0, 2)), np.empty((0, 128))
        roots = np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
        return np.asarray(cv2.KeyPoint.convert(keypoints)), roots
