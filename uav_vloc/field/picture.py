"""The map, tinted where a fix is unlikely, with a route over it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.chance import LIKELY, Spot
from uav_vloc.field.outlook import Sheet
from uav_vloc.field.route import Route, longest_run
from uav_vloc.maps.built import BuiltMap
from uav_vloc.report.ground import north_up

_SIDE_PX, _LEGEND_PX, _LEGEND_WIDTH_PX = 1200, 64, 900
_UNLIKELY_BGR, _FIX_BGR, _COAST_BGR = (200, 30, 220), (255, 255, 255), (0, 220, 255)
_TINT = 0.6
_SHIFT = 4  # OpenCV draws to a sixteenth of a pixel


def draw_chances(
    built: BuiltMap, sheet: Sheet, route: Route | None, spots: Sequence[Spot]
) -> NDArray:
    chances: NDArray = np.array([[spot.chance for spot in row] for row in sheet.spots], np.float32)
    zoom = max(1, _SIDE_PX // max(chances.shape))
    pixels, size_px = sheet.pixels.coarser(1 / zoom), (zoom * chances.shape[1], zoom * len(chances))
    ground = north_up(built, pixels, size_px)
    chances = cv2.resize(chances, size_px, interpolation=cv2.INTER_LINEAR)
    tint = (_TINT * (1 - chances) ** 1.5 * ground.any(-1))[..., None]
    bgr = (ground * (1 - tint) + tint * _UNLIKELY_BGR).astype(np.uint8)
    rims, _ = cv2.findContours(
        (chances < LIKELY).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    cv2.drawContours(bgr, rims, -1, _UNLIKELY_BGR, 1, cv2.LINE_AA)
    keys = [(f"a fix is unlikely from {sheet.height_m:.0f} m", _UNLIKELY_BGR)]
    if route:
        _draw_route(bgr, pixels.to_pixels(route.east_north_m), spots)
        keys += [("route, o start", _FIX_BGR), ("coasted (thick: longest)", _COAST_BGR)]
    return _with_legend(bgr, keys, pixels.pixel_m)


def _draw_route(bgr: NDArray, route_px: NDArray, spots: Sequence[Spot]) -> None:
    xy = (route_px * 2**_SHIFT).round().astype(np.int32)
    unlikely = np.array([spot.chance < LIKELY for spot in spots])
    legs = np.stack([xy, np.vstack([xy[1:], xy[-1:]])], 1)
    for drawn, colour, thickness in (
        (legs, (0, 0, 0), 5),
        (legs[~unlikely], _FIX_BGR, 2),
        (legs[unlikely], _COAST_BGR, 2),
        (legs[longest_run(unlikely)], _COAST_BGR, 7),
    ):
        cv2.polylines(bgr, list(drawn), False, colour, thickness, cv2.LINE_AA, _SHIFT)
    cv2.circle(bgr, xy[0].tolist(), 9 << _SHIFT, _FIX_BGR, 2, cv2.LINE_AA, _SHIFT)


def _with_legend(bgr: NDArray, keys: Sequence[tuple[str, tuple]], pixel_m: float) -> NDArray:
    height, width = bgr.shape[:2]
    bgr = np.pad(bgr, ((0, _LEGEND_PX), (0, max(0, _LEGEND_WIDTH_PX - width)), (0, 0)))
    bar_m = 10 ** np.floor(np.log10(400 * pixel_m))
    entries = [(text, colour, 30, 0) for text, colour in keys]
    entries.append((f"{bar_m:g} m; north is up", _FIX_BGR, round(bar_m / pixel_m), 1))
    lefts = [12, 12]
    for text, colour, length, line in entries:
        x, y, font = lefts[line], height + 24 + 28 * line, cv2.FONT_HERSHEY_SIMPLEX
        cv2.rectangle(bgr, (x, y - 9), (x + length, y - 3), colour, -1)
        cv2.putText(bgr, text, (x + length + 8, y), font, 0.55, _FIX_BGR, 1, cv2.LINE_AA)
        lefts[line] += length + 32 + cv2.getTextSize(text, font, 0.55, 1)[0][0]
    return bgr
