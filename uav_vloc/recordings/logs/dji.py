"""The telemetry that DJI's drones write as subtitles. Subtitle libraries refuse some of them."""

import logging
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from uav_vloc.recordings.logs.logged import Channel, Fixes, Logged, Turns

_NUMBER = r"([-+]?\d{1,9}(?:\.\d{1,20})?)"
_RANGE = re.compile(r"\b(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) *-->")
_DATE = re.compile(r"\b(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_PAIR = re.compile(rf"\b([a-z_]{{2,12}}) *: *{_NUMBER}", re.IGNORECASE)
_NEXT = r"[^\d,.]{0,2}, *"  # past a degree sign, however it was encoded
_TRIPLE = re.compile(rf"\b(GPS|RTK|[FG]\.PRY) *\( *{_NUMBER}{_NEXT}{_NUMBER}{_NEXT}{_NUMBER}(M?)")
_HEIGHT = re.compile(rf"\bH {_NUMBER}m")
_LONGEST_BLOCK = 20_000  # characters
_NOTHING = (math.nan,) * 3
_log = logging.getLogger(__name__)


def read_subtitles(path: Path, max_gap_s: float) -> Logged:
    numbers, first_date_s = array("d"), math.nan
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for block in _blocks(file, path):
            if start := _RANGE.search(block):
                hours, minutes, seconds, ms = map(int, start.groups())
                time_s = 3600 * hours + 60 * minutes + seconds + ms / 1000
            else:
                date_s = _date_s(block)
                first_date_s = date_s if math.isnan(first_date_s) else first_date_s
                time_s = date_s - first_date_s
            numbers.extend([time_s, *_values(block)])
    table = np.array(numbers).reshape(-1, 11)
    places = table[:, :3]
    # Some firmware writes radians. As degrees they would all lie in the Gulf of Guinea.
    if not (np.abs(places[:, 1:]) > (math.pi / 2, math.pi)).any():
        places[:, 1:] = np.degrees(places[:, 1:])
    logged = Logged(
        body=Turns.of_angles(table[:, [0, 3, 4, 5]], max_gap_s),
        gimbal=Turns.of_angles(table[:, [0, 6, 7, 8]], max_gap_s),
        height_takeoff_m=Channel(table[:, [0, 9]], 1, max_gap_s),
        places_deg=Fixes(places, max_gap_s),
        focal_35mm=Channel(table[:, [0, 10]], 1, max_gap_s),
    )
    if logged.is_empty:
        _log.warning("%s: is empty or cut off, or holds no telemetry in DJI's forms", path)
    return logged


def _blocks(lines: Iterable[str], path: Path) -> Iterator[str]:
    """A subtitle runs up to the next time range. Only with no range does a blank line end it."""
    block, timed = "", False
    for line in lines:
        is_range = "-->" in line
        if block and (is_range if timed else line.isspace()):
            yield block
            block = ""
        timed = is_range or (timed and bool(block))
        if not line.isspace():
            block = (block + line)[:_LONGEST_BLOCK]
    if block.endswith(("\n", "</font>")):
        yield block
    elif block:  # 80 m may have become 8
        _log.warning("%s: its last subtitle seems cut off, and is left out", path)


def _date_s(block: str) -> float:
    if not (date := _DATE.search(block)):
        return math.nan
    year, month, day, hour, minute, second, ms = map(int, date.groups("0"))
    try:
        since = datetime(year, month, day, hour, minute, second) - datetime.min
    except ValueError:
        return math.nan
    return since.total_seconds() + ms / 1000


def _values(block: str) -> list[float]:
    """Latitude, longitude; the body's and the gimbal's roll, pitch, yaw; height; focal length."""
    texts = {name.lower(): text for name, text in _PAIR.findall(block)}

    def number(*names: str) -> float:
        return next((float(texts[name]) for name in names if name in texts), math.nan)

    place = (number("latitude"), number("longitude", "longtitude"))
    body, gimbal = _NOTHING, (number("gb_roll"), number("gb_pitch"), number("gb_yaw"))
    for name, *triple, metres in _TRIPLE.findall(block):
        first, second, third = map(float, triple)
        if name == "F.PRY":
            body = (second, first, third)
        elif name == "G.PRY":
            gimbal = (second, first, third)
        else:  # only the Matrice's form has the latitude first
            place = (first, second) if metres and abs(first) <= 90 else (second, first)
    if math.isnan(sum(gimbal)):
        body = _NOTHING  # it says nothing of a camera on a gimbal
    # `altitude` and `abs_alt` are left out: their datum is unknown.
    height = _HEIGHT.search(block)
    height_m = float(height[1]) if height else number("rel_alt", "barometer", "hb")
    focal_35mm = number("focal_len") / (1 if "." in texts.get("focal_len", "") else 10)
    if "dzoom_ratio" in texts and number("dzoom_ratio") not in (1, 10000):
        focal_35mm = math.nan
    return [*place, *body, *gimbal, height_m, focal_35mm if focal_35mm > 0 else math.nan]
