"""The frames that a report shows, each beside the map where the answer puts it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.region import Region
from uav_vloc.localize.types import Frame, Refusal
from uav_vloc.maps.built import BuiltMap
from uav_vloc.recordings.open import Recording
from uav_vloc.recordings.results.flight_log import PICTURE_PX, small_jpeg
from uav_vloc.report.ground import north_up, seen_within, square_about
from uav_vloc.report.logs import LogReader
from uav_vloc.report.score import FALSE_FIX_M, with_truth
from uav_vloc.report.series import GOOD, Series
from uav_vloc.settings import Settings
from uav_vloc.track.annotate import annotated
from uav_vloc.track.boxes import Box
from uav_vloc.track.types import Loss, Target

MOST_MOMENTS = 240
_AROUND_PX = 200  # of the map's finest, where the view's own extent is unknown
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Moment:
    row: int
    frame_jpeg: bytes
    map_jpeg: bytes | None = None
    outline_m: NDArray | None = None  # (N, 2) of the view, on the grid; else the map is north up


def from_log(series: Series, log: LogReader, built: BuiltMap | None) -> Iterator[Moment]:
    for row, _ in _telling(series, ((row, None) for row in log.pictured)):
        if picture := log.picture(int(series["frame"][row])):
            bgr, outline_m = picture
            place_m = _place_m(series, row, built)
            outline_m = None if place_m is None or outline_m is None else outline_m + place_m
            yield _moment(row, bgr, built, place_m, outline_m)


def from_recording(
    series: Series,
    recording: Recording,
    source: Path,
    localizer: Localizer | None,
) -> Iterator[Moment]:
    """On its way, fills in the GNSS columns of `series` from the recording's truth."""
    built = localizer.map if localizer else None
    for row, frame in _telling(series, _paired(series, recording, source)):
        assert frame.bgr is not None
        bgr, place_m, outline_m = frame.bgr, _place_m(series, row, built), None
        if series.kind == "tracker":
            bgr = _close_up(bgr, _target(series, row))
        elif localizer and place_m is not None:
            outline_m = _outline_m(series, row, frame, place_m, localizer, recording.settings)
        yield _moment(row, bgr, built, place_m, outline_m)


def _paired(series: Series, recording: Recording, source: Path) -> Iterator[tuple[int, Frame]]:
    """The readable frames that have a row. A table that was cut down has fewer rows."""
    rows = {number: row for row, number in enumerate(series["frame"].tolist())}
    other = f"{source}: is not the recording that {series.path} was made from"
    frames = tqdm(with_truth(recording), "reading", recording.count, False, disable=None)
    for number, (frame, truth) in enumerate(frames):
        if (row := rows.pop(number, None)) is None:
            continue
        time_s = np.nan if frame.time_s is None else frame.time_s
        if not np.isclose(time_s, series["time_s"][row], rtol=0, atol=1e-3, equal_nan=True):
            raise InputError(f"{other}: frame {number} has another time")
        if truth and series.kind == "localizer":
            series["gnss_lat_deg"][row], series["gnss_lon_deg"][row] = truth
        if frame.bgr is not None:
            yield row, frame
        if not rows:
            return
    raise InputError(f"{other}: it has no frame {next(iter(rows)):.0f}")


def _telling(series: Series, offered: Iterable[tuple[int, _Item]]) -> Iterator[tuple[int, _Item]]:
    """One from each stretch: a false fix, else a change of state, else the largest error."""

    def interest(item: tuple[int, _Item]) -> tuple[bool, bool, float]:
        row = item[0]
        error_m = float(np.nan_to_num(math.hypot(*series.errors_east_north_m(row))))
        false_fix = series.states[row] == GOOD and error_m > FALSE_FIX_M
        return (
            false_fix,
            not false_fix and series.states[max(row - 1, 0)] != series.states[row],
            error_m,
        )

    for _, stretch in groupby(offered, lambda item: item[0] * MOST_MOMENTS // len(series)):
        yield max(stretch, key=interest)


def _place_m(series: Series, row: int, built: BuiltMap | None) -> NDArray | None:
    if built is None:
        return None
    place_m = np.array(built.grid.to_east_north_m(series["lat_deg"][row], series["lon_deg"][row]))
    return place_m if np.isfinite(place_m).all() else None


def _outline_m(
    series: Series,
    row: int,
    frame: Frame,
    place_m: NDArray,
    localizer: Localizer,
    settings: Settings,
) -> NDArray | None:
    """track.csv holds no tilt and no lens. If the recording has none either, match again."""
    built = localizer.map
    prior = make_prior(frame, settings, built.terrain)
    height_m, yaw_deg = series["height_agl_m"][row], series["yaw_deg"][row]
    if prior.calibrated and prior.level_known and height_m > 0 and math.isfinite(yaw_deg):
        yaw_deg -= built.grid.convergence_deg(*place_m)
        prior = replace(prior, attitude_deg=(*prior.attitude_deg[:2], yaw_deg))
        return prior.pose(height_m).footprint_m(0.0) + place_m
    if series.states[row] != GOOD:
        return None
    found = localizer.match(frame, Region(place_m, FALSE_FIX_M))
    if isinstance(found, Refusal):
        return None
    moved_m = math.dist((found.fix.east_m, found.fix.north_m), place_m)
    return found.fix.footprint_east_north_m if moved_m < FALSE_FIX_M else None


def _target(series: Series, row: int) -> Target:
    box = Box(*(series[name][row] for name in Box._fields))
    if np.all(np.abs(box) < 1e6):
        return Target(box, series["score"][row])
    reason = series.reasons[series.reason_numbers[row]]
    return Target(None, loss=next((loss for loss in Loss if loss.value == reason), Loss.NOT_SEEN))


def _close_up(bgr: NDArray, target: Target) -> NDArray:
    """In a whole frame at this size, a target would be a speck."""
    picture, size_px = annotated(bgr, target, None), np.array(bgr.shape[1::-1])
    if not target.box:
        return picture
    x, y, w, h = target.box
    part_px = size_px * min(1.0, max(PICTURE_PX / size_px.max(), 4 * max(w, h) / size_px.min()))
    corner_px = np.clip((x + w / 2, y + h / 2) - part_px / 2, 0, size_px - part_px)
    (left, top), (right, bottom) = corner_px.astype(int), np.ceil(corner_px + part_px).astype(int)
    return picture[top:bottom, left:right]


def _moment(
    row: int,
    bgr: NDArray,
    built: BuiltMap | None,
    place_m: NDArray | None,
    outline_m: NDArray | None,
) -> Moment:
    if built is None or place_m is None:
        return Moment(row, small_jpeg(bgr))
    scale = PICTURE_PX / max(bgr.shape[:2])
    width_px, height_px = (max(2, round(scale * side)) for side in bgr.shape[1::-1])
    view = None if outline_m is None else seen_within(built, outline_m, (width_px, height_px))
    if view is None:
        pixels = square_about(place_m, _AROUND_PX * built.levels[0].pixels.pixel_m, PICTURE_PX)
        pixels = pixels.shifted((PICTURE_PX - width_px) / 2, (PICTURE_PX - height_px) / 2)
        view, outline_m = north_up(built, pixels, (width_px, height_px)), None
        cv2.circle(view, (width_px // 2, height_px // 2), 9, (255, 255, 255), 2, cv2.LINE_AA)
    return Moment(row, small_jpeg(bgr), small_jpeg(view), outline_m)
