"""`--dem`: heights under the map, from any form of elevation raster."""

from dataclasses import replace

import numpy as np
import pyproj
import pytest
import rasterio
from map_forms import NORTH_M, UTM, WEST_M, ground, pooling, view_from, write
from rasterio.transform import Affine

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.localizer import Localizer
from uav_vloc.maps.build import build_map
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.mapfile import read_map
from uav_vloc.maps.terrain import Terrain
from uav_vloc.settings import Settings

US_FOOT_M = 1200 / 3937


def hill_m(x_m, y_m):
    east_m, south_m = x_m - WEST_M, NORTH_M - y_m
    return 400 + 0.1 * east_m - 0.05 * south_m + 8 * np.sin(east_m / 90) * np.cos(south_m / 70)


def write_dem(path, crs=UTM, step=10.0, side_px=60, change=np.float32, east_m=0, **options):
    """The hill, round the map unless moved `east_m`."""
    to_utm = pyproj.Transformer.from_crs(crs, UTM, always_xy=True)
    x, y = to_utm.transform(WEST_M + 40 + east_m, NORTH_M - 40, direction="INVERSE")
    transform = Affine(step, 0, x - step * side_px / 2, 0, -step, y + step * side_px / 2)
    centres = transform @ tuple(np.meshgrid(*[np.arange(side_px) + 0.5] * 2))
    return write(path, change(hill_m(*to_utm.transform(*centres)))[None], transform, crs, **options)


def worst_error_m(built):
    east_m, north_m = np.random.default_rng(0).uniform(-100, 100, (2, 200))
    to_utm = pyproj.Transformer.from_crs(built.grid.proj, UTM, always_xy=True)
    found_m = built.terrain.elevation_amsl_m(np.column_stack([east_m, north_m]))
    return np.abs(found_m - hill_m(*to_utm.transform(east_m, north_m))).max()


def with_void(value):
    def change(heights_m):
        heights_m[28:31, 29:32] = value
        return heights_m.astype(np.float32)

    return change


@pytest.fixture
def raster(tmp_path):
    return write(tmp_path / "map.tif", ground()[:, :160, :160])


def build(raster, dem):
    build_map([raster], raster.with_name("site.map"), pooling(), dem)
    return read_map(raster.with_name("site.map"))


@pytest.mark.parametrize(
    ("options", "limit_m"),
    [
        ({}, 0.05),
        ({"step": 0.1, "side_px": 2200}, 0.05),
        ({"crs": "EPSG:4326", "step": 1 / 3600}, 0.3),
        ({"crs": "EPSG:3857"}, 0.05),
        ({"crs": "EPSG:2229+6360", "step": 30, "change": lambda m: m / US_FOOT_M}, 0.05),
        ({"change": lambda m: np.rint(m).astype(np.int16)}, 0.6),
        ({"change": with_void(0), "nodata": 0}, 1),
        ({"change": with_void(-32768)}, 1),
        ({"change": with_void(np.nan)}, 1),
    ],
    ids=["utm", "fine", "degrees", "mercator", "feet", "int16", "nodata", "undeclared", "nan"],
)
def test_terrain_has_the_true_heights(options, limit_m, raster):
    built = build(raster, write_dem(raster.with_name("dem.tif"), **options))
    assert worst_error_m(built) < limit_m


def test_a_bands_unit_scale_and_offset_apply(raster):
    dem = write_dem(raster.with_name("dem.tif"), change=lambda m: np.int16((m / 0.3048 - 900) * 20))
    with rasterio.open(dem, "r+") as out:
        out.units, out.scales, out.offsets = ["ft"], [0.05], [900]
    assert worst_error_m(build(raster, dem)) < 0.07
    with rasterio.open(dem, "r+") as out:
        out.units = ["fathom"]
    with pytest.raises(InputError, match="heights are in 'fathom'"):
        build(raster, dem)


def test_heights_of_no_unit_on_a_grid_of_feet_are_metres_with_a_warning(raster, caplog):
    dem = write_dem(raster.with_name("dem.tif"), "EPSG:2229", 30)
    assert worst_error_m(build(raster, dem)) < 0.05
    assert "names no unit of height" in caplog.text


@pytest.mark.parametrize(
    "options",
    [{"east_m": 5000}, {"east_m": 400}, {"east_m": 300}, {"change": lambda m: m * np.nan}],
    ids=["elsewhere", "beside", "half", "void"],
)
def test_a_dem_that_misses_the_map_is_refused(options, raster):
    with pytest.raises(InputError, match=r"dem\.tif: does not cover the map"):
        build(raster, write_dem(raster.with_name("dem.tif"), **options))
    assert not raster.with_name("site.map").exists()


def test_a_picture_is_no_dem(raster):
    with pytest.raises(InputError, match="is a picture"):
        build(raster, raster)


def test_terrain_is_added_to_a_built_map_and_outlives_new_weights(raster):
    dem, site = write_dem(raster.with_name("dem.tif")), raster.with_name("site.map")
    assert build(raster, None).terrain is None
    assert worst_error_m(open_map(site, pooling(), dem)) < 0.05
    build(raster, dem)
    assert worst_error_m(open_map(site, pooling(-1))) < 0.05


def test_a_changed_dem_is_read_again(raster):
    dem = write_dem(raster.with_name("dem.tif"))
    assert worst_error_m(open_map(raster, pooling(), dem)) < 0.05
    write_dem(dem, change=lambda m: np.float32(m + 25))
    assert worst_error_m(open_map(raster, pooling(), dem)) == pytest.approx(25, abs=0.05)
    assert open_map(raster, pooling()).terrain is None


@pytest.mark.parametrize(
    ("datum", "height_m"), [(Datum.SEA_LEVEL, 761), (Datum.TAKEOFF, 261), (Datum.ELLIPSOID, 728)]
)
def test_terrain_turns_any_height_into_height_above_ground(datum, height_m, tmp_path):
    """The vehicle is 60 m over a plateau 700 m high, and took off 200 m below it."""
    dem = write_dem(tmp_path / "dem.tif", change=lambda m: np.full_like(m, 700))
    settings = Settings(runner="cpu", takeoff_amsl_m=500, geoid_undulation_m=-33)
    localizer = Localizer.open(write(tmp_path / "map.tif", ground()), settings, dem)
    frame = view_from(WEST_M + 55, NORTH_M - 100, 35)
    telemetry = replace(frame.telemetry, height_m=height_m, height_datum=datum)
    fix = localizer.locate(replace(frame, telemetry=telemetry))
    assert (fix.height_agl_m, fix.height_amsl_m) == pytest.approx((60, 760), abs=0.6)


def test_heights_are_interpolated_and_level_beyond_the_rim():
    terrain = Terrain(PixelGrid(0, 20, 10), np.float32([[100, 110], [140, 150]]))
    points_m = [[5, 15], [10, 15], [5, 10], [-900, 900], [900, -900]]
    assert terrain.elevation_amsl_m(points_m).tolist() == [100, 105, 120, 100, 150]
    assert terrain.range_amsl_m == (100, 150)
