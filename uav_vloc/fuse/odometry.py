"""The ground that a frame shares with an earlier one, the key frame."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.camera import Camera
from uav_vloc.matching.flow import corners, fit_homography, follow

_TOLERANCE_PX = 1.5
_NOISE_PX = 0.1
_NOISE_PER_PX_MOVED = 0.005  # relief, and a lens that is not quite as calibrated
_INDEPENDENT_POINTS = 12  # neighbours share those errors, so more points are worth no more
_KEY_MOVED = 0.06  # of the image's width
_KEY_AGE_S = 1.0
_KEY_INLIERS = 0.6
_SOON_S = 0.08
_PATIENCE_S = 0.25  # one spoilt frame should not cost the key frame


@dataclass(frozen=True)
class Flow:
    """The same ground points as optical-frame vectors (N, 3), in the key frame and in this one."""

    key_rays: NDArray
    rays: NDArray
    sigma_rad: float  # of each, as if they were independent
    span_s: float

    @property
    def moved_rad(self) -> float:
        return float(np.linalg.norm(self.rays - self.key_rays, axis=1).mean())

    @property
    def speed_rad_s(self) -> float:
        return self.moved_rad / self.span_s


@dataclass(frozen=True)
class _Key:
    time_s: float
    grey: NDArray
    xy: NDArray
    rays: NDArray


class Odometry:
    """Follows one camera's frames. Blank ones are not to be given: the key frame outlasts them."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._key: _Key | None = None
        self._from_key = np.eye(3)  # homography to the last frame that was followed
        self._followed_s = 0.0
        self._told: NDArray | None = None

    def step(self, time_s: float, grey: NDArray, told: NDArray | None) -> tuple[Flow | None, bool]:
        """The flow, and whether this is the next key frame. `told` is telemetry's orientation."""
        flow, key = None, self._key
        if key:
            guess = self._turn(told, grey) @ self._from_key
            # A frame that comes soon after the last is near it, and the short reach is cheaper.
            for levels in (2, 4) if time_s < self._followed_s + _SOON_S else (4,):
                if flow := self._flow(key, follow(key.grey, key.xy, grey, guess, levels), time_s):
                    break
        if key and flow:
            renew = (
                flow.moved_rad * self.camera.fx_px > _KEY_MOVED * self.camera.width_px
                or time_s > key.time_s + _KEY_AGE_S
                or len(flow.rays) < _KEY_INLIERS * len(key.xy)
            )
        else:
            renew = key is None or time_s > self._followed_s + _PATIENCE_S
        if renew:
            xy = corners(grey)
            self._key, self._from_key = _Key(time_s, grey, xy, self._rays(xy, grey)), np.eye(3)
        if flow or renew:
            self._followed_s, self._told = time_s, told
        return flow, renew

    def _flow(self, key: _Key, xy: NDArray, time_s: float) -> Flow | None:
        rays = self._rays(xy, key.grey)
        pixel_rad = self.camera.width_px / key.grey.shape[1] / self.camera.fx_px
        fit = fit_homography(key.rays[:, :2], rays[:, :2], _TOLERANCE_PX * pixel_rad)
        if fit is None:
            return None
        homography, fits = fit
        # Points that flow has lost can run together, and any collapse fits them.
        if not 0.3 < np.linalg.det(homography[:2, :2]) < 3:
            return None
        lens = self._lens(key.grey)
        self._from_key = lens @ homography @ np.linalg.inv(lens)
        key_rays, rays = key.rays[fits], rays[fits]
        misfit = cv2.perspectiveTransform(key_rays[None, :, :2], homography)[0] - rays[:, :2]
        variance = (
            (_NOISE_PX * pixel_rad) ** 2
            + np.mean(misfit**2)
            + _NOISE_PER_PX_MOVED**2 * np.mean((rays - key_rays) ** 2)
        )
        sigma_rad = float(np.sqrt(variance * len(rays) / _INDEPENDENT_POINTS))
        return Flow(key_rays, rays, sigma_rad, time_s - key.time_s)

    def _rays(self, xy: NDArray, grey: NDArray) -> NDArray:
        zoom = np.divide((self.camera.width_px, self.camera.height_px), grey.shape[::-1])
        return self.camera.unproject((xy + 0.5) * zoom - 0.5)

    def _turn(self, told: NDArray | None, grey: NDArray) -> NDArray:
        """How the telemetry says that the image has turned since the last frame followed."""
        if told is None or self._told is None:
            return np.eye(3)
        lens = self._lens(grey)
        return lens @ told.T @ self._told @ np.linalg.inv(lens)

    def _lens(self, grey: NDArray) -> NDArray:
        """From rays to the small image, but for distortion: good enough for a guess."""
        camera, zoom = self.camera, grey.shape[1] / self.camera.width_px
        across, down = (camera.fx_px, 0, camera.cx_px), (0, camera.fy_px, camera.cy_px)
        return np.diag([zoom, zoom, 1]) @ (across, down, (0, 0, 1))
