"""Runs the methods of `match` on template pairs; their figures, table and success plot."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.bench.table import Figures, markdown
from uav_vloc.bench.template_pairs import TemplatePair
from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.matching.finder import Finder
from uav_vloc.nets.runner import limit_threads
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import overlap

Results = Mapping[str, NDArray]  # by method, (2, N): each pair's IoU, and its processor seconds
_THRESHOLDS = np.linspace(0, 1, 101)
_ROWS = {
    "pairs": ("pairs", "{:.0f}"),
    "auc": ("AUC, or mean IoU", "{:.3f}"),
    "standard_error": ("its standard error", "{:.3f}"),
    "over_half": ("IoU over 0.5", "{:.0%}"),
    "median_ms": ("processor time, median", "{:.0f} ms"),
    "p95_ms": ("p95", "{:.0f} ms"),
}


def race(pairs: Sequence[TemplatePair], methods: Sequence[str], settings: Settings) -> Results:
    limit_threads(settings)
    finder = Finder(settings)
    rows: dict[str, list[tuple[float, float]]] = {method: [] for method in methods}
    for pair in tqdm(pairs, "bench", leave=False, disable=None):
        template, image = pair.read()
        for method in methods:
            start_s = time.process_time()
            try:
                found = finder.find(template, image, method)
            except InputError as error:
                raise InputError(f"{pair.pictures[1]}: {method}: {error}") from error
            iou = overlap((found.x, found.y, found.w, found.h), pair.boxes[1])
            rows[method].append((float(iou), time.process_time() - start_s))
    return {method: np.transpose(each) for method, each in rows.items()}


def figures(results: Results) -> dict[str, Figures]:
    """The area under the share of pairs past each overlap is the mean overlap."""
    return {
        method: {
            "pairs": len(ious),
            "auc": ious.mean(),
            "standard_error": ious.std() / len(ious) ** 0.5,
            "over_half": np.mean(ious > 0.5),
            "median_ms": 1000 * np.median(times_s),
            "p95_ms": 1000 * np.percentile(times_s, 95),
        }
        for method, (ious, times_s) in results.items()
    }


def table(by_method: Mapping[str, Figures]) -> str:
    return markdown(by_method, _ROWS)


def write_plot(results: Results, path: Path) -> None:
    """One HTML file that needs no network."""
    from plotly import graph_objects

    figure = graph_objects.Figure(
        layout={
            "xaxis": {"title": "Overlap with the true box (IoU)", "range": [0, 1]},
            "yaxis": {"title": "Share of pairs above it", "range": [0, 1]},
            "legend": {"title": "Method (AUC)"},
        }
    )
    for method, (ious, _) in results.items():
        success = (ious > _THRESHOLDS[:, None]).mean(1).tolist()
        figure.add_scatter(x=_THRESHOLDS.tolist(), y=success, name=f"{method} ({ious.mean():.3f})")
    with replacing(path) as draft:
        figure.write_html(draft)
