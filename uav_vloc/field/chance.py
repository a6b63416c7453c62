"""How likely a fix is over one place, from the map alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import expit

from uav_vloc.field.chance_weights import BIAS, WEIGHTS
from uav_vloc.localize.hypotheses import level_for
from uav_vloc.localize.screen import detail_contrast, screen_texture
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import crop
from uav_vloc.matching.detail import detail, imaged
from uav_vloc.nets.layers import CELL_PX

LIKELY = 0.5
SIGNS = ("size", "variety", "contrast", "slide", "rival")
_LEAST_COVERED = 0.25
_SLIDE_CELLS, _RIVAL_CELLS = (2, 4), 24
_BLANK_MARGIN = 2.0  # a map's own noise and seams are nothing that a camera could follow


@dataclass(frozen=True)
class Spot:
    covered: float  # the share of the view that has imagery
    blank: bool  # so not even odometry has anything to hold
    signs: tuple[float, ...] | None  # SIGNS; None where there can be no fix

    @property
    def chance(self) -> float:
        return float(expit(BIAS + np.dot(WEIGHTS, self.signs))) if self.signs else 0.0


def look_at(built: BuiltMap, centre_m: NDArray, view_m: float) -> Spot:
    """For a view whose area is `view_m` squared, at the level where it would be matched."""
    index = level_for(view_m / built.levels[0].pixels.pixel_m)
    level = built.levels[min(index, len(built.levels) - 1)]
    side = int(np.clip(round(view_m / level.cells.pixel_m), 4, 2 * _RIVAL_CELLS))
    x, y = np.round(level.cells.to_pixels(centre_m) - (side - 1) / 2).astype(int).tolist()
    reach, inner = _RIVAL_CELLS, (slice(_RIVAL_CELLS, -_RIVAL_CELLS),) * 2
    around = crop(level.descriptors, x - reach, y - reach, side + 2 * reach, side + 2 * reach)
    valid = imaged(around[inner])
    if (covered := float(valid.mean())) < _LEAST_COVERED:
        return Spot(covered, False, None)
    bgra = crop(level.bgra, *(CELL_PX * each for each in (x, y, side, side)))
    shown = bgra[..., 3:] > 0
    contrast = detail_contrast(np.where(shown, bgra[..., :3], bgra[shown[..., 0], :3].mean(0)))
    if screen_texture(contrast / _BLANK_MARGIN):
        return Spot(covered, True, None)
    cells = around[inner][valid]
    slide, rival = _likenesses(detail(around), inner)
    signs = (
        math.log(valid.sum()) / 2,
        math.log(np.linalg.norm(cells - cells.mean(0), axis=1).mean() + 1e-3),
        math.log(contrast),
        slide,
        rival,
    )
    return Spot(covered, False, signs)


def _likenesses(around: NDArray, inner: tuple[slice, ...]) -> tuple[float, float]:
    """How well the view fits a few cells away, as along furrows, and how well anywhere further."""
    shape = [fft.next_fast_len(side, real=True) for side in around.shape[:2]]
    first, second = (fft.rfft2(each, shape, (0, 1)) for each in (around, around[inner]))
    count = 2 * _RIVAL_CELLS + 1
    scores = fft.irfft2(np.einsum("yxc,yxc->yx", first, second.conj()), shape)[:count, :count]
    scores /= scores[_RIVAL_CELLS, _RIVAL_CELLS] + 1e-6
    away = np.abs(np.mgrid[:count, :count] - _RIVAL_CELLS).max(0)
    near, far = _SLIDE_CELLS
    return scores[(away >= near) & (away <= far)].max(), scores[away > far].max()
