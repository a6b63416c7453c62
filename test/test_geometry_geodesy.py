"""The local grid, true north and heights, against textbook formulas and values worked by hand."""

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid, offset_east_north_m
from uav_vloc.geometry.heights import Datum, Datums

GRIDS = st.builds(LocalGrid, st.floats(-80, 80), st.floats(-180, 180))
SEMI_MAJOR_M, ECCENTRICITY_2 = 6378137.0, 0.00669437999014


def within(metres):
    return st.tuples(*[st.floats(-metres, metres)] * 2)


def earth_centred_m(lat_deg, lon_deg):
    lat, lon = np.radians([lat_deg, lon_deg])
    normal_m = SEMI_MAJOR_M / np.sqrt(1 - ECCENTRICITY_2 * np.sin(lat) ** 2)
    return normal_m * np.array(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), (1 - ECCENTRICITY_2) * np.sin(lat)]
    )


def on_tangent_plane_m(origin_deg, point_deg):
    lat, lon = np.radians(origin_deg)
    east = [-np.sin(lon), np.cos(lon), 0]
    north = [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)]
    return np.array([east, north]) @ (earth_centred_m(*point_deg) - earth_centred_m(*origin_deg))


def test_a_thousandth_of_a_degree_at_45_north():
    """A degree there is 78,846.8 m of longitude and 111,131.8 m of latitude."""
    grid = LocalGrid(45, 10)
    assert grid.to_east_north_m(45, 10.001) == pytest.approx((78.8468, 0), abs=1e-3)
    assert grid.to_east_north_m(44.999, 10) == pytest.approx((0, -111.1318), abs=1e-3)


@given(GRIDS, within(3000))
def test_near_its_origin_the_grid_is_the_tangent_plane(grid, east_north_m):
    origin, point = (grid.origin_lat_deg, grid.origin_lon_deg), grid.to_lat_lon_deg(*east_north_m)
    assert on_tangent_plane_m(origin, point) == pytest.approx(east_north_m, abs=2e-3)
    assert offset_east_north_m(origin, point) == pytest.approx(east_north_m, abs=2e-3)
    assert grid.to_east_north_m(*point) == pytest.approx(east_north_m, abs=1e-6)


@given(GRIDS, within(100_000))
def test_a_grid_step_has_its_true_length_and_bearing_across_the_largest_map(grid, start_m):
    east_m, north_m = start_m
    start, end = grid.to_lat_lon_deg(east_m, north_m), grid.to_lat_lon_deg(east_m + 3, north_m + 3)
    true_east_m, true_north_m = on_tangent_plane_m(start, end)
    assert np.hypot(true_east_m, true_north_m) == pytest.approx(18**0.5, rel=1.3e-4)
    assert np.degrees(np.arctan2(true_east_m, true_north_m)) == pytest.approx(
        45 + grid.convergence_deg(east_m, north_m), abs=1e-3
    )


@given(GRIDS, within(100_000))
def test_convergence_agrees_with_proj(grid, east_north_m):
    lat_deg, lon_deg = grid.to_lat_lon_deg(*east_north_m)
    expected_deg = pyproj.Proj(grid.proj).get_factors(lon_deg, lat_deg).meridian_convergence
    assert grid.convergence_deg(*east_north_m) == pytest.approx(expected_deg, abs=1e-5)


@pytest.mark.parametrize(
    ("lat_deg", "east_deg", "expected_deg"),
    [(30, 1, 0.5), (30, -1, -0.5), (-30, 1, -0.5), (0, 1, 0)],
)
def test_convergence_is_longitude_times_the_sine_of_latitude(lat_deg, east_deg, expected_deg):
    grid = LocalGrid(lat_deg, 20)
    point_m = grid.to_east_north_m(lat_deg, 20 + east_deg)
    assert grid.convergence_deg(*point_m) == pytest.approx(expected_deg, abs=1e-4)


def test_the_antimeridian_is_no_edge():
    expected_m = pytest.approx((222.639, 0), abs=1e-3)  # 0.002° of the equator
    assert LocalGrid(0, 179.999).to_east_north_m(0, -179.999) == expected_m
    assert offset_east_north_m((0, 179.999), (0, -179.999)) == expected_m


def test_pixels_are_counted_from_the_top_left_ones_centre():
    pixels = PixelGrid(west_m=100, north_m=50, pixel_m=2)
    assert pixels.to_east_north_m([(0, 0), (3, 1)]).tolist() == [[101, 49], [107, 47]]
    assert pixels.to_pixels((100, 50)).tolist() == [-0.5, -0.5]
    assert pixels.coarser(4).to_east_north_m((0, 1)).tolist() == [104, 38]
    assert pixels.shifted(3, 1).to_east_north_m((0, 0)).tolist() == [107, 47]


# Take-off is 100 m above the sea and the ground below the vehicle 130 m. The sea lies 33 m under
# the ellipsoid, as in California.
SITE = Datums(takeoff_amsl_m=100, geoid_undulation_m=-33)
ONE_VEHICLE_M = {Datum.GROUND: 70, Datum.TAKEOFF: 100, Datum.SEA_LEVEL: 200, Datum.ELLIPSOID: 167}


@pytest.mark.parametrize("source", Datum)
@pytest.mark.parametrize("target", Datum)
def test_heights_convert_between_datums(source, target):
    assert SITE.convert_m(ONE_VEHICLE_M[source], source, target, 130) == ONE_VEHICLE_M[target]


@pytest.mark.parametrize("datum", [Datum.GROUND, Datum.TAKEOFF, Datum.ELLIPSOID])
def test_an_unknown_datum_is_not_guessed(datum):
    assert Datums().convert_m(70, datum, Datum.SEA_LEVEL) is None
    assert Datums().convert_m(70, Datum.SEA_LEVEL, datum) is None
    assert Datums().convert_m(70, datum, datum) == 70
    assert Datums(0, 0).convert_m(70, datum, Datum.SEA_LEVEL, 0) == 70
