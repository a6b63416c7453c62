"""Overlapping photos in, an orthophoto out."""

from pathlib import Path
from typing import Any

from uav_vloc.api.common import Say, check_range, log_line
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, optional_path
from uav_vloc.nets.runner import limit_threads, thread_count
from uav_vloc.settings import Settings
from uav_vloc.survey.extra import require
from uav_vloc.survey.options import FEATURES, PAIRS, Options


def survey_photos(
    photos: AnyPath,
    out: AnyPath,
    *,
    features: str = Options.features,
    weights: AnyPath | None = None,
    pairs: str = Options.pairs,
    resolution_m: float | None = None,
    takeoff_amsl_m: float | None = None,
    neighbours: int = Options.neighbours,
    side_px: int = Options.side_px,
    keypoints: int = Options.keypoints,
    threads: int = 0,
    say: Say = log_line,
) -> dict[str, Any]:
    """Writes ortho.tif, heights.tif and report.json in `out`, as `uav-vloc survey` does.

    Returns what report.json holds.
    """
    check_range("--threads", threads, 256, least=0)
    options = survey_options(
        Settings(threads=threads),
        features=features,
        weights=optional_path(weights),
        pairs=pairs,
        resolution_m=resolution_m,
        takeoff_amsl_m=takeoff_amsl_m,
        neighbours=neighbours,
        side_px=side_px,
        keypoints=keypoints,
    )
    from uav_vloc.survey.run import run_survey

    return run_survey(Path(photos), Path(out), options, say)


def survey_options(settings: Settings, **values: Any) -> Options:
    """Checked. Also checks for pycolmap, and holds this process to its threads."""
    options = Options(threads=thread_count(settings), **values)
    for option, name, names in (
        ("--features", options.features, FEATURES),
        ("--pairs", options.pairs, PAIRS),
    ):
        if name not in names:
            raise InputError(f"{option} {name}: is not one of {', '.join(names)}")
    check_range("--resolution", options.resolution_m, 10, least=0.01)
    check_range("--takeoff-amsl", options.takeoff_amsl_m, 9000, least=-500)
    check_range("--neighbours", options.neighbours, 200, least=1)
    check_range("--side", options.side_px, 3200, least=200)
    check_range("--keypoints", options.keypoints, 30_000, least=100)
    require("pycolmap")
    limit_threads(settings)
    return options
