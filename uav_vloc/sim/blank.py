"""Frames that show no ground."""

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.sim.render import CAMERA


def cloud(rng: np.random.Generator) -> NDArray[np.uint8]:
    return _mottled((225, 222, 220), {3: 14, 8: 6, 24: rng.uniform(0, 3)}, rng)


def water(rng: np.random.Generator) -> NDArray[np.uint8]:
    return _mottled((105, 80, 45), {4: 5, 60: rng.uniform(0, 8), 240: rng.uniform(2, 12)}, rng)


def covered_lens(rng: np.random.Generator) -> NDArray[np.uint8]:
    return _mottled((8, 8, 8), {2: 2, CAMERA.height_px: 3}, rng)


def _mottled(
    bgr: tuple[int, int, int], levels_by_knots: dict[int, float], rng: np.random.Generator
) -> NDArray[np.uint8]:
    size = (CAMERA.width_px, CAMERA.height_px)
    shade = np.zeros(size[::-1], np.float32)
    for knots, levels in levels_by_knots.items():
        coarse = rng.standard_normal((knots, knots), np.float32)
        shade += levels * cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    return np.clip(shade[..., None] + np.array(bgr, np.float32), 0, 255).astype(np.uint8)
