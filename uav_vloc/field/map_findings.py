"""A map against a mission and a height, in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.chance import LIKELY, Spot
from uav_vloc.field.finding import Finding, Level
from uav_vloc.field.outlook import Outlook, Sheet
from uav_vloc.field.picture import draw_chances
from uav_vloc.field.route import Route, lay_route, longest_run
from uav_vloc.localize.hypotheses import SMALLEST_VIEW_PX, VIEW_PX
from uav_vloc.maps.mission import Mission
from uav_vloc.report.picture import write_picture

_COVERED = 0.75  # of a view
_BLIND_S = 5.0  # how long a pose lasts with nothing in view
_LONG_COAST_S, _LONGEST_COAST_S = 20.0, 120.0


def check_map(
    outlook: Outlook,
    mission: Mission | None,
    height_m: float | None,
    speed_m_s: float,
    picture: Path | None,
) -> Iterator[Finding]:
    """`height_m` is above ground, and is needed if there is no mission."""
    if outlook.too_oblique:
        found = "the camera looks too far from straight down for any fix"
        yield Finding(Level.FAIL, "mounting", found, "check tilt_deg and max_off_nadir_deg")
        return
    route = lay_route(mission, outlook.map, outlook.takeoff_amsl_m, height_m) if mission else None
    heights_m = route.height_agl_m if route else np.array([height_m])
    yield _check_resolution(outlook, heights_m)
    spots = outlook.along(route) if route else []
    if route:
        yield from _check_route(outlook, route, spots, speed_m_s)
    if picture or not route:
        sheet = outlook.sheet(float(np.median(heights_m)), route)
        if not route:
            yield _check_sheet(sheet)
        if picture:
            write_picture(picture, draw_chances(outlook.map, sheet, route, spots))


def _check_resolution(outlook: Outlook, heights_m: NDArray) -> Finding:
    low_m, pixel_m = float(heights_m.min()), outlook.map.levels[0].pixels.pixel_m
    view_px = max(low_m, 0.0) * outlook.view_per_height / pixel_m
    camera = "the camera" if outlook.calibrated else "a usual camera (give --camera)"
    found = f"from {low_m:.0f} m, {camera} sees {view_px:.0f} px of this {pixel_m:.2f} m map"
    best_m = outlook.lowest_m * VIEW_PX / SMALLEST_VIEW_PX
    if low_m < outlook.lowest_m:
        remedy = f"no fix below {outlook.lowest_m:.0f} m: fly at {best_m:.0f} m, or use a finer map"
        return Finding(Level.FAIL, "resolution", found, remedy)
    if (high_m := heights_m.max()) > outlook.highest_m:
        found = f"from {high_m:.0f} m, the view is far larger than the map"
        return Finding(Level.FAIL, "resolution", found, f"fly below {outlook.highest_m:.0f} m")
    if view_px < 0.75 * VIEW_PX:
        remedy = f"fixes are surer from {best_m:.0f} m, or on a finer map"
        return Finding(Level.WARN, "resolution", found, remedy)
    return Finding(Level.OK, "resolution", found)


def _check_sheet(sheet: Sheet) -> Finding:
    chances = [spot.chance for row in sheet.spots for spot in row if spot.covered >= _COVERED]
    share = np.mean(np.greater_equal(chances, LIKELY)) if chances else 0.0
    found = f"a fix is likely over {share:.0%} of the map"
    if share > 0.8:
        return Finding(Level.OK, "fixes", found)
    remedy = "plan the route by --picture, and check it with --mission"
    return Finding(Level.WARN if share else Level.FAIL, "fixes", found, remedy)


def _check_route(
    outlook: Outlook, route: Route, spots: Sequence[Spot], speed_m_s: float
) -> Iterator[Finding]:
    def stretch(flags: NDArray) -> tuple[float, str]:
        run = longest_run(flags)
        length_m = min(run.stop - run.start, len(flags) - 1) * route.step_m
        lat_deg, lon_deg = outlook.map.grid.to_lat_lon_deg(*route.east_north_m[run.start])
        return length_m / speed_m_s, (
            f"{length_m:.0f} m ({length_m / speed_m_s:.0f} s at {speed_m_s:g} m/s), from "
            f"{run.start * route.step_m:.0f} m along, at {lat_deg:.5f}, {lon_deg:.5f}"
        )

    off = np.array([spot.covered < _COVERED for spot in spots])
    whole = f"the {route.step_m * (len(spots) - 1):.0f} m route"
    if off.any():
        found = (
            f"the view leaves the map on {off.mean():.0%} of {whole}, longest for {stretch(off)[1]}"
        )
        gone = any(spot.covered == 0 for spot in spots)
        remedy = "build a map that reaches further, or move the route"
        yield Finding(Level.FAIL if gone else Level.WARN, "coverage", found, remedy)
    else:
        yield Finding(Level.OK, "coverage", f"the view stays on the map for all of {whole}")

    unlikely = np.array([spot.chance < LIKELY for spot in spots])
    remedy = "move the route over roads, buildings or hedges, or fly higher (--picture shows where)"
    found = f"a fix is likely on {1 - unlikely.mean():.0%} of the route"
    if unlikely.all():
        yield Finding(Level.FAIL, "fixes", found, remedy)
    elif unlikely[0]:
        found += f", but not for the first {unlikely.argmin() * route.step_m:.0f} m"
        yield Finding(Level.WARN, "fixes", found, "keep GNSS until the pose is confirmed")
    else:
        yield Finding(Level.OK, "fixes", found)
    if not unlikely.any():
        yield Finding(Level.OK, "coasting", "no stretch should need it")
        return
    coast_s, where = stretch(unlikely)
    if coast_s > _LONG_COAST_S:
        level = Level.FAIL if coast_s > _LONGEST_COAST_S else Level.WARN
        yield Finding(level, "coasting", f"the longest stretch is {where}", remedy)
    else:
        yield Finding(Level.OK, "coasting", f"the longest stretch is {where}")
    blind_s, where = stretch(np.array([spot.blank for spot in spots]))
    if blind_s > _BLIND_S:
        found = f"the ground is blank, as water is, for {where}"
        yield Finding(Level.FAIL, "coasting", found, "the pose would be lost there: go round it")
