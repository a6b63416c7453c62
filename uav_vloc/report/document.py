"""The report as one HTML file. The scripts in page/ draw it from the data that is put in here."""

import json
from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime, timezone
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from plotly.offline import get_plotlyjs

from uav_vloc import __version__
from uav_vloc.files import replacing
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.built import BuiltMap
from uav_vloc.report.figures import elapsed_s, headlines
from uav_vloc.report.ground import extent_m, north_up
from uav_vloc.report.moments import Moment
from uav_vloc.report.score import ELLIPSE_95, FALSE_FIX_M
from uav_vloc.report.series import STATES, Series

_SCRIPTS = ("data.js", "map.js", "charts.js", "main.js")
_BACKDROP_PX = 3072
_LEAST_VIEW_M = 60.0
_DOUBLES = ("x", "frame", "lat_deg", "lon_deg")
_SHOWN = ("height_agl_m", "yaw_deg", "latency_ms", "score", "confirmed")
_DATES_S = (1e9, 1e10)  # other stamps count from a boot or a simulation's start


def write_page(
    out: Path,
    shown: Sequence[tuple[Series, list[Moment]]],
    built: BuiltMap | None,
    title: str,
    map_name: str | None,
) -> None:
    grid = built.grid if built else _grid_at_start([series for series, _ in shown])
    places_m = [_on_grid_m(grid, series["lat_deg"], series["lon_deg"]) for series, _ in shown]
    view_m = _view_m(np.vstack(places_m), built)
    data = {
        "title": title,
        "mapName": map_name,
        "version": __version__,
        "ellipse95": ELLIPSE_95,
        "falseFixM": FALSE_FIX_M,
        "view": view_m.tolist(),
        "backdrop": _backdrop(built, view_m) if built else None,
        "series": [_series(*each, grid, at_m) for each, at_m in zip(shown, places_m, strict=True)],
    }
    page = files("uav_vloc.report") / "page"
    text = Template((page / "page.html").read_text("utf-8")).substitute(
        style=(page / "page.css").read_text("utf-8"),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),  # it can end no element
        plotly=get_plotlyjs(),
        script="\n".join((page / name).read_text("utf-8") for name in _SCRIPTS),
    )
    with replacing(out) as draft:
        draft.write_text(text, "utf-8")


def _series(
    series: Series, moments: list[Moment], grid: LocalGrid, places_m: NDArray
) -> dict[str, Any]:
    errors_m, times_s = series.errors_east_north_m(), elapsed_s(series)
    columns = {
        "x": np.arange(len(series), dtype=float) if times_s is None else times_s,
        **{name: series[name] for name in (*_DOUBLES, *_SHOWN) if name in series.numbers},
        **{axes: series[f"cov_{axes}_m2"] for axes in ("ee", "en", "nn")},
        **dict(zip(("east", "north"), places_m.T, strict=True)),
        "error_m": np.hypot(*errors_m.T),
    }
    if series.kind == "localizer":
        gnss_m = _on_grid_m(grid, series["gnss_lat_deg"], series["gnss_lon_deg"])
        columns |= dict(zip(("gnss_east", "gnss_north"), gnss_m.T, strict=True))
    packed = {
        name: _packed(values, "f8" if name in _DOUBLES else "f4")
        for name, values in columns.items()
        if np.isfinite(values).any()
    }
    packed |= {
        "state": _packed(series.states, "u1"),
        "reason": _packed(series.reason_numbers, "u1"),
    }
    start_s = None if times_s is None else float(series["time_s"][0])
    return {
        "kind": series.kind,
        "file": series.path.name,
        "startS": start_s,
        "date": _date(start_s),
        "states": {number: name for name, number in STATES[series.kind].items()},
        "reasons": series.reasons,
        "figures": [figure._asdict() for figure in headlines(series, errors_m)],
        "columns": packed,
        "moments": [
            {
                "row": moment.row,
                "frame": _address(moment.frame_jpeg),
                "map": moment.map_jpeg and _address(moment.map_jpeg),
                "outline": None if moment.outline_m is None else moment.outline_m.round(2).tolist(),
            }
            for moment in moments
        ],
    }


def _grid_at_start(all_series: list[Series]) -> LocalGrid:
    for series in all_series:
        placed = (np.abs(series["lat_deg"]) <= 90) & (np.abs(series["lon_deg"]) <= 180)
        if placed.any():
            return LocalGrid(series["lat_deg"][placed][0], series["lon_deg"][placed][0])
    return LocalGrid(0.0, 0.0)


def _on_grid_m(grid: LocalGrid, lat_deg: NDArray, lon_deg: NDArray) -> NDArray:
    """(N, 2); NaN where there is no place, or none that the grid reaches."""
    places_m = np.column_stack(grid.projection(lon_deg, lat_deg))
    return np.where(np.isfinite(places_m), places_m, np.nan)


def _view_m(places_m: NDArray, built: BuiltMap | None) -> NDArray:
    """The south-west and north-east corners of all that was placed, or else of the map."""
    places_m = places_m[np.isfinite(places_m).all(1)]
    if not len(places_m):
        places_m = extent_m(built) if built else np.zeros((1, 2))
    middle_m = (places_m.min(0) + places_m.max(0)) / 2
    reach_m = np.maximum(1.2 * np.ptp(places_m, axis=0), _LEAST_VIEW_M) / 2
    return np.array([middle_m - reach_m, middle_m + reach_m])


def _backdrop(built: BuiltMap, view_m: NDArray) -> dict[str, Any] | None:
    """The map round the view, wide enough for a window of any shape. None if it is elsewhere."""
    finest_m = built.levels[0].pixels.pixel_m
    reach_m = max(1.1 * np.ptp(view_m, axis=0).max(), 500 * finest_m)
    low_m, high_m = np.clip(view_m.mean(0) + np.array([[-reach_m], [reach_m]]), *extent_m(built))
    if (high_m - low_m).min() < finest_m:
        return None
    pixel_m = max(finest_m, (high_m - low_m).max() / _BACKDROP_PX)
    width_px, height_px = np.ceil((high_m - low_m) / pixel_m).astype(int).tolist()
    bgr = north_up(built, PixelGrid(low_m[0], high_m[1], pixel_m), (width_px, height_px))
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    return {
        "source": _address(jpeg),
        **{"x": low_m[0], "y": high_m[1]},
        **{"sizex": width_px * pixel_m, "sizey": height_px * pixel_m},
    }


def _date(stamp_s: float | None) -> str | None:
    if stamp_s is None or not _DATES_S[0] < stamp_s < _DATES_S[1]:
        return None
    return f"{datetime.fromtimestamp(stamp_s, timezone.utc):%Y-%m-%d %H:%M} UTC"


def _packed(values: NDArray, dtype: str) -> tuple[str, str]:
    return dtype, b64encode(values.astype(f"<{dtype}").tobytes()).decode()


def _address(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
