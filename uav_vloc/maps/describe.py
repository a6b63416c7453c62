"""A level's descriptors, computed in overlapping windows."""

import numpy as np

from uav_vloc.maps.disk import DiskArray, windows
from uav_vloc.maps.imagery import Advance
from uav_vloc.maps.plan import MIN_SIDE_PX
from uav_vloc.nets.extractor import REACH_PX, Extractor
from uav_vloc.nets.layers import CELL_PX

WINDOW_PX = 1024


def channel_count(extractor: Extractor) -> int:
    shape = (MIN_SIDE_PX, MIN_SIDE_PX)
    return extractor.embed(np.zeros((*shape, 3), np.uint8), np.ones(shape, bool)).shape[-1]


def describe(bgra: DiskArray, out: DiskArray, extractor: Extractor, advance: Advance) -> None:
    """Gives what one pass over the whole level would: each window has all that its cells feel."""
    side_px = WINDOW_PX if max(bgra.shape) <= WINDOW_PX else WINDOW_PX - 2 * REACH_PX
    for rows, columns in windows(bgra.shape, side_px):
        height, width = rows.stop - rows.start, columns.stop - columns.start
        top, left = min(rows.start, REACH_PX), min(columns.start, REACH_PX)
        window = bgra.read(
            slice(rows.start - top, rows.stop + REACH_PX),
            slice(columns.start - left, columns.stop + REACH_PX),
        )
        valid = window[..., 3] > 0
        if valid[top : top + height, left : left + width].any():
            cells = extractor.embed(window[..., :3], valid)[top // CELL_PX :, left // CELL_PX :]
            core = cells[: height // CELL_PX, : width // CELL_PX]
            out.write(rows.start // CELL_PX, columns.start // CELL_PX, core)
        advance(height * width)
