"""`uav-vloc report`, opened in a real browser."""

import csv
import os
import shutil
from base64 import b64decode
from contextlib import closing
from dataclasses import replace

import browser as web
import cv2
import numpy as np
import pytest
from cli_support import rows
from hypothesis import given
from hypothesis import strategies as st
from report_support import answer_at, lost_at

from uav_vloc.cli.main import main
from uav_vloc.errors import InputError
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.fuse.types import State
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.results.flight_log import FlightLog
from uav_vloc.recordings.results.track import COLUMNS, writing_track
from uav_vloc.report import document, moments
from uav_vloc.report.figures import elapsed_s, headlines
from uav_vloc.report.logs import LogReader
from uav_vloc.report.score import Row, within_ellipse
from uav_vloc.report.series import read_csv
from uav_vloc.report.tally import Tally
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Target

MARKUP = "</script><img src=x onerror=alert(1)> $data <!-- ü"
HEADER = ",".join(COLUMNS) + "\n"
METRE_DEG = 1 / 111_171  # of latitude, at 47 degrees north


def report(*arguments):
    """The exit status."""
    with pytest.raises(SystemExit) as end:
        main(["report", *map(str, arguments)])
    return end.value.code


@pytest.fixture(scope="module")
def browser():
    if not web.PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with web.chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def navigator(flight):
    return Navigator.open(flight / "map.tif")


@pytest.fixture(scope="module")
def flown(flight, navigator, tmp_path_factory):
    """A folder with the track.csv of six frames, and both nodes' logs of them."""
    folder = tmp_path_factory.mktemp("flown")
    with (
        writing_track(folder / "track.csv") as write,
        closing(FlightLog(folder, "localizer", flight / "map.tif")) as log,
        closing(FlightLog(folder, "tracker")) as tracker_log,
    ):
        for index, frame in zip(
            range(6), open_recording(flight, Settings()).frames(), strict=False
        ):
            answer = navigator.step(frame)
            write(index, frame.time_s, answer.estimate, 9.0)
            log.add_answer(answer, "", 9.0, None, frame.bgr)
            lat_deg, lon_deg = answer.estimate.lat_deg, answer.estimate.lon_deg
            point = GroundPoint(lat_deg + 60 * METRE_DEG, lon_deg, 0, 0, None, np.eye(2))
            tracker_log.add_target(frame.time_s, Target(Box(9, 9, 30, 30), 0.75), point, 4.0)
    return folder


def picture(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def assert_aligned(frame_jpeg, map_jpeg):
    """The map is of another year, so edges are compared, not brightness."""
    frame, ground = (
        cv2.GaussianBlur(cv2.morphologyEx(picture(j), cv2.MORPH_GRADIENT, None), (0, 0), 2)
        for j in (frame_jpeg, map_jpeg)
    )
    likeness = cv2.matchTemplate(frame, ground[40:-40, 40:-40], cv2.TM_CCOEFF_NORMED)
    _, best, _, at_px = cv2.minMaxLoc(likeness)
    assert best > 0.3
    assert np.abs(np.subtract(at_px, 40)).max() <= 6


def shown_jpeg(page, name):
    assert page.evaluate(f"async () => (await byId('{name}').decode(), true)")
    return b64decode(page.get_attribute(f"#{name}", "src").partition(",")[2])


def screen_place(page, plot, x, y=None):
    """Where Plotly has drawn a value."""
    page.locator(plot).scroll_into_view_if_needed()
    box = page.locator(f"{plot} .nsewdrag").first.bounding_box()
    layout = page.eval_on_selector(plot, "p => [p.layout.xaxis.range, p.layout.yaxis.range]")
    across = np.interp(x, layout[0], (0, box["width"]))
    down = box["height"] / 2 if y is None else np.interp(y, layout[1], (box["height"], 0))
    return box["x"] + across, box["y"] + down


def test_a_click_shows_the_frame_beside_its_match(browser, flight, flown, navigator, tmp_path):
    out = tmp_path / "report.html"
    arguments = ("--map", flight / "map.tif", "--recording", flight, "--title", MARKUP)
    target = ("--target", flown / "tracker-0001.sqlite")
    assert report(flown / "track.csv", *arguments, *target, "--out", out) == 0
    track = rows(flown / "track.csv")
    east_m, north_m = navigator.localizer.map.grid.to_east_north_m(
        float(track[2]["lat_deg"]), float(track[2]["lon_deg"])
    )
    with web.opened(browser, out) as page:
        assert page.title() == page.inner_text("h1") == MARKUP
        assert "of 6 poses with GNSS" in page.inner_text("#figures")
        assert page.inner_text("#map-key").split() == ["GNSS", "fix", "target"]
        assert page.locator("#map image").count() == 1

        page.mouse.click(*screen_place(page, "#charts", 2.0))
        page.wait_for_selector("text=Frame 4 · 2.00 s")
        assert f"{float(track[4]['lat_deg']):.6f}" in page.inner_text("#facts")
        assert_aligned(shown_jpeg(page, "frame"), shown_jpeg(page, "match"))
        page.keyboard.press("ArrowLeft")
        assert page.inner_text("#frame-caption") == "Camera, frame 3"

        x, y = screen_place(page, "#map", east_m, north_m)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 50, y + 30, steps=2)
        page.mouse.up()
        assert page.inner_text("#frame-caption") == "Camera, frame 3"  # a drag chooses nothing
        page.mouse.click(x + 50, y + 30)
        page.wait_for_selector("text=Frame 2 · 1.00 s")
        page.mouse.click(*screen_place(page, "#map", east_m, north_m + 60))
        page.wait_for_selector("#state >> text=tracking")
        assert page.inner_text("#moment") == "Frame 2 · 1.00 s"


def test_an_hour_on_a_phone_hides_no_spike_and_no_refusal(browser, tmp_path):
    with (tmp_path / "track.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for row in range(108_000):
            pose = ("fix", "", 47 + row * 1e-7, 8, 100, 0, 1, 0, 1)
            if 70_000 <= row < 70_003:
                pose = ("lost", MARKUP, *[""] * 7)
            writer.writerow((row, row / 30, *pose, 900 if row == 54_321 else 10))
    assert report(tmp_path / "track.csv", "--out", tmp_path / "report.html") == 0
    with web.opened(browser, tmp_path / "report.html", web.PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert "99.9%" in page.inner_text("#figures")
        drawn = page.evaluate("byId('charts').data.find((trace) => trace.name == 'latency_ms').y")
        assert len(drawn) < 2000
        assert max(filter(None, drawn)) == 900
        assert page.inner_text(".reason").split("\n") == [MARKUP, "3"]
        page.touchscreen.tap(*screen_place(page, "#charts", 1200))
        page.wait_for_function("Math.abs(choice.row - 36000) < 500")
        page.tap(".reason")
        assert page.inner_text("#moment").startswith("Frame 70000")
        assert page.inner_text("#state") == f"lost: {MARKUP}"
        page.tap("#closer")
        start_s, end_s = page.evaluate("byId('charts').layout.xaxis.range")
        assert (start_s, end_s) == pytest.approx((2333 - 450, 2333 + 450), abs=1)


def test_the_first_view_takes_in_gnss_only_where_it_is_on_the_map(navigator):
    table = {
        "east": np.array([0, np.nan, np.nan]),
        "north": np.array([0, np.nan, np.nan]),
        "gnss_east": np.array([1.0, 100, 9000]),
        "gnss_north": np.array([-1.0, -200, 0]),
    }
    view_m = document._view_m([table], navigator.localizer.map)
    np.testing.assert_allclose(view_m, [[-15, -230], [115, 30]])


def test_one_lost_frame_with_no_time_opens(browser, tmp_path):
    (tmp_path / "track.csv").write_text(HEADER + "0,,lost,off_map,,,,,,,,\n")
    assert report(tmp_path / "track.csv", "--out", tmp_path / "report.html") == 0
    with web.opened(browser, tmp_path / "report.html") as page:
        assert page.inner_text("#state") == "lost: off_map"
        assert "unknown" in page.inner_text("#figures")
        # Starting plotly.js's other kinds of plot would take a third of the time to open.
        assert page.evaluate("Object.keys(Plotly.PlotSchema.get().traces)") == ["scatter"]


def test_a_folder_of_logs_needs_no_other_argument(flown, navigator, tmp_path, capsys):
    assert report(flown, "--out", tmp_path / "report.html") == 0
    assert "tracker-0001.sqlite" in capsys.readouterr().err
    assert '"mapName": "map.tif"' in (tmp_path / "report.html").read_text("utf-8")
    log = LogReader(flown / "localizer-0001.sqlite")
    _, second = moments.from_log(log.series(), log, navigator.localizer.map)
    assert second.row == 4
    assert_aligned(second.frame_jpeg, second.map_jpeg)


def test_bare_photos_are_matched_again(flight, flown, navigator, tmp_path):
    shutil.copy(flight / "frames/000000.jpg", tmp_path)
    (tmp_path / "track.csv").write_text("\n".join((flown / "track.csv").read_text().split()[:2]))
    recording, series = open_recording(tmp_path, Settings()), read_csv(tmp_path / "track.csv")
    series["time_s"][:] = np.nan  # as `locate` writes for such a photo
    (moment,) = moments.from_recording(series, recording, tmp_path, navigator.localizer)
    assert_aligned(moment.frame_jpeg, moment.map_jpeg)


def test_figures_are_those_worked_out_by_hand(tmp_path):
    with closing(FlightLog(tmp_path, "localizer")) as log:
        for time_s, north_m in enumerate((1, 2, 3, 30, 40)):  # sigma is 1 m to the north
            answer = answer_at(time_s, 47 + north_m * METRE_DEG)
            coasting = replace(answer, state=State.COAST)
            log.add_answer(coasting if north_m == 40 else answer, "", 10 * time_s, (47, 8))
        log.add_answer(lost_at(5), "no_texture", 100, (47, 8))
    assert [figure[1:] for figure in headlines(LogReader(log.path).series())] == [
        ("66.7%", "4 fix, 1 coast, 1 lost", False),
        ("3.00 m", "RMSE 22.42 m, worst 40.00 m", False),
        ("1", "over 25 m from GNSS", True),
        ("40.0%", "of 5 poses with GNSS", False),
        ("25.0 ms", "95% within 85 ms", False),
    ]


@given(st.integers(0, 2**32 - 1))
def test_the_ellipse_is_the_mahalanobis_distances(seed):
    random = np.random.default_rng(seed)
    roots, whitened = random.normal(size=(9, 2, 2)), 2 * random.normal(size=(9, 2))
    errors_m, covariances_m2 = (roots @ whitened[..., None])[..., 0], roots @ roots.swapaxes(1, 2)
    expected = np.hypot(*whitened.T) <= 2.4477
    assert (within_ellipse(errors_m, covariances_m2) == expected).all()


@pytest.mark.parametrize(
    ("times", "expected"), [("5 6 5.9 7", [0, 1, 1, 2]), ("5 6 0 1", None), ("5 nan 7", None)]
)
def test_a_clock_that_jumps_back_is_no_axis(times, expected, tmp_path):
    lines = (f"0,{time_s},lost,,,,,,,,,\n" for time_s in times.split())
    (tmp_path / "track.csv").write_text(HEADER + "".join(lines))
    found = elapsed_s(read_csv(tmp_path / "track.csv"))
    assert (None if found is None else found.tolist()) == expected


@given(
    st.lists(st.sampled_from(["fix", "lost", "1", "", "inf", "x", '"', "\n", "\0"]), max_size=25)
)
def test_any_table_is_read_or_refused(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(HEADER + "0,1,fix," + ",".join(cells))
    try:
        assert headlines(read_csv(path))
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, (), "No such file"),
        ("a,b\n1,2\n", (), "is no track.csv"),
        (HEADER, (), "has no rows"),
        (HEADER + "0,0,fix,,north,8,,,,,,1\n", (), "line 2: could not convert"),
        (HEADER + "0,0,fix\n", (), "line 2: it has 3 cells"),
        (HEADER + "0,0,good,,47,8,,,,,,1\n", (), "not fix or coast or lost"),
        ("SQLite format 3\0" + "x" * 200, (), "no readable flight log"),
        (HEADER + "0,7,lost,,,,,,,,,1\n", ("--recording", "FLIGHT"), "frame 0 has another time"),
        (HEADER + "0,,lost,,,,,,,,,1\n", ("--recording", "FLIGHT"), "frame 0 has another time"),
        (HEADER + "0,0,fix,,46,9,,,1,0,1,1\n", ("--map", "MAP"), "lies far outside it"),
        (HEADER + "50,7,lost,,,,,,,,,1\n", ("--recording", "FLIGHT"), "has no frame 50"),
        (HEADER + "0,0,lost,,,,,,,,,1\n", ("--target", "TRACK"), "must be the tracker's"),
        (HEADER + "0,0,lost,,,,,,,,,1\n", ("--out", "TRACK"), "name a .html"),
    ],
)
def test_bad_input_is_one_line(content, arguments, message, flight, tmp_path, capsys):
    track, out = tmp_path / "track.csv", tmp_path / "report.html"
    if content is not None:
        track.write_text(content)
    out.write_text("earlier")
    named = {"MAP": flight / "map.tif", "FLIGHT": flight, "TRACK": track}
    assert report(track, "--out", out, *(named.get(word, word) for word in arguments)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert out.read_text() == "earlier"


def test_a_long_runs_picture_is_drawn_from_an_even_sample():
    tally = Tally()
    for index in range(20_000):
        tally.add(Row(index, Refusal.OFF_MAP, 1.0, None))
    assert [row.time_s for row in tally.sample] == list(range(0, 20_000, 8))
    assert tally.score().frames == 20_000
