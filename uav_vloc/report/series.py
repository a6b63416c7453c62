"""A node's or a command's answers as columns, read from track.csv, target.csv or a flight log."""

import csv
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.results.flight_log import COLUMNS, Kind

MOST_ROWS = 1_000_000
GOOD, COAST, LOST = range(3)
STATES: dict[Kind, dict[str, int]] = {
    "localizer": {"fix": GOOD, "coast": COAST, "lost": LOST},
    "tracker": {"tracking": GOOD, "lost": LOST},
}
_NOT_NUMBERS = ("status", "reason", "outline_m", "jpeg")
_NEEDED = ("frame", "status", "lat_deg", "lon_deg")
_MOST_REASONS = 100


@dataclass(frozen=True)
class Series:
    path: Path
    kind: Kind
    numbers: dict[str, NDArray]  # (N,) for each column of a log; NaN is unknown
    states: NDArray  # (N,) of GOOD, COAST and LOST
    reasons: list[str]  # "" first
    reason_numbers: NDArray  # (N,), into `reasons`

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, column: str) -> NDArray:
        return self.numbers[column]

    @property
    def covariances_en_m2(self) -> NDArray:
        """(N, 2, 2)."""
        ee, en, nn = (self[f"cov_{axes}_m2"] for axes in ("ee", "en", "nn"))
        return np.stack([ee, en, en, nn], 1).reshape(-1, 2, 2)

    def errors_east_north_m(self, rows: Any = slice(None)) -> NDArray:
        """(N, 2) from GNSS to the answer, or (2,) for one row."""
        if self.kind == "tracker":
            return np.broadcast_to(np.nan, (len(self), 2))[rows]
        gnss = self["gnss_lat_deg"][rows], self["gnss_lon_deg"][rows]
        return offset_east_north_m(gnss, (self["lat_deg"][rows], self["lon_deg"][rows])).T


def read_csv(path: Path) -> Series:
    """A track.csv or a target.csv, as the commands write them."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            reader = csv.reader(file)
            names = next(reader, [])
            if not set(_NEEDED) <= set(names):
                raise InputError(f"{path}: is no track.csv, target.csv or flight log")
            kind: Kind = "tracker" if "score" in names else "localizer"
            return collect(path, kind, names, filter(None, reader), lambda: reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None


def collect(
    path: Path,
    kind: Kind,
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    line: Callable[[], int] | None = None,
) -> Series:
    """`line` says where a text file has got to, for a message."""
    columns = {name: array("d") for name in COLUMNS[kind] if name not in _NOT_NUMBERS}
    given = [
        (names.index(name), values.append) for name, values in columns.items() if name in names
    ]
    status_at = names.index("status")
    reason_at = names.index("reason") if "reason" in names else None
    states, reason_numbers, reasons = array("B"), array("B"), {"": 0}
    try:
        for cells in _checked(rows, len(names)):
            for at, append in given:
                append(math.nan if (cell := cells[at]) in (None, "") else float(cell))
            if cells[status_at] not in STATES[kind]:
                raise ValueError(f"its status is not {' or '.join(STATES[kind])}")
            reason = "" if reason_at is None else str(cells[reason_at] or "")
            if (number := reasons.setdefault(reason, len(reasons))) > _MOST_REASONS:
                raise ValueError(f"it is past the limit of {_MOST_REASONS} different reasons")
            reason_numbers.append(number)
            states.append(STATES[kind][cells[status_at]])
    except ValueError as error:
        where = f"line {line()}" if line else f"row {len(states)}"
        raise InputError(f"{path}: {where}: {str(error)[:200]}") from None
    if not states:
        raise InputError(f"{path}: has no rows")
    numbers = {name: _finite(values, len(states)) for name, values in columns.items()}
    return Series(path, kind, numbers, np.array(states), list(reasons), np.array(reason_numbers))


def _checked(rows: Iterable[Sequence[Any]], width: int) -> Iterator[Sequence[Any]]:
    for count, cells in enumerate(rows):
        if count == MOST_ROWS:
            raise ValueError(f"it is past the limit of {MOST_ROWS:,} rows")
        if len(cells) != width:
            raise ValueError(f"it has {len(cells)} cells, but the header names {width}")
        yield cells


def _finite(values: array, count: int) -> NDArray:
    numbers = np.array(values) if values else np.full(count, np.nan)
    return np.where(np.abs(numbers) < 1e15, numbers, np.nan)  # the page's floats hold no more
