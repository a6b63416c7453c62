"""One pass over a recording: its telemetry, and how the ground moves from frame to frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.calibration.result import Unusable
from uav_vloc.fuse.odometry import Flow, Odometry
from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.screen import screen_frame
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.matching.flow import small_grey
from uav_vloc.settings import Settings

_MOST_FRAMES = 3000
_FEWEST_FRAMES = 5
_SHORTEST_STEP_S = 0.09
_UNRELATED_S = 1000.0  # between frames that have no time, or whose clock went back
_LOWEST_M = 10.0
_POINTS = 32


@dataclass(frozen=True)
class Links:
    """L pairs of frames that see the same P points."""

    frames: NDArray  # (L, 2): the earlier and the later
    pixels: NDArray  # (L, 2, P, 2)
    sigma_px: NDArray  # (L,)


@dataclass(frozen=True)
class Footage:
    """The N frames of a recording that can be used, ten a second at most."""

    camera: Camera  # assumed, if not calibrated
    calibrated: bool
    indices: NDArray  # (N,), in the recording
    times_s: NDArray  # (N,), rising from 0
    told: list[Telemetry]
    attitudes_deg: NDArray  # (N, 3): roll, pitch and yaw; NaN where unknown
    mountings_deg: NDArray  # (N, 3): tilt, yaw and roll, by the telemetry or else the settings
    gnss_deg: NDArray  # (N, 2): latitude and longitude; NaN where unknown
    links: Links

    @property
    def level_known(self) -> NDArray:
        return np.isfinite(self.attitudes_deg[:, :2]).all(1)

    @property
    def gimballed(self) -> bool:
        """A gimbal or tf gives the whole mounting."""
        return any(told.mount_yaw_deg is not None for told in self.told)

    @property
    def heading_known(self) -> NDArray:
        return np.isfinite(self.attitudes_deg[:, 2])


def read_footage(
    flight: Iterable[tuple[Frame, tuple[float, float] | None]], settings: Settings
) -> Footage:
    rows: list[tuple] = []
    links: list[tuple] = []
    odometry, given, key = None, None, 0
    last_s, time_s = None, -_UNRELATED_S
    for index, (frame, place) in enumerate(flight):
        step_s = -1.0 if frame.time_s is None or last_s is None else frame.time_s - last_s
        if 0 <= step_s < _SHORTEST_STEP_S or not _is_usable(frame):
            continue
        assert frame.bgr is not None
        camera = make_prior(frame, settings, None).camera
        if odometry and camera != odometry.camera:
            if given or not frame.camera:
                continue
            rows, links, odometry = [], [], None  # the calibration came after the first frames
        if odometry is None or step_s < 0:
            odometry, given, step_s = Odometry(camera), frame.camera, _UNRELATED_S
        last_s, time_s, told = frame.time_s, time_s + step_s, frame.telemetry
        # A turn looks the same however the camera is mounted. Sway does not.
        heading = frames.enu_from_optical((0, 0, told.yaw_deg or 0), frames.frd_from_optical(0))
        flow, is_key = odometry.step(time_s, small_grey(frame.bgr), heading)
        if flow:
            links.append(((key, len(rows)), *_points(flow, camera)))
        if is_key:
            key = len(rows)
        attitude_deg = (told.roll_deg, told.pitch_deg, told.yaw_deg)
        where_deg = place or (None, None)
        rows.append((index, time_s, told, attitude_deg, _mounting_deg(told, settings), where_deg))
        if len(rows) == _MOST_FRAMES:
            break
    if odometry is None or len(rows) < _FEWEST_FRAMES:
        raise Unusable(
            f"has {len(rows)} frames that are readable, from over {_LOWEST_M:.0f} m and not stale",
            "record a minute of flight; `uav-vloc info` shows what this recording holds",
        )
    indices, times_s, tolds, *numbers = zip(*rows, strict=True)
    attitudes_deg, mountings_deg, gnss_deg = (np.array(each, float) for each in numbers)
    pairs, pixels, sigmas_px = zip(*links, strict=True) if links else ((), (), ())
    return Footage(
        odometry.camera,
        given is not None,
        np.array(indices),
        np.array(times_s) - times_s[0],
        list(tolds),
        attitudes_deg,
        mountings_deg,
        gnss_deg,
        Links(
            np.array(pairs, int).reshape(-1, 2),
            np.reshape(pixels, (-1, 2, _POINTS, 2)),
            np.array(sigmas_px),
        ),
    )


def with_lens(camera: Camera, log_zoom: float, more_k1: float) -> Camera:
    zoom, (k1, *rest) = math.exp(log_zoom), camera.distortion or (0.0,) * 5
    return replace(
        camera,
        fx_px=zoom * camera.fx_px,
        fy_px=zoom * camera.fy_px,
        distortion=(k1 + more_k1, *rest),
    )


def _is_usable(frame: Frame) -> bool:
    told = frame.telemetry
    local = told.height_datum in (Datum.GROUND, Datum.TAKEOFF)
    low = local and told.height_m is not None and told.height_m < _LOWEST_M
    return not (low or screen_frame(frame))


def _mounting_deg(told: Telemetry, settings: Settings) -> tuple[float, float, float]:
    """Unlike `Prior.mounting`, each angle as it was given, so that a correction adds to it."""
    return (
        settings.tilt_deg if told.tilt_deg is None else told.tilt_deg + settings.tilt_offset_deg,
        settings.mount_yaw_deg if told.mount_yaw_deg is None else told.mount_yaw_deg,
        settings.mount_roll_deg if told.mount_roll_deg is None else told.mount_roll_deg,
    )


def _points(flow: Flow, camera: Camera) -> tuple[NDArray, float]:
    """Always as many, and worth as much together as the flow's own."""
    chosen = np.linspace(0, len(flow.rays) - 1, _POINTS).round().astype(int)
    pixels = camera.project(np.stack([flow.key_rays[chosen], flow.rays[chosen]]))
    return pixels, flow.sigma_rad * camera.fx_px * math.sqrt(_POINTS / len(flow.rays))
