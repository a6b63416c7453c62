"""A level's descriptors, computed in overlapping windows."""

import numpy as np

from uav_vloc.maps.disk import DiskArray, windows
from uav_vloc.maps.plan import MIN_SIDE_PX
from uav_vloc.maps.work import Work
from uav_vloc.matching.correlation import POOL, pooled
from uav_vloc.nets.extractor import REACH_PX, Extractor
from uav_vloc.nets.layers import CELL_PX

WINDOW_PX = 1024
_COARSE_PX = POOL * CELL_PX


def channel_count(extractor: Extractor) -> int:
    shape = (MIN_SIDE_PX, MIN_SIDE_PX)
    return extractor.embed(np.zeros((*shape, 3), np.uint8), np.ones(shape, bool)).shape[-1]


def describe(
    bgra: DiskArray, out: DiskArray, coarse: DiskArray, extractor: Extractor, work: Work
) -> None:
    """Gives what one pass over the whole level would: each window has all that its cells feel."""
    reach_px = _reach_px(extractor) if max(bgra.shape) > WINDOW_PX else 0

    def job(rows: slice, columns: slice) -> None:
        height, width = rows.stop - rows.start, columns.stop - columns.start
        top, left = min(rows.start, reach_px), min(columns.start, reach_px)
        window = bgra.read(
            slice(rows.start - top, rows.stop + reach_px),
            slice(columns.start - left, columns.stop + reach_px),
        )
        valid = window[..., 3] > 0
        if valid[top : top + height, left : left + width].any():
            cells = extractor.embed(window[..., :3], valid)[top // CELL_PX :, left // CELL_PX :]
            core = cells[: height // CELL_PX, : width // CELL_PX]
            out.write(rows.start // CELL_PX, columns.start // CELL_PX, core)
            coarse.write(rows.start // _COARSE_PX, columns.start // _COARSE_PX, pooled(core))

    side_px = (WINDOW_PX - 2 * reach_px) // _COARSE_PX * _COARSE_PX
    for part in work.pending(windows(bgra.shape, side_px)):
        work.submit(job, *part)


def _reach_px(extractor: Extractor) -> int:
    """How far above a change in noise the cells change. Most networks need half of REACH_PX."""
    noise = np.random.default_rng(0).integers(0, 256, (2 * REACH_PX, REACH_PX, 3), np.uint8)
    changed = np.concatenate([noise[:REACH_PX], noise[REACH_PX:] // 8])
    valid = np.ones(noise.shape[:2], bool)
    felt = (extractor.embed(noise, valid) != extractor.embed(changed, valid)).any(axis=(1, 2))
    return max(0, REACH_PX - CELL_PX * int(felt.argmax()))
