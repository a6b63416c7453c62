"""A generated countryside, as it looks in any one year."""

import cv2
import numpy as np
from numpy.typing import NDArray

PIXEL_M = 0.5
_FIELDS_BGR = np.array(
    [(70, 125, 95), (90, 150, 160), (75, 105, 125), (60, 110, 70), (120, 170, 185)]
)
_ROOFS_BGR = np.array([(70, 80, 160), (150, 150, 150), (215, 215, 210), (80, 80, 85)])
_LASTING = 0.85  # the share of houses and trees that are there in a given year


def draw_world(side_px: int, seed: int, year: int) -> NDArray[np.uint8]:
    """BGR. The seed lays out the land; the year sets crops, light, and what is built or felled."""
    land, season = np.random.default_rng(seed), np.random.default_rng([seed, year])
    image = np.empty((side_px, side_px, 3), np.uint8)
    image[:] = _FIELDS_BGR[0]
    shadow_px = season.normal(0, 2, 2)

    def scattered(area_px_each: int) -> NDArray:
        return land.uniform(0, side_px, (side_px**2 // area_px_each, 2))

    for centre in scattered(7000):
        corners = _box(centre, land.uniform(70, 220, 2), land.normal(20, 12))
        cv2.fillConvexPoly(
            image, corners, (season.choice(_FIELDS_BGR) + season.normal(0, 7, 3)).tolist()
        )
        cv2.polylines(image, [corners], True, (55, 90, 70), 2, cv2.LINE_AA)
    for start in scattered(90_000):
        bearings = land.uniform(0, 2 * np.pi) + np.cumsum(land.normal(0, 0.12, 60))
        road = start + np.cumsum(14 * np.stack([np.cos(bearings), np.sin(bearings)], 1), 0)
        cv2.polylines(image, [road.astype(np.int32)], False, (160, 160, 165), 9, cv2.LINE_AA)
        for plot in road[::3]:
            house = (plot + land.normal(0, 22, 2), land.uniform(12, 32, 2), land.uniform(0, 180))
            roof_bgr = land.choice(_ROOFS_BGR).tolist()
            if season.random() < _LASTING:
                cv2.fillConvexPoly(image, _box(house[0] + shadow_px, *house[1:]), (40, 45, 40))
                cv2.fillConvexPoly(image, _box(*house), roof_bgr, cv2.LINE_AA)
    for copse in scattered(9000):
        for centre in copse + land.normal(0, land.uniform(5, 30), (land.integers(1, 14), 2)):
            radius_px = int(land.integers(3, 9))
            if season.random() < _LASTING:
                leaves_bgr = season.normal((50, 90, 55), 8).tolist()
                for middle, bgr in ((centre + shadow_px, (35, 45, 35)), (centre, leaves_bgr)):
                    cv2.circle(image, middle.astype(int).tolist(), radius_px, bgr, -1, cv2.LINE_AA)
    shade = (
        1 + _mottle(side_px, 16, land) + _mottle(side_px, 60, season) + _mottle(side_px, 3, season)
    )
    light = season.uniform(0.85, 1.1, 3).astype(np.float32)
    return np.clip(image * shade[..., None] * light, 1, 254).astype(np.uint8)


def _box(centre: NDArray, sides_px: NDArray, angle_deg: float) -> NDArray:
    return cv2.boxPoints((centre.tolist(), sides_px.tolist(), angle_deg)).astype(np.int32)


def _mottle(side_px: int, grain_px: int, rng: np.random.Generator) -> NDArray:
    knots = 0.04 * rng.standard_normal((side_px // grain_px,) * 2, np.float32)
    return cv2.resize(knots, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
