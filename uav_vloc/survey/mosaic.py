"""Photos draped on the surface, a tile at a time.

Detail comes from the photo that looks most nearly straight down, so that it stays sharp.
Brightness is blended over all that see the spot, so that no seam shows.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.photos import read_photo
from uav_vloc.survey.photos import shrunk
from uav_vloc.survey.surface import Surface
from uav_vloc.survey.view import View

_MAX_OFF_NADIR_DEG = 55.0
_SHARPNESS = 24  # the power of a view's merit: the higher, the narrower a seam
_BRIGHTNESS_PX = 64  # the side of the thumbnail that holds a photo's brightness
_KEPT_BYTES = 500_000_000


class Mosaic:
    def __init__(
        self, views: Sequence[View], surface: Surface, cell_px: int, shrink: float
    ) -> None:
        """`cell_px` pixels span a cell of the surface, and `shrink` of a photo's span a pixel."""
        self.views, self.surface, self.cell_px, self.shrink = views, surface, cell_px, shrink
        largest_px = max(view.pose.camera.width_px * view.pose.camera.height_px for view in views)
        kept = max(1, int(_KEPT_BYTES * max(1, shrink) ** 2 / (3 * largest_px)))
        self._picture = lru_cache(kept)(self._read)

    def tile(self, rows: range, columns: range) -> tuple[NDArray, NDArray]:
        """BGR for some cells of the surface, 0 in holes; and which of those cells are seen."""
        # A margin of one cell lets the tiles meet.
        ground_m = self.surface.points_m(
            np.arange(rows.start - 1, rows.stop + 1), np.arange(columns.start - 1, columns.stop + 1)
        )
        shape = ground_m.shape[:2]
        sights = [(view, *sight) for view in self.views if (sight := _sight(view, ground_m))]
        best = np.zeros(shape, np.float32)
        for *_, merit in sights:
            best = np.maximum(best, merit)
        seen = (best > 0)[1:-1, 1:-1] & self.surface.known[np.ix_(rows, columns)]
        best = np.maximum(best, 1e-9)
        total = sum(((merit / best) ** _SHARPNESS for *_, merit in sights), 1e-9 * best)

        bgr = np.zeros((len(rows) * self.cell_px, len(columns) * self.cell_px, 3), np.float32)
        blended, taken = np.zeros((2, *shape, 3), np.float32)
        weight = np.full(shape, 1e-9, np.float32)
        for view, at, merit in sights if seen.any() else ():
            picture, thumbnail = self._picture(view)
            brightness = _sampled(thumbnail, at)
            blended += merit[..., None] ** 4 * brightness
            weight += merit**4
            share = (merit / best) ** _SHARPNESS / total
            if share.max() > 1e-3:
                bgr += self._fine(share)[..., None] * _sampled(picture, self._fine(at))
                taken += share[..., None] * brightness
        correction = blended / weight[..., None] - taken
        # Next to a hole, interpolation would mix in cells that no photo sees.
        cover = np.maximum(self._fine((best > 1e-9).astype(np.float32)), 1e-3)[..., None]
        bgr = (bgr + self._fine(correction)) / cover
        mask = seen.repeat(self.cell_px, 0).repeat(self.cell_px, 1)
        # `map build` takes wide patches of pure black or white for holes.
        return np.rint(bgr).clip(1, 254).astype(np.uint8) * mask[..., None], seen

    def _fine(self, coarse: NDArray) -> NDArray:
        """From cells with their margin to pixels without it."""
        step = self.cell_px
        return cv2.resize(coarse, None, fx=step, fy=step)[step:-step, step:-step]

    def _read(self, view: View) -> tuple[NDArray, NDArray]:
        if (bgr := read_photo(view.path)) is None:
            raise InputError(f"{view.path}: can no longer be read")
        picture = shrunk(bgr, self.shrink)
        thumbnail = shrunk(picture, max(picture.shape) / _BRIGHTNESS_PX).astype(np.float32)
        return picture, cv2.GaussianBlur(thumbnail, (0, 0), 3)


def _sight(view: View, ground_m: NDArray) -> tuple[NDArray, NDArray] | None:
    """Where (h, w, 3) points are in a photo, from 0 to 1 across it, and how well it sees each."""
    pose, camera, widest = view.pose, view.pose.camera, math.radians(_MAX_OFF_NADIR_DEG)
    corners_m = ground_m[[-1, 0], [0, -1], :2]
    gap_m = math.dist(pose.position_m[:2], pose.position_m[:2].clip(*corners_m))
    if gap_m > (pose.position_m[2] - ground_m[..., 2].min()) * math.tan(widest):
        return None
    rays_m = ground_m - pose.position_m
    pixels = camera.project(pose.to_rays(ground_m))
    at = np.nan_to_num((pixels + 0.5) / (camera.width_px, camera.height_px), nan=-1)
    inward = (4 * at * (1 - at)).clip(0).prod(axis=-1)
    downward = (-rays_m[..., 2] / np.linalg.norm(rays_m, axis=-1) - math.cos(widest)).clip(0)
    merit = inward**0.25 * (downward / (1 - math.cos(widest))) ** 0.5
    merit = np.where(merit < 0.1, 0, view.weight * merit)
    return (at.clip(-1, 2).astype(np.float32), merit.astype(np.float32)) if merit.any() else None


def _sampled(picture: NDArray, at: NDArray) -> NDArray:
    x, y = (at[..., axis] * picture.shape[1 - axis] - 0.5 for axis in (0, 1))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
