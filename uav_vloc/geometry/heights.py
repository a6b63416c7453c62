"""What a height is measured from."""

from dataclasses import dataclass
from enum import Enum


class Datum(str, Enum):
    GROUND = "ground"
    TAKEOFF = "takeoff"
    SEA_LEVEL = "sea_level"
    ELLIPSOID = "ellipsoid"


@dataclass(frozen=True)
class Datums:
    """How the datums lie to sea level at one site. None is unknown."""

    takeoff_amsl_m: float | None = None
    geoid_undulation_m: float | None = None  # sea level's height above the WGS 84 ellipsoid

    def zero_amsl_m(self, datum: Datum, ground_amsl_m: float | None = None) -> float | None:
        """Where a datum's zero lies above sea level."""
        undulation_m = self.geoid_undulation_m
        return {
            Datum.GROUND: ground_amsl_m,
            Datum.TAKEOFF: self.takeoff_amsl_m,
            Datum.SEA_LEVEL: 0.0,
            Datum.ELLIPSOID: None if undulation_m is None else -undulation_m,
        }[datum]

    def convert_m(
        self, height_m: float, source: Datum, target: Datum, ground_amsl_m: float | None = None
    ) -> float | None:
        """A height above one datum as a height above another, if both are known."""
        if source is target:
            return height_m
        source_m, target_m = (self.zero_amsl_m(datum, ground_amsl_m) for datum in (source, target))
        return None if source_m is None or target_m is None else height_m + source_m - target_m
