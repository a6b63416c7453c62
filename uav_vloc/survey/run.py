"""A whole survey: a folder of photos in, a folder of results out."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.survey.options import Options
from uav_vloc.survey.rasters import write_rasters
from uav_vloc.survey.structure import find_structure

ORTHO, HEIGHTS, REPORT = "ortho.tif", "heights.tif", "report.json"


def run_survey(
    folder: Path, out: Path, options: Options, say: Callable[[str], None]
) -> dict[str, Any]:
    """Returns the report. Earlier results in `out` stay until all three new ones are whole."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; name a folder to write in")
    if out.resolve() == folder.resolve():
        raise InputError(f"{out}: the results would be read as photos; name another folder")
    found = find_structure(folder, out / "work", options, say)
    say(f"drawing the orthophoto from {len(found.views)} photos")
    with (
        replacing(out / REPORT) as report_draft,
        replacing(out / ORTHO) as ortho,
        replacing(out / HEIGHTS) as heights,
    ):
        try:
            rasters = write_rasters(
                ortho, heights, found.views, found.points_m, found.site, options.resolution_m
            )
        except InputError as error:
            raise InputError(f"{folder}: {error}") from error
        report = {
            **found.figures,
            "features": options.features,
            "crs": found.site.crs,
            "resolution_m": rasters.resolution_m,
            "area_m2": round(rasters.area_m2),
            "height_agl_m": round(rasters.height_agl_m, 1),
            "heights": found.site.height_source,
            "left_out": {name: reason.value for name, reason in sorted(found.left_out.items())},
        }
        report_draft.write_text(json.dumps(report, indent=2) + "\n")
    return report
