"""AP and Recall@K of rankings, as University-1652 defines them, and their table."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from uav_vloc.bench.table import Figures, markdown

_RECALL_AT = (1, 5, 10, 50)
_ROWS = {
    "queries": ("queries", "{:.0f}"),
    "places": ("places", "{:.0f}"),
    "values": ("values a place", "{:.0f}"),
    "ap": ("AP", "{:.1%}"),
    **{f"recall_at_{k}": (f"Recall@{k}", "{:.1%}") for k in _RECALL_AT},
    "describe_ms": ("describing a view", "{:.1f} ms"),
    "rank_ms_per_km2": ("ranking, a km²", "{:.2f} ms"),
    "index_s_per_km2": ("indexing, a km²", "{:.2f} s"),
    "index_mb_per_km2": ("memory, a km²", "{:.2f} MB"),
}


def ranks_of(scores: NDArray, right: NDArray) -> NDArray:
    """How many places come before each right one, in rising order. A tie counts against it."""
    return np.flatnonzero(right[np.lexsort((right, -scores))])


def average_precision(ranks: NDArray) -> float:
    """The area under precision against recall, by trapezoids."""
    found = np.arange(len(ranks))
    before = np.where(ranks > 0, found / np.maximum(ranks, 1), 1.0)
    return float(np.mean(before + (found + 1) / (ranks + 1)) / 2)


def figures(rankings: Sequence[NDArray], places: int, **others: float) -> Figures:
    """Of each query's `ranks_of`."""
    firsts = np.array([ranks[0] for ranks in rankings])
    return {
        **dict.fromkeys(_ROWS),
        "queries": len(rankings),
        "places": places,
        "ap": float(np.mean([*map(average_precision, rankings)])),
        **{f"recall_at_{k}": float(np.mean(firsts < k)) for k in _RECALL_AT},
        **others,
    }


def table(by_method: Mapping[str, Figures]) -> str:
    return markdown(by_method, _ROWS)
