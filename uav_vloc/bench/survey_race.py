"""A survey's structure from motion with each kind of features, and by pycolmap alone."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from uav_vloc.bench.survey_plain import plain_pycolmap
from uav_vloc.bench.table import Figures, markdown
from uav_vloc.survey.features import extractor
from uav_vloc.survey.options import Options
from uav_vloc.survey.photos import find_photos
from uav_vloc.survey.structure import NoModelError, find_structure

_ROWS = {
    "images": ("photos", "{:.0f}"),
    "registered": ("registered", "{:.0f}"),
    "rim": ("of which on the rim", "{:.0f}"),
    "pairs": ("overlapping pairs", "{:,.0f}"),
    "inliers": ("inliers", "{:,.0f}"),
    "inlier_ratio": ("inlier ratio", "{:.1%}"),
    "points": ("points", "{:,.0f}"),
    "reprojection_px": ("reprojection error", "{:.2f} px"),
    "gnss_rms_m": ("RMS from GNSS", "{:.2f} m"),
    "cpu_s": ("CPU time", "{:.0f} s"),
    "wall_s": ("wall time", "{:.0f} s"),
}


def race(
    folder: Path, entrants: Sequence[Options], plain: Options | None, say: Callable[[str], None]
) -> dict[str, Figures]:
    """Each starts from nothing. `plain` gives pycolmap its neighbours and threads."""
    paths = [photo.path for photo in find_photos(folder)[0]]

    def ours(options: Options, work: Path) -> Figures:
        try:
            return {**find_structure(folder, work, options, say).figures}
        except NoModelError as error:
            say(f"{options.features}: {error}")
            return {"images": len(paths), "registered": 0}

    for options in entrants:
        extractor(options)  # refuses bad weights now, and keeps imports out of the times
    results = {options.features: _timed(partial(ours, options)) for options in entrants}
    if plain:
        say("running pycolmap alone")
        results["pycolmap"] = _timed(
            lambda work: plain_pycolmap(paths, work, plain.neighbours, plain.threads)
        )
    return results


def table(by_method: Mapping[str, Figures]) -> str:
    return markdown(by_method, _ROWS)


def _timed(run: Callable[[Path], Figures]) -> Figures:
    with tempfile.TemporaryDirectory() as work:
        cpu_s, wall_s = time.process_time(), time.perf_counter()
        figures = run(Path(work))
        figures |= {"cpu_s": time.process_time() - cpu_s, "wall_s": time.perf_counter() - wall_s}
    return {key: figures.get(key) for key in _ROWS}
