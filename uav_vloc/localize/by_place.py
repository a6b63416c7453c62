"""Proposes the places that the place index ranks first, before the whole map is searched."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from uav_vloc.localize.propose import CorrelationProposer, Embedded, Window, best_first, sharpened
from uav_vloc.localize.rectify import filled
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.places import STEP_PX, PlaceIndex
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.nets.place_describer import PlaceDescriber
from uav_vloc.settings import Settings

_PLACES = 50


class PlaceProposer:
    def __init__(self, built: BuiltMap, settings: Settings) -> None:
        describer = PlaceDescriber.open(settings)
        self._built, self._everywhere = built, CorrelationProposer(built)
        self._index = cache(lambda level: PlaceIndex.open(built, level, describer))

    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        """One view is the telemetry's word. Several are a wider search, after that has failed."""
        if len(views) > 1:
            return self._everywhere.windows(views)
        embedded, level = views[0], views[0].levels[0]
        middles_m = self._index(level).rank(filled(embedded.view), _PLACES)
        to_corner = (np.array(embedded.cells.shape[1::-1]) - 1) / 2
        corners = np.round(self._built.levels[level].cells.to_pixels(middles_m) - to_corner)
        rough = (Window(embedded, level, x, y, 0.0) for x, y in corners.astype(int).tolist())
        return best_first([sharpened(each, self._built, STEP_PX // CELL_PX) for each in rough])
