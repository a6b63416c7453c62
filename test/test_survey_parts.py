"""The steps of a survey, each against values worked out by hand."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.pose import Pose
from uav_vloc.recordings.exif import PhotoTags
from uav_vloc.survey.matches import mutual_matches
from uav_vloc.survey.mosaic import Mosaic
from uav_vloc.survey.pairs import pairs_by_position
from uav_vloc.survey.placement import fit_placement
from uav_vloc.survey.rim import resect
from uav_vloc.survey.sift import sift_frames
from uav_vloc.survey.site import Site
from uav_vloc.survey.surface import Surface
from uav_vloc.survey.view import View

DOWN = np.array([0, 0, -1.0])
BLOCK_M = np.array([(east, north, 60.0) for east in (0, 40, 80) for north in range(0, 150, 25)])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.booleans(), st.sampled_from(["good", "wild", "absent"]))
def test_placement_finds_the_ground(seed, one_strip, altitudes):
    rng = np.random.default_rng(seed)
    true_m = BLOCK_M[:6] if one_strip else BLOCK_M
    turn, scale = Rotation.from_quat(rng.normal(size=4)), rng.uniform(0.01, 10)
    recorded_m = true_m + rng.normal(0, 0.5, true_m.shape)
    recorded_m[2, 0] += 200
    recorded_m[:, 2] += rng.normal(0, 40, len(true_m)) if altitudes == "wild" else 0
    recorded_m[:, 2] *= np.nan if altitudes == "absent" else 1
    placement = fit_placement(scale * turn.apply(true_m), recorded_m, turn.apply(DOWN), 1.0)
    beside_m = np.array([[-30.0, 60, 0], [30, 60, 0]])
    placed_m = placement(scale * turn.apply(beside_m))
    assert placed_m[:, :2] == pytest.approx(beside_m[:, :2], abs=1.5)
    assert placed_m[0, 2] == pytest.approx(placed_m[1, 2], abs=1.5)


def test_good_altitudes_outweigh_a_guess_at_gravity():
    guess = Rotation.from_euler("x", 8, degrees=True).apply(DOWN)
    placement = fit_placement(BLOCK_M, BLOCK_M, guess, 4.0)
    assert np.degrees(placement.rotation.magnitude()) < 0.5


def test_positions_of_other_photos_place_nothing():
    shuffled_m = np.random.default_rng(0).permutation(BLOCK_M)
    assert fit_placement(BLOCK_M, shuffled_m, DOWN, 1.0) is None


@pytest.mark.parametrize(
    ("altitudes_m", "above_m", "heights_m"),
    [
        ((250, 290, 252), (50, 51, 52), (250, 251, 252)),
        ((250, 0, 1e6), (None,) * 3, (250, np.nan, np.nan)),
        ((0, 0, 0), (50, 51, 52), (50, 51, 52)),
    ],
)
def test_heights_come_from_the_steadiest_tag(altitudes_m, above_m, heights_m):
    tags = [
        PhotoTags(lat_lon_deg=(0.001, 3.0), altitude_m=altitude, height_takeoff_m=above)
        for altitude, above in zip(altitudes_m, above_m, strict=True)
    ]
    site = Site.of(tags, None)
    assert site.crs == "EPSG:32631"
    assert site.origin_m + site.enu_m[0, :2] == pytest.approx((500_000, 110.53), abs=0.01)
    assert site.enu_m[:, 2] + site.height_zero_m == pytest.approx(heights_m, nan_ok=True)


def test_pairs_are_the_nearest_and_the_next():
    places_m = np.array([[0, 0], [100, 0], [np.nan, np.nan], [1, 0], [101, 0]])
    assert pairs_by_position(places_m, 1) == {(0, 3), (1, 4), (0, 1), (1, 2), (2, 3), (3, 4)}


def test_matches_pass_the_ratio_test_both_ways():
    a = np.eye(16, dtype=np.float32)
    b = np.concatenate([a[::-1], a[[1]]])  # a[1] has two equals in b
    a = np.concatenate([a, a[[2]]])  # and b[13] two in a
    expected = [[index, 15 - index] for index in range(16) if index not in (1, 2)]
    assert sorted(mutual_matches(a, b).tolist()) == expected


def test_a_corner_and_a_position_place_a_photo():
    """Straight down from 50 m at 1000 px focal length, a pixel is 5 cm."""
    camera = Camera(1001, 1001, 1000, 1000, 500, 500)
    rng = np.random.default_rng(0)
    pixels = rng.uniform(700, 1000, (40, 2))
    ground_m = np.column_stack([(pixels - 500) * (0.05, -0.05), np.zeros(40)])
    pixels += rng.normal(0, 0.5, pixels.shape)
    pose = resect(camera, pixels, ground_m, np.array([2.0, -1, 51]))
    far_corner_m = pose.to_ground_m(camera.unproject(np.zeros(2)), 0.0)
    assert far_corner_m == pytest.approx((-25, 25), abs=2)
    assert resect(camera, pixels, ground_m, np.array([60.0, 0, 50])) is None
    assert resect(camera, pixels, ground_m, np.full(3, np.nan)) is None
    assert resect(camera, pixels[::-1], ground_m, np.array([0.0, 0, 50])) is None


def test_a_keypoint_is_at_its_blob():
    y, x = np.mgrid[:64, :64]
    blob = 50 + 150 * np.exp(-((x - 30.3) ** 2 + (y - 25.6) ** 2) / 18)
    frames = sift_frames(blob.round().astype(np.uint8), 100)
    assert np.hypot(*(frames[:, :2] - (30.3, 25.6)).T).min() < 0.08


def test_the_surface_follows_a_slope_and_ignores_false_points():
    east_north_m = np.random.default_rng(0).uniform(0, 100, (3000, 2))
    points_m = np.column_stack([east_north_m, 0.2 * east_north_m[:, 0]])
    points_m[::50, 2] += 3
    surface = Surface.through(np.vstack([points_m, (5000, 0, 0)]), 2.0, reach_m=20)
    cells_m = surface.points_m(*map(np.arange, surface.up_m.shape))
    inside = (abs(cells_m[..., :2] - 50) < 45).all(axis=-1)
    assert cells_m[inside, 2] == pytest.approx(0.2 * cells_m[inside, 0], abs=0.4)
    assert surface.known[inside].all()
    assert not surface.known[0, 0]
    assert max(surface.known.shape) < 75


def test_the_mosaic_allows_for_height_and_its_tiles_meet(tmp_path):
    """From 50 m at 100 px focal length, 40 px right of centre on ground 10 m up is 16 m east."""
    picture = np.full((201, 201, 3), 60, np.uint8)
    cv2.circle(picture, (140, 100), 2, (250, 250, 250), -1)
    cv2.imwrite(str(tmp_path / "photo.png"), picture)
    camera = Camera(201, 201, 100, 100, 100, 100)
    view = View(tmp_path / "photo.png", Pose(camera, np.array([0, 0, 50]), np.diag([1, -1, -1])))
    cells = PixelGrid(-50, 50, 1.0)
    surface = Surface(cells, np.full((100, 100), 10.0), np.ones((100, 100), bool))
    mosaic = Mosaic([view], surface, cell_px=4, shrink=1)
    bgr, seen = mosaic.tile(range(100), range(100))
    spot_px = np.argwhere(bgr[..., 0] > 150).mean(axis=0)[::-1]
    assert cells.coarser(1 / 4).to_east_north_m(spot_px) == pytest.approx((16, 0), abs=0.05)
    assert seen[50].sum() == 80
    assert bgr[bgr > 0].min() >= 59
    halves = [mosaic.tile(range(100), part)[0] for part in (range(66), range(66, 100))]
    assert cv2.absdiff(np.hstack(halves), bgr).max() <= 1
