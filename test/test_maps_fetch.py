"""`uav-vloc map fetch`, against a tile server on loopback."""

import itertools
import logging
import math
import os
import re
import shutil
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace
from urllib.parse import quote

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from map_forms import NORTH_M, UTM, WEST_M, ground, misplacement, pooling, view_from, write
from rasterio.windows import get_data_window
from tile_server import CENTRE_DEG, KEY, TileServer, png

from uav_vloc.cli.main import main
from uav_vloc.errors import InputError
from uav_vloc.localize.localizer import Localizer
from uav_vloc.maps.build import build_map
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.fetch import client, tiles
from uav_vloc.maps.fetch.area import Area
from uav_vloc.maps.fetch.matrix import world_matrix
from uav_vloc.maps.mapfile import read_map
from uav_vloc.maps.plan import Source
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings

TOKEN = f"token={quote(KEY, safe='')}"
XYZ = "/xyz/{z}/{x}/{y}?" + TOKEN
CIRCLE = ("--centre", "{},{}".format(*CENTRE_DEG), "--radius", 120)
PAGE = f"<html><style>p {{}}</style><p>Quota used up for {KEY}</p></html>".encode()


@pytest.fixture(scope="module")
def running_server():
    with TileServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(running_server):
    running_server.reset()
    return running_server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site.tif"


@pytest.fixture
def fetch(server, out, tmp_path, monkeypatch, capfd, caplog):
    """Gives what the command said. Each run also checks that the key went nowhere."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(client, "PAUSES_S", (0.001,) * 3)
    caplog.set_level(logging.DEBUG)

    def run(path=XYZ, *options, area=CIRCLE, out=out, fails=False):
        before = out.exists() and out.read_bytes()
        command = ["--source", server.root + path, "--out", out, "--rate", 1000, *area, *options]
        with pytest.raises(SystemExit) as stop:
            main(["map", "fetch", *map(str, command)])
        said = "".join(capfd.readouterr())
        assert stop.value.code == fails, said
        assert "s3cret" not in said + caplog.text
        for file in tmp_path.rglob("*"):
            assert b"s3cret" not in bytes(file) + (file.read_bytes() if file.is_file() else b"")
        if fails:
            assert (out.exists() and out.read_bytes()) == before
            assert re.search(r"^error: .*\n\Z", said, re.MULTILINE)
        return said

    return run


def built_from(raster, dem=None):
    """Cropped to its imagery first, which is quicker."""
    with rasterio.open(raster) as source:
        window = get_data_window(source.dataset_mask(), 0)
        bands, tags = source.read(window=window), source.tags()
        part = raster.with_name("part.tif")
        write(part, bands, source.window_transform(window), source.crs, alpha="yes")
    with rasterio.open(part, "r+") as cropped:
        cropped.update_tags(**tags)
    build_map([part], raster.with_suffix(".map"), pooling(), dem, resolution_m=0.5)
    return read_map(raster.with_suffix(".map"))


def imaged_m2(raster):
    with rasterio.open(raster) as source:
        return (
            np.count_nonzero(source.dataset_mask())
            * Source.open(raster, None).place.pixel_sides_m().prod()
        )


@pytest.mark.parametrize(
    ("path", "credit"),
    [
        (XYZ, "127.0.0.1"),
        ("/tms/{z}/{x}/{-y}?" + TOKEN, "127.0.0.1"),
        ("/retina/{z}/{x}/{y}?" + TOKEN, "127.0.0.1"),
        ("/wms/1.3.0?layers=ortho+%26+co&" + TOKEN, "The County (CC BY 4.0)"),
        ("/wms/1.3.0?layers=ortho+%26+co&crs=EPSG:4326&" + TOKEN, "The County (CC BY 4.0)"),
        ("/wms/1.1.1?layers=ortho+%26+co&srs=EPSG:4326&" + TOKEN, "The County (CC BY 4.0)"),
        ("/wmts?layer=rest&" + TOKEN, "The State"),
        ("/wmts?layer=kvp&" + TOKEN, "The State"),
        ("/caps.xml?layer=kvp&" + TOKEN, "The State"),
    ],
)
def test_each_kind_of_source_puts_the_ground_in_its_place(path, credit, fetch, out):
    fetch(path)
    built = built_from(out)
    shift_m, correlation = misplacement(built)
    assert shift_m < 0.03
    assert correlation > 0.98
    assert imaged_m2(out) == pytest.approx(160**2, rel=0.01)
    assert built.attributions == (credit,)


def test_a_frame_is_located_on_the_raster_as_it_is(fetch, out):
    fetch()
    extractor = Extractor.open(Settings(runner="cpu"))
    localizer = Localizer(open_map(out, extractor), extractor, Settings(independent=True))
    fix = localizer.locate(view_from(WEST_M + 55, NORTH_M - 100, 35))
    found_m = pyproj.Proj(UTM)(fix.lon_deg, fix.lat_deg)
    assert found_m == pytest.approx((WEST_M + 55, NORTH_M - 100), abs=0.5)


def test_terrain_and_both_credits_reach_the_map_and_outlast_new_weights(fetch, out, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_TILE_KEY", KEY)
    dem = out.with_name("dem.tif")
    fetch(XYZ, "--attribution", "© Åland <air> & co")
    fetch("/terrarium/{z}/{x}/{y}?token={key}", "--heights", "terrarium", out=dem)
    assert built_from(out, dem).terrain.range_amsl_m == (1234.5, 1234.5)
    rebuilt = open_map(out.with_suffix(".map"), pooling(-1))
    assert rebuilt.attributions == ("© Åland <air> & co", "127.0.0.1")


@pytest.mark.parametrize(("height_m", "zoom"), [(10, 19), (70, 18), (130, 17), (300, 16)])
def test_a_dry_run_tells_the_zoom_for_the_height_and_asks_for_nothing(
    height_m, zoom, fetch, server, out
):
    pixel_m = 156543.03 * math.cos(math.radians(CENTRE_DEG[0])) / 2**zoom
    said = fetch(XYZ, "--height", height_m, "--dry-run")
    told = re.search(rf"at zoom {zoom}, ([\d.]+) m a pixel: \d+ tiles", said)
    assert float(told[1]) == pytest.approx(pixel_m, rel=0.05)
    assert not server.requests and not out.exists()


def test_a_mission_gives_the_area_and_the_height(fetch, tmp_path):
    mission = tmp_path / "route.waypoints"
    rows = ["0 1 0 16 0 0 0 0 47 8 400 1", "1 0 0 16 0 0 0 0 47.01 8 550 1"]
    mission.write_text("\n".join(["QGC WPL 110", *rows]))
    said = fetch(XYZ, "--dry-run", area=[mission])
    assert "flying height: 150 m\n502 x 1,614 m at zoom 17" in said  # 1,112 m, and 250 m round it


def test_a_recording_gives_the_area_and_the_height(fetch, flight, tmp_path):
    heights_m = np.genfromtxt(flight / "telemetry.csv", delimiter=",", names=True)["height_agl_m"]
    said = fetch(XYZ, "--dry-run", area=[flight])
    assert f"flying height: {np.percentile(heights_m, 25):.0f} m\n" in said
    shutil.copytree(flight / "frames", tmp_path / "bare")
    assert "bare: holds no positions" in fetch(area=[tmp_path / "bare"], fails=True)


@given(st.floats(-80, 80), st.floats(-179, 179), st.floats(1e-4, 0.02), st.floats(1e-4, 0.02))
def test_a_box_gets_the_tiles_of_the_usual_formula(lat_deg, lon_deg, tall_deg, wide_deg):
    def tiles_within(slack):
        x = (np.array([lon_deg, lon_deg + wide_deg]) + 180) / 360
        y = (1 - np.arcsinh(np.tan(np.radians([lat_deg + tall_deg, lat_deg]))) / np.pi) / 2
        spans = (np.floor(edges * 2**16 + (-slack, slack)).astype(int) for edges in (x, y))
        return set(itertools.product(*(range(first, last + 1) for first, last in spans)))

    area = Area.box((lat_deg, lon_deg), (lat_deg + tall_deg, lon_deg + wide_deg), 0)
    found = set(world_matrix(16, "", 256).tiles_under(area))
    assert tiles_within(-0.01) <= found <= tiles_within(0.01)


def test_missing_blank_and_placeholder_tiles_are_holes(fetch, server, out):
    notice = png(cv2.merge(list(ground(1)[:, :256, :256])))
    grey = png(np.full((256, 256, 3), 200, np.uint8))
    photo = cv2.imencode(".jpg", cv2.merge(list(ground()[:, :256, :256])))[1].tobytes()
    server.script += [(200, {}, body) for body in (*[notice] * 4, grey, b"", photo)]
    server.always = 404, {}, b""
    said = fetch(XYZ, "--margin", 50)
    with rasterio.open(out) as raster:
        assert np.count_nonzero(raster.dataset_mask()) == 256**2
    assert f"holes: {len(server.requests) - 1} of {len(server.requests)} tiles" in said


def test_requests_keep_to_the_rate_and_wait_as_long_as_they_are_told(fetch, server):
    server.script.append((429, {"Retry-After": 1}, b""))
    started_s = time.monotonic()
    fetch(XYZ, "--rate", 20)
    asked_s = [time_s for time_s, path in server.requests if path == server.requests[0][1]]
    assert asked_s[1] - asked_s[0] >= 1
    for index, (time_s, _) in enumerate(sorted(server.requests)):
        assert time_s - started_s >= index / 20


def test_a_long_pause_holds_for_every_request(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(client, "PAUSES_S", (0.001,))
    server.script.append((503, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}, b""))
    shared = client.Client(server.root, 1000)
    for path in ("/one", "/another"):
        with pytest.raises(InputError, match="a pause of 60 minutes"):
            shared.get(server.root + path)
    assert len(server.requests) == 1


def test_passing_faults_are_retried(fetch, server, out):
    server.script += [(503, {"Retry-After": "soon"}, PAGE), (200, {"Content-Length": 99}, b"\x89")]
    fetch()
    assert imaged_m2(out) == pytest.approx(160**2, rel=0.01)


def test_a_failed_fetch_goes_on_with_only_what_it_lacks(fetch, server, out):
    out.write_bytes(b"an earlier raster")
    server.script += [None] * 4 + [(200, {}, PAGE)] * 2
    said = fetch(fails=True)
    assert 'a page instead of a picture ("Quota used up for ***"); 2 of' in said
    server.reset()
    assert "2 to download" in fetch()
    assert len(server.requests) == 2
    assert imaged_m2(out) == pytest.approx(160**2, rel=0.01)


def test_failed_tiles_are_holes_on_request_and_are_tried_again(fetch, server, caplog):
    server.script += [None] * 5 + [(403, {}, b"")]
    fetch(XYZ, "--skip-failed")
    assert "tiles that failed: 1" in caplog.text
    assert "1 to download" in fetch()


def test_old_tiles_are_fetched_again(fetch, tmp_path):
    count = re.search(r"(\d+) to download", fetch())[1]
    for path in tmp_path.glob("cache/tiles/*/*"):
        os.utime(path, (time.time() - tiles.KEPT_S - 1,) * 2)
    assert f" {count} to download" in fetch(XYZ, "--dry-run")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {}, PAGE), "a page instead of a picture"),
        ((500, {}, PAGE), 'HTTP 500 ("Quota used up'),
        ((404, {}, PAGE), "has no tiles of this area at zoom 18"),
        ((429, {"Retry-After": 7200}, b""), "a pause of 120 minutes"),
        ((302, {"Location": f"http://[?{TOKEN}"}, b""), "cannot be reached"),
        ((200, {"Content-Length": 99}, b""), "cannot be reached"),
        ((200, {}, png(np.zeros((256, 256, 3), np.uint8))), "blank or the same picture"),
        ((200, {}, png(ground()[0])[:9000]), "sends a tile that is cut off or damaged"),
    ],
    ids=range(8),
)
def test_a_server_with_no_imagery_is_refused_with_its_cause(answer, cause, fetch, server):
    server.always = answer
    assert cause in fetch(fails=True)


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        (XYZ + "wrong", (), "HTTP 403"),
        ("/xyz/{z}/{x}/{y}?token={key}", (), "set UAV_VLOC_TILE_KEY"),
        ("/{s}" + XYZ, (), "a template has {z}"),
        ("/nothing?" + TOKEN, (), "is no WMS or WMTS"),
        ("/wms/1.3.0?" + TOKEN, (), "give a --layer that it has: roads, ortho & co"),
        ("/wmts?" + TOKEN, ("--layer", "rest", "--zoom", 9), "this source has 0 to 1"),
        (XYZ, ("--source", "bing?" + TOKEN), "or a preset: usa, "),
        (XYZ, ("--max-tiles", 2), "over --max-tiles 2"),
        (XYZ, ("--radius", 20_000), "over a map's limit"),
        (XYZ, ("--radius", "nan"), "not NaN"),
        (XYZ, ("--centre", "-119.6,34.3"), "not on the Earth"),
        (XYZ, ("--centre", "34.3"), "write it as LAT,LON"),
        (XYZ, ("--centre", "52,179.9999"), "crosses longitude 180"),
        (XYZ, ("--centre", "88,0"), "do not reach this area"),
        (XYZ, ("--box", "1,2,3,4"), "give one area"),
        (XYZ, ("--source", "austria", "--dry-run"), "does not cover latitude 34.3"),
    ],
)
def test_bad_input_is_refused_with_its_cause(path, options, cause, fetch):
    assert cause in fetch(path, *options, fails=True)


def test_a_disk_too_small_for_the_raster_keeps_the_tiles(fetch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    assert "and 1 are free" in fetch(fails=True)
    assert " 0 to download" in fetch(XYZ, "--dry-run")
