"""Each form of one map puts the same imagery in the same place."""

import cv2
import map_forms
import numpy as np
import pyproj
import pytest
import rasterio
from map_forms import (
    FORMS,
    HOLE,
    HOLED_FORMS,
    NORTH_M,
    SIDE_PX,
    UTM,
    WEST_M,
    ground,
    ground_pixels,
    misplacement,
    write,
)
from rasterio.transform import Affine

from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix
from uav_vloc.maps import dataset, describe, imagery, raster
from uav_vloc.maps.build import build_map
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.mapfile import read_map
from uav_vloc.maps.raster import pixel_lat_lon_deg, read_bgra
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings


def build(rasters, extractor=None, **options):
    out = rasters[0].with_name("built.map")
    build_map(rasters, out, extractor or map_forms.pooling(), **options)
    return read_map(out)


@pytest.fixture(scope="module")
def extractor():
    return Extractor.open(Settings(runner="cpu"))


@pytest.fixture(scope="module", params=FORMS)
def form(request, tmp_path_factory, extractor):
    """The form's name and its map."""
    folder = tmp_path_factory.mktemp("form")
    return request.param, build(FORMS[request.param](folder), extractor)


def test_imagery_lies_on_the_ground_at_every_level(form):
    _, built = form
    for level in range(len(built.levels)):
        shift_m, correlation = misplacement(built, level)
        assert shift_m < 0.03
        assert correlation > 0.98


def test_holes_are_where_there_is_no_imagery_and_nowhere_else(form):
    name, built = form
    imaged = np.ones((SIDE_PX, SIDE_PX), np.float32)
    imaged[HOLE] = name not in HOLED_FORMS
    # GDAL's own warp moves a form's rim by up to a pixel.
    imaged = cv2.blur(np.pad(imaged, 4), (3, 3))
    near = cv2.remap(imaged, *ground_pixels(built) + 4, cv2.INTER_LINEAR)
    alpha = built.levels[0].bgra[..., 3]
    assert (alpha[near > 0.99] == 255).all()
    assert (alpha[near < 0.01] == 0).all()
    assert set(np.unique(alpha)) == {0, 255}
    empty_cells = ~alpha.reshape(len(alpha) // 4, 4, -1, 4).any(axis=(1, 3))
    assert not built.levels[0].descriptors[empty_cells].any()


@pytest.fixture(scope="module")
def views():
    poses = [(WEST_M + 55, NORTH_M - 100, 35), (WEST_M + 105, NORTH_M - 95, 250)]
    return {pose: map_forms.view_from(*pose) for pose in poses}


def test_each_form_gives_the_same_fixes(form, extractor, views):
    localizer = Localizer(form[1], extractor, Settings(independent=True))
    for (x_m, y_m, yaw_deg), frame in views.items():
        fix = localizer.locate(frame)
        assert isinstance(fix, Fix)
        found_m = pyproj.Proj(UTM)(fix.lon_deg, fix.lat_deg)
        assert np.hypot(*np.subtract(found_m, (x_m, y_m))) < map_forms.PIXEL_M
        assert fix.yaw_deg == pytest.approx(yaw_deg, abs=0.5)
        assert fix.height_agl_m == pytest.approx(60, rel=0.01)


@pytest.mark.parametrize("name", ["geotiff", "vrt", "png with world file", "blue first"])
def test_colours_are_read_exactly(name, tmp_path):
    bgra = read_bgra(FORMS[name](tmp_path)[0])
    assert np.array_equal(bgra[..., 2::-1], ground().transpose(1, 2, 0))


def test_tiles_leave_no_seam(tmp_path):
    whole, tiled = build(FORMS["geotiff"](tmp_path)), build(FORMS["tiles"](tmp_path))
    off_the_rim = np.abs(np.abs(ground_pixels(whole) - 159.5).max(0) - 160) > 0.05
    difference = whole.levels[0].bgra.astype(int) - tiled.levels[0].bgra
    assert np.abs(difference[off_the_rim]).max() <= 1


def test_a_hole_does_not_darken_its_rim(tmp_path):
    built = build([write(tmp_path / "map.tif", np.where(map_forms.holed(0), 150, 0).astype("u1"))])
    for level in built.levels:
        assert (level.bgra[level.bgra[..., 3] > 0, :3] == 150).all()


def test_the_finer_of_two_overlapping_rasters_shows(tmp_path):
    coarse = write(
        tmp_path / "coarse.tif", ground(1)[:, ::2, ::2], map_forms.TRANSFORM @ Affine.scale(2)
    )
    assert misplacement(build([coarse, *FORMS["geotiff"](tmp_path)]))[1] > 0.99


def test_levels_step_by_root_two_down_to_one_view(tmp_path):
    built = build(FORMS["geotiff"](tmp_path))
    assert [level.pixels.pixel_m for level in built.levels] == pytest.approx(
        [0.5, 0.7071, 1, 1.4142], abs=1e-4
    )
    for level in built.levels:
        assert tuple(np.multiply(level.descriptors.shape[:2], 4)) == level.bgra.shape[:2]


def test_detail_too_fine_for_the_map_does_not_alias(tmp_path):
    stripes = np.tile(np.uint8([60, 60, 60, 180, 180, 180]), (1, SIDE_PX, 54))
    built = build([write(tmp_path / "map.tif", stripes)], resolution_m=2)
    assert built.levels[0].pixels.pixel_m == 2
    assert np.abs(built.levels[0].bgra[10:-10, 10:-10, 0] - 120.0).max() < 12


@pytest.mark.parametrize("resolution_m", [0.5, 2.5])
def test_reading_in_blocks_changes_nothing(resolution_m, tmp_path, monkeypatch):
    bands = map_forms.holed(0)
    bands[:, :, :3] = bands[:, -3:] = 255
    rasters = [write(tmp_path / "map.tif", bands)]
    whole = read_bgra(rasters[0]), build(rasters, resolution_m=resolution_m).levels[0].bgra
    assert np.array_equal(whole[0][..., 3] == 0, np.isin(bands[0], (0, 255)))
    monkeypatch.setattr(raster, "_BLOCK_PX", 1)
    monkeypatch.setattr(raster, "_BLOCK_WIDTH_PX", 50)
    assert np.array_equal(read_bgra(rasters[0]), whole[0])
    assert np.array_equal(build(rasters, resolution_m=resolution_m).levels[0].bgra, whole[1])


def test_windows_give_what_one_pass_gives(tmp_path, extractor, monkeypatch):
    rasters = FORMS["undeclared black"](tmp_path)
    one_pass = build(rasters, extractor).levels[0]
    monkeypatch.setattr(describe, "WINDOW_PX", 256)
    monkeypatch.setattr(imagery, "_WINDOW_PX", 100)
    level = build(rasters, extractor).levels[0]
    assert np.abs(level.bgra.astype(int) - one_pass.bgra).max() <= 1
    cells = extractor.embed(level.bgra[..., :3], level.bgra[..., 3] > 0)
    assert np.abs(cells).max() > 0.1
    assert np.abs(level.descriptors - cells).max() < 2e-3


@pytest.mark.parametrize(
    ("crs", "lon_deg", "lat_deg"),
    [
        ("EPSG:32660", 180, 52),
        ("EPSG:4326", 180, -16.8),
        ("EPSG:4326", 0, 0),
        ("EPSG:3857", 15.6, 78.2),
        ("EPSG:3031", 166.7, -77.8),
        ("EPSG:27700", -3.2, 55.9),
        ("EPSG:31467", 9.2, 48.8),
    ],
)
def test_a_landmark_keeps_its_place_anywhere_on_earth(crs, lon_deg, lat_deg, tmp_path):
    to_crs = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    x, y = to_crs.transform(lon_deg, lat_deg)
    step = 1e-5 if crs == "EPSG:4326" else 1
    bands = np.full((1, 101, 151), 60, np.uint8)
    bands[0, 28:33, 98:103] = 200
    transform = Affine(step, 0, x - 100.5 * step, 0, -step, y + 30.5 * step)
    path = write(tmp_path / "map.tif", bands, transform, crs)
    built = build([path])
    bgra = built.levels[0].bgra
    moments = cv2.moments((bgra[..., 0] - 60.0) * (bgra[..., 3] > 0))
    spot_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    on_map = built.grid.to_lat_lon_deg(*built.levels[0].pixels.to_east_north_m(spot_px))
    for lat, lon in (on_map, pixel_lat_lon_deg(path, 100, 30)):
        assert pyproj.Geod(ellps="WGS84").inv(lon, lat, lon_deg, lat_deg)[2] < 0.05


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("compress", ["deflate", "jpeg"])
def test_an_undeclared_collar_is_a_hole_but_shadow_and_glare_are_not(level, compress, tmp_path):
    bands = ground().copy()
    bands[:, :, :21] = bands[:, 150:170, 150:170] = level
    alpha = read_bgra(write(tmp_path / "map.tif", bands, compress=compress))[..., 3]
    assert not alpha[:, :21].any()
    assert alpha[:, 30:].all()


def test_specks_of_a_black_nodata_value_are_ground(tmp_path):
    bands = ground().copy()
    bands[:, 50:53, 50:53] = 0
    assert read_bgra(write(tmp_path / "map.tif", bands, nodata=0))[..., 3].all()


def test_reading_a_raster_opens_it_once(tmp_path, monkeypatch):
    path, opened = FORMS["16-bit"](tmp_path)[0], []

    def reader(name, **options):
        opened.append(name)
        return rasterio.DatasetReader(name, **options)

    monkeypatch.setattr(dataset, "DatasetReader", reader)
    read_bgra(path)
    assert opened == [path]


def test_a_real_palette_map_loses_its_collar_and_keeps_its_ground(data):
    level = open_map(data / "nust/map.tif", map_forms.pooling()).levels[0]
    imaged = level.bgra[..., 3] > 0
    with rasterio.open(data / "nust/map.tif") as source:
        indices = source.read(1)
        colours = np.array(list(source.colormap(1).values()))[indices[indices != indices[0, 0]]]
    assert imaged.sum() == pytest.approx(len(colours), rel=0.003)
    assert level.bgra[imaged].mean(0)[2::-1] == pytest.approx(colours.mean(0)[:3], abs=0.5)
    assert cv2.connectedComponents((~imaged).astype(np.uint8))[0] <= 5  # the four corners
