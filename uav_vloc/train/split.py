"""Which ground trains the descriptor, and which is kept back to calibrate the localiser."""

from collections.abc import Sequence
from dataclasses import replace

from uav_vloc.recordings.places import Place

_WIDE_PX = 600
_KEEP_EVERY = 7


def split(places: Sequence[Place]) -> tuple[list[Place], list[Place]]:
    """(trained on, kept back): the right quarter of a wide place, and every seventh small one."""
    trained, kept = [], []
    for index, place in enumerate(places, 1):
        width = place.dates_bgra[0].shape[1]
        if width >= _WIDE_PX:
            trained.append(_columns(place, slice(width * 3 // 4)))
            kept.append(_columns(place, slice(width * 3 // 4, None)))
        else:
            (trained if index % _KEEP_EVERY else kept).append(place)
    return trained, kept


def _columns(place: Place, columns: slice) -> Place:
    return replace(place, dates_bgra=tuple(bgra[:, columns] for bgra in place.dates_bgra))
