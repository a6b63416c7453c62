"""A camera from what a photo or a subtitle states of its lens."""

import math
from collections.abc import Sequence
from dataclasses import replace

from uav_vloc.geometry.camera import Camera

Size = tuple[int, int]  # width and height, in pixels

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_FOCAL_WIDTHS = (0.25, 30.0)  # beyond these a stated focal length is a fisheye's, or a mistake
_NOMINAL_SIGMA = 0.04  # a maker's rounded figure, against the lens as it is focused and corrected


def focal_from_35mm_px(size_px: Size, focal_35mm: float) -> float:
    """The equivalent holds for the sensor's diagonal. 16:9 is taken to be cut from 4:3."""
    shape = min(size_px) / max(size_px)
    return (
        focal_35mm
        / _FILM_DIAGONAL_MM
        * max(size_px)
        * math.hypot(1, shape if shape > 0.65 else 0.75)
    )


def binned_camera(
    camera: Camera, size_px: Sequence[int], bins: Sequence[int], corner_px: Sequence[int] = (0, 0)
) -> Camera:
    """For pixels that each cover `bins` of this camera's, from a corner on. Pairs are x, y."""
    return replace(
        camera,
        width_px=size_px[0],
        height_px=size_px[1],
        fx_px=camera.fx_px / bins[0],
        fy_px=camera.fy_px / bins[1],
        cx_px=(camera.cx_px - corner_px[0] + 0.5) / bins[0] - 0.5,
        cy_px=(camera.cy_px - corner_px[1] + 0.5) / bins[1] - 0.5,
    )


def stated_camera(
    size_px: Size,
    focal_px: tuple[float, float],
    off_centre_px: tuple[float, float] = (0.0, 0.0),
    distortion: Sequence[float] = (),
    focal_sigma: float = _NOMINAL_SIGMA,
) -> Camera | None:
    """None if no ordinary lens has these values."""
    low, high = (widths * max(size_px) for widths in _FOCAL_WIDTHS)
    if not (
        all(low <= each <= high for each in focal_px)
        and all(abs(each) < min(size_px) / 4 for each in off_centre_px)
        and all(abs(each) < 100 for each in distortion)
    ):
        return None
    cx_px, cy_px = ((side - 1) / 2 + off for side, off in zip(size_px, off_centre_px, strict=True))
    return Camera(
        *size_px, *focal_px, cx_px, cy_px, distortion=tuple(distortion), focal_sigma=focal_sigma
    )
