"""Made-up targets: cut-outs of real ones in new colours, and drawn figures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from uav_vloc.track.boxes import Box
from uav_vloc.train.figures import SIDE_PX, Blob, Painted, Person, Solid
from uav_vloc.train.stock import Stock


@dataclass(frozen=True)
class Cutout:
    views: list[NDArray]
    colouring: NDArray  # (3, 4)

    def draw(self, rng: Generator) -> NDArray:
        """BGRA, in a pose of its own at each call."""
        bgra = self.views[rng.integers(len(self.views))]
        return np.dstack([cv2.transform(bgra[..., :3], self.colouring), bgra[..., 3]])

    def look_alike(self, rng: Generator) -> "Cutout":
        return replace(self, colouring=_recolouring(rng))


Sprite = Cutout | Painted


def new_sprite(stock: Stock, rng: Generator) -> Sprite:
    if stock.cutouts and rng.random() < 0.35:
        views = stock.cutouts[rng.integers(len(stock.cutouts))]
        first = int(rng.integers(len(views)))
        return Cutout(views[max(0, first - 6) : first + 7], _recolouring(rng))
    patch = ground_patch(stock, round(SIDE_PX * rng.uniform(0.5, 2)), rng)
    patch, gain = cv2.resize(patch, (SIDE_PX, SIDE_PX)), rng.uniform(0.15, 1.1)
    texture = cv2.addWeighted(patch, gain, patch, 0, 128 - gain * float(patch.mean()))
    return (Blob.random, Person.random, Solid.random)[rng.integers(3)](texture, rng)


@dataclass(frozen=True)
class Light:
    shade: float = 0.0  # how dark a shadow is
    shadow_xy: tuple[float, float] = (0.0, 1.0)
    blur_px: float = 0.5

    @classmethod
    def random(cls, rng: Generator) -> "Light":
        shade = rng.uniform(0.2, 0.75) * (rng.random() < 0.5)
        shadow_xy = rng.normal(0, 0.7), rng.choice([-1, 1]) * rng.uniform(0.15, 0.8)
        return cls(shade, shadow_xy, rng.uniform(0.4, 1.2))


def bounds(bgra: NDArray, linear: NDArray) -> Box:
    """The tight box of a sprite that is drawn through a 2 x 2 matrix."""
    contours, _ = cv2.findContours(bgra[..., 3], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = np.concatenate(contours)[:, 0] @ linear.T
    low, high = outline.min(0), outline.max(0)
    return Box.around((low + high) / 2, high - low + np.abs(linear).max(1))


def paste(scene: NDArray, bgra: NDArray, centre_px: NDArray, linear: NDArray, light: Light) -> None:
    box = bounds(bgra, linear)
    shift = centre_px - 0.5 - box.centre_px
    if light.shade:
        foot = np.array([0, centre_px[1] + box.h / 2])
        cast = np.array([[1, light.shadow_xy[0]], [0, light.shadow_xy[1]]])
        dark = np.zeros_like(bgra)
        dark[..., 3] = bgra[..., 3] * light.shade
        _blend(scene, dark, cast @ linear, cast @ (shift - foot) + foot, 1.5)
    _blend(scene, bgra, linear, shift, light.blur_px)


def ground_patch(stock: Stock, side_px: int, rng: Generator) -> NDArray:
    ground = stock.grounds[rng.integers(len(stock.grounds))]
    top, left = (rng.integers(max(1, side - side_px)) for side in ground.shape[:2])
    return ground[top : top + side_px, left : left + side_px]


def _blend(scene: NDArray, bgra: NDArray, linear: NDArray, shift: NDArray, blur_px: float) -> None:
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * bgra.shape[1::-1] @ linear.T + shift
    ends = corners.min(0) - 2, corners.max(0) + 2
    low, high = np.clip(ends, 0, len(scene)).astype(int)
    if min(high - low) < 1:
        return
    warp, size = np.column_stack([linear, shift - low]), (high - low).tolist()
    bgr = cv2.warpAffine(bgra[..., :3], warp, size, borderMode=cv2.BORDER_REPLICATE)
    alpha: NDArray = cv2.warpAffine(bgra[..., 3], warp, size).astype(np.float32) / 255
    bgr, alpha = (cv2.GaussianBlur(image, (5, 5), blur_px) for image in (bgr, alpha))
    part = scene[low[1] : high[1], low[0] : high[0]]
    part[:] = cv2.blendLinear(bgr, part, alpha, 1 - alpha)


def _recolouring(rng: Generator) -> NDArray:
    mix = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.3) + rng.normal(0, 0.12, (3, 3))
    mix *= -1 if rng.random() < 0.2 else 1
    return np.column_stack([mix, rng.uniform(80, 150) + rng.normal(0, 10, 3) - mix.sum(1) * 110])
