"""COLMAP's incremental reconstruction, from our features and matches."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pycolmap
from tqdm import tqdm

from uav_vloc.geometry.camera import Camera
from uav_vloc.survey.features import Features
from uav_vloc.survey.matches import MIN_INLIERS, Link
from uav_vloc.survey.options import Options
from uav_vloc.survey.pairs import Pair
from uav_vloc.survey.photos import MIN_PHOTOS, Photo, key_of

_VERSION = 1  # raise it when the same matches would give another model
_NADIR_DEG = 2.0
_GUESSED_FOCAL_PER_SIDE = 0.75  # most survey cameras are wide


def reconstruct(
    features: Sequence[Features], links: Mapping[Pair, Link], options: Options, work: Path
) -> list[pycolmap.Reconstruction]:
    """A model for each group of photos that hangs together, the largest first.

    The image whose id is i + 1 is `features[i]`.
    """
    silence_colmap()
    made_from = [each.path.name for each in features], sorted(links)
    folder = work / f"models-{key_of(_VERSION, made_from)}"
    with suppress(FileNotFoundError, ValueError):  # not yet made, or damaged
        return _read(folder)
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        database, draft = Path(scratch) / "colmap.db", Path(scratch) / "models"
        _write_database(database, features, links)
        draft.mkdir()
        shrink = max(features[index].photo.shrink(options.side_px) for index, _ in links)
        mapping = _mapping_options(shrink, options.threads)
        mapping.ba_refine_focal_length = shows_focal_length([features[i].photo for i, _ in links])
        with tqdm(None, "reconstruction", len(features), False, disable=None) as bar:
            pycolmap.incremental_mapping(
                database,
                scratch,
                draft,
                mapping,
                initial_image_pair_callback=lambda: bar.update(2),
                next_image_callback=bar.update,
            )
        draft.rename(folder)
    return _read(folder)


def shows_focal_length(photos: Sequence[Photo]) -> bool:
    """False where the tagged one is to be kept.

    Looking straight down, a longer lens over deeper ground gives the same photos. Left free, the
    focal length then wanders by a fifth, and every height with it.
    """
    return not all(
        tags.camera and tags.gimbal_deg and abs(tags.gimbal_deg[1] + 90) < _NADIR_DEG
        for tags in (photo.tags for photo in photos)
    )


def silence_colmap() -> None:
    pycolmap.logging.logtostderr = True  # not to files in /tmp
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)


def _read(folder: Path) -> list[pycolmap.Reconstruction]:
    models = [pycolmap.Reconstruction(part) for part in sorted(folder.iterdir())]
    return sorted(models, key=lambda model: -model.num_reg_images())


def _mapping_options(shrink: float, threads: int) -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=threads,
        random_seed=0,
        extract_colors=False,
        min_model_size=MIN_PHOTOS,
        # Each model is adjusted again once it is placed, so fewer rounds do on the way.
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        ba_global_function_tolerance=1e-4,
        ba_local_function_tolerance=1e-3,
    )
    options.triangulation.ignore_two_view_tracks = False  # a survey's rim is seen only twice
    options.mapper.init_min_tri_angle = 8.0  # photos at 85% overlap are about 10 degrees apart
    options.mapper.abs_pose_min_num_inliers = MIN_INLIERS  # GNSS checks each photo afterwards
    # COLMAP's limits suit the pixels that features were found in.
    options.mapper.init_max_error *= shrink
    options.mapper.abs_pose_max_error *= shrink
    options.mapper.filter_max_reproj_error *= shrink
    options.triangulation.merge_max_reproj_error *= shrink
    options.triangulation.complete_max_reproj_error *= shrink
    return options


def _write_database(path: Path, features: Sequence[Features], links: Mapping[Pair, Link]) -> None:
    rigs: dict[object, tuple[int, pycolmap.sensor_t]] = {}
    with pycolmap.Database.open(path) as database:
        for index, each in enumerate(features):
            photo, lens = each.photo, each.photo.lens
            if lens not in rigs:
                camera_id = database.write_camera(colmap_camera(photo.size_px, photo.tags.camera))
                sensor = pycolmap.sensor_t(pycolmap.SensorType.CAMERA, camera_id)
                rig = pycolmap.Rig()
                rig.add_ref_sensor(sensor)
                rigs[lens] = database.write_rig(rig), sensor
            rig_id, sensor = rigs[lens]
            image = pycolmap.Image(name=photo.name, camera_id=sensor.id, image_id=index + 1)
            database.write_image(image, use_image_id=True)
            frame = pycolmap.Frame(rig_id=rig_id)
            frame.add_data_id(image.data_id)
            database.write_frame(frame)
            database.write_keypoints(index + 1, each.positions_px())
        for (a, b), link in links.items():
            geometry = pycolmap.TwoViewGeometry(
                config=pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED,
                inlier_matches=link.indices(),
            )
            database.write_two_view_geometry(a + 1, b + 1, geometry)


def colmap_camera(size_px: tuple[int, int], lens: Camera | None) -> pycolmap.Camera:
    """One focal length: with two, parallel strips leave the map free to stretch."""
    width, height = size_px
    params = [_GUESSED_FOCAL_PER_SIDE * max(width, height), width / 2, height / 2, 0.0, 0.0]
    if lens:
        params = [lens.fx_px, lens.cx_px + 0.5, lens.cy_px + 0.5, *(*lens.distortion, 0, 0)[:2]]
    return pycolmap.Camera(
        model="RADIAL", width=width, height=height, params=params, has_prior_focal_length=bool(lens)
    )
