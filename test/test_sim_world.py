"""`uav-vloc sim world`: where its ground lies by Gazebo's geodesy, and what it refuses."""

from xml.etree import ElementTree

import cv2
import map_forms
import numpy as np
import pyproj
import pytest
from map_forms import FORMS, HOLE, TRANSFORM, UTM, ground, write
from rasterio.transform import Affine

from uav_vloc.cli.main import main
from uav_vloc.maps.mapfile import MAGIC
from uav_vloc.sim import gazebo


def run(*arguments):
    main(["sim", "world", *map(str, arguments)])


def world_of(rasters, folder, *options):
    with pytest.raises(SystemExit) as stop:
        run(*rasters, "--out", folder, *options)
    assert stop.value.code == 0
    return next(folder.glob("*.sdf"))


def numbers(element, path):
    return [float(word) for word in element.findtext(path).split()]


def texels(sdf, crs=UTM):
    """x and y in `crs`, and RGB, of each texel. As in Gazebo, the world is a tangent plane."""
    world = ElementTree.parse(sdf).find("world")
    origin = world.find("spherical_coordinates")
    assert origin.findtext("world_frame_orientation") == "ENU"
    lat, lon, height = map(origin.findtext, ("latitude_deg", "longitude_deg", "elevation"))
    to_degrees = pyproj.Transformer.from_pipeline(
        f"+proj=pipeline +step +inv +proj=topocentric +lat_0={lat} +lon_0={lon} +h_0={height} "
        "+ellps=WGS84 +step +inv +proj=cart +ellps=WGS84"
    )
    rows = []
    for visual in world.iter("visual"):
        bgr = cv2.imread(str(sdf.parent / visual.findtext("material/pbr/metal/albedo_map")))
        x_m, y_m, *rest = numbers(visual, "pose")
        assert rest == [0] * 4
        width_m, height_m = numbers(visual, "geometry/plane/size")
        v, u = ((np.arange(side) + 0.5) / side - 0.5 for side in bgr.shape[:2])
        east_m, north_m = map(np.ravel, np.meshgrid(x_m + u * width_m, y_m - v * height_m))
        lon_deg, lat_deg, _ = to_degrees.transform(east_m, north_m, 0 * east_m)
        xy = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon_deg, lat_deg)
        rows.append(np.column_stack([*xy, bgr.reshape(-1, 3)[:, ::-1]]))
    table = np.concatenate(rows)
    return table[:, :2], table[:, 2:]


def marked(folder, crs, transform, shape, marks_px):
    """A raster with a bright spot centred on each of these pixels."""
    y, x = np.indices(shape)
    spots = sum(np.exp(-((x - mx) ** 2 + (y - my) ** 2) / 18) for mx, my in marks_px)
    bands = np.uint8([40 + 200 * spots, np.full(shape, 40), np.full(shape, 40)])
    return write(folder / "marked.tif", bands, transform, crs)


@pytest.mark.parametrize(
    ("crs", "transform", "elevation_m"),
    [
        (UTM, TRANSFORM, 0),
        ("EPSG:32756", Affine(40, 0, 700_000, 0, -40, 6_200_000), 4000),  # 16 km, in the south
        ("EPSG:3857", Affine(1.2, 0, 1_200_000, 0, -1.2, 8_400_000), 0),  # twice true scale
        ("EPSG:4326", Affine(1e-5, 0, 179.998, 0, -1e-5, -16.8), -300),  # over the antimeridian
        (UTM, TRANSFORM @ Affine.rotation(30), 0),
    ],
)
def test_marks_lie_where_the_raster_says(tmp_path, monkeypatch, crs, transform, elevation_m):
    monkeypatch.setattr(gazebo, "TILE_PX", 112)
    marks_px = [(20, 20), (380, 30), (200, 100), (60, 175)]
    raster = marked(tmp_path, crs, transform, (200, 400), marks_px)
    xy, rgb = texels(world_of([raster], tmp_path / "world", "--elevation", elevation_m), crs)
    if crs == "EPSG:4326":
        xy[:, 0] %= 360
    pixels = np.column_stack(~transform @ tuple(xy.T)) - 0.5
    for mark_px in marks_px:
        weights = (rgb[:, 0] - rgb[:, 1]) * (np.linalg.norm(pixels - mark_px, axis=1) < 12)
        assert np.average(pixels, 0, weights) == pytest.approx(mark_px, abs=0.03)


@pytest.mark.parametrize("form", ["geotiff", "tiles in two systems", "16-bit", "alpha"])
def test_the_ground_shows_the_raster_once_and_its_holes_grey(tmp_path, monkeypatch, form):
    monkeypatch.setattr(gazebo, "TILE_PX", 200)
    xy, rgb = texels(world_of(FORMS[form](tmp_path), tmp_path / "world"))
    x, y = np.rint(map_forms.utm_to_pixels(*xy.T)).astype(int)
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < map_forms.SIDE_PX)
    assert inside.sum() == pytest.approx(map_forms.SIDE_PX**2, rel=0.002)
    x, y, rgb = x[inside], y[inside], rgb[inside]
    hole = np.zeros(ground().shape[1:], bool)
    hole[HOLE] = form == "alpha"
    shown = ~hole[y, x]
    for channel, band in enumerate(ground()):
        assert np.corrcoef(band[y, x][shown], rgb[shown, channel])[0, 1] > 0.98
    assert (rgb[~shown] == 128).all(axis=1).sum() >= 0.97 * hole.sum()


def test_a_world_has_what_px4_needs_and_can_be_moved(tmp_path):
    raster = write(tmp_path / "a <b> & c.tif", ground())
    world_of([raster], tmp_path / "here", "--name", "site_2", "--resolution", 2)
    sdf = (tmp_path / "here").rename(tmp_path / "there") / "site_2.sdf"
    assert len(texels(sdf)[0]) == pytest.approx((160 / 2) ** 2, rel=0.15)
    world = ElementTree.parse(sdf).find("world")
    assert world.get("name") == sdf.stem
    assert {plugin.get("name").split("::")[-1] for plugin in world.iter("plugin")} >= {
        *("Physics", "UserCommands", "SceneBroadcaster", "Sensors"),
        *("Imu", "AirPressure", "Magnetometer", "NavSat"),
    }
    assert numbers(world, "physics/max_step_size") == [0.004]
    slab = world.find("model/link/collision")
    assert numbers(slab, "pose")[2] + numbers(slab, "geometry/box/size")[2] / 2 == 0


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_writing_again_replaces_that_world_and_nothing_else(tmp_path):
    raster, folder = write(tmp_path / "map.tif", ground()), tmp_path / "worlds"
    world_of([raster], folder, "--name", "uav")
    (folder / "uav_vloc.tiles.mine").mkdir()
    others = contents(folder)
    world_of([raster], folder)
    world_of([raster], folder, "--resolution", 2)
    assert contents(folder).items() >= others.items()
    assert len(contents(folder)) == len(others) + 3  # an SDF file, a folder and a picture
    assert len(texels(folder / "uav_vloc.sdf")[0]) < 100**2


def cut_off(folder):
    path = write(folder / "bad.tif", ground())
    path.write_bytes(path.read_bytes()[:100_000])
    return [path]


def built_map(folder):
    (folder / "site.map").write_bytes(MAGIC)
    return [folder / "site.map"]


def foreign_world(folder):
    (folder / "world" / "default.sdf").write_text("<sdf/>")
    return [folder / "map.tif", "--name", "default"]


def scaled(factor, *options):
    transform = TRANSFORM @ Affine.scale(factor)
    return lambda folder: [write(folder / "bad.tif", ground(), transform), *options]


REFUSALS = {
    "no such file": lambda folder: [folder / "missing.tif"],
    "cut off or damaged": cut_off,
    "holds no imagery": lambda folder: [write(folder / "bad.tif", ground() * 0)],
    "names no coordinate system": lambda folder: [write(folder / "bad.tif", ground(), crs=None)],
    "is a built map": built_map,
    "was not written by this command": foreign_world,
    "limit of 20 km": scaled(130),
    "give a coarser --resolution": scaled(60, "--resolution", 0.5),
    "--name ../up": scaled(1, "--name", "../up"),
    "--name 2nd": scaled(1, "--name", "2nd"),
    "--elevation nan": scaled(1, "--elevation", "nan"),
    "is not a folder": lambda folder: [folder / "map.tif", "--out", folder / "map.tif"],
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_gives_one_line_and_leaves_the_earlier_world(tmp_path, capfd, cause):
    world_of([write(tmp_path / "map.tif", ground()[:, :40, :40])], tmp_path / "world")
    arguments = REFUSALS[cause](tmp_path)
    before = contents(tmp_path)
    capfd.readouterr()
    with pytest.raises(SystemExit) as stop:
        run("--out", tmp_path / "world", *arguments)
    (line,) = "".join(capfd.readouterr()).splitlines()
    assert (stop.value.code, cause in line) == (1, True), line
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_the_earlier_world(tmp_path, monkeypatch):
    raster = write(tmp_path / "map.tif", ground())
    world_of([raster], tmp_path / "world")
    before = contents(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gazebo, "world_sdf", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gazebo.write_world([raster], tmp_path / "world", "uav_vloc")
    assert contents(tmp_path) == before
