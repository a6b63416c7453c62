"""What goes into the localiser and what comes out."""

from dataclasses import dataclass, field
from enum import Enum

from numpy.typing import NDArray

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum

JUMP_S = 0.5  # a smaller step back in time is only a frame or a message out of order


@dataclass(frozen=True)
class Telemetry:
    """The vehicle at a frame's time. None is unknown. Yaw runs clockwise from true north."""

    roll_deg: float | None = None
    pitch_deg: float | None = None
    yaw_deg: float | None = None
    tilt_deg: float | None = None
    height_m: float | None = None
    height_datum: Datum = Datum.GROUND
    stale: bool = False  # a source that does report has nothing near this frame's time
    mount_yaw_deg: float | None = None  # with tilt_deg, from a gimbal or tf; None: the settings'
    mount_roll_deg: float | None = None
    velocity_enu_m_s: tuple[float, float, float] | None = None  # the autopilot's
    velocity_sigma_m_s: float | None = None


@dataclass(frozen=True)
class Frame:
    bgr: NDArray | None  # (H, W, 3) uint8; None if it could not be decoded
    time_s: float | None = None  # None for a photo whose time is unknown
    camera: Camera | None = None
    telemetry: Telemetry = field(default_factory=Telemetry)


class Refusal(str, Enum):
    """Why a frame has no fix."""

    UNREADABLE_FRAME = "unreadable_frame"
    CALIBRATION_MISMATCH = "calibration_mismatch"
    STALE_TELEMETRY = "stale_telemetry"
    TOO_OBLIQUE = "too_oblique"
    TOO_LOW = "too_low"
    TOO_HIGH = "too_high"
    NO_TEXTURE = "no_texture"
    FROZEN_CAMERA = "frozen_camera"
    OFF_MAP = "off_map"
    AMBIGUOUS = "ambiguous"
    MIRRORED = "mirrored"
    UNCERTAIN = "uncertain"
    SEARCHING = "searching"
    OUT_OF_ORDER = "out_of_order"


@dataclass(frozen=True)
class Position:
    lat_deg: float  # WGS 84
    lon_deg: float


@dataclass(frozen=True)
class Fix(Position):
    """The vehicle's pose. Angles and covariance refer to true north."""

    east_m: float  # on the map's LocalGrid
    north_m: float
    height_agl_m: float | None  # None with neither a calibration nor a measured height
    height_amsl_m: float | None  # None unless terrain or telemetry ties it to sea level
    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    covariance_enu_m2: NDArray  # (3, 3); the last row and column hold for height_agl_m
    attitude_covariance_enu_rad2: NDArray  # (3, 3), of rotations about east, north and up
    footprint_east_north_m: NDArray  # (N, 2), the outline of the ground that was matched
