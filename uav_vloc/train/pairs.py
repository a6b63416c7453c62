"""One training pair for the tracker: a crop centred on a target, and a crop to find it in."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from uav_vloc.nets.anchors import Layout, middle_px
from uav_vloc.track.boxes import Box, crop, overlap
from uav_vloc.train.figures import rotation
from uav_vloc.train.sprites import Light, Sprite, bounds, ground_patch, new_sprite, paste
from uav_vloc.train.stock import Stock, centre_of

_SHIFT = 0.5  # of the template's side: the paper's 64 px
_ABSENT = 0.2  # the share of pairs whose target is hidden or elsewhere


class Pair(NamedTuple):
    reference: NDArray  # (S, S, 3) RGB
    search: NDArray
    box_px: NDArray  # centre from the search crop's middle, width, height
    present: bool


class _Placing(NamedTuple):
    offset_px: NDArray  # of the target from the crop's middle
    zoom: float


def make_pair(stock: Stock, layout: Layout, rng: Generator) -> Pair:
    reach_px = _SHIFT * layout.template_px * rng.choice([0.3, 1])
    placings = (
        _Placing(rng.normal(0, layout.template_px / 80, 2), np.exp(rng.normal(0, 0.05))),
        _Placing(rng.uniform(-reach_px, reach_px, 2), np.exp(rng.normal(0, 0.15))),
    )
    present = rng.random() > _ABSENT
    elsewhere = not present and rng.random() < 0.6
    kind = (_real, _pasted, _ground)[rng.choice(3, p=(0.42, 0.5, 0.08))]
    reference, search, size_px = kind(stock, layout, placings, elsewhere, rng)
    offset_px = placings[1].offset_px
    if not (present or elsewhere):
        _cover(search, _centre_px(layout, placings[1]), size_px, stock, True, rng)
    elif rng.random() < 0.2:
        _cover(search, _centre_px(layout, placings[1]), size_px, stock, False, rng)
    colouring, coarseness = _colouring(rng), np.exp(max(0, rng.normal(-0.1, 0.7)))
    reference, search = (
        _degraded(each, colouring, coarseness, rng) for each in (reference, search)
    )
    return Pair(reference, search, np.array([*offset_px, *size_px], np.float32), present)


def _real(
    stock: Stock, layout: Layout, placings: tuple[_Placing, ...], elsewhere: bool, rng: Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """Two shots of one target, with strangers pasted beside it."""
    shots = stock.shots[rng.integers(len(stock.shots))]
    first, gap = int(rng.integers(len(shots))), int(rng.choice([15, 60, 300]))
    pair = [shots[first], shots[rng.integers(max(0, first - gap), min(len(shots), first + gap))]]
    if elsewhere:  # another target, where this one should be
        others = stock.shots[rng.integers(len(stock.shots))]
        pair[1] = others[rng.integers(len(others))]
    shape = np.diag([rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.15)), 1])
    if rng.random() < 0.2:
        shape = rotation(rng.integers(4) * np.pi / 2) @ shape
    light, scenes = Light.random(rng), []
    for shot, placing in zip(pair, placings, strict=True):
        linear = np.diag([np.exp(rng.normal(0, 0.08)) * (-1 if rng.random() < 0.1 else 1), 1])
        linear = linear @ shape
        linear *= placing.zoom / layout.step_px(np.abs(linear) @ shot.size_px)
        size_px = np.abs(linear) @ shot.size_px
        steps = np.linalg.inv(rotation(rng.normal(0, 0.04)) @ linear)
        scene = crop(shot.bgr, centre_of(shot) - steps @ placing.offset_px, steps, layout.search_px)
        target = Box.around(_centre_px(layout, placing), size_px)
        for _ in range(rng.choice(3, p=(0.5, 0.3, 0.2))):
            _stranger(scene, new_sprite(stock, rng), target, np.eye(2), light, 0.1, rng)
        scenes.append(scene)
    if elsewhere:  # two sequences may show one target
        scenes[1] = np.ascontiguousarray(scenes[1][..., rng.permutation(3)])
        if others is shots:
            _cover(scenes[1], target.centre_px, size_px, stock, True, rng)
    return scenes[0], scenes[1], size_px


def _pasted(
    stock: Stock, layout: Layout, placings: tuple[_Placing, ...], elsewhere: bool, rng: Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """A sprite among look-alikes, on ground that has moved under it."""
    sprite, light = new_sprite(stock, rng), Light.random(rng)
    crowd = [
        sprite.look_alike(rng) if rng.random() < 0.6 else new_sprite(stock, rng)
        for _ in range(rng.choice(5, p=(0.25, 0.25, 0.2, 0.15, 0.15)))
    ]
    turn = rotation(rng.uniform(0, 2 * np.pi) if rng.random() < 0.3 else 0)
    shape = turn @ np.diag([rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.2)), 1])
    side_px = round(1.5 * layout.search_px)
    ground = ground_patch(stock, round(side_px * rng.uniform(0.3, 1.5)), rng)
    scenes: list[NDArray] = []
    for placing in placings:
        if rng.random() < 0.2:
            ground = ground_patch(stock, round(side_px * rng.uniform(0.3, 1.5)), rng)
        step_px = min(ground.shape[:2]) / side_px
        centre_px = np.array(ground.shape[1::-1]) * rng.uniform(0.34, 0.66, 2)
        scene = crop(ground, centre_px, step_px, layout.search_px)
        bgra = sprite.draw(rng)
        linear = rotation(rng.normal(0, 0.2)) @ np.diag([np.exp(rng.normal(0, 0.15)), 1]) @ shape
        extent_px = bounds(bgra, linear).size_px
        gain = placing.zoom / layout.step_px(extent_px)
        target = Box.around(_centre_px(layout, placing), extent_px * gain)
        for other in crowd:
            _stranger(scene, other, target, shape, light, 0.35, rng)
        if not (elsewhere and scenes):
            paste(scene, bgra, target.centre_px, linear * gain, light)
        elif rng.random() < 0.6:
            paste(scene, sprite.look_alike(rng).draw(rng), target.centre_px, linear * gain, light)
        scenes.append(scene)
    return scenes[0], scenes[1], target.size_px


def _ground(
    stock: Stock, layout: Layout, placings: tuple[_Placing, ...], elsewhere: bool, rng: Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """A piece of ground, as a roof or a field is: the best textured of a few."""
    side_px = round(layout.search_px * rng.uniform(0.8, 2.5))
    scenes: list[NDArray] = []
    ratio = np.exp(rng.normal(0, 0.25))
    for placing in placings:
        if elsewhere or not scenes:
            patches = [ground_patch(stock, side_px, rng) for _ in range(4)]
            ground = max(patches, key=lambda p: np.array_split(p[::4, ::4], 5)[2].std())
            extent_px = min(ground.shape[:2]) / 6 * np.array([ratio, 1 / ratio])
        linear = np.diag([np.exp(rng.normal(0, 0.1)), 1])
        linear *= placing.zoom / layout.step_px(linear @ extent_px)
        steps = np.linalg.inv(rotation(rng.normal(0, 0.06)) @ linear)
        centre_px = np.array(ground.shape[1::-1]) / 2 - steps @ placing.offset_px
        scenes.append(crop(ground, centre_px, steps, layout.search_px))
    return scenes[0], scenes[1], linear @ extent_px


def _centre_px(layout: Layout, placing: _Placing) -> NDArray:
    return middle_px(layout.search_px) + 0.5 + placing.offset_px


def _stranger(
    scene: NDArray,
    sprite: Sprite,
    target: Box,
    shape: NDArray,
    light: Light,
    most_overlap: float,
    rng: Generator,
) -> None:
    bgra = sprite.draw(rng)
    centre_px = target.centre_px + rng.normal(0, len(scene) / 4, 2)
    gain = max(target.size_px) / max(bgra.shape[:2]) * np.exp(rng.normal(0, 0.2))
    size_px = gain * np.abs(shape) @ bgra.shape[1::-1]
    if overlap(Box.around(centre_px, size_px), target) < most_overlap:
        paste(scene, bgra, centre_px, gain * shape, light)


def _cover(
    scene: NDArray, centre_px: NDArray, size_px: NDArray, stock: Stock, whole: bool, rng: Generator
) -> None:
    """Hides the target behind a piece of ground or a plain thing: all of it, or under half."""
    side_px = len(scene)
    cover = cv2.resize(ground_patch(stock, int(rng.integers(40, 200)), rng), (side_px, side_px))
    if rng.random() < 0.3:
        cover = cv2.convertScaleAbs(cover, None, rng.uniform(0, 0.3), rng.uniform(0, 200))
    half_px = size_px / 2 * rng.uniform(1.05, 2.5, 2)
    if whole:
        shift_px = (half_px - size_px / 2) * rng.uniform(-1.1, 1.1, 2)
    else:
        axis, shift_px = rng.integers(2), np.zeros(2)
        shift_px[axis] = rng.choice([-1, 1]) * (half_px + size_px * rng.uniform(0.05, 0.4))[axis]
    ring = np.array([[-1, -1], [0, -1], [1, -1], [1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0]])
    ragged = 1 + rng.uniform(0, rng.choice([0, 0.4 if whole else 0.1]), (8, 1))
    mask: NDArray = np.zeros((side_px, side_px), np.float32)
    cv2.fillPoly(mask, [(centre_px + shift_px + ring * half_px * ragged).astype(np.int32)], (1,))
    mask = cv2.GaussianBlur(mask, (5, 5), rng.uniform(0.4, 2))
    scene[:] = cv2.blendLinear(cover, scene, mask, 1 - mask)


def _colouring(rng: Generator) -> NDArray:
    """A 3 x 3 change of colours that both crops share. It also turns BGR into RGB."""
    order = rng.permutation(3) if rng.random() < 0.4 else [2, 1, 0]
    saturation = 0 if rng.random() < 0.04 else np.exp(rng.normal(0, 0.3))
    mix = saturation * np.eye(3)[order] + (1 - saturation) / 3 + rng.normal(0, 0.04, (3, 3))
    return mix * np.exp(rng.normal(-0.1, 0.25))


def _degraded(bgr: NDArray, colouring: NDArray, coarseness: float, rng: Generator) -> NDArray:
    """As a camera would give it: other light, fewer pixels, motion blur, compression."""
    side_px = len(bgr)
    small_px = round(side_px / np.clip(coarseness * np.exp(rng.normal(0, 0.25)), 1, 5))
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.025, (3, 1)))
    image = cv2.transform(bgr, np.column_stack([colouring * gains, np.full(3, rng.normal(5, 10))]))
    if rng.random() < 0.15:
        image = cv2.blur(image, rng.permutation([1, int(rng.choice([3, 5, 7]))]).tolist())
    image = cv2.resize(image, (small_px, small_px), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return cv2.resize(image, (side_px, side_px))
