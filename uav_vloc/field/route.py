"""A mission as evenly spaced points on the map's grid, each with its height above ground."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum, Datums
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.mission import Mission, Waypoint

MOST_POINTS = 4000
LONGEST_M = 1e6
_STEP_HEIGHTS = 0.25
_CIRCLE = np.exp(2j * np.pi * np.arange(17) / 16)


@dataclass(frozen=True)
class Route:
    east_north_m: NDArray  # (N, 2)
    course_deg: NDArray  # (N,)
    height_agl_m: NDArray  # (N,)
    step_m: float


def lay_route(
    mission: Mission, built: BuiltMap, takeoff_amsl_m: float | None, height_agl_m: float | None
) -> Route:
    """`height_agl_m` stands for all of the mission's. The climb and the landing are left out."""
    corners, waypoints = [], []
    for waypoint in mission.route:
        centre = complex(*built.grid.to_east_north_m(waypoint.lat_deg, waypoint.lon_deg))
        ring = centre + waypoint.radius_m * _CIRCLE[: None if waypoint.radius_m else 1]
        corners += ring.tolist()
        waypoints += [waypoint] * len(ring)
    corners_m = np.column_stack([np.real(corners), np.imag(corners)])
    along_m = np.append(0, np.cumsum(np.abs(np.diff(corners))))
    limit = f"{LONGEST_M / 1000:.0f} km"
    if not np.abs(corners_m).max() < LONGEST_M:
        raise InputError(f"the mission goes over {limit} from the map; is it the right map?")
    if not along_m[-1] < LONGEST_M:
        raise InputError(f"the mission is over {limit} long; check it in parts")
    flown = [index for index, waypoint in enumerate(waypoints) if not waypoint.on_ground]
    if height_agl_m is not None:
        flown, heights_m, following = [0], np.array([height_agl_m]), np.ones(1)
    elif not flown:
        raise InputError("the mission has no height to fly at; give --height")
    else:
        heights_m = _heights_agl_m([waypoints[i] for i in flown], mission, built, takeoff_amsl_m)
        following = np.array([waypoints[i].datum is Datum.GROUND for i in flown], float)

    wanted_m = _STEP_HEIGHTS * max(float(np.median(heights_m)), 10.0)
    at_m = np.linspace(0, along_m[-1], min(MOST_POINTS, math.ceil(along_m[-1] / wanted_m) + 1))
    places_m = np.column_stack([np.interp(at_m, along_m, axis) for axis in corners_m.T])
    # A leg is straight through the air, unless the mission says to follow the ground.
    straight_m = np.interp(at_m, along_m[flown], on_ground_m(corners_m[flown], built.terrain)[:, 2])
    relief_m = on_ground_m(places_m, built.terrain)[:, 2] - straight_m
    heights_m, following = (np.interp(at_m, along_m[flown], v) for v in (heights_m, following))
    legs_m = np.diff(places_m, axis=0, prepend=places_m[:1])
    legs_m[0] = legs_m[min(1, len(legs_m) - 1)]
    return Route(
        places_m,
        np.degrees(np.arctan2(*legs_m.T)),
        heights_m - relief_m * (1 - following),
        float(along_m[-1] / max(len(at_m) - 1, 1)),
    )


def _heights_agl_m(
    waypoints: list[Waypoint], mission: Mission, built: BuiltMap, takeoff_amsl_m: float | None
) -> NDArray:
    """With no terrain, the ground is level with take-off."""

    def ground_amsl_m(waypoint: Waypoint) -> float | None:
        if not built.terrain:
            return takeoff_amsl_m
        place_m = built.grid.to_east_north_m(waypoint.lat_deg, waypoint.lon_deg)
        return float(built.terrain.elevation_amsl_m(place_m))

    if takeoff_amsl_m is None and built.terrain:
        takeoff_amsl_m = ground_amsl_m(mission.route[0])
    elif takeoff_amsl_m is None and mission.home and mission.home.height_m:
        takeoff_amsl_m = mission.home.height_m
    elif takeoff_amsl_m is None:
        if any(waypoint.datum is Datum.SEA_LEVEL for waypoint in waypoints):
            raise InputError("the mission's heights are above sea level; give --height")
        takeoff_amsl_m = 0.0
    site = Datums(takeoff_amsl_m)
    return np.array(
        [site.convert_m(w.height_m, w.datum, Datum.GROUND, ground_amsl_m(w)) for w in waypoints]
    )


def longest_run(flags: NDArray) -> slice:
    """Of flags (N,) that are set; empty if none is."""
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    longest = max(zip(starts, ends, strict=True), key=lambda run: run[1] - run[0], default=(0, 0))
    return slice(*map(int, longest))
