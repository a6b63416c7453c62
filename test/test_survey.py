"""`uav-vloc survey`, from photos to a built map."""

import json
import os
import shutil

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("pycolmap")

import rasterio
from PIL import Image
from survey_support import GROUND_AMSL_M, fly, level_ground, ortho_shift_m, photograph

from uav_vloc.cli.main import cli
from uav_vloc.errors import InputError
from uav_vloc.maps.mapfile import read_map
from uav_vloc.survey import extra, features, matches, reconstruct, structure
from uav_vloc.survey.photos import Reason

QUICK = ("--keypoints", 400, "--threads", 1)


def call(*arguments):
    cli.main(list(map(str, arguments)), standalone_mode=False)


def survey(photos, out, *options):
    call("survey", photos, "--out", out, *QUICK, *options)
    return json.loads((out / "report.json").read_text())


@pytest.fixture(scope="module")
def ground():
    return level_ground()


@pytest.fixture(scope="module")
def surveyed(ground, tmp_path_factory):
    """Eight good photos, and what else a card may hold."""
    photos = fly(ground, tmp_path_factory.mktemp("survey") / "photos")
    photograph(ground, photos / "untagged.jpg", (0, 0), (0, 0, 90), tagged=False)
    photograph(ground, photos / "stale.jpg", (0, 15), (0, 0, 40), error_m=(300, 0, 0))
    (photos / "cut.jpg").write_bytes((photos / "0.jpg").read_bytes()[:9000])
    (photos / "empty.jpg").touch()
    (photos / "notes.txt").write_text("windy")
    Image.new("RGB", (400, 300), "white").save(photos / "sky.png")
    Image.new("RGB", (16, 16)).save(photos / "icon.png")
    out = photos.parent / "out"
    return photos, out, survey(photos, out)


def test_places_the_good_photos_and_names_the_rest(surveyed):
    *_, report = surveyed
    assert (report["images"], report["registered"]) == (14, 9)
    assert report["points"] > 300
    assert report["reprojection_px"] < 0.5
    assert report["left_out"] == {
        "cut.jpg": Reason.UNREADABLE,
        "empty.jpg": Reason.UNREADABLE,
        "icon.png": Reason.SIZE,
        "sky.png": Reason.NO_OVERLAP,
        "stale.jpg": Reason.OFF_POSITION,
    }


@pytest.mark.parametrize("east_north_m", [(0, 0), (-40, 35), (40, -35)])
def test_the_orthophoto_is_in_place(ground, surveyed, east_north_m):
    shift_m, likeness = ortho_shift_m(ground, surveyed[1] / "ortho.tif", *east_north_m)
    assert shift_m < 0.4
    assert likeness > 0.9


def test_map_build_takes_the_results(surveyed, tmp_path):
    out, built = surveyed[1], tmp_path / "site.map"
    for name in ("ortho.tif", "heights.tif"):
        with rasterio.open(out / name) as file:
            mask = file.dataset_mask()
        assert not mask[0, 0]
        assert mask[mask.shape[0] // 2, mask.shape[1] // 2]
    rasters = (out / "ortho.tif", "--dem", out / "heights.tif")
    call("map", "build", *rasters, "--resolution", 1, "--out", built)
    assert read_map(built).terrain.range_amsl_m == pytest.approx((GROUND_AMSL_M,) * 2, abs=3)


def test_resumes_and_redoes_only_damaged_work(surveyed, tmp_path, monkeypatch):
    photos, out, report = surveyed
    out = shutil.copytree(out, tmp_path / "out")
    next((out / "work" / "features").iterdir()).write_bytes(b"cut")
    extracted, rootsift = [], features.rootsift
    monkeypatch.setattr(features, "rootsift", lambda *a: extracted.append(1) or rootsift(*a))
    monkeypatch.delattr(matches, "mutual_matches")
    monkeypatch.delattr(reconstruct.pycolmap, "incremental_mapping")
    assert survey(photos, out)["points"] == report["points"]
    assert len(extracted) == 1


def test_one_strip_with_bad_altitudes_does_not_roll(ground, tmp_path):
    photos = fly(ground, tmp_path / "photos", [0])
    photograph(ground, photos / "1.jpg", (0, -10), (-4, 3, 2), error_m=(1, 0, 60))
    assert survey(photos, tmp_path / "out", "--pairs", "retrieval")["registered"] == 4
    for east_m in (-25, 25):
        shift_m, likeness = ortho_shift_m(ground, tmp_path / "out" / "ortho.tif", east_m, 0)
        assert shift_m < 2
        assert likeness > 0.8


def test_a_photo_that_overlaps_only_one_other_is_placed(ground, tmp_path):
    photos = fly(ground, tmp_path / "photos", [0])
    photograph(ground, photos / "rim.jpg", (0, 86), (0, 0, 0), error_m=(1, 1, 0))
    report = survey(photos, tmp_path / "out", "--keypoints", 600)
    assert (report["registered"], report["rim"]) == (5, 1)
    assert ortho_shift_m(ground, tmp_path / "out" / "ortho.tif", 0, 90)[0] < 1.5


def test_strips_that_colmap_leaves_apart_are_joined(ground, tmp_path, monkeypatch):
    """The receiver drifts between the strips, so that each alone is placed 3 m from the other."""
    photos = fly(ground, tmp_path / "photos", [-20], error_m=(0, 1, 1))
    for path in fly(ground, tmp_path / "more", [20], error_m=(0, -1, -1)).iterdir():
        path.rename(photos / f"east{path.name}")

    def apart(found, links, *rest):
        within = {(a, b): link for (a, b), link in links.items() if a // 4 == b // 4}
        models = reconstruct.reconstruct(found, within, *rest)
        assert len(models) == 2
        return models

    monkeypatch.setattr(structure, "reconstruct", apart)
    report = survey(photos, tmp_path / "out")
    assert (report["registered"], report["parts"]) == (8, 1)
    assert ortho_shift_m(ground, tmp_path / "out" / "ortho.tif", 0, 0)[1] > 0.9


def test_photos_that_do_not_overlap_leave_earlier_results(ground, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    out.mkdir()
    (out / "ortho.tif").write_text("earlier")
    for index, place_m in enumerate([(-60, -70), (60, -70), (0, 70)]):
        photograph(ground, photos / f"{index}.jpg", place_m, (0, 0, 0))
    with pytest.raises(InputError, match="no two of its photos overlap"):
        survey(photos, out)
    assert (out / "ortho.tif").read_text() == "earlier"
    assert len(list((out / "work" / "features").iterdir())) == 3


def test_positions_that_never_change_are_refused(ground, tmp_path):
    for north_m in (-30, -10, 10, 30):
        path = tmp_path / f"{north_m + 30}.jpg"
        photograph(ground, path, (0, north_m), (0, 0, 0), error_m=(0, -north_m, 0))
    with pytest.raises(InputError, match="GNSS positions cannot place the model"):
        survey(tmp_path, tmp_path / "out")


def test_bad_input_is_refused_before_any_work(ground, surveyed, tmp_path):
    photos, out = surveyed[0], tmp_path / "out"
    untagged = fly(ground, tmp_path / "untagged", [0], tagged=False)
    for folder, target, options, message in (
        (untagged, out, (), "0 of its 4 photos have a GNSS position"),
        (tmp_path, out, (), "has 0 readable photos"),
        (tmp_path / "absent", out, (), "is not a folder"),
        (photos, photos, (), "would be read as photos"),
        (photos, photos / "0.jpg", (), "is a file"),
        (photos, out, ("--features", "hardnet"), "name its weights"),
        (photos, out, ("--weights", photos / "notes.txt"), "weights are for"),
        (photos, out, ("--takeoff-amsl", 10), "do not record their height above take-off"),
        (photos, out, ("--resolution", "nan"), "not NaN"),
    ):
        with pytest.raises(InputError, match=message):
            survey(folder, target, *options)
        assert not out.exists()


def test_says_how_to_install_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pycolmap is not installed.*\[survey\]"):
        survey(tmp_path, tmp_path / "out")


def test_real_photos(data, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for number in (25, 26, 27, 32, 33):
        shutil.copy(data / "brighton" / f"DJI_00{number}.JPG", photos)
    options = ("--side", 800, "--keypoints", 1500, "--resolution", 0.3, "--takeoff-amsl", 190)
    report = survey(photos, tmp_path / "out", *options)
    assert report["registered"] == 5
    assert report["reprojection_px"] < 1
    assert report["gnss_rms_m"] < 1
    with rasterio.open(tmp_path / "out" / "heights.tif") as file:
        assert np.ma.median(file.read(1, masked=True)) == pytest.approx(190, abs=3)
