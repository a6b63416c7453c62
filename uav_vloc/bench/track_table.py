"""A tracking race's results as figures, and as a table."""

from collections.abc import Mapping

import numpy as np

from uav_vloc.bench.table import Figures, markdown
from uav_vloc.bench.track_race import Result

_ROWS = {
    "auc": ("success AUC", "{:.3f}"),
    "precision": ("precision at 20 px", "{:.3f}"),
    "hidden_tracked": ("hidden frames called tracked", "{:.1%}"),
    "frames_per_s": ("frames a second", "{:.1f}"),
    "peak_mb": ("peak memory", "{:.0f} MB"),
}
_BY_SEQUENCE = "auc of "


def figures(results: Mapping[str, Result]) -> dict[str, Figures]:
    """Each sequence counts the same in AUC and precision, and each frame in the rest."""
    found: dict[str, Figures] = {}
    for name, result in results.items():
        if result.scores:
            auc, precision, hidden, tracked = np.mean(list(result.scores.values()), 0).tolist()
            found[name] = {
                "auc": auc,
                "precision": precision,
                "hidden_tracked": tracked / hidden if hidden else None,
                "frames_per_s": result.steps / result.seconds if result.steps else None,
                "peak_mb": result.peak_mb,
                **{_BY_SEQUENCE + key: score.auc for key, score in result.scores.items()},
            }
    return found


def table(by_method: Mapping[str, Figures]) -> str:
    keys = next(iter(by_method.values()))
    return markdown(by_method, {key: _ROWS.get(key, (key, "{:.3f}")) for key in keys})
