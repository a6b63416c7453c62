import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import enu_from_optical, frd_from_optical
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.solve import ground_jacobian

TILTS = st.floats(-20, 20)


def pose(roll_deg=0.0, pitch_deg=0.0, yaw_deg=0.0):
    rotation = enu_from_optical((roll_deg, pitch_deg, yaw_deg), frd_from_optical(0))
    return Pose(Camera.pinhole(640, 480, 60), np.array([5.0, 7, 100]), rotation)


def test_a_turn_about_east_swings_the_view_north():
    moved = pose().moved(np.array([1, 2, -20, np.radians(45), 0, 0]))
    assert moved.centre_m(0.0) == pytest.approx((6, 9 + 80))


@given(TILTS, TILTS, st.floats(0, 360), st.floats(-170, 170))
def test_a_turn_to_the_right_is_negative(roll_deg, pitch_deg, yaw_deg, right_deg):
    before, after = (pose(roll_deg, pitch_deg, yaw_deg + turn) for turn in (0, right_deg))
    assert np.degrees(after.turn_from_rad(before)) == pytest.approx(-right_deg, abs=1e-6)


@given(TILTS, TILTS, st.floats(0, 360))
def test_the_solvers_jacobian_is_the_derivative(roll_deg, pitch_deg, yaw_deg):
    start, rays = pose(roll_deg, pitch_deg, yaw_deg), np.array([[0.3, -0.2, 1], [-0.4, 0.1, 1]])
    moves = [start.moved(step).to_ground_m(rays, 12.0) for step in 1e-7 * np.eye(6)]
    numeric = (np.stack(moves, -1) - start.to_ground_m(rays, 12.0)[..., None]) / 1e-7
    assert ground_jacobian(start, rays, 12.0) == pytest.approx(numeric, abs=1e-3)
