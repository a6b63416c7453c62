"""What a calibration says."""

import math
from dataclasses import dataclass

from uav_vloc.geometry.camera import Camera

GNSS_SIGMA_M = 1.5  # a plain receiver's steady error
_SIGMAS = 3.0


class Unusable(Exception):
    """Nothing can be measured from this recording. Its arguments are why, and what to do."""


@dataclass(frozen=True)
class Kind:
    unit: str
    digits: int
    good: float  # the sigma with which a flight has told it
    harmless: float  # errors in it, in the same unit
    harmful: float
    advice: str  # how to fly so that it can be told


_TURN = "fly a figure of eight or a full circle, turning the vehicle with it"
_ROCK = "rock the vehicle by 8 degrees in roll and pitch, and record 5 frames a second or more"
_TILT = Kind("deg", 2, 0.5, 0.5, 2.0, _TURN)
_YAW = Kind("deg", 2, 1.0, 2.0, 8.0, _ROCK)
_OFFSET = Kind("m", 2, 3.0, 1.0, 5.0, f"record GNSS, and {_TURN}")
FOCAL = "focal_length"
KINDS = {
    "tilt_deg": _TILT,
    "tilt_offset_deg": _TILT,
    "mount_yaw_deg": _YAW,
    "mount_roll_deg": _TILT,
    "yaw_offset_deg": _YAW,
    "camera_delay_s": Kind("s", 4, 0.01, 0.01, 0.1, _ROCK),
    FOCAL: Kind("%", 1, 2.0, 2.0, 5.0, _ROCK),  # of the one given or assumed
    "map_offset_east_m": _OFFSET,
    "map_offset_north_m": _OFFSET,
}


@dataclass(frozen=True)
class Measure:
    name: str  # a setting's, or FOCAL
    given: float
    value: float
    sigma: float  # infinite if the recording lacks what it takes
    taken: bool = False  # the others were fitted to `value`, and not to `given`

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def told(self) -> bool:
        return self.sigma <= self.kind.good

    @property
    def error(self) -> float:
        """How far off the given value is."""
        angle = self.kind.unit == "deg"
        return abs(
            math.remainder(self.value - self.given, 360) if angle else self.value - self.given
        )

    @property
    def differs(self) -> bool:
        return self.error > max(_SIGMAS * self.sigma, self.kind.harmless)

    def text(self, value: float) -> str:
        return f"{round(value, self.kind.digits) + 0.0:.{self.kind.digits}f}"


@dataclass(frozen=True)
class Calibration:
    measures: dict[str, Measure]
    camera: Camera  # as measured if FOCAL is taken, else as given or assumed
    calibrated: bool  # the recording came with a calibration
    elsewhere: dict[str, str]  # measures that no parameter can correct, and what to do instead
    height_factor: float | None  # the telemetry's height over the one that the images give
    height_over_takeoff: bool  # and not known to be over the ground in view
    frames: int
    anchors: int  # frames found on the map
    tried: int
