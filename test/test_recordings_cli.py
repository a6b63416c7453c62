"""A user's own files through the commands, and what the commands write."""

import json
from collections import Counter
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from cli_support import errors_m, rows
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import CAMERA, Gusty, ground, subtitles, ulog
from PIL.ExifTags import Base
from tag_support import dji, jpeg

from uav_vloc.cli.main import cli
from uav_vloc.errors import InputError
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.calibration import write_camera
from uav_vloc.recordings.results import export
from uav_vloc.report import tally
from uav_vloc.report.score import Row
from uav_vloc.sim.render import Ground

FLIGHT = Gusty()
FILM_MM = CAMERA.fx_px / 400 * 43.27  # by the diagonals


def command(*arguments):
    cli.main(list(map(str, arguments)), standalone_mode=False)


def truth(times_s):
    return [dict(zip(("lat_deg", "lon_deg"), FLIGHT.lat_lon_deg(t), strict=True)) for t in times_s]


def photo(time_s, *, yaw_error_deg=0, height_share=1, place=None):
    xmp = dji(
        GimbalRollDegree=0,
        GimbalPitchDegree=-75,
        GimbalYawDegree=(FLIGHT.attitude_deg(time_s)[2] + yaw_error_deg) % 360,
        RelativeAltitude=FLIGHT.position_m(time_s)[2] * height_share,
    )
    bgr = FLIGHT.picture(time_s, (15,), stabilised=True)
    exif = {Base.FocalLengthIn35mmFilm: round(FILM_MM)}
    return jpeg(bgr, exif, xmp, place or FLIGHT.lat_lon_deg(time_s))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A map of the flight's first seconds, from another year."""
    whole, path = ground(0), tmp_path_factory.mktemp("site") / "site.tif"
    Ground(whole.grid, whole.pixels.shifted(760, 380), whole.bgr[380:840, 760:1160]).write(path)
    return path


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("DCIM")
    (media := folder / "100MEDIA").mkdir()
    faults = [{}, {"place": (47.4, 8.5)}, {"yaw_error_deg": 170, "height_share": 0.8}]
    for index, fault in enumerate(faults):
        (media / f"DJI_{index}.JPG").write_bytes(photo(3 * index, **fault))
    return folder


def test_photos_are_found_whatever_their_tags_get_wrong(card, site, tmp_path, capsys):
    csv, gpx = tmp_path / "track.csv", tmp_path / "track.gpx"
    command("locate", card, "--map", site, "--out", csv, "--out", gpx)
    assert errors_m(rows(csv), truth([0, 3, 6])).max() < 5
    assert "1 false fixes" in capsys.readouterr().err  # by the wrong position, which only scores
    points = ElementTree.parse(gpx).findall("{*}wpt")
    assert [each.get("lat") for each in points] == [row["lat_deg"] for row in rows(csv)]


def test_a_video_with_its_subtitles_is_located_and_tracked(site, tmp_path):
    video = FLIGHT.film(tmp_path / "DJI_1.MP4", 1, 5, mounting_deg=(10,), stabilised=True)
    texts = (
        f"[focal_len: {FILM_MM:.2f}] [rel_alt: {FLIGHT.position_m(t)[2]:.1f}] "
        f"[gb_yaw: {FLIGHT.attitude_deg(t)[2]:.1f} gb_pitch: -80.0 gb_roll: 0.0]"
        for t in np.arange(5) / 5
    )
    video.with_suffix(".SRT").write_text(subtitles(texts, 0.2))
    csv, target = tmp_path / "track.csv", tmp_path / "target.geojson"
    command("locate", video, "--map", site, "--out", csv)
    assert errors_m(rows(csv), truth(np.arange(5) / 5)).max() < 5
    command("track", video, "--box", "145,105,30,30", "--map", site, "--out", target)
    lon_deg, lat_deg = json.loads(target.read_text())["features"][0]["geometry"]["coordinates"]
    yaw_rad = np.radians(FLIGHT.attitude_deg(0)[2])
    ahead_m = 110 * np.tan(np.radians(10)) * np.array([np.sin(yaw_rad), np.cos(yaw_rad)])
    found_m = ground(1).grid.to_east_north_m(lat_deg, lon_deg)
    assert found_m == pytest.approx(FLIGHT.position_m(0)[:2] + ahead_m, abs=3)


def test_a_video_is_aligned_with_the_log_beside_it_and_located(site, tmp_path, capsys):
    FLIGHT.film(tmp_path / "clip.mp4", 10, 4)
    write_camera(tmp_path / "camera.yaml", CAMERA)
    (tmp_path / "log_7.ulg").write_bytes(ulog(FLIGHT.samples(-21.5, 15, 10)))
    command("locate", tmp_path, "--map", site, "--out", tmp_path / "track.csv")
    assert errors_m(rows(tmp_path / "track.csv"), truth(np.arange(40) / 4)).max() < 5
    said = capsys.readouterr().err
    assert float(said.split("starts ")[1].split()[0]) == pytest.approx(21.5, abs=0.03)
    assert "0 false fixes" in said


def test_info_says_what_is_there_and_what_is_missing(card, flight, capsys):
    for path, expected in {
        card: ("frames: 3 of 320 x 240", "15 degrees from straight down", "above take-off"),
        flight: ("telemetry telemetry.csv", "lens: 60 degrees across", "above the ground"),
        flight / "map.tif": ("size: 700 x 700 m", "terrain: missing"),
        flight / "frames" / "000000.jpg": ("height: missing, so every height is searched",),
    }.items():
        command("info", path)
        said = capsys.readouterr().out
        assert [text for text in expected if text not in said] == []


def test_config_takes_a_ros_parameter_file(flight, tmp_path, capsys):
    shipped = (Path(__file__).parents[1] / "config" / "localizer.yaml").read_text()
    edited = shipped.replace("yaw_sigma_deg: 3.0", "yaw_sigma_deg: 7.0")
    config = tmp_path / "drone.yaml"
    config.write_text(edited.replace("compressed: false", "compressed: true"))
    command("info", flight, "--config", config, "--set", "tilt_sigma_deg=2")
    assert "good to 7 degrees (yaw_sigma_deg), tilt to 2" in capsys.readouterr().out
    config.write_text(edited.replace("yaw_sigma", "yaw_sgima"))
    with pytest.raises(InputError, match="unknown setting 'yaw_sgima_deg'"):
        command("info", flight, "--config", config)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("locate CARD --map MAP --near 47.4,8.5", "--near starts a flight"),
        ("locate FLIGHT --map MAP --near 47.4,8.5 --independent", "--near starts a flight"),
        ("locate FLIGHT --map MAP --near 47.4", "write it as LAT,LON"),
        ("locate FLIGHT --map MAP --log-offset 3", "are for a video with its log"),
        ("locate FLIGHT --map MAP --out OUT", "named twice"),
        ("locate FLIGHT --map MAP --out track.kmz", "name a .csv"),
        ("track FLIGHT --box 1,1,50,50", "need --map"),
    ],
)
def test_what_cannot_apply_is_refused(card, flight, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    names = {"CARD": card, "FLIGHT": flight, "MAP": flight / "map.tif", "OUT": Path("out.kml")}
    names["OUT"].write_text("earlier")
    with pytest.raises(InputError, match=cause):
        command(*(names.get(word, word) for word in f"{arguments} --out OUT".split()))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["fix", "fix", "coast", "lost"]), max_size=15), st.booleans())
def test_every_format_has_each_position_and_no_line_across_a_gap(tmp_path_factory, states, joined):
    paths = [tmp_path_factory.getbasetemp() / f"rows.{kind}" for kind in ("geojson", "gpx", "kml")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "_LONGEST_STRETCH", 3)
        with export.writing_rows(paths, (), joined=joined) as write:
            for frame, status in enumerate(states):
                place = {} if status == "lost" else {"lat_deg": f"{frame}.0", "lon_deg": "-100.5"}
                write({"frame": frame, "status": status, "yaw_deg": "", **place})
    located = [frame for frame, status in enumerate(states) if status != "lost"]
    features = json.loads(paths[0].read_text())["features"]
    assert [each["geometry"]["coordinates"] for each in features] == [[-100.5, n] for n in located]
    assert [each["properties"]["frame"] for each in features] == located
    gpx, kml = map(ElementTree.parse, paths[1:])
    groups = gpx.findall(".//{*}trkseg") or [[each] for each in gpx.findall("{*}wpt")]
    lines = [[float(point.get("lat")) for point in group] for group in groups]
    texts = (each.text.split() for each in kml.findall(".//{*}coordinates"))
    assert [[float(pair.split(",")[1]) for pair in text] for text in texts] == lines
    assert sorted({frame for line in lines for frame in line}) == located
    drawn = [(a, b) for line in lines for a, b in pairwise(line)]
    assert drawn == [(n, n + 1) for n in located if joined and states[n + 1 : n + 2] == [states[n]]]


def test_a_tally_adds_up_its_batches(monkeypatch):
    monkeypatch.setattr(tally, "_BATCH", 3)
    counted = tally.Tally()
    for index in range(8):
        counted.add(Row(index, (Refusal.OFF_MAP, Refusal.TOO_LOW)[index > 4], index, None))
    score = counted.score()
    assert (score.frames, score.latencies_ms.tolist()) == (8, list(range(8)))
    assert score.refusals == Counter({Refusal.OFF_MAP: 5, Refusal.TOO_LOW: 3})
