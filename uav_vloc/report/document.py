"""The report as one HTML file. The scripts in page/ draw it from the data that is put in here."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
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
from uav_vloc.report.ground import north_up
from uav_vloc.report.moments import Moment
from uav_vloc.report.score import ELLIPSE_95, FALSE_FIX_M
from uav_vloc.report.series import STATES, Series

_SCRIPTS = ("data.js", "map.js", "charts.js", "main.js")
# The last statement of plotly.js: Plotly.register([bar(), box(), ...]); module.exports = Plotly
_REGISTER = re.compile(r"\.register\(\[(?:[\w$]+\(\),?){20,}\]\)")
# Its two outermost functions. V8 parses arrows twice, and functions in brackets once.
_WRAPPERS = re.compile(r'\(\) => (\{\s*"use strict";var Plotly=\()\(\)=>(.*\})(\)\);\s*)$', re.S)
_BACKDROP_PX = 3072
_LEAST_VIEW_M = 60.0
_VIEW_SPANS = 1.3  # of the flight's, which keeps its ends clear of the buttons
_TYPES = {"lat_deg": "f8", "lon_deg": "f8", "state": "u1", "reason": "u1"}  # or else f4
_SHOWN = (
    "frame",
    "lat_deg",
    "lon_deg",
    "height_agl_m",
    "yaw_deg",
    "latency_ms",
    "score",
    "confirmed",
)
_DATES_S = (1e9, 1e10)  # other stamps count from a boot or a simulation's start


def write_page(
    out: Path,
    shown: Sequence[tuple[Series, list[Moment]]],
    built: BuiltMap | None,
    title: str,
    map_name: str | None,
) -> None:
    grid = built.grid if built else _grid_at_start([series for series, _ in shown])
    tables = {series.kind: _columns(series, grid) for series, _ in shown}
    view_m = _view_m(tables.values(), built)
    data = {
        "title": title,
        "mapName": map_name,
        "credits": built.attributions if built else (),
        "version": __version__,
        "ellipse95": ELLIPSE_95,
        "falseFixM": FALSE_FIX_M,
        "view": view_m.tolist(),
        "backdrop": _backdrop(built, view_m) if built else None,
        "series": [_about(series, moments, tables[series.kind]) for series, moments in shown],
    }
    columns = (
        _blob(f"{kind}-{name}", values.tobytes())
        for kind, table in tables.items()
        for name, values in table.items()
    )
    pictures = (
        _blob(f"{series.kind}-{side}-{moment.row}", jpeg)
        for series, moments in shown
        for moment in moments
        for side, jpeg in (("frame", moment.frame_jpeg), ("map", moment.map_jpeg))
        if jpeg
    )
    page = files("uav_vloc.report") / "page"
    text = Template((page / "page.html").read_text("utf-8")).substitute(
        style=(page / "page.css").read_text("utf-8"),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),  # it can end no element
        columns="\n".join(columns),
        pictures="\n".join(pictures),
        plotly=_blob("plotly", _plotly_core().encode()),
        loader=(page / "load.js").read_text("utf-8"),
        script="\n".join((page / name).read_text("utf-8") for name in _SCRIPTS),
    )
    with replacing(out) as draft:
        draft.write_text(text, "utf-8")


def _plotly_core() -> str:
    """Its core draws lines and dots. Starting its other kinds of plot takes most of its time."""
    core = _REGISTER.sub(".register([])", get_plotlyjs())
    return _WRAPPERS.sub(r"(function()\1function()\2)\3", core)


def _blob(name: str, content: bytes) -> str:
    """A browser reads an attribute faster than it reads a script."""
    return f'<template id="{name}" data-base64="{b64encode(content).decode()}"></template>'


def _columns(series: Series, grid: LocalGrid) -> dict[str, NDArray]:
    """Those that hold any value, in the types that the page reads."""
    times_s = elapsed_s(series)
    columns = {
        "x": np.arange(len(series)) if times_s is None else times_s,
        "state": series.states,
        "reason": series.reason_numbers,
        "error_m": np.hypot(*series.errors_east_north_m().T),
        **{name: series[name] for name in _SHOWN if name in series.numbers},
        **{axes: series[f"cov_{axes}_m2"] for axes in ("ee", "en", "nn")},
    }
    for whose in ("", "gnss_") if series.kind == "localizer" else ("",):
        places_m = grid.projection(series[f"{whose}lon_deg"], series[f"{whose}lat_deg"])
        # Infinite where the grid does not reach.
        columns[f"{whose}east"], columns[f"{whose}north"] = np.where(
            np.isfinite(places_m), places_m, np.nan
        )
    return {
        name: values.astype(f"<{_TYPES.get(name, 'f4')}")
        for name, values in columns.items()
        if np.isfinite(values).any()
    }


def _about(series: Series, moments: list[Moment], table: dict[str, NDArray]) -> dict[str, Any]:
    start_s = None if elapsed_s(series) is None else float(series["time_s"][0])
    return {
        "kind": series.kind,
        "file": series.path.name,
        "startS": start_s,
        "date": _date(start_s),
        "states": {number: name for name, number in STATES[series.kind].items()},
        "reasons": series.reasons,
        "figures": [figure._asdict() for figure in headlines(series)],
        "columns": {name: values.dtype.str[1:] for name, values in table.items()},
        "moments": [
            {
                "row": moment.row,
                "map": moment.map_jpeg is not None,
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


def _view_m(tables: Iterable[dict[str, NDArray]], built: BuiltMap | None) -> NDArray:
    """The south-west and north-east corners of all that was placed, or else of the map."""
    placed = [np.empty((0, 2))]
    for table in tables:
        if "east" in table:
            placed.append(np.column_stack([table["east"], table["north"]]))
        if built and "gnss_east" in table:  # a spoofed receiver can be anywhere
            gnss_m = np.column_stack([table["gnss_east"], table["gnss_north"]])
            placed.append(gnss_m[(gnss_m == gnss_m.clip(*built.extent_m)).all(1)])
    places_m = np.vstack(placed)
    if not len(places_m := places_m[np.isfinite(places_m).all(1)]):
        places_m = built.extent_m if built else np.zeros((1, 2))
    middle_m = (places_m.min(0) + places_m.max(0)) / 2
    reach_m = np.maximum(_VIEW_SPANS * np.ptp(places_m, axis=0), _LEAST_VIEW_M) / 2
    return np.array([middle_m - reach_m, middle_m + reach_m])


def _backdrop(built: BuiltMap, view_m: NDArray) -> dict[str, Any] | None:
    """The map round the view, wide enough for a window of any shape. None if it is elsewhere."""
    finest_m = built.levels[0].pixels.pixel_m
    reach_m = max(1.1 * np.ptp(view_m, axis=0).max(), 500 * finest_m)
    low_m, high_m = np.clip(view_m.mean(0) + np.array([[-reach_m], [reach_m]]), *built.extent_m)
    if (high_m - low_m).min() < finest_m:
        return None
    pixel_m = max(finest_m, (high_m - low_m).max() / _BACKDROP_PX)
    width_px, height_px = np.ceil((high_m - low_m) / pixel_m).astype(int).tolist()
    bgr = north_up(built, PixelGrid(low_m[0], high_m[1], pixel_m), (width_px, height_px))
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    return {
        "source": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}",
        **{"x": low_m[0], "y": high_m[1]},
        **{"sizex": width_px * pixel_m, "sizey": height_px * pixel_m},
    }


def _date(stamp_s: float | None) -> str | None:
    if stamp_s is None or not _DATES_S[0] < stamp_s < _DATES_S[1]:
        return None
    return f"{datetime.fromtimestamp(stamp_s, timezone.utc):%Y-%m-%d %H:%M} UTC"
