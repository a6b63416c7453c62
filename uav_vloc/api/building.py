"""Rasters in, a map out."""

from collections.abc import Sequence
from pathlib import Path

from uav_vloc.api.common import Say, log_line, paths
from uav_vloc.files import AnyPath, optional_path
from uav_vloc.maps import build
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.mapfile import read_map
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.runner import core_count
from uav_vloc.settings import Settings


def build_map(
    rasters: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    dem: AnyPath | None = None,
    resolution_m: float | None = None,
    crs: str | None = None,
    settings: Settings | None = None,
    say: Say = log_line,
) -> BuiltMap:
    """Builds one map file from georeferenced rasters, as `uav-vloc map build` does."""
    settings = settings or Settings()
    threads = settings.threads or core_count()
    extractor = Extractor.open(settings.model_copy(update={"threads": threads}))
    build.build_map(
        paths(rasters), Path(out), extractor, optional_path(dem), resolution_m, crs, threads
    )
    say(f"runner: {extractor.runner.name}")
    return read_map(Path(out))
