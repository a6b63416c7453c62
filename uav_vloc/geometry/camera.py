"""Camera models, as ROS calibrates them. Pixel (0, 0) is the centre of the top left pixel."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError

_COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
_WIDEST_RAY_DEG = 85.0
_TANGENTIAL_STEPS = 8


@dataclass(frozen=True)
class Camera:
    """Intrinsics for one image size. Unusable values raise InputError."""

    width_px: int
    height_px: int
    fx_px: float
    fy_px: float
    cx_px: float
    cy_px: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    focal_sigma: float = 0.0  # as a share, where the lens is only stated and not calibrated

    def __post_init__(self) -> None:
        # OpenCV and ROS hand out arrays, which cannot be compared or hashed.
        object.__setattr__(self, "distortion", tuple(np.ravel(self.distortion).tolist()))
        if self.model not in _COEFFICIENTS:
            raise InputError(
                f"distortion model {self.model!r} is not one of {', '.join(_COEFFICIENTS)}"
            )
        if any(self.distortion[_COEFFICIENTS[self.model] :]):
            raise InputError(
                f"{self.model} takes {_COEFFICIENTS[self.model]} distortion coefficients, "
                f"not {len(self.distortion)}"
            )
        if not np.isfinite(
            [self.fx_px, self.fy_px, self.cx_px, self.cy_px, *self.distortion]
        ).all():
            raise InputError("the calibration holds a value that is not a finite number")
        if min(self.width_px, self.height_px, self.fx_px, self.fy_px) <= 0:
            raise InputError("the calibration's image size and focal lengths must be positive")

    @classmethod
    def pinhole(cls, width_px: int, height_px: int, across_deg: float) -> "Camera":
        """An ideal camera with this field of view across the image's width."""
        focal_px = width_px / 2 / math.tan(math.radians(across_deg) / 2)
        return cls(width_px, height_px, focal_px, focal_px, (width_px - 1) / 2, (height_px - 1) / 2)

    def project(self, rays: NDArray) -> NDArray:
        """Maps optical-frame vectors (..., 3) to pixels (..., 2); NaN where the lens cannot see."""
        depth = np.where(rays[..., 2] > 1e-9, rays[..., 2], np.nan)
        x, y = rays[..., 0] / depth, rays[..., 1] / depth
        if not self._ideal:
            radius = np.hypot(x, y)
            # Past its turning point a polynomial folds distant ground back into the image.
            gain = np.where(radius <= self._radial_table[0][-1], self._radial_gain(radius), np.nan)
            shift_x, shift_y = self._tangential_shift(x, y)
            x, y = x * gain + shift_x, y * gain + shift_y
        return np.stack([x * self.fx_px + self.cx_px, y * self.fy_px + self.cy_px], -1)

    def unproject(self, pixels: NDArray) -> NDArray:
        """Maps pixels (..., 2) to optical-frame vectors (..., 3) with z = 1; NaN off the lens."""
        seen_x = x = (pixels[..., 0] - self.cx_px) / self.fx_px
        seen_y = y = (pixels[..., 1] - self.cy_px) / self.fy_px
        if not self._ideal:
            true_radius, seen_radius = self._radial_table
            for _ in range(_TANGENTIAL_STEPS):
                shift_x, shift_y = self._tangential_shift(x, y)
                x, y = seen_x - shift_x, seen_y - shift_y
                radius = np.maximum(np.hypot(x, y), 1e-12)
                gain = np.interp(radius, seen_radius, true_radius, right=np.nan) / radius
                x, y = x * gain, y * gain
        return np.stack([x, y, np.ones_like(x)], -1)

    @property
    def _ideal(self) -> bool:
        return self.model != "equidistant" and not any(self.distortion)

    @property
    def _padded(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * 8)[:8]

    def _radial_gain(self, radius: NDArray) -> NDArray:
        if self.model == "equidistant":
            radius = np.maximum(radius, 1e-9)
            angle = np.arctan(radius)
            return angle * np.polyval([*self._padded[3::-1], 1], angle**2) / radius
        k1, k2, _, _, k3, k4, k5, k6 = self._padded
        return np.polyval([k3, k2, k1, 1], radius**2) / np.polyval([k6, k5, k4, 1], radius**2)

    def _tangential_shift(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        p1, p2 = (0.0, 0.0) if self.model == "equidistant" else self._padded[2:4]
        return 2 * p1 * x * y + p2 * (3 * x * x + y * y), 2 * p2 * x * y + p1 * (x * x + 3 * y * y)

    @cached_property
    def _radial_table(self) -> tuple[NDArray, NDArray]:
        """True against seen radius, for as long as the one grows with the other."""
        true_radius = np.tan(np.radians(np.linspace(0, _WIDEST_RAY_DEG, 8192)))
        seen_radius = true_radius * self._radial_gain(true_radius)
        end = 1 + int(np.argmin(np.append(np.diff(seen_radius) > 0, False)))
        return true_radius[:end], seen_radius[:end]
