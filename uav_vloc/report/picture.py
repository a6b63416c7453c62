"""Pictures of answers on the map."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.files import replacing
from uav_vloc.localize.types import Fix, Refusal
from uav_vloc.maps.built import BuiltMap
from uav_vloc.report.ground import north_up, square_about
from uav_vloc.report.score import ELLIPSE_95, Row, Score

_TRACK_PX, _MATCH_PX = 1200, 480
_FIX_BGR, _TRUTH_BGR, _REFUSAL_BGR = (0, 230, 255), (255, 255, 255), (80, 80, 255)
_SHIFT = 4  # OpenCV draws to a sixteenth of a pixel


class _Canvas:
    """A square of the map round some points (N, 2), or all of the map if there are none."""

    def __init__(self, built: BuiltMap, east_north_m: NDArray, side_px: int) -> None:
        finest = built.levels[0]
        if not len(east_north_m):
            east_north_m = built.extent_m
        side_m = max(1.3 * np.ptp(east_north_m, axis=0).max(), 150 * finest.pixels.pixel_m)
        middle_m = (east_north_m.min(0) + east_north_m.max(0)) / 2
        self._pixels = square_about(middle_m, side_m, side_px)
        self.bgr = north_up(built, self._pixels, (side_px, side_px))

    def line(self, east_north_m: NDArray, bgr: tuple[int, int, int], *, closed: bool) -> None:
        xy = np.clip(self._pixels.to_pixels(east_north_m), -1e6, 1e6) * 2**_SHIFT
        cv2.polylines(self.bgr, [xy.round().astype(np.int32)], closed, bgr, 2, cv2.LINE_AA, _SHIFT)

    def ellipse(self, fix: Fix) -> None:
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        root = np.linalg.cholesky(ELLIPSE_95 * fix.covariance_enu_m2[:2, :2])
        ring_m = np.stack([np.cos(angles), np.sin(angles)], 1) @ root.T
        self.line(np.add(ring_m, (fix.east_m, fix.north_m)), _FIX_BGR, closed=True)


def draw_track(built: BuiltMap, rows: Sequence[Row], score: Score) -> NDArray:
    """The 95% ellipses of some of a run's rows, over the true path if it is known."""
    fixes = [row.answer for row in rows if isinstance(row.answer, Fix)]
    canvas = _Canvas(built, np.array([(fix.east_m, fix.north_m) for fix in fixes]), _TRACK_PX)
    truths = [row.truth_lat_lon_deg for row in rows if row.truth_lat_lon_deg]
    if truths:
        path_m = np.array([built.grid.to_east_north_m(*truth) for truth in truths])
        canvas.line(path_m, _TRUTH_BGR, closed=False)
        _caption(canvas.bgr, "true path", _TRUTH_BGR, 1)
    for fix in fixes:
        canvas.ellipse(fix)
    _caption(canvas.bgr, f"{score.fixes} of {score.frames} frames fixed (95% ellipses)", _FIX_BGR)
    return canvas.bgr


def draw_match(built: BuiltMap, frame_bgr: NDArray, answer: Fix | Refusal) -> NDArray:
    """The frame, and beside it the ground that it was matched to, or the reason for no fix."""
    if isinstance(answer, Refusal):
        canvas = _Canvas(built, np.empty((0, 2)), _MATCH_PX)
        _caption(canvas.bgr, f"no fix: {answer.value}", _REFUSAL_BGR)
    else:
        outline_m = answer.footprint_east_north_m
        canvas = _Canvas(built, np.vstack([outline_m, (answer.east_m, answer.north_m)]), _MATCH_PX)
        canvas.line(outline_m, _TRUTH_BGR, closed=True)
        canvas.ellipse(answer)
        _caption(canvas.bgr, f"{answer.lat_deg:.6f}, {answer.lon_deg:.6f}", _FIX_BGR)
    height, width = frame_bgr.shape[:2]
    size = (int(np.clip(_MATCH_PX * width / height, 1, 3 * _MATCH_PX)), _MATCH_PX)
    return np.hstack([cv2.resize(frame_bgr, size), canvas.bgr])


def write_picture(path: Path, bgr: NDArray) -> None:
    with replacing(path) as draft:
        draft.write_bytes(cv2.imencode(path.suffix, bgr)[1].tobytes())


def _caption(image: NDArray, text: str, bgr: tuple[int, int, int], line: int = 0) -> None:
    for colour, thickness in (((0, 0, 0), 5), (bgr, 2)):
        origin = (12, 30 + 30 * line)
        cv2.putText(
            image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, thickness, cv2.LINE_AA
        )
