"""Structure from motion by pycolmap alone, with its defaults: the yardstick for a survey's time."""

from collections.abc import Sequence
from pathlib import Path

import pycolmap

from uav_vloc.bench.table import Figures
from uav_vloc.survey.reconstruct import silence_colmap


def plain_pycolmap(photos: Sequence[Path], work: Path, neighbours: int, threads: int) -> Figures:
    """Features, matches with each photo's nearest by GNSS, and the incremental reconstruction."""
    silence_colmap()
    database, folder = work / "plain.db", photos[0].parent
    pycolmap.extract_features(
        database,
        folder,
        [photo.name for photo in photos],
        extraction_options=pycolmap.FeatureExtractionOptions(num_threads=threads),
    )
    pycolmap.match_spatial(
        database,
        pycolmap.FeatureMatchingOptions(num_threads=threads),
        pycolmap.SpatialPairingOptions(max_num_neighbors=neighbours, max_distance=1e6),
    )
    options = pycolmap.IncrementalPipelineOptions(num_threads=threads, random_seed=0)
    models = pycolmap.incremental_mapping(database, folder, work, options).values()
    largest = max(models, key=lambda model: model.num_reg_images(), default=None)
    if largest is None:
        return {"images": len(photos), "registered": 0}
    return {
        "images": len(photos),
        "registered": largest.num_reg_images(),
        "points": largest.num_points3D(),
        "reprojection_px": largest.compute_mean_reprojection_error(),
    }
