"""Each frame as a Moment: screened, and set against the key frame."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.frozen import Freeze
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.odometry import Flow, Odometry
from uav_vloc.localize.prior import Prior, make_prior
from uav_vloc.localize.rectify import Rectifier
from uav_vloc.localize.screen import detail_contrast, screen_angle, screen_frame, screen_texture
from uav_vloc.localize.types import Frame, Refusal, Telemetry
from uav_vloc.maps.terrain import Terrain
from uav_vloc.matching.flow import small_grey
from uav_vloc.settings import Settings

_FAINT = 0.25
_MOVING_RAD_S = 0.01


class Watch:
    def __init__(self, settings: Settings, terrain: Terrain | None) -> None:
        self._settings, self._terrain = settings, terrain
        self._prior: Prior | None = None
        self._odometry: Odometry | None = None
        self._freeze = Freeze()
        self._ground_contrast = 0.0  # of the last frame that flow could follow

    def see(self, frame: Frame, time_s: float) -> tuple[Moment | None, Refusal | None]:
        """The moment, unless no frame has been usable yet, and why this one cannot be matched."""
        refusal = screen_frame(frame)
        if self._prior and refusal in (Refusal.UNREADABLE_FRAME, Refusal.CALIBRATION_MISMATCH):
            frame = _blanked(frame, self._prior)  # its telemetry is still good
        told = None if refusal and screen_frame(frame) else frame.telemetry
        if told or (refusal is Refusal.STALE_TELEMETRY and not self._fits(frame)):
            usable = replace(frame, telemetry=told or Telemetry())
            self._prior = make_prior(usable, self._settings, self._terrain)
        if (prior := self._prior) is None:
            return None, refusal
        flow, is_key, solid = None, False, False
        if frame.bgr is not None and refusal in (None, Refusal.STALE_TELEMETRY):
            grey = small_grey(frame.bgr)
            contrast = detail_contrast(Rectifier(grey).thumbnail())
            if blind := self._blindness(grey, contrast, prior, told):
                refusal = refusal or blind
            else:
                flow, is_key = self._follow(time_s, grey, prior, told)
                solid = self._is_solid(contrast, followed=flow is not None, is_key=is_key)
        moment = Moment(time_s, prior, told, flow, is_key, solid, self._settings, self._terrain)
        return moment, refusal

    def _blindness(
        self, grey: NDArray, contrast: float, prior: Prior, told: Telemetry | None
    ) -> Refusal | None:
        refusal = screen_angle(prior, self._settings) or screen_texture(contrast)
        return refusal or (
            Refusal.FROZEN_CAMERA if self._freeze.is_frozen(grey, prior, told) else None
        )

    def _follow(
        self, time_s: float, grey: NDArray, prior: Prior, told: Telemetry | None
    ) -> tuple[Flow | None, bool]:
        if self._odometry is None or self._odometry.camera != prior.camera:
            self._odometry = Odometry(prior.camera)
        flow, is_key = self._odometry.step(time_s, grey, prior.grid_from_optical if told else None)
        if not self._freeze.repeats:
            self._freeze.was_moving = flow is not None and flow.speed_rad_s > _MOVING_RAD_S
        return flow, is_key

    def _is_solid(self, contrast: float, *, followed: bool, is_key: bool) -> bool:
        """What flow cannot follow may be new ground if it is as bold, but not twice running."""
        solid = followed or contrast > _FAINT * self._ground_contrast
        if followed:
            self._ground_contrast = contrast
        elif solid and is_key:
            self._ground_contrast = math.inf
        return solid

    def _fits(self, frame: Frame) -> bool:
        """Whether the last prior is for this frame's camera."""
        assert frame.bgr is not None
        if self._prior is None:
            return False
        camera = self._prior.camera
        same_size = (camera.height_px, camera.width_px) == frame.bgr.shape[:2]
        return same_size and frame.camera in (None, camera)


def _blanked(frame: Frame, prior: Prior) -> Frame:
    camera = prior.camera
    blank = np.broadcast_to(np.uint8(0), (camera.height_px, camera.width_px, 3))
    return replace(frame, bgr=blank, camera=camera if prior.calibrated else None)
