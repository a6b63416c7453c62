"""All that geolocation needs of one frame. The localiser sends it to the tracker, as JSON."""

import json
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uav_vloc.errors import InputError
from uav_vloc.fuse.types import Answer
from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.screen import LARGEST_SIDE_PX
from uav_vloc.localize.types import Fix, Frame, Telemetry
from uav_vloc.maps.built import BuiltMap
from uav_vloc.ros.answers import is_confirmed
from uav_vloc.settings import Settings

TOPIC = "localizer/view"
_SWING_RAD_S2 = 2.0  # one sigma of a small drone's angular acceleration
_BLENDED = ("lat_deg", "east_m", "north_m", "height_agl_m", "height_amsl_m")


@dataclass(frozen=True)
class View:
    time_s: float
    fix: Fix | None
    reason: str = ""  # why there is no fix
    confirmed: bool = False
    resets: int = 0
    size_px: tuple[int, int] = (1, 1)
    camera: Camera | None = None
    mounting_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # tilt, yaw and roll

    @classmethod
    def of(cls, frame: Frame, answer: Answer, settings: Settings) -> "View":
        assert frame.time_s is not None
        if answer.estimate is None or frame.bgr is None:
            return cls(frame.time_s, None, answer.reason.value if answer.reason else "searching")
        return cls(
            frame.time_s,
            Fix(*(getattr(answer.estimate, field.name) for field in fields(Fix))),
            confirmed=is_confirmed(answer),
            resets=answer.resets,
            size_px=(frame.bgr.shape[1], frame.bgr.shape[0]),
            camera=frame.camera,
            mounting_deg=frames.mounting_deg(make_prior(frame, settings, None).mounting),
        )

    @property
    def frame(self) -> Frame:
        """Its picture is blank, and takes no memory."""
        tilt_deg, yaw_deg, roll_deg = self.mounting_deg
        told = Telemetry(tilt_deg=tilt_deg, mount_yaw_deg=yaw_deg, mount_roll_deg=roll_deg)
        blank = np.broadcast_to(np.uint8(0), (*self.size_px[::-1], 3))
        return Frame(blank, self.time_s, self.camera, told)


def between(before: View, after: View, time_s: float) -> View:
    """For a frame that the localiser passed over. The covariance admits a swing in the gap."""
    first, last = before.fix, after.fix
    if first is None or last is None:
        return View(time_s, None, after.reason or before.reason)
    if any(
        getattr(before, name) != getattr(after, name) for name in ("resets", "size_px", "camera")
    ):
        return View(time_s, None, "no_pose_at_stamp")
    share = (time_s - before.time_s) / (after.time_s - before.time_s)
    attitudes = (frames.ned_from_frd(f.roll_deg, f.pitch_deg, f.yaw_deg) for f in (first, last))
    roll_deg, pitch_deg, yaw_deg = frames.roll_pitch_yaw_deg(
        frames.turned_toward(next(attitudes), next(attitudes), share)
    )
    mountings = (frames.frd_from_optical(*view.mounting_deg) for view in (before, after))
    mounting = frames.turned_toward(next(mountings), next(mountings), share)
    ends = {name: (getattr(first, name), getattr(last, name)) for name in _BLENDED}
    blended = {name: a + share * (b - a) for name, (a, b) in ends.items() if None not in (a, b)}
    lon_deg = first.lon_deg + share * frames.wrap_deg(last.lon_deg - first.lon_deg)
    swing_rad = _SWING_RAD_S2 * (time_s - before.time_s) * (after.time_s - time_s) / 2
    # Without a height, the ground in view is about as wide as the camera is high.
    swing_m = swing_rad * (last.height_agl_m or np.ptp(last.footprint_east_north_m, axis=0).max())
    widest = max(first.covariance_enu_m2, last.covariance_enu_m2, key=np.trace)
    fix = replace(
        last,
        **blended,
        lon_deg=frames.wrap_deg(lon_deg),
        roll_deg=roll_deg,
        pitch_deg=pitch_deg,
        yaw_deg=yaw_deg,
        covariance_enu_m2=widest + swing_m**2 * np.diag([1, 1, 0]),
    )
    confirmed = before.confirmed and after.confirmed
    return replace(
        after,
        time_s=time_s,
        fix=fix,
        confirmed=confirmed,
        mounting_deg=frames.mounting_deg(mounting),
    )


def subject(image_topic: str, built: BuiltMap) -> str:
    """A view is of use only to a node with the same camera and the same ground."""
    ground = "terrain" if built.terrain else "level"
    origin = f"{built.grid.origin_lat_deg:.8f}, {built.grid.origin_lon_deg:.8f}"
    return f"{image_topic.removesuffix('/compressed')} on the {ground} map at {origin}"


_Row = tuple[float, float, float]


class _Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _SentFix(_Checked):
    lat_deg: float
    lon_deg: float
    east_m: float
    north_m: float
    height_agl_m: float | None
    height_amsl_m: float | None
    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    covariance_enu_m2: tuple[_Row, _Row, _Row]
    attitude_covariance_enu_rad2: tuple[_Row, _Row, _Row]
    footprint_east_north_m: tuple[tuple[float, float], ...] = Field(min_length=3, max_length=64)


class _Sent(_Checked):
    subject: str = Field(max_length=400)
    time_s: float
    fix: _SentFix | None
    reason: str = Field(max_length=100)
    confirmed: bool
    resets: int
    size_px: tuple[int, int]
    camera: Camera | None
    mounting_deg: _Row


def to_text(view: View, about: str) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return {field.name: getattr(value, field.name) for field in fields(value)}

    return json.dumps({"subject": about, **plain(view)}, default=plain)


def from_text(text: str) -> tuple[View, str]:
    """The view and its subject."""
    try:
        sent = _Sent.model_validate_json(text)
    except (ValueError, InputError):
        raise InputError(f"{TOPIC} is not from this release of localizer_node") from None
    if not all(0 < side_px <= LARGEST_SIDE_PX for side_px in sent.size_px):
        raise InputError(f"{TOPIC} has an image size that is out of range")
    values: dict[str, Any] = dict(sent) | {"camera": _one_of(sent.camera)}
    if sent.fix:
        parts: dict[str, Any] = {k: np.array(v) if type(v) is tuple else v for k, v in sent.fix}
        values["fix"] = Fix(**parts)
    about = values.pop("subject")
    return View(**values), about


@lru_cache(maxsize=1)
def _one_of(camera: Camera | None) -> Camera | None:
    """The first of equal cameras, which has its distortion table worked out."""
    return camera
