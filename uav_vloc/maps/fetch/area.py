"""The ground to fetch, and the height that it will be seen from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datum, Datums
from uav_vloc.maps.mission import Mission
from uav_vloc.maps.plan import MAX_SIDE_M

DEFAULT_HEIGHT_M = 70.0
_DRIFT_M = 100.0  # beyond a view, round a route
_AIRBORNE_M = 5.0
_CIRCLE_SIDES = 32

LatLon = tuple[float, float]


@dataclass(frozen=True)
class Area:
    grid: LocalGrid
    corners_m: NDArray  # (N, 2) east, north: a convex polygon

    @classmethod
    def around(cls, points_deg: Sequence[LatLon], margin_m: float) -> "Area":
        """The points' convex hull, since a vehicle that turns for home cuts across its route."""
        for lat_deg, lon_deg in points_deg:
            if not (abs(lat_deg) <= 90 and abs(lon_deg) <= 180):
                raise InputError(f"latitude {lat_deg}, longitude {lon_deg} is not on the Earth")
        grid = LocalGrid(*points_deg[0])
        points_m = np.stack(grid.projection(*np.transpose(points_deg)[::-1]), axis=-1)
        if not (np.abs(points_m) + margin_m <= MAX_SIDE_M).all():
            raise InputError(
                f"the area spans more than the limit of {MAX_SIDE_M / 1000:.0f} km; "
                "check that latitude comes first, and that no position is a stray"
            )
        return cls(grid, _hull(points_m)).widened(margin_m)

    @classmethod
    def box(cls, one_deg: LatLon, opposite_deg: LatLon, margin_m: float) -> "Area":
        # Parallels are curves on the grid.
        lons_deg = np.linspace(one_deg[1], opposite_deg[1], 9).tolist()
        sides = [(lat_deg, lon) for lat_deg, _ in (one_deg, opposite_deg) for lon in lons_deg]
        return cls.around(sides, margin_m)

    def widened(self, margin_m: float) -> "Area":
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_SIDES, endpoint=False)
        reach_m = margin_m / np.cos(np.pi / _CIRCLE_SIDES)
        circle_m = reach_m * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return replace(self, corners_m=_hull((self.corners_m[:, None] + circle_m).reshape(-1, 2)))

    @property
    def size_m(self) -> NDArray:
        return np.ptp(self.corners_m, axis=0)

    def outline_m(self, step_m: float) -> NDArray:
        """(N, 2) points along the edge, no further apart than `step_m`."""
        sides = zip(self.corners_m, np.roll(self.corners_m, -1, axis=0), strict=True)
        return np.concatenate(
            [np.linspace(a, b, 2 + int(np.linalg.norm(b - a) / step_m)) for a, b in sides]
        )


@dataclass(frozen=True)
class Route:
    """Of a mission or a recording."""

    points_deg: Sequence[LatLon]
    heights_m: Sequence[float]  # above the ground, or failing that above take-off; may be none
    circling_m: float = 0.0

    @classmethod
    def of(cls, mission: Mission) -> "Route":
        datums = Datums(mission.home.height_m if mission.home else None)
        heights_m = [
            flying_height_m(point.height_m, point.datum, datums)
            for point in mission.waypoints
            if not point.on_ground
        ]
        return cls(
            [(point.lat_deg, point.lon_deg) for point in mission.route],
            [height_m for height_m in heights_m if height_m is not None],
            max(point.radius_m for point in mission.route),
        )

    @property
    def height_m(self) -> float | None:
        """Most of the flight is above it."""
        return float(np.percentile(self.heights_m, 25)) if self.heights_m else None

    def margin_m(self, height_m: float) -> float:
        return _DRIFT_M + self.circling_m + max([height_m, *self.heights_m])


def flying_height_m(height_m: float, datum: Datum, datums: Datums) -> float | None:
    """None if it is unknown, or on the ground."""
    target = Datum.GROUND if datum is Datum.GROUND else Datum.TAKEOFF
    above_m = datums.convert_m(height_m, datum, target)
    return above_m if above_m is not None and above_m > _AIRBORNE_M else None


def _hull(points_m: NDArray) -> NDArray:
    return cv2.convexHull(points_m.astype(np.float32)).reshape(-1, 2).astype(float)
