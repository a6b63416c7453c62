"""Generated farmland on two dates, since real pairs of open fields are scarce.

Tracks, hedges, soil and some boundaries last. Crops, furrows and the other boundaries do not.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.train.augment import smooth_noise

_SIDE_PX = 192
_XY = np.dstack(np.meshgrid(np.arange(_SIDE_PX), np.arange(_SIDE_PX))).astype(np.float32)
_GREEN_BGR, _BARE_BGR = np.array([0.8, 1.15, 0.85]), np.array([0.8, 1.0, 1.15])
_REAL_SHARE = 0.15  # of the blocks, which show the real ground
_LASTING = 0.85  # the share of tracks and trees that are there on a given date


def draw_fields(real_dates: Sequence[NDArray], rng: np.random.Generator) -> list[NDArray]:
    """Two BGR dates, laid over most of a crop of a real place."""
    crop = np.ix_(*((rng.integers(n) + np.arange(_SIDE_PX)) % n for n in real_dates[0].shape[:2]))
    chosen = rng.permutation(len(real_dates))[:2]
    dates = [real_dates[index][crop].astype(np.float32) for index in chosen]
    bearing_rad = rng.uniform(0, np.pi)
    blocks, borders = _blocks(bearing_rad, rng)
    soil = _mottle(rng)
    for block in np.unique(blocks):
        if rng.random() > _REAL_SHARE:
            inside = blocks == block
            for date, crops in zip(dates, _strips(bearing_rad, soil, rng), strict=True):
                date[inside] = crops[inside]
    trees_xy = [rng.uniform(0, _SIDE_PX, (rng.geometric(0.15) - 1, 2))]
    for distance in borders:
        if rng.random() < 0.55:
            _lay_track(dates, distance, rng)
        if rng.random() < 0.4:
            row = (np.abs(distance - rng.normal(0, 2)) < rng.uniform(1, 4)) & (
                _noise(12, rng) + rng.normal(0, 0.8) > 0
            )
            trees_xy.append(_XY[row & (rng.random(row.shape) < rng.uniform(0.02, 0.15))])
    _plant(dates, np.concatenate(trees_xy), rng)
    blurred = (cv2.GaussianBlur(date, (0, 0), rng.uniform(0.4, 0.7)) for date in dates)
    return [np.clip(date, 1, 255).astype(np.uint8) for date in blurred]


def _blocks(bearing_rad: float, rng: np.random.Generator) -> tuple[NDArray, list[NDArray]]:
    """Each pixel's block, and for each border the signed distance from it where it runs."""
    blocks, borders = np.zeros((_SIDE_PX, _SIDE_PX), int), []
    for block in range(1, rng.integers(3, 10)):
        y, x = rng.integers(_SIDE_PX, size=2)
        distance = _across(bearing_rad, rng) + rng.exponential(1.0) * _noise(60, rng)
        distance -= distance[y, x]
        inside = blocks == blocks[y, x]
        blocks[inside & (distance > 0)] = block
        borders.append(np.where(inside, distance, np.inf))
    return blocks, borders


def _strips(bearing_rad: float, soil: NDArray, rng: np.random.Generator) -> Iterator[NDArray]:
    """One block's crops on each date."""
    across = _across(bearing_rad, rng)
    across -= across.min()
    width_px = np.exp(rng.uniform(np.log(7), np.log(200)))
    edges = np.cumsum(width_px * rng.lognormal(0, 0.6, 80))
    kept, soil_gain = rng.uniform(0.4, 0.95), rng.uniform(0.01, 0.07)
    for _ in range(2):
        new = np.cumsum(rng.exponential(5 * width_px, 10))
        today = np.sort([*edges[rng.random(len(edges)) < kept] + rng.normal(0, 0.5), *new])
        strip, count = np.searchsorted(today, across), (len(today) + 1, 1)
        green = rng.random(count)
        level = rng.uniform(85, 150) * rng.lognormal(0, rng.uniform(0.05, 0.3), count)
        colour = level * (green * _GREEN_BGR + (1 - green) * _BARE_BGR)
        worked = across if rng.random() < 0.85 else _across(bearing_rad, rng)
        passes = np.arange(-4 * _SIDE_PX, 4 * _SIDE_PX, rng.uniform(1.5, 6))
        furrows = np.interp(worked, passes, rng.standard_normal(len(passes)))
        shade = 1 + rng.uniform(0.005, 0.03) * rng.standard_normal(across.shape)
        for pattern, gains in (
            (soil, soil_gain * rng.normal(0.8, 0.6, count)),
            (_mottle(rng), rng.exponential(0.025, count)),
            (furrows * (1 + 0.4 * _noise(30, rng)), rng.exponential(0.025, count)),
        ):
            shade += pattern * gains[strip, 0]
        yield colour[strip] * shade[..., None]


def _lay_track(dates: Sequence[NDArray], distance: NDArray, rng: np.random.Generator) -> None:
    half_px, light = rng.uniform(0.6, 2.2), rng.random() < 0.7  # a dark one is a ditch or a verge
    wear = _noise(10, rng)
    for date in dates:
        if rng.random() < _LASTING:
            cover = np.clip(half_px * (1 + 0.2 * wear) + 0.5 - np.abs(distance), 0, 1)
            cover *= np.clip(rng.uniform(0.3, 1) + 0.15 * (wear + _noise(10, rng)), 0, 1)
            bgr = rng.uniform(150, 220) * _BARE_BGR if light else rng.uniform(50, 100) * _GREEN_BGR
            date += cover[..., None] * (bgr - date)


def _plant(dates: Sequence[NDArray], trees_xy: NDArray, rng: np.random.Generator) -> None:
    radii_px = rng.uniform(1, 3.5, len(trees_xy))
    for date in dates:
        standing = rng.random(len(trees_xy)) < _LASTING
        growth, sun, leaves = rng.uniform(0.75, 1.3), rng.normal(0, 0.7, 2), rng.uniform(55, 100)
        for lean, level in ((sun, 35), (0, leaves)):
            for xy, radius_px in zip(trees_xy[standing], growth * radii_px[standing], strict=True):
                bgr = (level * rng.lognormal(0, 0.15) * _GREEN_BGR).tolist()
                centre = (4 * (xy + lean * radius_px)).astype(int).tolist()
                cv2.circle(date, centre, int(4 * radius_px), bgr, -1, shift=2)


def _across(bearing_rad: float, rng: np.random.Generator) -> NDArray:
    """Distance across lines that mostly follow the land's grain, or cross it squarely."""
    angle = bearing_rad + rng.integers(2) * np.pi / 2 + rng.normal(0, rng.choice([0.02, 0.1, 0.6]))
    return _XY @ np.array([np.cos(angle), np.sin(angle)])


def _mottle(rng: np.random.Generator) -> NDArray:
    return _noise(40, rng) + 0.6 * _noise(14, rng) + rng.uniform(0.1, 0.5) * _noise(5, rng)


def _noise(grain_px: int, rng: np.random.Generator) -> NDArray:
    return smooth_noise(_SIDE_PX, _SIDE_PX // grain_px, rng)
