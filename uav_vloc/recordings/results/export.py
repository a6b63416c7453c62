"""Rows of track.csv or target.csv, written as the file's suffix says: CSV, GeoJSON, GPX or KML.

Every value is a number or one of the project's own words, so none needs escaping.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.recordings.table import writing_table

Row = Mapping[str, Any]

_WORDS = ("status", "reason")
_LONGEST_STRETCH = 1000  # rows; a longer one goes on in another from its last point
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_KML_COLOURS = {"fix": "ff00e6ff", "tracking": "ff00e6ff", "coast": "ff0080ff"}  # ABGR
_UNWRITTEN = (".kmz", ".shp", ".gpkg", ".xlsx")


def frame_cells(index: int, time_s: float | None, latency_ms: float) -> dict[str, object]:
    rounded_s = None if time_s is None else round(float(time_s), 6)
    return {"frame": index, "time_s": rounded_s, "latency_ms": f"{latency_ms:.2f}"}


def place_cells(lat_deg: float, lon_deg: float, covariance_m2: NDArray) -> dict[str, object]:
    """The covariance's first two axes are east and north."""
    return {
        "lat_deg": f"{lat_deg:.8f}",
        "lon_deg": f"{lon_deg:.8f}",
        "cov_ee_m2": f"{covariance_m2[0, 0]:.6g}",
        "cov_en_m2": f"{covariance_m2[0, 1]:.6g}",
        "cov_nn_m2": f"{covariance_m2[1, 1]:.6g}",
    }


def is_geographic(path: Path) -> bool:
    if path.suffix.lower() in _UNWRITTEN:
        raise InputError(f"{path}: name a .csv, {', '.join(_FORMS)} file to write")
    return path.suffix.lower() in _FORMS


@contextmanager
def writing_rows(
    paths: Sequence[Path], columns: Sequence[str], *, joined: bool
) -> Iterator[Callable[[Row], None]]:
    """Yields a function that writes a row to every file. They appear only on success.

    `joined` says that one row's position leads on to the next, as in a flight.
    """
    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                _writing_places(path, joined)
                if is_geographic(path)
                else writing_table(path, columns)
            )
            for path in paths
        ]

        def write(row: Row) -> None:
            for each in writers:
                each(row)

        yield write


@contextmanager
def _writing_places(path: Path, joined: bool) -> Iterator[Callable[[Row], object]]:
    """Gathers stretches of one status. No line is drawn across rows that have no position."""
    head, form, separator, tail = _FORMS[path.suffix.lower()]
    joined = joined and form is not _geojson
    stretch: list[Row] = []
    before = ""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:

        def flush() -> None:
            nonlocal before
            if stretch:
                file.write(before + form(stretch, joined))
                before = separator

        def write(row: Row) -> None:
            if not row.get("lat_deg"):
                flush()
                stretch.clear()
                return
            full = len(stretch) == (_LONGEST_STRETCH if joined else 1)
            if full or (stretch and stretch[-1]["status"] != row["status"]):
                flush()
                # A fix after a coast may be a jump, which the vehicle never flew.
                del stretch[: -1 if joined and row["status"] == stretch[-1]["status"] else None]
            stretch.append(row)

        file.write(head)
        yield write
        flush()
        file.write(tail)


def _geojson(stretch: list[Row], joined: bool) -> str:
    """A point a row, which keeps every column."""
    values = {name: _typed(name, value) for name, value in stretch[0].items()}
    point = {"type": "Point", "coordinates": [values.pop("lon_deg"), values.pop("lat_deg")]}
    return json.dumps({"type": "Feature", "geometry": point, "properties": values})


def _typed(name: str, value: Any) -> object:
    if value is None or value == "":
        return None
    if name in _WORDS or isinstance(value, int):
        return value
    return float(value) if math.isfinite(float(value)) else None


def _gpx(stretch: list[Row], joined: bool) -> str:
    tag = "trkpt" if joined else "wpt"
    points = "\n".join(
        f'<{tag} lat="{row["lat_deg"]}" lon="{row["lon_deg"]}"><name>{row["frame"]}</name>'
        f"<type>{row['status']}</type></{tag}>"
        for row in stretch
    )
    return (
        f"<trk><name>{_name(stretch)}</name><trkseg>\n{points}\n</trkseg></trk>"
        if joined
        else points
    )


def _kml(stretch: list[Row], joined: bool) -> str:
    shape = "LineString" if stretch[1:] else "Point"
    draped = "<tessellate>1</tessellate>" if stretch[1:] else ""
    places = " ".join(f"{row['lon_deg']},{row['lat_deg']}" for row in stretch)
    return (
        f"<Placemark><name>{_name(stretch)}</name><styleUrl>#{stretch[0]['status']}</styleUrl>"
        f"<{shape}>{draped}<coordinates>{places}</coordinates></{shape}></Placemark>"
    )


def _name(stretch: list[Row]) -> str:
    last = f"-{stretch[-1]['frame']}" if stretch[1:] else ""
    return f"{stretch[0]['status']} {stretch[0]['frame']}{last}"


_KML_STYLES = "".join(
    f'<Style id="{status}"><LineStyle><color>{colour}</color><width>3</width></LineStyle></Style>\n'
    for status, colour in _KML_COLOURS.items()
)
_GEOJSON = ('{"type": "FeatureCollection", "features": [\n', _geojson, ",\n", "\n]}\n")
_FORMS = {  # what a file starts with, what writes a stretch, what lies between, and the end
    ".geojson": _GEOJSON,
    ".json": _GEOJSON,
    ".gpx": (
        f'{_XML}<gpx version="1.1" creator="uav_vloc" xmlns="http://www.topografix.com/GPX/1/1">\n',
        _gpx,
        "\n",
        "\n</gpx>\n",
    ),
    ".kml": (
        f'{_XML}<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n{_KML_STYLES}',
        _kml,
        "\n",
        "\n</Document></kml>\n",
    ),
}
