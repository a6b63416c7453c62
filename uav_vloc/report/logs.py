"""Reading flight logs, whatever state a power cut left them in."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.results.flight_log import COLUMNS, FORMAT_VERSION, Kind, logs_in
from uav_vloc.report.series import MOST_ROWS, STATES, Series, collect

_log = logging.getLogger(__name__)


class LogReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as database:
            about = database.execute("SELECT format, kind, map FROM about").fetchone()
            if not database.execute("SELECT frame FROM rows LIMIT 1").fetchone():
                raise InputError(f"{path}: has no rows")
        if not about or about[0] != FORMAT_VERSION or about[1] not in COLUMNS:
            raise InputError(f"{path}: is no flight log of format {FORMAT_VERSION}")
        self.kind: Kind = about[1]
        self.map_path = Path(os.fsdecode(about[2])) if isinstance(about[2], bytes) else None
        self.pictured: list[int] = []  # the rows of `series` that have a picture

    def series(self) -> Series:
        """Of a damaged file, the rows before the damage."""
        names = [name for name in COLUMNS[self.kind] if name not in ("outline_m", "jpeg")]
        query = f"SELECT {', '.join(names)}, typeof(jpeg) = 'blob' FROM rows WHERE frame > ?"
        self.pictured = []

        def rows(database: sqlite3.Connection) -> Iterator[list]:
            count, status_at = 0, names.index("status")
            try:
                cursor = database.execute(query, [self._last_skipped(database)])
                for *cells, pictured in cursor:
                    if cells[status_at] not in STATES[self.kind]:
                        raise sqlite3.DatabaseError("part of it is blank")
                    if pictured:
                        self.pictured.append(count)
                    count += 1
                    yield cells
            except sqlite3.DatabaseError:
                if not count:
                    raise
                _log.warning("%s: is damaged after %d rows, which are shown", self.path, count)

        with self._opened() as database:
            return collect(self.path, self.kind, names, rows(database))

    def picture(self, frame: int) -> tuple[NDArray, NDArray | None] | None:
        """With the outline (N, 2) of the ground in it, in metres from the vehicle."""
        outline = "outline_m" if self.kind == "localizer" else "NULL"
        query = f"SELECT jpeg, {outline} FROM rows WHERE frame = ?"
        try:
            with self._opened() as database:
                jpeg, text = database.execute(query, [frame]).fetchone()
            bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            outline_m = np.array(json.loads(text), float).reshape(-1, 2) if text else None
        except (InputError, TypeError, ValueError, cv2.error):  # damaged, or dropped meanwhile
            return None
        return None if bgr is None else (bgr, outline_m)

    def overlaps(self, other: "LogReader") -> bool:
        (first_s, last_s), (other_first_s, other_last_s) = self._span_s(), other._span_s()
        return first_s <= other_last_s and other_first_s <= last_s

    def _span_s(self) -> tuple[float, float]:
        with self._opened() as database:
            query = "SELECT min(time_s), max(time_s) FROM rows WHERE time_s > 0"
            first_s, last_s = database.execute(query).fetchone()
        return first_s or 0.0, last_s or 0.0

    def _last_skipped(self, database: sqlite3.Connection) -> int:
        try:
            query = "SELECT frame FROM rows ORDER BY frame DESC LIMIT 1 OFFSET ?"
            row = database.execute(query, [MOST_ROWS]).fetchone()
        except sqlite3.DatabaseError:  # its end is damaged
            return -1
        if row:
            _log.warning("%s: only its last %d rows are shown", self.path, MOST_ROWS)
        return row[0] if row else -1

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        # Not read-only: SQLite has to undo a commit that a power cut broke off.
        address = f"{self.path.resolve().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # or a cut-off file is refused
                yield database
        except sqlite3.Error as error:
            hint = "; copy its folder to a writable place" if "readonly" in str(error) else ""
            raise InputError(f"{self.path}: is no readable flight log: {error}{hint}") from None


def is_flight_log(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def last_flight(folder: Path) -> list[Path]:
    """The localiser's newest log with the tracker's of the same time, or else the tracker's."""
    localizer = next(_readable(folder, "localizer"), None)
    trackers = _readable(folder, "tracker")
    tracker = next((log for log in trackers if not localizer or _together(log, localizer)), None)
    if not (localizer or tracker):
        raise InputError(f"{folder}: holds no flight log; name a track.csv or a folder of logs")
    return [log.path for log in (localizer, tracker) if log]


def _readable(folder: Path, kind: Kind) -> Iterator[LogReader]:
    for path in reversed(logs_in(folder, kind).values()):
        try:
            yield LogReader(path)
        except InputError as error:
            _log.warning("%s", error)


def _together(one: LogReader, other: LogReader) -> bool:
    try:
        return one.overlaps(other)
    except InputError as error:
        _log.warning("%s", error)
        return False
