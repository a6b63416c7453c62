"""Attitude, mounting and what a camera sees, against SciPy and values worked by hand."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.pose import Pose, polygon_area

ATTITUDES = st.tuples(st.floats(-179, 179), st.floats(-89, 89), st.floats(0, 359))
MOUNTINGS = st.tuples(st.floats(-90, 90), st.floats(-180, 180), st.floats(-90, 90))
CAMERA = Camera.pinhole(960, 720, 90)  # sees 200 x 150 m from 100 m
CENTRE, TOP, RIGHT = np.array([[479.5, 359.5], [479.5, -0.5], [959.5, 359.5]])
TAN_30 = 3**-0.5


def pose(roll=0, pitch=0, yaw=0, camera=CAMERA, **mounting):
    """100 m above ground that is 20 m up, over east 1000 and north 2000."""
    mounted = frames.frd_from_optical(**{"tilt_deg": 0, **mounting})
    orientation = frames.enu_from_optical((roll, pitch, yaw), mounted)
    return Pose(camera, np.array([1000.0, 2000, 120]), orientation)


def apart_deg(first, second):
    return np.abs((np.subtract(first, second) + 180) % 360 - 180).max()


@pytest.mark.parametrize(
    ("angles", "pixel", "east_north_m"),
    [
        ({}, CENTRE, (0, 0)),
        ({}, TOP, (0, 75)),
        ({}, RIGHT, (100, 0)),
        ({"yaw": 90}, TOP, (75, 0)),
        ({"yaw": 90}, RIGHT, (0, -100)),
        ({"pitch": 30}, CENTRE, (0, 100 * TAN_30)),  # nose up: the belly faces forward
        ({"roll": 30}, CENTRE, (-100 * TAN_30, 0)),  # right wing down: the belly faces left
        ({"roll": 45}, RIGHT, (0, 0)),
        ({"tilt_deg": 45}, CENTRE, (0, 100)),
        ({"tilt_deg": 45}, TOP, (0, 700)),  # tan(45° + atan 0.75) = 1.75 / 0.25
        ({"tilt_deg": 30, "pitch": -30}, TOP, (0, 75)),
        ({"tilt_deg": 45, "yaw": 270}, CENTRE, (-100, 0)),
        # Pitch comes before roll: the belly points (sin p cos r, -sin r, cos p cos r) in NED.
        ({"pitch": 45, "roll": 45}, CENTRE, (-100 * 2**0.5, 100)),
        # Tilt comes after roll: the axis points (sin t, -sin r cos t, cos r cos t).
        ({"tilt_deg": 45, "roll": 45}, CENTRE, (-100, 100 * 2**0.5)),
        ({"yaw_deg": 90}, TOP, (75, 0)),
        ({"yaw_deg": 90, "tilt_deg": 45}, CENTRE, (100, 0)),
        ({"roll_deg": 45}, CENTRE, (-100, 0)),
    ],
)
def test_where_a_pixel_meets_the_ground(angles, pixel, east_north_m):
    camera, ground_m = pose(**angles), np.add(east_north_m, (1000.0, 2000))
    assert camera.to_ground_m(CAMERA.unproject(pixel), 20) == pytest.approx(ground_m)
    assert CAMERA.project(camera.to_rays(np.append(ground_m, 20))) == pytest.approx(pixel)


@given(ATTITUDES)
def test_attitude_is_yaw_then_pitch_then_roll(attitude):
    expected = Rotation.from_euler("ZYX", attitude[::-1], degrees=True).as_matrix()
    assert frames.ned_from_frd(*attitude) == pytest.approx(expected, abs=1e-12)
    found = frames.roll_pitch_yaw_deg(expected)
    assert apart_deg(found, attitude) < 1e-8
    assert 0 <= found[2] < 360


@given(st.floats(-180, 180), st.sampled_from([-90, 90]), st.floats(0, 360))
def test_angles_still_give_the_rotation_with_the_nose_vertical(roll, pitch, yaw):
    matrix = Rotation.from_euler("ZYX", (yaw, pitch, roll), degrees=True).as_matrix()
    assert frames.ned_from_frd(*frames.roll_pitch_yaw_deg(matrix)) == pytest.approx(
        matrix, abs=1e-9
    )


@given(ATTITUDES)
def test_ros_counts_yaw_anticlockwise_from_east_and_pitch_nose_down(attitude):
    roll, pitch, yaw = attitude
    expected = Rotation.from_euler("ZYX", (90 - yaw, -pitch, roll), degrees=True).as_matrix()
    assert frames.enu_from_flu(*attitude) == pytest.approx(expected, abs=1e-12)
    assert apart_deg(frames.attitude_from_ros_deg(expected), attitude) < 1e-8


@given(ATTITUDES, st.floats(-90, 90))
def test_the_camera_turns_with_the_nose_and_wings(attitude, tilt_deg):
    roll, pitch, yaw = attitude
    body = Rotation.from_euler("ZYX", (90 - yaw, -pitch, roll), degrees=True)
    nose, left, up = body.apply(np.eye(3))
    axis = -up * np.cos(np.radians(tilt_deg)) + nose * np.sin(np.radians(tilt_deg))
    expected = np.column_stack([-left, np.cross(axis, -left), axis])
    found = frames.enu_from_optical(attitude, frames.frd_from_optical(tilt_deg))
    assert found == pytest.approx(expected, abs=1e-12)


@given(ATTITUDES, MOUNTINGS)
def test_the_vehicles_attitude_comes_back_from_the_cameras(attitude, angles):
    mounting = frames.frd_from_optical(*angles)
    orientation = frames.enu_from_optical(attitude, mounting)
    assert np.linalg.det(orientation) == pytest.approx(1)
    assert apart_deg(frames.vehicle_attitude_deg(orientation, mounting), attitude) < 1e-8


@given(st.floats(0, 360), st.floats(-360, 360))
def test_yawing_adds_to_a_bearing(bearing_deg, yaw_deg):
    east, north = np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))
    east, north, up = frames.yawed_enu(yaw_deg) @ (east, north, 5)
    assert apart_deg(np.degrees(np.arctan2(east, north)), bearing_deg + yaw_deg) < 1e-8
    assert up == 5


@pytest.mark.parametrize(
    ("angles", "expected_deg"),
    [({"yaw": 77}, 0), ({"tilt_deg": 25, "pitch": 10}, 35), ({"roll": 45, "pitch": 45}, 60)],
)
def test_off_nadir(angles, expected_deg):
    assert frames.off_nadir_deg(pose(**angles).grid_from_optical) == pytest.approx(expected_deg)


@given(st.floats(-1e4, 1e4))
@example(180)
@example(np.nextafter(-180, -181))
def test_wrapping_keeps_the_direction(angle_deg):
    wrapped_deg = frames.wrap_deg(angle_deg)
    assert -180 <= wrapped_deg < 180
    assert np.exp(1j * np.radians(wrapped_deg)) == pytest.approx(np.exp(1j * np.radians(angle_deg)))


def test_the_sky_meets_no_ground():
    assert np.isnan(pose(tilt_deg=100).centre_m(20)).all()
    assert pose(tilt_deg=45).centre_m(70) == pytest.approx((1000, 2050))


def test_rays_keep_the_precision_of_the_points():
    assert pose().to_rays(np.zeros((5, 3), np.float32)).dtype == np.float32


@given(st.floats(0, 360))
def test_a_level_footprint_is_the_same_rectangle_at_any_heading(yaw):
    outline_m = pose(yaw=yaw).footprint_m(20)
    assert polygon_area(outline_m) == pytest.approx(200 * 150)
    assert np.hypot(*(outline_m - (1000, 2000)).T).max() == pytest.approx(125)


def test_a_tilted_footprint_is_a_trapezium():
    camera = Camera.pinhole(600, 600, 30)
    # Its rows run from 15° to 45° off nadir; each is 2 sin 15° times its range wide.
    near_m, far_m = (200 * np.sin(np.radians(15)) / np.cos(np.radians(a)) for a in (15, 45))
    expected_m2 = (near_m + far_m) / 2 * 100 * (1 - np.tan(np.radians(15)))
    outline_m = pose(tilt_deg=30, camera=camera).footprint_m(20)
    assert polygon_area(outline_m) == pytest.approx(expected_m2)


@pytest.mark.parametrize(
    "camera",
    [CAMERA, Camera(960, 720, 250, 250, 480, 360, "equidistant")],
    ids=["pinhole", "fisheye past 180 degrees"],
)
def test_a_footprint_stops_short_of_the_horizon(camera):
    outline_m = pose(tilt_deg=60, camera=camera).footprint_m(20) - (1000, 2000)
    assert np.hypot(*outline_m.T).max() == pytest.approx(100 * np.tan(np.radians(66)))


@given(MOUNTINGS)
def test_mounting_angles_give_back_their_mounting(angles_deg):
    mounting = frames.frd_from_optical(*angles_deg)
    again = frames.frd_from_optical(*frames.mounting_deg(mounting))
    np.testing.assert_allclose(again, mounting, atol=1e-9)


@pytest.mark.parametrize(
    ("gimbal_deg", "vehicle_deg", "tilt_yaw_roll_deg"),
    [
        ((0, -90, 0), (0, 0, 0), (0, 0, 0)),
        ((0, -60, 70), (0, 0, 70), (30, 0, 0)),
        ((0, -90, 100), (0, 0, 70), (0, 30, 0)),
        ((0, -90, 70), (0, -10, 70), (10, 0, 0)),  # nose down: the belly faces backward
        ((0, -90, 0), (20, 0, 0), (0, 0, -20)),  # right wing down: the belly faces left
    ],
)
def test_a_gimbal_is_mounted_against_the_vehicles_lean(gimbal_deg, vehicle_deg, tilt_yaw_roll_deg):
    mounting = frames.gimbal_mounting(frames.ned_from_frd(*gimbal_deg), vehicle_deg)
    assert apart_deg(frames.mounting_deg(mounting), tilt_yaw_roll_deg) < 1e-6


@pytest.mark.parametrize(
    ("axes_flu", "optical", "tilt_yaw_roll_deg"),
    [
        (([0, -1, 0], [-1, 0, 0], [0, 0, -1]), True, (0, 0, 0)),  # right, backward, down
        (([0, -1, 0], [0, 0, -1], [1, 0, 0]), True, (90, 0, 0)),  # right, down, forward
        (([-1, 0, 0], [0, 1, 0], [0, 0, -1]), True, (0, 90, 0)),  # the image's bottom is left
        (([0, 0, -1], [0, 1, 0], [1, 0, 0]), False, (0, 0, 0)),  # Gazebo's, pitched down
        (([1, 0, 0], [0, 1, 0], [0, 0, 1]), False, (90, 0, 0)),
    ],
)
def test_a_mounting_from_tf(axes_flu, optical, tilt_yaw_roll_deg):
    mounting = frames.ros_mounting(np.transpose(axes_flu), optical)
    assert apart_deg(frames.mounting_deg(mounting), tilt_yaw_roll_deg) < 1e-6
