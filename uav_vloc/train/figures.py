"""Drawn stand-ins for what a drone follows most: people, and vehicles or buildings that turn."""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

SIDE_PX = 72
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_FACES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


@dataclass(frozen=True)
class Painted:
    colours: NDArray  # (N, 3)
    texture: NDArray  # grey levels about 128

    def look_alike(self, rng: Generator) -> "Painted":
        return replace(self, colours=palette(len(self.colours), rng))

    def draw(self, rng: Generator) -> NDArray:
        """BGRA, in a pose of its own at each call."""
        points, colours = self._polygons(rng)
        points = points - points.min((0, 1))
        points_px = 2 + points * (SIDE_PX - 5) / points.max()
        bgr = np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)
        alpha = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
        for polygon, colour in zip(points_px.astype(np.int32), colours.tolist(), strict=True):
            cv2.fillPoly(bgr, [polygon], colour)
            cv2.polylines(bgr, [polygon], True, colour, 2)  # so that its soft rim is not black
            cv2.fillPoly(alpha, [polygon], (255,))
        return np.dstack([cv2.addWeighted(bgr, 1, self.texture, 1, -128), alpha])

    def _polygons(self, rng: Generator) -> tuple[NDArray, NDArray]:
        """(N, corners, 2) from back to front, and their colours."""
        raise NotImplementedError


@dataclass(frozen=True)
class Blob(Painted):
    """Jointed, and like nothing in particular."""

    centres: NDArray  # (N, 1, 2), of its parts; the first is the body
    outlines: NDArray  # (N, 12, 2)
    looseness: float

    @classmethod
    def random(cls, texture: NDArray, rng: Generator) -> "Blob":
        count = int(rng.integers(1, 9))
        radii = np.exp(rng.uniform(-2.3, -0.3, (count, 1, 2)))
        radii[0] = np.exp(rng.uniform(-1, 0, 2))
        around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        round_ = np.stack([np.cos(around), np.sin(around)], 1)
        squared = np.clip(round_ * rng.choice([1, 1.3, 2], (count, 1, 1)), -1, 1)
        outlines = radii * squared * (1 + rng.normal(0, rng.choice([0, 0.15]), (count, 12, 1)))
        turns = np.stack([rotation(angle) for angle in rng.normal(0, rng.choice([0, 0.8]), count)])
        centres = radii[0] * rng.uniform(-1, 1, (count, 1, 2))
        centres[0] = 0
        return cls(palette(count, rng), texture, centres, outlines @ turns, rng.uniform(0, 0.2))

    def _polygons(self, rng: Generator) -> tuple[NDArray, NDArray]:
        count = len(self.centres)
        bends = np.eye(2) + rng.normal(0, self.looseness, (count, 2, 2))
        shifts = rng.normal(0, self.looseness / 2, (count, 1, 2))
        return self.outlines @ bends + self.centres + shifts, self.colours


@dataclass(frozen=True)
class Person(Painted):
    """Its colours are hair, skin, shirt, trousers and shoes."""

    girth: float
    stride_rad: float
    bare: tuple[bool, bool]  # forearms, shins

    @classmethod
    def random(cls, texture: NDArray, rng: Generator) -> "Person":
        colours = np.concatenate([palette(1, rng) for _ in range(5)])
        colours[0] *= 0.4
        colours[1] = np.array([140, 165, 210]) * rng.uniform(0.35, 1.1)
        bare = rng.random() < 0.6, rng.random() < 0.3
        return cls(colours, texture, rng.uniform(0.8, 1.5), rng.uniform(0.1, 0.5), bare)

    def _polygons(self, rng: Generator) -> tuple[NDArray, NDArray]:
        facing, lean = rng.uniform(0.3, 1), rng.normal(0, 0.05)
        bones = []  # top, bottom, half width, colour
        limbs = (
            (0.0, 0.05, 0.24, 0.045, (3, 1 if self.bare[1] else 3, 4)),
            (-0.3, 0.11, 0.16, 0.027, (2, 1 if self.bare[0] else 2, 1)),
        )
        for (height, apart, length, width, colours), side in product(limbs, (-1, 1)):
            joint = np.array([side * apart * facing * self.girth - lean * height, height])
            angle = rng.normal(0, self.stride_rad)
            for colour, share in zip(colours, (1, 0.9, 0.2), strict=True):
                end = joint + length * share * np.array([np.sin(angle), np.cos(angle)])
                bones.append((joint, end, width * self.girth * max(share, 0.7), colour))
                joint, angle = end, angle + rng.normal(0, self.stride_rad / 2)
        spine = np.array([-lean, 1])
        chest = (0.06 + 0.045 * facing) * self.girth
        bones.append((-0.33 * spine, 0.03 * spine, chest, 2))
        bones += [(-0.43 * spine, -0.33 * spine, 0.04, 1), (-0.47 * spine, -0.4 * spine, 0.045, 0)]
        tops, bottoms, widths, colour_numbers = map(np.array, zip(*bones, strict=True))
        across = (bottoms - tops)[:, ::-1] * (1, -1)
        across *= (widths / np.linalg.norm(across, axis=1))[:, None]
        corners = np.stack([tops - across, tops + across, bottoms + across, bottoms - across], 1)
        return corners, self.colours[colour_numbers] * rng.uniform(0.8, 1.1, (len(bones), 1))


@dataclass(frozen=True)
class Solid(Painted):
    """Blocks piled on one another, seen from above at a slant."""

    blocks: NDArray  # (N, 8, 3) corners, from the lowest block up
    heading_rad: float
    slant_rad: float

    @classmethod
    def random(cls, texture: NDArray, rng: Generator) -> "Solid":
        half = np.array([1, rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.35)])
        middle, blocks = np.zeros(3), []
        for _ in range(rng.integers(1, 5)):
            taper = 1 - rng.uniform(0, 0.3) * (_CORNERS[:, 2:] > 0) * (1, 0.5, 0)
            blocks.append(middle + _CORNERS * half * taper)
            upper = half * rng.uniform((0.4, 0.75, 0.3), (1, 1, 1.3))
            middle += rng.uniform(-1, 1) * (half - upper)[0], 0, (half + upper)[2]
            half = upper
        view = rng.uniform(0, 2 * np.pi), rng.uniform(0.1, 1.4)
        return cls(palette(2 * len(blocks), rng), texture, np.array(blocks), *view)

    def _polygons(self, rng: Generator) -> tuple[NDArray, NDArray]:
        turn = rotation(self.heading_rad + rng.normal(0, 0.45))
        slant = np.clip(self.slant_rad + rng.normal(0, 0.12), 0, 1.5)
        x, y = np.moveaxis(self.blocks[..., :2] @ turn, -1, 0)
        faces = np.stack([x, -y * np.cos(slant) - self.blocks[..., 2] * np.sin(slant)], -1)
        faces = faces[:, _FACES]
        one, other = faces[:, :, 2] - faces[:, :, 0], faces[:, :, 3] - faces[:, :, 1]
        shown = one[..., 0] * other[..., 1] < one[..., 1] * other[..., 0]
        colours = self.colours.reshape(-1, 2, 3)[:, [0, 0, 0, 0, 0, 1]]
        return faces[shown], (colours * np.array([0.5, 0.85, 0.65, 0.75, 1, 1])[:, None])[shown]


def rotation(angle_rad: float) -> NDArray:
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.array([[cos, -sin], [sin, cos]])


def palette(count: int, rng: Generator) -> NDArray:
    """Mostly dull, as things outdoors are."""
    few = rng.uniform(10, 245, (3, 1)) + rng.normal(0, rng.choice([8, 25, 60]), (3, 3))
    return np.clip(few[rng.integers(3, size=count)] + rng.normal(0, 8, (count, 1)), 0, 255)
