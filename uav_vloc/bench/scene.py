"""Rasters on two dates as a test: one date is the map, and frames are rendered from the other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.places import Place
from uav_vloc.sim import blank
from uav_vloc.sim.render import CAMERA, Ground

_GRID = LocalGrid(45.0, 10.0)  # anywhere: the places are laid side by side
_SWAY_DEG = 2.0
_BLANK_EVERY = 10


@dataclass(frozen=True)
class Scene:
    mapped: Ground
    flown: Ground
    boxes_px: NDArray  # (N, 4): each place's left, top, width and height
    elsewhere: list[NDArray]  # BGR pictures of ground that is not on the map

    @classmethod
    def of(cls, places: Sequence[Place], count: int, dates: tuple[int, int] = (0, -1)) -> "Scene":
        """Maps up to `count` of the places that do not overlap. Others are off the map."""
        if any(abs(place.pixel_m / places[0].pixel_m - 1) > 0.02 for place in places):
            raise InputError(f"{places[0].paths[0].parent}: the rasters differ in pixel size")
        chosen: list[Place] = []
        elsewhere = []
        for index in np.random.default_rng(0).permutation(len(places)):
            place = places[index]
            if not any(map(place.may_overlap, chosen)):
                if len(chosen) < count:
                    chosen.append(place)
                else:
                    elsewhere.append(place.dates_bgra[dates[1]][..., :3])
        # A mirror image is as much like the map as ground can be without being on it.
        mirrored = [place.dates_bgra[dates[1]][:, ::-1, :3] for place in chosen]
        sizes_px = np.array([place.dates_bgra[0].shape[1::-1] for place in chosen])
        slot_px = sizes_px.max(0)
        columns = max(1, round(math.sqrt(len(chosen) * slot_px[1] / slot_px[0])))
        corners_px = np.stack(np.divmod(np.arange(len(chosen)), columns)[::-1], 1) * slot_px
        boxes_px = np.hstack([corners_px, sizes_px])
        mapped, flown = (
            _ground(_mosaic([p.dates_bgra[date] for p in chosen], boxes_px), places[0].pixel_m)
            for date in dates
        )
        return cls(mapped, flown, boxes_px, elsewhere + mirrored)

    @property
    def area_km2(self) -> float:
        return float(self.boxes_px[:, 2:].prod(1).sum() * self.mapped.pixels.pixel_m**2 / 1e6)

    def on_map(self, count: int, height_m: float) -> Iterator[tuple[Frame, tuple[float, float]]]:
        """Frames at any heading, each with its true latitude and longitude."""
        rng = np.random.default_rng(1)
        for index in range(count):
            yield _frame(self.flown, self.boxes_px[index % len(self.boxes_px)], height_m, rng)

    def off_map(self, count: int, height_m: float) -> Iterator[Frame]:
        """Frames of other ground, and one in ten of cloud, water or a covered lens."""
        rng = np.random.default_rng(2)
        for index, frame in enumerate(islice(self.other_ground(height_m, rng), count)):
            if index % _BLANK_EVERY == _BLANK_EVERY - 1:
                draw = (blank.cloud, blank.water, blank.covered_lens)[index % 3]
                frame = replace(frame, bgr=draw(rng))
            yield frame

    def other_ground(self, height_m: float, rng: np.random.Generator) -> Iterator[Frame]:
        while True:
            bgr = self.elsewhere[rng.integers(len(self.elsewhere))]
            ground = _ground(np.ascontiguousarray(bgr), self.mapped.pixels.pixel_m)
            yield _frame(ground, np.array([0, 0, *bgr.shape[1::-1]]), height_m, rng)[0]


def _mosaic(pictures_bgra: Sequence[NDArray], boxes_px: NDArray) -> NDArray:
    width, height = (boxes_px[:, :2] + boxes_px[:, 2:]).max(0)
    bgr = np.zeros((height, width, 3), np.uint8)
    for bgra, (x, y, width, height) in zip(pictures_bgra, boxes_px, strict=True):
        bgr[y : y + height, x : x + width] = bgra[..., :3] * (bgra[..., 3:] > 0)
    return bgr


def _ground(bgr: NDArray, pixel_m: float) -> Ground:
    height, width = bgr.shape[:2]
    return Ground(_GRID, PixelGrid(-(width // 2) * pixel_m, height // 2 * pixel_m, pixel_m), bgr)


def _frame(
    ground: Ground, box_px: NDArray, height_m: float, rng: np.random.Generator
) -> tuple[Frame, tuple[float, float]]:
    """A frame that stays inside the box: a seam between places would give its position away."""
    half_diagonal = math.hypot(CAMERA.width_px, CAMERA.height_px) / 2 / CAMERA.fx_px
    reach_m = height_m * math.tan(math.atan(half_diagonal) + math.radians(1.5 * _SWAY_DEG))
    reach_px = reach_m / ground.pixels.pixel_m
    if 2 * reach_px > box_px[2:].min():
        highest_m = height_m * box_px[2:].min() / 2 / reach_px
        raise InputError(
            f"--height {height_m:g}: a frame fits these rasters up to {highest_m:.0f} m"
        )
    xy = rng.uniform(box_px[:2] + reach_px, box_px[:2] + box_px[2:] - reach_px)
    east_m, north_m = ground.pixels.to_east_north_m(xy)
    roll_deg, pitch_deg = rng.uniform(-_SWAY_DEG, _SWAY_DEG, 2)
    attitude_deg = (roll_deg, pitch_deg, rng.uniform(0, 360))
    frame = ground.frame(np.array([east_m, north_m, height_m]), attitude_deg, None, rng)
    return frame, _GRID.to_lat_lon_deg(east_m, north_m)
