"""The route of a QGroundControl .plan or a Mission Planner .waypoints file."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum

SUFFIXES = (".plan", ".waypoints", ".txt")
MAX_ITEMS = 65_535  # what MAVLink can number
_MAX_BYTES = 64 * 2**20
_TEXT_HEADER = "QGC WPL 110"

# MAV_CMD and MAV_FRAME numbers.
_WAYPOINT, _RETURN, _LAND, _LOITER_TO_HEIGHT, _JUMP = 16, 20, 21, 31, 177
_LANDINGS = {_LAND, 85}
_RADIUS_INDEX = {17: 2, 18: 2, 19: 2, _LOITER_TO_HEIGHT: 1}
_FLOWN_TO = {_WAYPOINT, 22, 36, 82, 84, 94, *_LANDINGS, *_RADIUS_INDEX}
_SEA_LEVEL, _RELATIVE = 0, 3
_DATUMS = {
    **dict.fromkeys((_SEA_LEVEL, 5), Datum.SEA_LEVEL),
    **dict.fromkeys((_RELATIVE, 6), Datum.TAKEOFF),
    **dict.fromkeys((10, 11), Datum.GROUND),
}


@dataclass(frozen=True)
class Waypoint:
    lat_deg: float
    lon_deg: float
    height_m: float
    datum: Datum  # take-off, sea level or ground
    radius_m: float = 0.0  # of a circle flown round it
    on_ground: bool = False  # home, or a landing: its height is not one to fly at


@dataclass(frozen=True)
class Mission:
    """Straight legs join the waypoints. A loop is flown twice, and a return ends over home."""

    waypoints: tuple[Waypoint, ...]  # at least one; home is not among them
    home: Waypoint | None  # its height is above sea level

    @property
    def route(self) -> tuple[Waypoint, ...]:
        return (self.home, *self.waypoints) if self.home else self.waypoints


class _Item(NamedTuple):
    command: int
    frame: int
    params: Sequence[Any]  # four of its own, then latitude, longitude and height
    number: int | None = None  # by which a jump names it


def read_mission(path: Path) -> Mission:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path}: is larger than a mission's limit of {_MAX_BYTES >> 20} MB")
    text = content.decode("utf-8-sig", "replace").strip()
    if not text.startswith(("{", _TEXT_HEADER)):
        raise InputError(f"{path}: is not a QGroundControl .plan or a Mission Planner .waypoints")
    try:
        home_params, items = _plan(text) if text.startswith("{") else _lines(text)
        home = _waypoint(_Item(_LAND, _SEA_LEVEL, [0, 0, 0, 0, *home_params]), None)
        waypoints = tuple(_waypoints(items, home))
    except KeyError as error:
        raise InputError(f"{path}: is not a whole mission: it has no {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: cannot be read as a mission: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: is not a mission: it nests too deeply") from error
    if not waypoints:
        raise InputError(f"{path}: has no waypoints")
    return Mission(waypoints, home)


def _lines(text: str) -> tuple[Sequence[Any], list[_Item]]:
    """Item 0 is home."""
    items = []
    for line_number, line in enumerate(text.splitlines()[1:], 2):
        cells = line.replace(",", ".").split()  # old Mission Planners wrote decimal commas
        if cells and not cells[0].startswith("#"):
            if len(cells) != 12:
                raise ValueError(f"line {line_number} has {len(cells)} columns, not 12")
            params = [float(cell) for cell in cells[4:11]]
            items.append(_Item(int(cells[3]), int(cells[2]), params, int(cells[0])))
    if items and items[0].number == 0 and items[0].command in (0, _WAYPOINT):
        return items[0].params[4:], items[1:]
    return (0, 0, 0), items


def _plan(text: str) -> tuple[Sequence[Any], list[_Item]]:
    mission = json.loads(text)["mission"]
    items = [item for entry in mission["items"] for item in _plan_items(entry)]
    return mission.get("plannedHomePosition") or (0, 0, 0), items


def _plan_items(entry: dict[str, Any]) -> Iterator[_Item]:
    kind = entry.get("complexItemType")
    if kind is None:
        params = [*entry["params"], *entry.get("coordinate", ())]  # apart, in QGroundControl 3.2
        yield _Item(int(entry["command"]), int(entry["frame"]), params, entry.get("doJumpId"))
    elif kind in ("survey", "CorridorScan"):
        for leg in entry["TransectStyleComplexItem"]["Items"]:
            yield from _plan_items(leg)
    elif kind in ("fwLandingPattern", "vtolLandingPattern"):
        frame = _RELATIVE if entry.get("altitudesAreRelative", True) else _SEA_LEVEL
        approach = entry.get("loiterCoordinate") or entry["landingApproachCoordinate"]
        radius_m = entry.get("loiterRadius") if entry.get("useLoiterToAlt", True) else 0
        yield _Item(_LOITER_TO_HEIGHT, frame, [0, radius_m, 0, 0, *approach])
        yield _Item(_LAND, frame, [0, 0, 0, 0, *entry["landCoordinate"]])
    elif kind == "StructureScan":
        # The file holds the structure's outline, and not the layers flown round it.
        height_m = entry.get("Altitude") or entry["EntranceAltitude"]
        standoff_m = entry["CameraCalc"].get("DistanceToSurface")
        for corner in [*entry["polygon"], entry["polygon"][0]]:
            yield _Item(_LOITER_TO_HEIGHT, _RELATIVE, [0, standoff_m, 0, 0, *corner[:2], height_m])
    else:
        raise ValueError(f"a pattern of the kind {kind!r} is not known")


def _waypoints(items: list[_Item], home: Waypoint | None) -> Iterator[Waypoint]:
    last = home
    for item in _in_flying_order(items):
        if item.command == _RETURN and home and last:
            last = replace(last, lat_deg=home.lat_deg, lon_deg=home.lon_deg, radius_m=0.0)
            yield last
        elif item.command in _FLOWN_TO and (waypoint := _waypoint(item, last)):
            yield (last := waypoint)


def _in_flying_order(items: list[_Item]) -> list[_Item]:
    index_of = {item.number: index for index, item in enumerate(items)}
    flown: list[_Item] = []
    for index, item in enumerate(items):
        if item.command != _JUMP:
            flown.append(item)
        elif item.params[1]:  # the times to repeat
            flown += items[index_of.get(item.params[0], index) : index]
        if len(flown) > MAX_ITEMS:
            raise ValueError(f"it has over {MAX_ITEMS:,} items")
    return flown


def _waypoint(item: _Item, last: Waypoint | None) -> Waypoint | None:
    """Zero or nothing for the position or the height stands for the one before."""
    if item.frame not in _DATUMS:
        raise ValueError(f"an item is in MAVLink frame {item.frame}, which is not a global one")
    values = [0.0 if value is None or math.isnan(value) else float(value) for value in item.params]
    if len(values) != 7 or not all(map(math.isfinite, values)):
        raise ValueError(f"an item has {item.params}, not seven numbers")
    lat_deg, lon_deg, height_m = values[4:]
    if abs(lat_deg) > 90 or abs(lon_deg) > 180:
        raise ValueError(f"latitude {lat_deg}, longitude {lon_deg} is not on the Earth")
    if lat_deg == lon_deg == 0:
        if last is None:
            return None
        lat_deg, lon_deg = last.lat_deg, last.lon_deg
    datum, on_ground = _DATUMS[item.frame], item.command in _LANDINGS
    if height_m == 0 and not on_ground and last:
        height_m, datum, on_ground = last.height_m, last.datum, last.on_ground
    radius_m = abs(values[_RADIUS_INDEX[item.command]]) if item.command in _RADIUS_INDEX else 0.0
    return Waypoint(lat_deg, lon_deg, height_m, datum, radius_m, on_ground)
