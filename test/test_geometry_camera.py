"""Camera models against OpenCV and values worked by hand."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera

MATRIX = np.array([[700, 0, 470.3], [0, 710, 365.8], [0, 0, 1]])


def lens(model, *distortion):
    return Camera(960, 720, 700, 710, 470.3, 365.8, model, distortion)


def within(*limits):
    return [st.floats(-limit, limit) for limit in limits]


LENSES = st.one_of(
    st.builds(lens, st.just("plumb_bob"), *within(0.1, 0.02, 0.01, 0.01, 0.005)),
    st.builds(
        lens,
        st.just("rational_polynomial"),
        *within(0.05, 0.01, 0.01, 0.01, 0.002, 0.05, 0.01, 0.002),
    ),
    st.builds(lens, st.just("equidistant"), *within(0.05, 0.02, 0.01, 0.005)),
)
# Strong distortion, of the size that wide lenses calibrate to.
WIDE_LENSES = [
    lens("plumb_bob", -0.28, 0.074, 0.0002, 0.00002, 0),
    lens("plumb_bob", -0.37, 0.2, 0.0014, 0.0006, -0.04),
    lens("plumb_bob", -0.3, 0.09, 0.012, -0.009, 0),
    lens("rational_polynomial", 0.55, -2.7, 0.0006, -0.0003, 1.6, 0.43, -2.5, 1.5),
    lens("rational_polynomial", 5.3, 3.4, 0.0001, -0.0001, 0.17, 5.6, 5.1, 0.9),
    lens("equidistant", -0.007, 0.043, -0.04, 0.007),
    lens("equidistant"),
]
PIXELS = np.dstack(np.meshgrid(np.linspace(0, 959, 13), np.linspace(0, 719, 9)))


def opencv_pixels(camera, rays):
    fisheye = camera.model == "equidistant"
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    distortion = np.array(camera.distortion or [0.0] * 4, float)
    pixels, _ = project(rays.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), MATRIX, distortion)
    return pixels.reshape(*rays.shape[:-1], 2)


def check_against_opencv(camera):
    rays = np.random.default_rng(0).uniform((-2, -1.5, 3), (2, 1.5, 9), (50, 3))
    assert camera.project(rays) == pytest.approx(opencv_pixels(camera, rays), abs=1e-6)
    assert opencv_pixels(camera, camera.unproject(PIXELS)) == pytest.approx(PIXELS, abs=0.01)


@given(LENSES)
def test_any_lens_agrees_with_opencv_both_ways(camera):
    check_against_opencv(camera)


@pytest.mark.parametrize("camera", WIDE_LENSES)
def test_a_wide_lens_agrees_with_opencv_both_ways(camera):
    check_against_opencv(camera)


@pytest.mark.parametrize(
    ("model", "distortion", "ray", "seen"),
    [
        ("plumb_bob", (), (3, -4, 10), (0.3, -0.4)),
        # r² = 0.25, so the gain is 1 - 0.2 / 4 + 0.16 / 16 + 0.64 / 64 = 0.97.
        ("plumb_bob", (-0.2, 0.16, 0, 0, 0.64), (3, -4, 10), (0.291, -0.388)),
        # p1 adds 2 p1 x y = -0.0024 and p1 (r² + 2 y²) = 0.0057.
        ("plumb_bob", (0, 0, 0.01, 0, 0), (3, -4, 10), (0.2976, -0.3943)),
        # p2 adds p2 (r² + 2 x²) = 0.0043 and 2 p2 x y = -0.0024.
        ("plumb_bob", (0, 0, 0, 0.01, 0), (3, -4, 10), (0.3043, -0.4024)),
        # 1.1 / 1.25 = 0.88.
        ("rational_polynomial", (0.4, 0, 0, 0, 0, 1, 0, 0), (3, -4, 10), (0.264, -0.352)),
        ("equidistant", (), (3, -4, 5), (0.6 * np.pi / 4, -0.8 * np.pi / 4)),
        ("equidistant", (0.1, 0, 0, 0), (np.sin(1), 0, np.cos(1)), (1.1, 0)),
        ("equidistant", (0.1, 0, 0, 0), (0, 0, 1), (0, 0)),
    ],
)
def test_values_worked_by_hand(model, distortion, ray, seen):
    camera, pixel = lens(model, *distortion), np.multiply(seen, (700, 710)) + MATRIX[:2, 2]
    assert camera.project(np.array(ray, float)) == pytest.approx(pixel)
    assert camera.unproject(pixel) == pytest.approx(np.divide(ray, ray[2]), abs=1e-6)


def test_a_pinholes_field_of_view_runs_from_edge_to_edge():
    camera = Camera.pinhole(960, 720, 90)
    rays = np.array([[0, 0, 1], [-1, -0.75, 1], [1, 0.75, 1]])
    assert camera.project(rays) == pytest.approx(
        np.array([[479.5, 359.5], [-0.5, -0.5], [959.5, 719.5]])
    )


@given(LENSES)
def test_nothing_behind_the_lens_is_seen(camera):
    assert np.isnan(camera.project(np.array([[0.1, 0.1, -1], [1, 0, 0]]))).all()


def test_ground_past_the_turning_point_does_not_fold_into_the_image():
    camera, ray = lens("plumb_bob", -0.3, 0, 0, 0, 0), np.array([1.8, 0, 1])
    assert 0 < opencv_pixels(camera, ray)[0] < 960
    assert np.isnan(camera.project(ray)).all()
    # r - 0.3 r³ peaks at 0.703.
    rays = camera.unproject(np.array([[470.3 + 700 * seen, 365.8] for seen in (0.70, 0.71)]))
    assert np.isfinite(rays[:, 0]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((960, 720, 700, 700, 480, 360, "fisheye"), "not one of"),
        ((960, 720, 700, 700, 480, 360, "equidistant", (0, 0, 0, 0, 0.1)), "takes 4"),
        ((960, 720, 700, np.nan, 480, 360), "not a finite number"),
        ((960, 720, 0, 0, 0, 0), "must be positive"),
        ((0, 720, 700, 700, 480, 360), "must be positive"),
    ],
)
def test_an_unusable_calibration_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Camera(*values)
