"""The map, redrawn as any picture of level ground would show it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.maps.built import BuiltMap


def square_about(middle_m: NDArray, side_m: float, side_px: int) -> PixelGrid:
    return PixelGrid(middle_m[0] - side_m / 2, middle_m[1] + side_m / 2, side_m / side_px)


def north_up(built: BuiltMap, pixels: PixelGrid, size_px: tuple[int, int]) -> NDArray:
    """BGR, and black off the map."""
    view = seen_within(built, pixels.to_east_north_m(_rim_px(size_px, 4)), size_px)
    return np.zeros((*size_px[::-1], 3), np.uint8) if view is None else view


def seen_within(built: BuiltMap, outline_m: NDArray, size_px: tuple[int, int]) -> NDArray | None:
    """The view whose rim lies on an outline (N, 2), evenly and clockwise from its top left."""
    if len(outline_m) < 4 or not np.isfinite(outline_m).all():
        return None
    rim_px = _rim_px(size_px, len(outline_m))
    pixel_m = np.linalg.norm(np.diff(outline_m, axis=0)) / np.linalg.norm(np.diff(rim_px, axis=0))
    fine_enough = [level for level in built.levels if level.pixels.pixel_m <= pixel_m]
    level = fine_enough[-1] if fine_enough else built.levels[0]
    outline_px = level.pixels.to_pixels(outline_m)
    last_px = np.subtract(level.bgra.shape[1::-1], 1)
    margin_px = 2 + 0.05 * np.ptp(outline_px, axis=0)
    left, top = np.clip(outline_px.min(0) - margin_px, 0, last_px).astype(int)
    right, bottom = np.clip(outline_px.max(0) + margin_px, 0, last_px).astype(int)
    # An outline is drawn in where the view nears the horizon; those points are outliers.
    to_view, _ = cv2.findHomography(outline_px - (left, top), rim_px, cv2.RANSAC, size_px[0] / 25)
    if to_view is None:
        return None
    part = level.bgra[top : bottom + 1, left : right + 1, :3]
    return cv2.warpPerspective(part, to_view, size_px, flags=cv2.INTER_LINEAR)


def _rim_px(size_px: tuple[int, int], count: int) -> NDArray:
    along = np.arange(count) * 4 / count
    shares = [np.interp(along, range(5), turns) for turns in ([0, 1, 1, 0, 0], [0, 0, 1, 1, 0])]
    return np.stack(shares, 1) * size_px - 0.5
