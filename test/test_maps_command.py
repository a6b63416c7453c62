"""`uav-vloc map build`: what it says, and what it refuses."""

import http.server
import re
import shutil
import threading
from types import SimpleNamespace

import cv2
import map_forms
import numpy as np
import pytest
from map_forms import FORMS, TRANSFORM, UTM, ground, misplacement, write
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine
from test_maps_terrain import worst_error_m, write_dem

from uav_vloc.cli.main import main
from uav_vloc.maps.mapfile import read_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def refusal(tmp_path, capfd):
    """Runs a build that must fail with one line and change no file. Gives the line."""

    def run(*arguments, out=tmp_path / "site.map"):
        (tmp_path / "site.map").write_bytes(b"an earlier map")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(["map", "build", *map(str, arguments), "--out", str(out)])
        assert stop.value.code == 1
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        (line,) = "".join(capfd.readouterr()).splitlines()
        return line

    return run


def test_tiles_and_a_dem_become_one_map(tmp_path, capfd):
    out, dem = tmp_path / "new" / "site.map", write_dem(tmp_path / "dem.tif")
    tiles = map(str, map_forms.tiles(tmp_path))
    with pytest.raises(SystemExit) as stop:
        main(["map", "build", *tiles, "--out", str(out), "--dem", str(dem), "--resolution", "0.8"])
    assert stop.value.code == 0
    said = capfd.readouterr().err
    assert "at 0.8 m a pixel, round latitude 34.31" in said
    assert "m above sea level" in said
    assert misplacement(read_map(out))[0] < 0.03
    assert worst_error_m(read_map(out)) < 0.05


def test_a_world_file_alone_needs_a_coordinate_system(tmp_path, refusal):
    (path,) = FORMS["png with world file"](tmp_path)
    path.with_suffix(".prj").write_text("UTM, I think")
    assert "map.prj: the coordinate system is not a known one" in refusal(path)
    path.with_suffix(".prj").unlink()
    assert "map.png: names no coordinate system" in refusal(path)
    assert "--crs EPSG:0: the coordinate system" in refusal(path, "--crs", "EPSG:0")
    assert "map.png: its coordinates are not on the Earth" in refusal(path, "--crs", "EPSG:4326")
    with pytest.raises(SystemExit):
        main(["map", "build", str(path), "--crs", UTM, "--out", str(tmp_path / "site.map")])
    assert misplacement(read_map(tmp_path / "site.map"))[0] < 0.03


def test_what_is_no_raster_is_refused(tmp_path, refusal):
    (good,), bad = FORMS["geotiff"](tmp_path), tmp_path / "bad.tif"
    assert "bad.tif: no such file" in refusal(good, bad)
    assert "bad.tif: no such file" in refusal(good, "--dem", bad)
    assert f"{tmp_path}: is not a file" in refusal(tmp_path)
    for content in (b"", b"<html>Not found</html>", good.read_bytes()[:6]):
        bad.write_bytes(content)
        assert "bad.tif: cannot be read" in refusal(bad)


@pytest.mark.parametrize("kept", [0.5, 0.97])
@pytest.mark.parametrize(
    "form",
    [
        *("geotiff", "cog", "jpeg cog", "mbtiles", "geopackage", "jpeg 2000", "vrt", "tiles"),
        *("png with world file", "jpeg with world file", "16-bit"),
    ],
)
def test_a_cut_off_raster_is_refused(form, kept, tmp_path, refusal):
    paths = FORMS[form](tmp_path)
    cut = tmp_path / "tile_170_170.tif" if form == "vrt" else paths[-1]
    content = cut.read_bytes()
    cut.write_bytes(content[: int(len(content) * kept)])
    assert {cut.name, paths[-1].name} & set(re.findall(r"[\w.]+", refusal(*paths)))


def test_a_broken_vrt_is_refused(tmp_path, refusal):
    (mosaic,) = map_forms.mosaic(tmp_path, ["mosaic.vrt"] * 4)
    assert "mosaic.vrt: is cut off or damaged" in refusal(mosaic)
    mosaic.write_text(mosaic.read_text()[:500])
    assert "mosaic.vrt: is cut off or damaged" in refusal(mosaic)


def test_an_unreferenced_raster_is_refused(tmp_path, refusal):
    cv2.imwrite(str(tmp_path / "photo.png"), ground()[0])
    assert "photo.png: is not georeferenced" in refusal(tmp_path / "photo.png")
    points = [GroundControlPoint(y, x, *TRANSFORM @ (x, y)) for x in (0, 99) for y in (0, 99)]
    scan = write(tmp_path / "scan.tif", ground(), None, gcps=points)
    assert "scan.tif: has only control points" in refusal(scan)
    site = write(tmp_path / "local.tif", ground(), crs='LOCAL_CS["site",UNIT["metre",1]]')
    assert "local.tif: the coordinate system is not a known one" in refusal(site)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_raster_is_refused(level, tmp_path, refusal):
    blank = write(tmp_path / "blank.tif", np.full((3, 99, 99), level, np.uint8))
    assert "blank.tif: holds no imagery" in refusal(blank)


def test_sizes_past_the_limits_are_refused(tmp_path, refusal):
    (near,) = FORMS["geotiff"](tmp_path)

    def moved(distance_m):
        transform = Affine.translation(distance_m, distance_m) @ TRANSFORM
        return write(tmp_path / "far.tif", ground(), transform)

    assert "over the limit of 1,200,000,000 pixels" in refusal(near, moved(20_000))
    assert "more than the limit of 200 km" in refusal(near, moved(300_000))
    assert "at least 32 pixels" in refusal(write(tmp_path / "dot.tif", ground()[:, :9]))
    for resolution in ("0", "-1", "nan"):
        assert "give metres a pixel" in refusal(near, "--resolution", resolution)


def test_a_disk_too_small_is_refused_before_the_work(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    assert "MB of disk, and 1 MB are free" in refusal(*FORMS["geotiff"](tmp_path))


def test_a_raster_is_never_written_over(tmp_path, refusal):
    (mosaic,), first = map_forms.mosaic(tmp_path), tmp_path / "tile_0_0.tif"
    assert "is one of the inputs" in refusal(first, out=first)
    assert "is one of the inputs" in refusal(mosaic, out=first)
    assert "looks like a raster" in refusal(tmp_path / "tile_0_170.tif", out=first)


@pytest.fixture
def server(monkeypatch):
    """A server on loopback that notes each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            server.requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_raster_on_a_server_is_refused_without_a_request(tmp_path, refusal, server):
    url = f"http://127.0.0.1:{server.server_port}/map.tif"
    (warped,), service = FORMS["warped vrt"](tmp_path), tmp_path / "service.xml"
    local = warped.read_text()
    for name in (url, f"/vsicurl/{url}"):
        assert f"refers to {name}" in refusal(*map_forms.mosaic(tmp_path, [name] * 4))
        warped.write_text(local.replace('"1">map.tif', f'"0">{name}'))
        assert f"refers to {name}" in refusal(warped)
    service.write_text(f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>")
    assert "service.xml: cannot be read as a local" in refusal(service)
    assert "service.xml" in refusal(*map_forms.mosaic(tmp_path, [service.name] * 4))
    assert not server.requests
