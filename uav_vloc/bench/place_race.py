"""Ranks places with each reduction of the index: on a map, or on University-1652's layout."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.bench.place_cells import PooledCells
from uav_vloc.bench.place_score import figures, ranks_of
from uav_vloc.bench.table import Figures
from uav_vloc.errors import InputError
from uav_vloc.localize.hypotheses import likeliest
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.rectify import Rectifier, View, filled
from uav_vloc.localize.types import Frame
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.places import STEP_PX, PlaceIndex, describe_places, describe_view
from uav_vloc.matching.reduction import REDUCTIONS, fit_reduction
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.place_describer import PlaceDescriber
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.university import GALLERY, QUERIES, PlaceViews, read_views
from uav_vloc.settings import Settings

_POOLS = (2, 4)
_Result = TypeVar("_Result")
_Frames = Iterable[tuple[Frame, tuple[float, float]]]  # with true latitudes and longitudes
_Asked = list[tuple[NDArray, float]]  # each view's descriptor, and the seconds that it took


def on_layout(folder: Path, weights: Path | None, settings: Settings) -> dict[str, Figures]:
    """Drone pictures against satellite ones. Reductions are fitted to the latter."""
    queries, gallery = read_views(folder, [QUERIES]), read_views(folder, [GALLERY])
    if absent := sorted(set(queries.places) - set(gallery.places)):
        raise InputError(f"{folder / QUERIES / absent[0]}: has no pictures in {GALLERY}")
    describer = PlaceDescriber.open(settings, weights)
    asked, known = (_described(views, describer) for views in (queries, gallery))
    found = {}
    for name in REDUCTIONS:
        reduction = fit_reduction(name, known)
        vectors = reduction(known)
        rankings = [
            ranks_of(vectors @ vector, gallery.places == place)
            for vector, place in zip(reduction(asked), queries.places, strict=True)
        ]
        found[name] = figures(rankings, len(gallery), values=vectors.shape[1])
    return found


def _described(views: PlaceViews, describer: PlaceDescriber) -> NDArray:
    indices = tqdm(range(len(views)), "bench", leave=False, disable=None)
    return describer.describe(map(views.bgr, indices))


def on_map(
    frames: _Frames, map_path: Path, weights: Path | None, settings: Settings
) -> dict[str, Figures]:
    """Frames from one height against the level that suits them."""
    limit_threads(settings)
    describer, extractor = PlaceDescriber.open(settings, weights), Extractor.open(settings)
    built = open_map(map_path, extractor)
    level, views, truths_m = _views(frames, built, settings)
    pixel_m = level.pixels.pixel_m
    area_km2 = np.count_nonzero(level.bgra[..., 3]) * pixel_m**2 / 1e6
    (east_north_m, known), describe_s = _timed(describe_places, level, describer)
    # Any of the four places round the truth puts a search on it.
    rights = [np.abs(east_north_m - truth_m).max(1) <= STEP_PX * pixel_m for truth_m in truths_m]

    def scored(
        scores: Callable[[NDArray], NDArray], asked: _Asked, index_s: float, kept: NDArray
    ) -> Figures:
        answers, ranks_s = zip(*(_timed(scores, query) for query, _ in asked), strict=True)
        return figures(
            [ranks_of(*pair)[:1] for pair in zip(answers, rights, strict=True)],
            len(known),
            describe_ms=1000 * median(spent_s for _, spent_s in asked),
            rank_ms_per_km2=1000 * median(ranks_s) / area_km2,
            index_s_per_km2=index_s / area_km2,
            index_mb_per_km2=kept.nbytes / 1e6 / area_km2,
        )

    found = {}
    asked = [_timed(describe_view, filled(view), describer) for view in views]
    for name in REDUCTIONS:
        index, fit_s = _timed(PlaceIndex.of, east_north_m, known, describer, name)
        found[name] = scored(index.scores, asked, describe_s + fit_s, index.vectors)
        found[name]["values"] = index.vectors.shape[1]
    asked = [_timed(extractor.embed, view.bgr, view.valid) for view in views]
    for pool in _POOLS:
        cells, pool_s = _timed(PooledCells, level, east_north_m, pool)
        found[f"cells {pool} x {pool}"] = scored(cells.scores, asked, pool_s, cells.spectra)
    return found


def _views(
    frames: _Frames, built: BuiltMap, settings: Settings
) -> tuple[Level, list[View], list[tuple[float, float]]]:
    """Each frame as its telemetry lays it on the first one's level, and its true position."""
    levels, views, truths_m = [], [], []
    for frame, truth_deg in frames:
        prior = make_prior(frame, settings, None)
        levels += [built.levels[each.levels[0]] for each in likeliest(prior, built)]
        if not levels:
            raise InputError("a frame covers too few of the map's pixels; raise --height")
        assert frame.bgr is not None and prior.height_agl_m
        views.append(Rectifier(frame.bgr).view(prior.pose(prior.height_agl_m), levels[0].pixels))
        truths_m.append(built.grid.to_east_north_m(*truth_deg))
    return levels[0], views, truths_m


def _timed(work: Callable[..., _Result], *arguments: object) -> tuple[_Result, float]:
    """With the processor time that it took, in seconds."""
    start_s = time.process_time()
    return work(*arguments), time.process_time() - start_s
