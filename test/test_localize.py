"""The localiser on frames from a renderer that shares no geometry with it."""

from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pytest
import rasterio
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_info, threadpool_limits

from uav_vloc.fuse.navigator import Navigator
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.judge import bar_for
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.propose import CorrelationProposer, Embedded, rival
from uav_vloc.localize.rectify import Rectifier
from uav_vloc.localize.types import Fix, Frame, Refusal, Telemetry
from uav_vloc.matching.correlation import crop
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings
from uav_vloc.sim import blank
from uav_vloc.sim.demo import demo_ground
from uav_vloc.sim.world import draw_world

CAMERA = Camera(640, 480, 550.0, 550.0, 319.5, 239.5)
FLOWN = demo_ground(year=1)
PLACE_M = (-120.0, 110.0)  # a village
NO_TELEMETRY = Telemetry()


def photograph(
    height_m=100.0,
    angles_deg=(0, 0, 0),
    tilt_deg=0,
    *,
    at_m=PLACE_M,
    camera=CAMERA,
    slope=0.0,
    ground_bgr=FLOWN.bgr,
):
    """Casts rays in north, east, down. The ground rises to the east by `slope`."""
    pixels = np.mgrid[: camera.height_px, : camera.width_px][::-1].reshape(2, -1).T.astype("f")
    matrix = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    right, down = cv2.undistortPoints(pixels, matrix, np.array(camera.distortion))[:, 0].T
    level = np.stack([-down, right, np.ones_like(down)], 1)  # the image's top is toward the nose
    body = Rotation.from_euler("y", tilt_deg, degrees=True).apply(level)
    north, east, down = Rotation.from_euler("ZYX", angles_deg[::-1], degrees=True).apply(body).T
    reach = height_m / (down + slope * east)
    x = (at_m[0] + reach * east + 350) / 0.5 - 0.5
    y = (350 - at_m[1] - reach * north) / 0.5 - 0.5
    xy = np.stack([x, y], 1).reshape(camera.height_px, camera.width_px, 2).astype("f")
    return cv2.remap(ground_bgr, xy, None, cv2.INTER_LINEAR)


def told(height_m=100.0, angles_deg=(0, 0, 0), tilt_deg=0):
    return Telemetry(*angles_deg, tilt_deg, height_m)


def error_m(fix, at_m=PLACE_M):
    assert isinstance(fix, Fix), fix
    return offset_east_north_m(FLOWN.grid.to_lat_lon_deg(*at_m), (fix.lat_deg, fix.lon_deg))


def assert_pose(fix, yaw_deg, height_m, within_m=2.0):
    assert np.hypot(*error_m(fix)) < within_m
    assert (fix.yaw_deg - yaw_deg + 180) % 360 == pytest.approx(180, abs=1.0)
    assert fix.height_agl_m == pytest.approx(height_m, rel=0.02)


def sigmas(fix):
    error = error_m(fix)
    return np.sqrt(error @ np.linalg.solve(fix.covariance_enu_m2[:2, :2], error))


@pytest.fixture(scope="module")
def opened(flight):
    return Localizer.open(flight / "map.tif")


@pytest.fixture
def localizer(opened):
    opened.reset()
    return opened


def with_settings(localizer, **values):
    return Localizer(localizer.map, localizer.extractor, Settings(**values))


def counting(localizer, **values):
    """A localiser on the same map, and the list of the images that its network was given."""
    calls = []

    def run(images):
        calls.extend(images)
        return localizer.extractor.runner(images)

    extractor = Extractor(run, localizer.extractor.identity)
    return Localizer(localizer.map, extractor, Settings(**values)), calls


@pytest.mark.parametrize(
    ("height_m", "angles_deg", "tilt_deg"),
    [
        (100, (0, 0, 0), 0),
        (60, (0, 0, 90), 0),
        (100, (12, 0, 200), 0),
        (100, (0, -12, 315), 0),
        (200, (-5, 6, 47), 0),
        (80, (3, -4, 130), 35),
    ],
)
def test_gives_the_vehicle_and_not_the_ground_in_view(localizer, height_m, angles_deg, tilt_deg):
    view = (height_m, angles_deg, tilt_deg)
    fix = localizer.locate(Frame(photograph(*view), 0.0, CAMERA, told(*view)))
    assert_pose(fix, angles_deg[2], height_m)
    assert (fix.roll_deg, fix.pitch_deg) == pytest.approx(angles_deg[:2], abs=1.0)


@pytest.mark.parametrize(("yaw_deg", "height_m"), [(36, 93), (18, 100), (30, 114), (41, 88)])
def test_corrects_heading_and_height(localizer, yaw_deg, height_m):
    frame = Frame(photograph(100, (0, 0, 30)), 0.0, CAMERA, told(height_m, (0, 0, yaw_deg)))
    assert_pose(localizer.locate(frame), 30, 100)


def test_the_ellipse_grows_with_the_stated_error_of_the_tilt(localizer):
    frame = Frame(photograph(100, (4, 0, 0)), 0.0, CAMERA, told())
    assert sigmas(with_settings(localizer, tilt_sigma_deg=3).locate(frame)) < 2.45


@pytest.mark.parametrize("roll_deg", [10, 15, 25])
def test_a_gross_error_of_tilt_is_refused_or_admitted(localizer, roll_deg):
    answer = localizer.locate(Frame(photograph(120, (roll_deg, 0, 0)), 0.0, CAMERA, told(120)))
    assert isinstance(answer, Refusal) or sigmas(answer) < 3.5


@pytest.mark.parametrize("zoom", [0.93, 1.07])
def test_the_ellipse_of_an_oblique_view_admits_a_stated_lens(localizer, zoom):
    stated = replace(CAMERA, fx_px=zoom * CAMERA.fx_px, fy_px=zoom * CAMERA.fy_px)
    bgr, alone = photograph(tilt_deg=30), with_settings(localizer, independent=True)
    exact, doubted, cropped = (
        alone.locate(Frame(bgr, None, replace(stated, focal_sigma=sigma), told(tilt_deg=30)))
        for sigma in (0, 0.04, 0.25)
    )
    assert sigmas(doubted) < 2.45 < sigmas(exact)
    ahead_m = 100 * zoom * np.tan(np.radians(30))
    grown_m2 = np.diag(doubted.covariance_enu_m2 - exact.covariance_enu_m2)
    assert grown_m2 == pytest.approx(np.square([0, 0.04 * ahead_m, 4 * zoom]), rel=0.2, abs=0.2)
    assert cropped is Refusal.UNCERTAIN


def test_a_flight_cannot_average_away_the_doubt_about_its_lens(localizer):
    navigator, bgr = Navigator(localizer, Settings()), photograph(tilt_deg=30)
    stated = replace(CAMERA, focal_sigma=0.08)
    for time_s in np.arange(0, 2, 0.25):
        answer = navigator.step(Frame(bgr, time_s, stated, told(tilt_deg=30)))
    assert answer.confirmed.covariance_enu_m2[1, 1] > (0.08 * 55) ** 2


def test_takes_the_mounting_from_the_settings(localizer):
    turned = with_settings(localizer, mount_yaw_deg=90, tilt_deg=20)
    frame = Frame(photograph(100, (0, 0, 100), 20), 0.0, CAMERA, told(100, (0, 0, 10), None))
    assert_pose(turned.locate(frame), 10, 100)


def test_undoes_lens_distortion(localizer):
    barrel = replace(CAMERA, distortion=np.array([[-0.25, 0.06, 0.001, -0.002, 0.0]]))
    bgr = photograph(100, (4, 0, 70), camera=barrel)
    assert_pose(localizer.locate(Frame(bgr, 0.0, barrel, told(100, (4, 0, 70)))), 70, 100)


def test_searches_heading_and_height_with_no_telemetry(localizer):
    fix = localizer.locate(Frame(photograph(130, (0, 0, 223)), None, CAMERA))
    assert_pose(fix, 223, 130, within_m=6)
    assert sigmas(fix) < 3


def test_with_no_calibration_gives_the_ground_under_the_centre(localizer):
    fix = localizer.locate(Frame(photograph(100, (0, 4, 90))))
    ahead_m = 100 * np.tan(np.radians(4))  # nose up, heading east
    assert error_m(fix) == pytest.approx((ahead_m, 0), abs=1.0)
    assert fix.height_agl_m is None
    assert sigmas(fix) < 2.5


def test_a_bare_frame_gets_its_centre_from_any_height(localizer):
    fix = localizer.locate(Frame(photograph(260)))
    assert np.hypot(*error_m(fix)) < 2
    assert fix.covariance_enu_m2[0, 0] > Settings().max_sigma_m ** 2


def test_with_attitude_and_height_needs_no_calibration(localizer):
    view = (100, (0, 5, 90), 15)
    fix = localizer.locate(Frame(photograph(*view), 0.0, None, told(*view)))
    assert np.hypot(*error_m(fix)) < 3


def test_a_tilted_camera_of_unknown_lens_and_height_is_uncertain(localizer):
    frame = Frame(photograph(110, tilt_deg=30), None, None, Telemetry(tilt_deg=30))
    assert localizer.locate(frame) is Refusal.UNCERTAIN


def test_in_a_video_only_the_first_frame_pays(localizer):
    localizer, calls = counting(localizer)
    costs = []
    for index in range(4):
        at_m = (PLACE_M[0] + 5 * index, PLACE_M[1])
        calls.clear()
        fix = localizer.locate(Frame(photograph(100, (0, 0, 50 + 3 * index), at_m=at_m), index / 5))
        assert np.hypot(*error_m(fix, at_m)) < 1.5
        costs.append(len(calls))
    assert costs[0] > 50
    assert max(costs[1:]) <= 5


def test_blas_has_one_thread_for_the_frame_and_then_its_own_again(localizer):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def run(images):
        seen.update(blas_threads())
        return localizer.extractor.runner(images)

    seen = set()
    watched = Localizer(localizer.map, Extractor(run, localizer.extractor.identity), Settings())
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        watched.locate(Frame(photograph(), 0.0, CAMERA, told()))
        assert (seen, blas_threads()) == ({1}, before)


def test_independent_frames_give_the_same_fix_in_any_order(localizer):
    alone = with_settings(localizer, independent=True)
    frame = Frame(photograph(), 0.0, CAMERA, told(104, (0, 0, 3)))
    first = alone.locate(frame)
    alone.locate(Frame(photograph(), 1.0, CAMERA, told(95, (0, 0, -4))))
    again = alone.locate(frame)
    assert (again.lat_deg, again.lon_deg) == (first.lat_deg, first.lon_deg)


def test_a_failed_wide_search_is_not_repeated_on_every_frame(localizer):
    elsewhere = photograph(ground_bgr=draw_world(1400, 5, 1))
    assert localizer.locate(Frame(elsewhere, 0.0)) in (Refusal.OFF_MAP, Refusal.AMBIGUOUS)
    assert localizer.locate(Frame(elsewhere, 0.1)) is Refusal.SEARCHING
    assert isinstance(localizer.locate(Frame(photograph(), 2.0)), Fix)


def test_terrain_turns_height_above_sea_level_into_height_above_ground(flight, tmp_path):
    east_m = np.arange(-395, 400, 10.0)
    layout = {
        "crs": FLOWN.grid.proj,
        "transform": rasterio.Affine(10, 0, -400, 0, -10, 400),
        "dtype": "float32",
    }
    with rasterio.open(tmp_path / "dem.tif", "w", "GTiff", 80, 80, 1, **layout) as dem:
        dem.write(np.tile(500 + 0.12 * east_m, (1, 80, 1)))
    localizer = Localizer.open(flight / "map.tif", dem=tmp_path / "dem.tif")
    amsl_m = 500 + 0.12 * PLACE_M[0] + 100
    telemetry = replace(told(amsl_m, (0, 0, 40)), height_datum=Datum.SEA_LEVEL)
    fix = localizer.locate(Frame(photograph(100, (0, 0, 40), slope=0.12), 0.0, CAMERA, telemetry))
    assert_pose(fix, 40, 100)
    assert fix.height_amsl_m == pytest.approx(amsl_m, abs=2)


def test_a_slope_that_the_map_does_not_know_stays_within_the_ellipse(localizer):
    fix = localizer.locate(Frame(photograph(slope=0.1), 0.0, CAMERA, told()))
    assert sigmas(fix) < 3


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"bgr": None}, Refusal.UNREADABLE_FRAME),
        ({"bgr": np.zeros((480, 640), np.uint8)}, Refusal.UNREADABLE_FRAME),
        ({"bgr": np.zeros((2, 640, 3), np.uint8)}, Refusal.UNREADABLE_FRAME),
        ({"camera": Camera.pinhole(960, 720, 60)}, Refusal.CALIBRATION_MISMATCH),
        (
            {"camera": Camera(640, 480, 0.8, 0.8, 0.5, 0.5, "equidistant")},
            Refusal.CALIBRATION_MISMATCH,
        ),
        ({"telemetry": replace(told(), stale=True)}, Refusal.STALE_TELEMETRY),
        ({"telemetry": told(float("nan"))}, Refusal.STALE_TELEMETRY),
        ({"telemetry": told(tilt_deg=70)}, Refusal.TOO_OBLIQUE),
        ({"telemetry": told(angles_deg=(180, 0, 0))}, Refusal.TOO_OBLIQUE),
        ({"telemetry": told(5)}, Refusal.TOO_LOW),
        ({"telemetry": told(-3)}, Refusal.TOO_LOW),
        ({"telemetry": told(1e7)}, Refusal.TOO_HIGH),
        ({"bgr": np.full((480, 640, 3), 200, np.uint8)}, Refusal.NO_TEXTURE),
    ],
)
def test_names_its_refusal(localizer, change, refusal):
    assert localizer.locate(replace(Frame(photograph(), 0.0, CAMERA, told()), **change)) is refusal


def test_refuses_a_fix_that_is_less_certain_than_asked(localizer):
    strict = with_settings(localizer, max_sigma_m=0.3)
    assert strict.locate(Frame(photograph(), 0.0, CAMERA, told())) is Refusal.UNCERTAIN


@pytest.mark.parametrize("draw", [blank.cloud, blank.water, blank.covered_lens])
def test_blank_frames_get_no_fix(localizer, draw):
    for seed in range(4):
        bgr = cv2.resize(draw(np.random.default_rng(seed)), (640, 480))
        assert isinstance(localizer.locate(Frame(bgr, None, CAMERA, told())), Refusal)


def test_other_ground_and_mirror_images_get_no_fix(localizer):
    for ground_bgr in (draw_world(1400, 7, 1), np.ascontiguousarray(FLOWN.bgr[:, ::-1])):
        for at_m in np.random.default_rng(0).uniform(-250, 250, (6, 2)):
            bgr = photograph(at_m=at_m, ground_bgr=ground_bgr)
            assert isinstance(localizer.locate(Frame(bgr, None, CAMERA, told())), Refusal)


def test_the_mirror_image_of_nearly_symmetric_ground_is_refused(tmp_path):
    mapped, flown = (
        cv2.addWeighted(bgr, 0.7, cv2.flip(bgr, 1), 0.3, 0)
        for bgr in (demo_ground(year=0).bgr, FLOWN.bgr)
    )
    replace(FLOWN, bgr=mapped).write(tmp_path / "symmetric.tif")
    localizer = Localizer.open(tmp_path / "symmetric.tif")
    frame = Frame(photograph(at_m=(0, 40), ground_bgr=flown), 0.0, CAMERA, told())
    assert localizer.locate(replace(frame, bgr=cv2.flip(frame.bgr, 1))) is Refusal.MIRRORED
    assert np.hypot(*error_m(localizer.locate(frame), (0, 40))) < 2


def test_ground_that_is_on_the_map_twice_is_ambiguous(tmp_path):
    mapped = demo_ground(year=0).bgr[280:680, 260:660]
    replace(FLOWN, bgr=np.hstack([mapped, mapped])).write(tmp_path / "twice.tif")
    localizer = Localizer.open(tmp_path / "twice.tif")
    assert localizer.locate(Frame(photograph(), 0.0, CAMERA, told())) is Refusal.AMBIGUOUS


def test_a_view_partly_over_a_hole_is_fixed(tmp_path):
    mapped = demo_ground(year=0)
    mapped.bgr[:, :430] = 0
    mapped.write(tmp_path / "hole.tif")
    fix = Localizer.open(tmp_path / "hole.tif").locate(Frame(photograph(), 0.0, CAMERA, told()))
    assert_pose(fix, 0, 100)


def test_the_bar_rises_with_the_ground_searched_and_falls_only_for_a_small_search():
    bar = bar_for("thin")
    rises = [bar.for_search_of(n).least_strength - bar.least_strength for n in (500, 1e5, 15e6)]
    assert rises == pytest.approx([-np.log(100), 0, np.log(100)])


def test_a_plain_frame_goes_through_the_network_once(localizer):
    run = mock.Mock(wraps=localizer.extractor.runner)
    watched = Localizer(localizer.map, Extractor(run, localizer.extractor.identity), Settings())
    assert_pose(watched.locate(Frame(photograph(), 0.0, CAMERA, told(103, (0, 0, 3)))), 0, 100)
    assert run.call_count == 1


def test_the_same_place_under_another_hypothesis_is_no_rival(localizer):
    level = localizer.map.levels[0]
    prior = make_prior(Frame(photograph(), 0.0, CAMERA, told()), Settings(), None)
    view = Rectifier(photograph()).view(prior.pose(60.0), level.pixels)
    cells = crop(level.descriptors, 90, 90, *(side // 4 for side in view.valid.shape[::-1]))
    windows = CorrelationProposer(localizer.map).windows([Embedded(view, cells, (0,))] * 3)
    assert [(each.x, each.y) for each in windows[:3]] == [(90, 90)] * 3
    assert 0 < rival(windows, localizer.map).score < 0.75 * windows[0].score
