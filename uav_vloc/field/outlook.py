"""The chance of a fix along a route, and over the ground round it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.chance import Spot, look_at
from uav_vloc.field.route import Route
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.localize.hypotheses import usable_heights_m
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.screen import screen_angle
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

_MOST_SPOTS = 1200
_SPOTS_A_VIEW = 3
_USUAL_SHAPE = (3, 4, 3)


@dataclass(frozen=True)
class Sheet:
    """Spots in rows from the north, one to a pixel of `pixels`."""

    pixels: PixelGrid
    spots: list[list[Spot]]
    height_m: float


class Outlook:
    """What a level vehicle's camera would see of a map. With no camera, a usual one."""

    def __init__(self, built: BuiltMap, camera: Camera | None, settings: Settings) -> None:
        self.map, self.calibrated = built, camera is not None
        frame = Frame(np.empty(_USUAL_SHAPE, np.uint8), None, camera, Telemetry(height_m=1.0))
        prior = make_prior(frame, settings, None)
        self.takeoff_amsl_m = settings.takeoff_amsl_m
        self.too_oblique = screen_angle(prior, settings) is not None
        self.view_per_height = prior.view_per_height
        self.lowest_m, self.highest_m = usable_heights_m(prior, built)
        self._ahead = prior.pose(1.0).footprint_m(0.0).mean(0)

    def spot(self, centre_m: NDArray, height_m: float) -> Spot:
        usable_m = min(max(height_m, self.lowest_m), self.highest_m)
        spot = look_at(self.map, centre_m, self.view_per_height * usable_m)
        return spot if usable_m == height_m else replace(spot, signs=None)

    def along(self, route: Route) -> list[Spot]:
        points = zip(route.east_north_m, route.course_deg, route.height_agl_m, strict=True)
        return [
            self.spot(place_m + height_m * yawed_enu(course_deg)[:2, :2] @ self._ahead, height_m)
            for place_m, course_deg, height_m in points
        ]

    def sheet(self, height_m: float, route: Route | None) -> Sheet:
        """By where the view's middle lies: round the route, or over the whole map."""
        view_m = self.view_per_height * max(height_m, self.lowest_m)
        if route:
            low_m = route.east_north_m.min(0) - 1.5 * view_m
            high_m = route.east_north_m.max(0) + 1.5 * view_m
        else:
            low_m, high_m = self.map.extent_m
        size_m = high_m - low_m
        step_m = max(view_m / _SPOTS_A_VIEW, math.sqrt(size_m.prod() / _MOST_SPOTS))
        pixels = PixelGrid(low_m[0], high_m[1], step_m)
        columns, rows = np.ceil(size_m / step_m).astype(int)
        spots = [
            [self.spot(pixels.to_east_north_m((x, y)), height_m) for x in range(columns)]
            for y in range(rows)
        ]
        return Sheet(pixels, spots, height_m)
