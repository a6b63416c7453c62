"""QATM over the whole map, on ImageNet's conv3_3, as published."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.localize.propose import Embedded, Window, best_first, sharpened
from uav_vloc.localize.rectify import View, filled
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import summits
from uav_vloc.matching.template import qatm_heat, standardised
from uav_vloc.nets.extractor import valid_cells
from uav_vloc.nets.layers import CONV3_3
from uav_vloc.nets.plain import PlainVgg
from uav_vloc.settings import Settings

MAX_MAP_PX = 16_000_000  # its cells then take 1 GB, and as much again while matching
_PEAKS = 6
_SLACK_CELLS = 8  # QATM ignores layout, so its peak is broad


class WholeMapQatm:
    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        height, width = built.levels[0].bgra.shape[:2]
        if height * width > MAX_MAP_PX:
            raise InputError(
                f"method = 'qatm': takes up to {MAX_MAP_PX:,} map pixels, not {width} x {height}"
            )
        self._built = built
        self._vgg = PlainVgg.open(CONV3_3, settings)
        self._map_cells: dict[int, NDArray] = {}

    def heat(self, view: View, level: int) -> NDArray:
        """The score of each place for the view's top left cell; empty if the view does not fit."""
        if level not in self._map_cells:
            self._map_cells[level] = self._vgg.cells(self._built.levels[level].bgra[..., :3])
        template, image = standardised(self._vgg.cells(filled(view)), self._map_cells[level])
        return qatm_heat(template * valid_cells(view.valid)[..., None], image)

    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        """QATM's peaks, each moved to where its cells line up and scored there."""
        found = []
        for embedded in views:
            for level in embedded.levels:
                heat = self.heat(embedded.view, level).astype(np.float32)
                for y, x, _ in summits(cv2.blur(heat, (5, 5)), _PEAKS) if heat.size else ():
                    window = Window(embedded, level, x, y, 0.0)
                    found.append(sharpened(window, self._built, _SLACK_CELLS))
        return best_first(found)
