"""A node's flight log: one SQLite file a run, of bounded size, that survives a power cut.

    log = FlightLog(folder, "localizer", map_path, limit_mb)
    log.add_answer(...)  # or add_target; from any thread, and it never waits or raises
    values, problems = log.status()
    log.close()

docs/report.md gives the layout. Rows are made, and pictures shrunk, in the log's own thread.
"""

import json
import os
import re
import shutil
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.types import Answer
from uav_vloc.recordings.results import target, track
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Target

Kind = Literal["localizer", "tracker"]
Cells = dict[str, object]
_Entry = tuple[Callable[[int], Cells], int, Callable[[], NDArray] | None]

FORMAT_VERSION = 1
LIMIT_MB = 200
PICTURE_PX = 384
COLUMNS: dict[Kind, tuple[str, ...]] = {
    "localizer": (*track.COLUMNS, "confirmed", "gnss_lat_deg", "gnss_lon_deg", "outline_m", "jpeg"),
    "tracker": (*target.COLUMNS, "jpeg"),
}
_COMMIT_S = 1.0
_PICTURE_S, _PICTURE_ON_CHANGE_S = 2.0, 0.5
_MOST_ROWS, _MOST_PICTURES = 4096, 4  # that wait for a slow disk
_RESERVE_BYTES = 100 * 10**6  # left free for the rest of the system
_ROW_BYTES = 256


def logs_in(folder: Path, kind: Kind) -> dict[int, Path]:
    """By number, oldest first. They are not named by date: a vehicle's clock may be unset."""
    found = (re.fullmatch(rf"{kind}-(\d+)\.sqlite", path.name) for path in folder.iterdir())
    return dict(sorted((int(name[1]), folder / name[0]) for name in found if name))


def small_jpeg(bgr: NDArray) -> bytes:
    """At most PICTURE_PX a side."""
    scale = min(1.0, PICTURE_PX / max(bgr.shape[:2]))
    size_px = [max(1, round(scale * side)) for side in bgr.shape[1::-1]]
    small = cv2.resize(bgr, size_px, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()


class FlightLog:
    """Its file appears in `folder` with the first row. Earlier runs' files are never touched."""

    def __init__(
        self, folder: Path, kind: Kind, map_path: Path | None = None, limit_mb: float = LIMIT_MB
    ) -> None:
        self.path: Path | None = None
        self._folder, self._kind, self._limit_bytes = folder, kind, int(limit_mb * 1e6)
        self._map = os.fsencode(map_path.resolve()) if map_path else None
        self._database: sqlite3.Connection | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._waiting: list[_Entry] = []
        self._count = self._written = self._missed = self._pictures = 0
        self._pictured: tuple[float, object] | None = None  # the last picture's time and state
        self._problem = ""
        self._thread = threading.Thread(target=self._work, name="flight_log", daemon=True)
        self._thread.start()

    def add_answer(
        self,
        answer: Answer,
        reason: str,
        latency_ms: float,
        gnss_lat_lon_deg: tuple[float, float] | None = None,
        bgr: NDArray | None = None,
    ) -> None:
        """`reason` is empty for a fix. Pass every frame's `bgr`, and do not change it later."""

        def cells(index: int) -> Cells:
            lat_deg, lon_deg = gnss_lat_lon_deg or (None, None)
            row = {"frame": index, "reason": reason or None, "latency_ms": float(latency_ms)}
            return row | _answer_cells(answer) | {"gnss_lat_deg": lat_deg, "gnss_lon_deg": lon_deg}

        self._add(cells, answer.time_s, answer.state, None if bgr is None else lambda: bgr)

    def add_target(
        self,
        time_s: float | None,
        found: Target,
        point: GroundPoint | None,
        latency_ms: float,
        draw: Callable[[], NDArray] | None = None,
    ) -> None:
        """`draw` gives the frame with its box drawn in. It is called only now and then."""

        def cells(index: int) -> Cells:
            return target.target_row(index, time_s, found, point, latency_ms)

        self._add(cells, time_s, found.loss, draw)

    def status(self) -> tuple[dict[str, str], list[str]]:
        """Values for /diagnostics, and what is wrong at present."""
        values = {"log": self.path or "", "log_rows": self._written, "log_missed": self._missed}
        problems = [f"flight log: {problem}"] if (problem := self._problem) else []
        return {name: str(value) for name, value in values.items()}, problems

    def close(self) -> None:
        """Writes what is waiting."""
        self._closing.set()
        self._thread.join()

    def _add(
        self,
        cells: Callable[[int], Cells],
        time_s: float | None,
        state: object,
        draw: Callable[[], NDArray] | None,
    ) -> None:
        with self._lock:
            if len(self._waiting) < _MOST_ROWS:
                wanted = draw and self._wants_picture(time_s or 0.0, state)
                self._waiting.append((cells, self._count, draw if wanted else None))
            else:
                self._missed += 1
            self._count += 1

    def _wants_picture(self, time_s: float, state: object) -> bool:
        if self._pictures >= _MOST_PICTURES:
            return False
        if self._pictured:
            gap_s = _PICTURE_S if state == self._pictured[1] else _PICTURE_ON_CHANGE_S
            if abs(time_s - self._pictured[0]) < gap_s:
                return False
        self._pictured, self._pictures = (time_s, state), self._pictures + 1
        return True

    def _work(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_COMMIT_S)
            with self._lock:
                batch, self._waiting, self._pictures = self._waiting, [], 0
            try:
                if batch:
                    self._write([_row(*entry) for entry in batch])
            except Exception as error:  # whatever the disk does, the flight goes on
                self._problem = f"not written: {error}"
                with self._lock:
                    self._missed += len(batch)
        if self._database:
            self._database.close()

    def _write(self, rows: list[Cells]) -> None:
        database = self._database = self._database or self._create()
        names = COLUMNS[self._kind]
        jpegs = (jpeg for row in rows if isinstance(jpeg := row["jpeg"], bytes))
        with database:
            problem = self._make_room(database, _ROW_BYTES * len(rows) + sum(map(len, jpegs)))
            database.executemany(
                f"INSERT INTO rows VALUES ({', '.join('?' * len(names))})",
                ([row.get(name) for name in names] for row in rows),
            )
        self._written, self._problem = self._written + len(rows), problem

    def _create(self) -> sqlite3.Connection:
        if self.path is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            number = max(logs_in(self._folder, self._kind), default=0) + 1
            path = self._folder / f"{self._kind}-{number:04d}.sqlite"
            path.touch(exist_ok=False)
            self.path = path
        # The default journal, not WAL: between commits the one file holds everything.
        database = sqlite3.connect(self.path)
        columns = ", ".join(f"{name} NUMERIC" for name in COLUMNS[self._kind][1:])
        try:
            database.execute("BEGIN")
            database.execute(f"CREATE TABLE rows (frame INTEGER PRIMARY KEY, {columns})")
            database.execute("CREATE TABLE about (format, kind, map)")
            about = (FORMAT_VERSION, self._kind, self._map)
            database.execute("INSERT INTO about VALUES (?, ?, ?)", about)
            database.commit()
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _make_room(self, database: sqlite3.Connection, needed_bytes: int) -> str:
        """Drops the oldest rows, whose pages are then used again. Returns a warning, if any."""

        def size_bytes(pages: str) -> int:
            query = f"SELECT {pages} * page_size FROM pragma_{pages}, pragma_page_size"
            return database.execute(query).fetchone()[0]

        file_bytes, limit_bytes, problem = size_bytes("page_count"), self._limit_bytes, ""
        if shutil.disk_usage(self._folder).free < _RESERVE_BYTES:
            limit_bytes = min(limit_bytes, max(file_bytes, 10**6))
            problem = "the disk is nearly full, so old rows make way for new ones"
        oldest = "DELETE FROM rows WHERE frame IN (SELECT frame FROM rows ORDER BY frame LIMIT 64)"
        while file_bytes - size_bytes("freelist_count") + needed_bytes > limit_bytes:
            if not database.execute(oldest).rowcount:
                break
        return problem


def _row(cells: Callable[[int], Cells], index: int, draw: Callable[[], NDArray] | None) -> Cells:
    row = cells(index)
    try:
        row["jpeg"] = small_jpeg(draw()) if draw else None
    except Exception:  # a frame that does not decode still has its row
        row["jpeg"] = None
    if not row["jpeg"]:
        row.pop("outline_m", None)
    return row


def _answer_cells(answer: Answer) -> Cells:
    row: Cells = {"time_s": answer.time_s, "status": answer.state.value}
    if fix := answer.estimate:
        (ee, en), (_, nn) = fix.covariance_enu_m2[:2, :2].tolist()
        outline_m = np.subtract(fix.footprint_east_north_m, (fix.east_m, fix.north_m))
        for name in ("lat_deg", "lon_deg", "height_agl_m", "yaw_deg"):
            row[name] = None if (value := getattr(fix, name)) is None else float(value)
        row |= {"cov_ee_m2": ee, "cov_en_m2": en, "cov_nn_m2": nn}
        row |= {"confirmed": answer.confirmed is fix}
        row |= {"outline_m": json.dumps(outline_m.round(2).tolist())}
    return row
