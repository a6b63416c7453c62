"""What a recording, a log or a map holds, what it lacks and what will be assumed, as lines."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.frames import off_nadir_deg
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.prior import make_prior
from uav_vloc.maps.mapfile import is_map_file, read_map
from uav_vloc.maps.plan import Source, plan_levels
from uav_vloc.recordings import photos, video
from uav_vloc.recordings.bags.files import storage_files
from uav_vloc.recordings.logs.logged import Logged
from uav_vloc.recordings.recording import Recording

_ABOVE = {
    Datum.GROUND: "above the ground",
    Datum.TAKEOFF: "above take-off",
    Datum.SEA_LEVEL: "above sea level",
    Datum.ELLIPSOID: "above the ellipsoid",
}
_MISSING = {
    "lens": "the scale is searched for, and tilt is taken as told. --camera gives a calibration",
    "attitude": "the vehicle is taken to be level, and the camera mounted as the settings say",
    "heading": "every heading is searched",
    "height": "every height is searched",
    "positions": "the run is not scored",
}


@dataclass
class _Range:
    count: int = 0
    low: float = math.inf
    high: float = -math.inf

    def add(self, value: float | None) -> None:
        if value is not None:
            self.count += 1
            self.low, self.high = min(self.low, value), max(self.high, value)

    def __format__(self, spec: str) -> str:
        return " to ".join(dict.fromkeys(format(each, spec) for each in (self.low, self.high)))


def recording_facts(recording: Recording) -> Iterator[str]:
    settings, datums = recording.settings, set()
    seen = defaultdict[str, _Range](_Range)
    for index, frame in enumerate(recording.outline()):
        told, camera = frame.telemetry, frame.camera
        seen["frames"].add(frame.time_s or 0.0)
        if camera:
            seen["lens"].add(2 * math.degrees(math.atan(camera.width_px / 2 / camera.fx_px)))
        if told.roll_deg is not None and told.pitch_deg is not None:
            prior = make_prior(replace(frame, bgr=np.zeros((1, 1, 3))), settings, None)
            seen["attitude"].add(angle_deg := off_nadir_deg(prior.grid_from_optical))
            seen["oblique"].add(angle_deg if angle_deg > settings.max_off_nadir_deg else None)
        seen["heading"].add(told.yaw_deg)
        seen["height"].add(told.height_m)
        seen["stale"].add(0 if told.stale else None)
        if told.height_m is not None:
            datums.add(told.height_datum)
        if recording.truth and (place := recording.truth.lat_lon_deg(index, frame.time_s)):
            seen["positions"].add(place[0])
            seen["longitude"].add(place[1])

    frames = seen["frames"]
    timing = f"over {frames.high - frames.low:.1f} s" if recording.timed else "each located alone"
    yield "frames: {} of {} x {}, {}".format(frames.count, *recording.size_px, timing)
    yield from recording.choices.splitlines()
    found = {
        "lens": f"{seen['lens']:.0f} degrees across",
        "attitude": f"looking {seen['attitude']:.0f} degrees from straight down",
        "heading": f"{seen['heading']:.0f} degrees",
        "height": f"{seen['height']:.0f} m {' or '.join(sorted(map(_ABOVE.__getitem__, datums)))}",
        "positions": f"latitude {seen['positions']:.5f}, longitude {seen['longitude']:.5f}; "
        "they only score the run",
    }
    for name, text in found.items():
        if not (count := seen[name].count):
            yield f"{name}: missing, so {_MISSING[name]}"
        elif count < frames.count:
            yield f"{name}: {text}; missing in {frames.count - count} frames"
        else:
            yield f"{name}: {text}"
    if Datum.TAKEOFF in datums:
        yield "assumed: on a map with no terrain, the ground lies roughly at take-off's level"
    if datums & {Datum.SEA_LEVEL, Datum.ELLIPSOID} and settings.takeoff_amsl_m is None:
        yield "assumed: the map has terrain; without that or takeoff_amsl_m, the height is no help"
    if seen["attitude"].count:
        yield (
            f"assumed: heading good to {settings.yaw_sigma_deg:g} degrees (yaw_sigma_deg), "
            f"tilt to {settings.tilt_sigma_deg:g} (tilt_sigma_deg)"
        )
    for name, reason in (("oblique", "too_oblique"), ("stale", "stale_telemetry")):
        if seen[name].count:
            yield f"refused: {seen[name].count} frames will be {reason}"


def log_facts(logged: Logged) -> Iterator[str]:
    yield "time: {:.1f} to {:.1f} s".format(*logged.span_s)
    for name, channel in (
        ("attitude", logged.body),
        ("gimbal", logged.gimbal),
        ("height above take-off", logged.height_takeoff_m),
        ("focal length", logged.focal_35mm),
        ("positions", logged.places_deg),
    ):
        yield f"{name}: {f'{len(channel)} samples' if channel else 'missing'}"
    if logged.places_deg:
        yield _bounds(logged.path_deg)


def is_map(path: Path) -> bool:
    """Whether it is a built map, or a raster that says where it is."""
    if not path.is_file() or path.suffix.lower() in video.SUFFIXES or storage_files(path):
        return False
    if path.suffix.lower() not in photos.SUFFIXES:
        return True  # if not, GDAL's reason says most
    try:
        Source.open(path, None)
    except InputError:
        return is_map_file(path)
    return True


def map_facts(path: Path) -> Iterator[str]:
    """Of a built map or a raster. Nothing is built."""
    if is_map_file(path):
        built = read_map(path)
        grid, pixels, shape = built.grid, built.levels[0].pixels, built.levels[0].bgra.shape[:2]
        terrain, attributions = built.terrain, built.attributions
        yield f"map: built, with {len(built.levels)} levels"
    else:
        source = Source.open(path, None)
        grid, planes = plan_levels([source], None)
        pixels, shape, terrain = planes[0].pixels, planes[0].shape, None
        attributions = (source.attribution,)
        yield (
            f"map: a raster in {source.place.crs.name} at {source.pixel_m:g} m a pixel; "
            "it is built on first use"
        )
    height_m, width_m = (side * pixels.pixel_m for side in shape)
    yield f"size: {width_m:,.0f} x {height_m:,.0f} m, matched at {pixels.pixel_m:g} m a pixel"
    corners_m = pixels.to_east_north_m([(0, 0), shape[::-1]])
    yield _bounds(np.array([grid.to_lat_lon_deg(*each) for each in corners_m]))
    if terrain:
        yield "terrain: {:,.0f} to {:,.0f} m above sea level".format(*terrain.range_amsl_m)
    else:
        yield "terrain: missing, so the ground is taken to be level. `map build --dem` adds it"
    yield from (f"attribution: {each}" for each in attributions if each)


def _bounds(lat_lon_deg: NDArray) -> str:
    (south, west), (north, east) = lat_lon_deg.min(0), lat_lon_deg.max(0)
    return f"bounds: latitude {south:.5f} to {north:.5f}, longitude {west:.5f} to {east:.5f}"
