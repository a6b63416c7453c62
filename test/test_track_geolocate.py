import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid, offset_east_north_m
from uav_vloc.localize.types import Fix, Frame, Telemetry
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.terrain import Terrain
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import geolocate
from uav_vloc.track.ground_track import GroundTrack

CAMERA = Camera(201, 101, 100.0, 100.0, 100.0, 50.0)
FRAME = Frame(np.zeros((101, 201, 3), np.uint8), 0.0, CAMERA)
LEVEL = BuiltMap(LocalGrid(60.0, 10.0), (), None, "")
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)


def fix(east_m=0.0, **changes):
    """100 m up, level and heading true north."""
    return replace(
        Fix(
            *LEVEL.grid.to_lat_lon_deg(east_m, 0.0),
            *(east_m, 0.0, 100.0, None, 0.0, 0.0, 0.0),
            covariance_enu_m2=np.diag([4.0, 4.0, 0.0]),
            attitude_covariance_enu_rad2=np.zeros((3, 3)),
            footprint_east_north_m=SQUARE * 50 + (east_m, 0),
        ),
        **changes,
    )


def place(x, y, at=None, tilt_deg=0.0, built=LEVEL, sigma_px=0.0):
    frame = replace(FRAME, telemetry=Telemetry(tilt_deg=tilt_deg))
    return geolocate(np.array([x, y], float), sigma_px, frame, at or fix(), built, Settings())


def hills(amsl_m):
    """Rows of 10 m from 500 m north down to the south; the same from west to east."""
    heights = np.repeat(np.array(amsl_m, np.float32)[:, None], 100, 1)
    return replace(LEVEL, terrain=Terrain(PixelGrid(-500.0, 505.0, 10.0), heights))


@given(st.floats(0, 200), st.floats(0, 100), st.floats(0, 360), st.sampled_from([0.0, 40e3]))
def test_a_pixel_lies_on_its_true_bearing_wherever_grid_north_points(x, y, yaw_deg, east_m):
    vehicle = fix(east_m, yaw_deg=yaw_deg)
    point = place(x, y, vehicle)
    right, ahead, yaw = x - 100, 50 - y, math.radians(yaw_deg)  # a pixel is a metre
    expected = (
        ahead * math.sin(yaw) + right * math.cos(yaw),
        ahead * math.cos(yaw) - right * math.sin(yaw),
    )
    found = offset_east_north_m((vehicle.lat_deg, vehicle.lon_deg), (point.lat_deg, point.lon_deg))
    assert found == pytest.approx(expected, abs=0.02)


def test_the_gimbal_swings_the_ray_and_the_horizon_is_refused():
    assert place(100, 50, tilt_deg=45).north_m == pytest.approx(100)
    assert place(100, 50, tilt_deg=74).north_m == pytest.approx(100 * math.tan(math.radians(74)))
    assert place(100, 50, tilt_deg=76) is None
    assert place(100, 50, tilt_deg=120) is None


def test_the_ray_meets_a_slope_and_stops_at_the_first_ridge():
    north_m = 500 - 10 * np.arange(100)
    point = place(100, 50, tilt_deg=45, built=hills(300 + north_m / 4))
    assert (point.north_m, point.height_amsl_m) == pytest.approx((80, 320), abs=0.01)
    # The ridge's face climbs 8 m a metre from 30 m north: 100 - n = 8 (n - 30).
    ridge = place(100, 50, tilt_deg=45, built=hills(np.where(north_m == 40, 80, 0)))
    assert ridge.north_m == pytest.approx(340 / 9, abs=0.01)


def test_each_error_widens_the_ellipse_in_its_own_direction():
    def variances(at=None, **rest):
        return np.diag(place(150, 50, at, **rest).covariance_en_m2)  # 50 m to the east

    base = variances()
    assert base == pytest.approx([4 + 0.5**2 * (1 + 2**2), 4])  # with the ground's unevenness
    assert variances(sigma_px=3) - base == pytest.approx([9, 9])
    heading = fix(attitude_covariance_enu_rad2=np.diag([0, 0, 0.1**2]))
    assert variances(heading) - base == pytest.approx([0, 25], abs=1e-6)
    height = fix(covariance_enu_m2=np.diag([4.0, 4.0, 36.0]))
    assert variances(height) - base == pytest.approx([9, 0], abs=1e-6)


def test_a_tilt_that_blurs_the_vehicles_place_leaves_the_matched_ground_sharp():
    tilted = fix(
        covariance_enu_m2=np.diag([4.0 + 25, 4.0 + 25, 0]),
        attitude_covariance_enu_rad2=np.diag([0.05**2, 0.05**2, 0]),
    )
    assert place(100, 50, tilted).covariance_en_m2 == pytest.approx(4 * np.eye(2))


def test_with_no_calibration_and_no_height_the_footprint_gives_the_scale():
    bare = fix(height_agl_m=None, footprint_east_north_m=SQUARE * (201, 101))  # 2 m a pixel
    point = geolocate(np.array([130.0, 40]), 1, Frame(FRAME.bgr), bare, LEVEL, Settings())
    assert (point.east_m, point.north_m) == pytest.approx((60, 20))


def test_velocity_is_over_the_ground_and_waits_for_half_a_second():
    ground, points = GroundTrack(LEVEL, Settings()), []
    for time_s in np.arange(8) / 10:
        box = Box(95.5 - 10 * time_s, 45.5 - 3 * time_s, 10, 10)
        points.append(ground.step(replace(FRAME, time_s=time_s), box, fix(14 * time_s)))
    assert [point.velocity_en_m_s is None for point in points] == [True] * 5 + [False] * 3
    assert points[-1].velocity_en_m_s == pytest.approx([4, 3], abs=0.01)
    assert ground.step(replace(FRAME, time_s=9.0), box, fix()).velocity_en_m_s is None
    assert ground.step(FRAME, None, fix()) is None
    assert ground.step(FRAME, box, None) is None
