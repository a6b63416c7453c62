"""truth.csv: where the vehicle really was. It scores a run and never steers one."""

from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.recordings.readings import is_place
from uav_vloc.recordings.table import Row, read_table
from uav_vloc.recordings.telemetry import TIME_WORDS, log_gap_s
from uav_vloc.recordings.timeline import Series

_COLUMNS = {
    "time_s": TIME_WORDS,
    "lat_deg": ("lat", "latitude"),
    "lon_deg": ("lon", "lng", "longitude"),
    "height_agl_m": (),
    "yaw_deg": (),
}


class Truth:
    """Read by row if there is one for each of `photo_count` photos, and otherwise by time."""

    def __init__(
        self, path: Path, max_gap_s: float, photo_count: int | None, frames_have_times: bool
    ) -> None:
        rows = read_table(path, _COLUMNS)
        self._by_row = len(rows) == photo_count
        self._places = [_place_deg(row, path) for row in rows]
        if not any(self._places):
            raise InputError(f"{path}: no row has both lat_deg and lon_deg, other than 0, 0")
        timed = sorted(
            (row["time_s"], *place)
            for row, place in zip(rows, self._places, strict=True)
            if place and "time_s" in row
        )
        if not (self._by_row or (timed and frames_have_times)):
            raise InputError(
                f"{path}: its {len(rows)} rows cannot be paired with the frames: give a row a "
                "photo, or time_s for both"
            )
        gap_s = log_gap_s((time_s for time_s, _, _ in timed), max_gap_s)
        self._lat, self._lon = Series(gap_s), Series(gap_s, lowest_deg=-180)
        for time_s, lat_deg, lon_deg in timed:
            self._lat.add(time_s, lat_deg)
            self._lon.add(time_s, lon_deg)

    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        if self._by_row:
            return self._places[frame_index]
        if time_s is None:
            return None
        lat_deg, lon_deg = self._lat.at(time_s), self._lon.at(time_s)
        return None if lat_deg is None or lon_deg is None else (lat_deg, lon_deg)


def _place_deg(row: Row, path: Path) -> tuple[float, float] | None:
    """0, 0 is what a log holds before its receiver has a fix."""
    lat_deg, lon_deg = row.get("lat_deg"), row.get("lon_deg")
    if lat_deg is None or lon_deg is None or lat_deg == lon_deg == 0:
        return None
    if not is_place(lat_deg, lon_deg):
        raise InputError(f"{path}: {lat_deg}, {lon_deg} is no latitude and longitude")
    return lat_deg, lon_deg
