"""A frame redrawn as the map is: north up, from straight above, at one of its scales."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.pose import Pose, polygon_area
from uav_vloc.maps.terrain import Terrain
from uav_vloc.matching.correlation import MAX_TEMPLATE_CELLS
from uav_vloc.nets.layers import CELL_PX

_THUMBNAIL_PX = 110
_TIGHT_BOX, _SMALLEST_CUT_CELLS = 1.25, 600  # of the footprint's area; a small view needs it all
_SIZE_STEP = 4  # cells; a runner prepares itself anew for each size that it meets


@dataclass(frozen=True)
class View:
    pose: Pose  # that it was drawn from
    pixels: PixelGrid
    bgr: NDArray  # (H, W, 3)
    valid: NDArray  # (H, W)
    terrain: Terrain | None  # that it was drawn on

    def cells_to_rays(self, cells_xy: NDArray) -> NDArray:
        """The optical-frame vectors (N, 3) along which the frame saw these cells (N, 2)."""
        east_north_m = self.pixels.coarser(CELL_PX).to_east_north_m(cells_xy)
        return self.pose.to_rays(on_ground_m(east_north_m, self.terrain))


def filled(view: View) -> NDArray:
    """The view with its mean colour outside the frame, for matchers that take no mask."""
    mean_bgr = np.array(cv2.mean(view.bgr, view.valid.view(np.uint8))[:3], np.uint8)
    return np.where(view.valid[..., None], view.bgr, mean_bgr)


def on_ground_m(east_north_m: NDArray, terrain: Terrain | None) -> NDArray:
    """Maps (..., 2) to (..., 3). With no terrain the ground is at 0."""
    points_m = np.zeros((*east_north_m.shape[:-1], 3), east_north_m.dtype)
    points_m[..., :2] = east_north_m
    if terrain:
        points_m[..., 2] = terrain.elevation_amsl_m(east_north_m)
    return points_m


class Rectifier:
    """Draws views of one frame, shrinking it once for each scale."""

    def __init__(self, bgr: NDArray) -> None:
        self._halvings = [bgr]
        self._smoothed: dict[int, NDArray] = {}

    def view(
        self, pose: Pose, lattice: PixelGrid, terrain: Terrain | None = None, *, tight: bool = False
    ) -> View:
        """The frame as `pose` lays it on the ground, with its cells on the lattice's cells.

        `tight` cuts the tips off a turned frame: a few percent of it, and a quarter of the cost.
        """
        ground_up_m = float(on_ground_m(pose.position_m[:2], terrain)[2])
        pixels, (width, height) = _window(pose, lattice, ground_up_m, tight)
        # One ray to a cell: between rays the mapping is as good as linear.
        knots = np.mgrid[-1 : height // CELL_PX + 1, -1 : width // CELL_PX + 1][::-1]
        knots = np.ascontiguousarray(np.moveaxis(knots, 0, -1))
        rays = pose.to_rays(on_ground_m(pixels.coarser(CELL_PX).to_east_north_m(knots), terrain))
        camera = pose.camera
        slant_m = (pose.position_m[2] - ground_up_m) / -pose.grid_from_optical[2, 2]
        source = self._at(pixels.pixel_m * min(camera.fx_px, camera.fy_px) / slant_m)
        size = np.array(source.shape[1::-1])
        source_xy = (camera.project(rays) + 0.5) * (
            size / (camera.width_px, camera.height_px)
        ) - 0.5
        rim = slice(CELL_PX, -CELL_PX)
        x, y = (
            np.fmax(cv2.resize(plane, None, fx=CELL_PX, fy=CELL_PX)[rim, rim], -9)  # NaN is outside
            for plane in np.moveaxis(source_xy, -1, 0).astype(np.float32, order="C")
        )
        valid = (x >= -0.5) & (y >= -0.5) & (x <= size[0] - 0.5) & (y <= size[1] - 0.5)
        bgr = cv2.remap(source, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return View(pose, pixels, bgr, valid, terrain)

    def thumbnail(self) -> NDArray:
        """The frame at about the scale that it is matched at."""
        count = max(0, round(math.log2(min(self._halvings[0].shape[:2]) / _THUMBNAIL_PX)))
        return self._halved(count)

    def _halved(self, count: int) -> NDArray:
        while len(self._halvings) <= count:
            self._halvings.append(_halve(self._halvings[-1]))
        return self._halvings[count]

    def _at(self, frame_px_per_view_px: float) -> NDArray:
        """The frame smoothed to a little finer than the view, so that it does not alias."""
        thirds = max(0, math.floor(3 * math.log2(frame_px_per_view_px) - 0.5))
        if thirds not in self._smoothed:
            # What shrinking by the remaining factor and sampling that would add to the blur.
            variance = (4 ** (thirds % 3 / 3) - 1) / 4
            taps = np.array([variance / 2, 1 - variance, variance / 2])
            halved = self._halved(thirds // 3)
            self._smoothed[thirds] = cv2.sepFilter2D(halved, -1, taps, taps) if variance else halved
        return self._smoothed[thirds]


def _halve(bgr: NDArray) -> NDArray:
    size = [max(1, round(side / 2)) for side in bgr.shape[1::-1]]
    return cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)


def _window(
    pose: Pose, lattice: PixelGrid, ground_up_m: float, tight: bool
) -> tuple[PixelGrid, list[int]]:
    """The footprint's bounding box in whole cells, cut to the largest template about its centre."""
    cells = lattice.coarser(CELL_PX)
    outline = cells.to_pixels(pose.footprint_m(ground_up_m)) + 0.5
    low, high = outline.min(0), outline.max(0)
    size = high - low
    if tight and (area := polygon_area(outline)) > _SMALLEST_CUT_CELLS:
        size *= min(1, math.sqrt(_TIGHT_BOX * area / size.prod()))
        low, high = low + (high - low - size) / 2, high - (high - low - size) / 2
    size = np.clip(_SIZE_STEP * np.round(size / _SIZE_STEP), _SIZE_STEP, MAX_TEMPLATE_CELLS)
    centre = cells.to_pixels(pose.centre_m(ground_up_m))
    corner = np.round(np.minimum(np.maximum(centre - size / 2, low), high - size))
    return lattice.shifted(*(corner * CELL_PX)), [int(side) * CELL_PX for side in size]
