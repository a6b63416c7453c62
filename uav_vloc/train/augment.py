"""Training pairs: one place on two dates, changed as season, light and camera change it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.contrast import normalise_contrast

MAP_PX = 104
VIEW_PX = 80


@dataclass(frozen=True)
class Pair:
    """Network inputs for a map crop and a view inside it."""

    map_input: NDArray  # (3, MAP_PX, MAP_PX)
    view_input: NDArray  # (3, VIEW_PX, VIEW_PX)
    view_valid: NDArray  # (VIEW_PX, VIEW_PX)
    map_from_view_px: NDArray  # (2, 3)


def make_pair(dates: Sequence[NDArray], turn_deg: float, rng: np.random.Generator) -> Pair:
    """Cuts a pair from co-registered BGR images of one place."""
    first, second = rng.permutation(len(dates))[:2]
    height, width = dates[first].shape[:2]
    zoom = min(float(np.exp(rng.uniform(-0.5, 0.65))), min(height, width) / MAP_PX / 1.2)
    reach = 0.6 * MAP_PX * zoom
    centre = reach + rng.random(2) * (np.array([width, height]) - 2 * reach)
    place_from_map = _similarity(turn_deg, zoom, MAP_PX, centre)
    if rng.random() < 0.5:
        place_from_map = place_from_map @ np.array([[-1, 0, MAP_PX - 1], [0, 1, 0], [0, 0, 1]])
    map_from_view = _similarity(
        rng.normal(0, 3.5),
        float(np.exp(rng.normal(0, 0.05))),
        VIEW_PX,
        (MAP_PX - 1) / 2 + rng.uniform(-5, 5, 2),
    )
    map_bgr = _weather(_cut(dates[first], place_from_map, MAP_PX, rng), rng)
    view_bgr = _weather(_cut(dates[second], place_from_map @ map_from_view, VIEW_PX, rng), rng)
    view_valid = _rim(VIEW_PX, rng)
    return Pair(
        normalise_contrast(map_bgr, np.ones((MAP_PX, MAP_PX), bool)),
        normalise_contrast(view_bgr, view_valid),
        view_valid,
        map_from_view[:2],
    )


def _similarity(turn_deg: float, zoom: float, size_px: int, centre: NDArray) -> NDArray:
    matrix = np.eye(3)
    matrix[:2] = cv2.getRotationMatrix2D((0, 0), turn_deg, zoom)
    matrix[:2, 2] = centre - matrix[:2, :2].sum(1) * (size_px - 1) / 2
    return matrix


def _cut(bgr: NDArray, place_from_crop: NDArray, size: int, rng: np.random.Generator) -> NDArray:
    """Samples at twice the size and averages, with a small wobble that stands for parallax."""
    axis = np.arange(2 * size, dtype=np.float32) / 2 - 0.25
    wobble = rng.uniform(0, 0.9)
    x, y = (
        np.float32(a) * axis + np.float32(b) * axis[:, None] + np.float32(c)
        + wobble * _smooth_noise(2 * size, 8, rng)
        for a, b, c in place_from_crop[:2]
    )  # fmt: skip
    fine = cv2.remap(bgr, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _smooth_noise(size: int, knots: int, rng: np.random.Generator) -> NDArray:
    coarse = rng.standard_normal((knots, knots), dtype=np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _weather(bgr: NDArray, rng: np.random.Generator) -> NDArray:
    size = len(bgr)
    if rng.random() < 0.5:
        bgr = _recolour(bgr, rng)
    if rng.random() < 0.15:
        bgr = _cover(bgr, rng)
    if rng.random() < 0.25:  # the shadows of things outside the picture
        shade = np.clip((_smooth_noise(size, int(rng.integers(4, 14)), rng) - 0.7) * 6, 0, 1)
        bgr = bgr * (1 - rng.uniform(0.2, 0.6) * shade[..., None])
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)[..., None]
    saturation = 0.0 if rng.random() < 0.1 else float(np.exp(rng.normal(0.1, 0.4)))
    bgr = np.clip(grey + saturation * (bgr - grey), 0.002, 1) ** float(np.exp(rng.normal(0, 0.3)))
    if rng.random() < 0.5:  # a negative amount sharpens, as a drone's camera is sharper than a map
        bgr = bgr + rng.uniform(-1.2, 1) * (
            cv2.GaussianBlur(bgr, (0, 0), rng.uniform(0.6, 1.5)) - bgr
        )
    noise = rng.standard_normal((size, size, 1), dtype=np.float32) * rng.uniform(0, 2.5)
    return np.clip(bgr * (255 * float(np.exp(rng.uniform(-0.9, 0.25)))) + noise, 0, 255)


def _recolour(bgr: NDArray, rng: np.random.Generator) -> NDArray:
    """Gives each material a new colour, by a random smooth function of its old one."""
    waves = (rng.normal(0, 3, (3, 1)) + rng.normal(0, 9, (3, 3)) @ (np.eye(3) - 1 / 3)).astype("f")
    phase = rng.uniform(0, 2 * np.pi, (3, 1)).astype("f")
    tints = (rng.normal(0, 1, (1, 3)) + rng.normal(0, 0.4, (3, 3))) * rng.uniform(0.02, 0.13)
    return bgr + cv2.transform(np.sin(cv2.transform(bgr, np.hstack([waves, phase]))), tints)


def _cover(bgr: NDArray, rng: np.random.Generator) -> NDArray:
    """Lays snow, or a crop of any shade, on the greener or browner part of the ground."""
    hue = np.array([[-1, 1, 0]]) + rng.normal(0, 0.6) * np.array([[0, 1, -1]])
    leafy = cv2.transform(cv2.blur(bgr, (3, 3)), hue) * rng.choice([1, 1, -1])
    share = np.clip((leafy - leafy.mean()) / (leafy.std() + 1e-3) + rng.uniform(0, 1), 0, 1)
    colour = (rng.uniform(0.15, 1.0) + rng.normal(0, 0.06, 3)).astype("f")
    return bgr + (share * rng.uniform(0.3, 0.8)).astype("f")[..., None] * (colour - bgr)


def _rim(size: int, rng: np.random.Generator) -> NDArray:
    """A mask with a slanted edge, as a frame has once turned north-up."""
    angle = rng.uniform(0, 2 * np.pi)
    axis = np.arange(size) - size / 2
    return np.cos(angle) * axis + np.sin(angle) * axis[:, None] < rng.uniform(0.2, 0.8) * size
