"""A second search, for ground that is of one kind all over, such as a ploughed field.

Its cells fit every part of the field about equally, and a view that overhangs the map's rim fits
worst of all. With the kind of ground taken out of both, what is left tells the parts apart.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from uav_vloc.localize.propose import CorrelationProposer, Embedded, Window, best_first, sharpened
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.matching.correlation import pooled
from uav_vloc.matching.detail import detail, imaged

_MOST_CELLS = 300_000  # of a level, since its detail is kept in memory
# The share of its energy in a view's mean cell. About 1 training view in 12 has more.
_LEAST_SAMENESS = 0.4


class DetailSearch:
    def __init__(self, built: BuiltMap) -> None:
        self._built = built

    def suits(self, best: Window) -> bool:
        """Whether to try it, given the first search's best window."""
        cells = best.embedded.cells[imaged(best.embedded.cells)]
        sameness = np.square(cells.sum(0)).sum() / max(1, len(cells)) / best.embedded.norm**2
        return bool(sameness > _LEAST_SAMENESS) and _is_small(self._built.levels[best.level])

    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        """Scored on detail, but holding the views as they were given."""
        small = [_is_small(level) for level in self._built.levels]
        fine = [
            Embedded(each.view, detail(each.cells), tuple(i for i in each.levels if small[i]))
            for each in views
        ]
        given = {id(each.view): each for each in views}
        # Pooling blurs detail away, so a rough score rules no window out.
        found = best_first([sharpened(each, self._map) for each in self._proposer.rough(fine)])
        return [replace(each, embedded=given[id(each.embedded.view)]) for each in found]

    @cached_property
    def _map(self) -> BuiltMap:
        levels = (_detailed(each) if _is_small(each) else each for each in self._built.levels)
        return replace(self._built, levels=tuple(levels))

    @cached_property
    def _proposer(self) -> CorrelationProposer:
        return CorrelationProposer(self._map)


def _is_small(level: Level) -> bool:
    return level.descriptors[..., 0].size <= _MOST_CELLS


def _detailed(level: Level) -> Level:
    fine = detail(level.descriptors.astype(np.float32))
    return replace(level, descriptors=fine.astype(np.float16), coarse=pooled(fine))
