import math
import os
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import WRITERS, Gusty, damaged, subtitles, tlog

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.logs import sync
from uav_vloc.recordings.logs.logged import Fixes, Turns
from uav_vloc.recordings.logs.read import read_log
from uav_vloc.recordings.logs.rows import Rows
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.positions import recorded_positions
from uav_vloc.recordings.video import Video
from uav_vloc.settings import Settings

FLIGHT, VIDEO_S, RATE_HZ = Gusty(), 16, 10
MODERN = (
    '<font size="28">FrameCnt: 1, DiffTime: 33ms\n2023-03-04 10:00:00.100\n[iso: 100] '
    "[focal_len: 24.00] [dzoom_ratio: 1.00], [latitude: 46.5] [longitude: 7.25] "
    "[rel_alt: 80.000 abs_alt: 680.000] [gb_yaw: 45.0 gb_pitch: -70.0 gb_roll: 0.0] </font>"
)
PHANTOM = "F/4, SS 200, ISO 100, EV 0, GPS (7.2500, 46.5000, 15), D 30.00m, H 80.00m, H.S n/a"
RTK = (
    "F/4, RTK (7.25, 46.5, 15), HOME (7.1, 46.1, 600.00m), H 80.00m, H.S 5.00m/s, "
    "F.PRY (0.0°, 0.0°, 45.0°), G.PRY (-70.0°, 0.0°, 45.0°)"
)
FAMILIES = {  # the text, and its height, tilt and focal length
    "HOME(7.2490,46.4990) 2020.03.04 10:00:00\nGPS(7.2500,46.5000,15) BAROMETER:80.0": (80,),
    "HOME(7.2490,46.4990) 2020.3.4 10:00:00\nGPS(7.2500,46.5000,15) Hb:80.0 Hs:3.0": (80,),
    PHANTOM: (80,),
    RTK: (80, 20),
    "2020.03.04 10:00:00\nGPS(46.5000,7.2500,0.0M) BAROMETER:80.0M": (80,),
    "[focal_len : 240] [latitude : 46.5] [longtitude : 7.25] [altitude: 680.0]": (None, None, 24),
    f"[latitude: {math.radians(46.5):.9f}] [longitude: {math.radians(7.25):.9f}]": (),
    MODERN: (80, 20, 24),
    MODERN.replace("1.00", "2.00"): (80, 20),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")

    def saved(content, suffix=".srt"):
        path = folder / f"log{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(path, 0.5)

    return saved


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return FLIGHT.film(tmp_path_factory.mktemp("film") / "video.mp4", VIDEO_S, RATE_HZ)


@pytest.fixture(scope="module")
def seen(film):
    return list(sync.seen_turning(Video(film), None))[-1]


@pytest.mark.parametrize("text", FAMILIES)
def test_every_family_of_subtitles(read, text):
    logged = read("\ufeff" + subtitles([text] * 3).replace("\n", "\r\n"))
    told, focal = logged.telemetry(1.5), logged.focal_35mm.at(1.5)
    assert logged.lat_lon_deg(1.5) == pytest.approx((46.5, 7.25))
    expected = (*FAMILIES[text], None, None, None)[:3]
    assert (told.height_m, told.tilt_deg, focal and focal[0]) == pytest.approx(expected)
    assert told.yaw_deg == pytest.approx(told.tilt_deg and 45)
    assert told.height_m is None or told.height_datum is Datum.TAKEOFF


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n", "\r\r\n"),  # Windows' line ends, converted twice
        lambda text: text.encode("cp1252"),
        lambda text: text.encode().decode("cp1252"),
    ],
)
def test_subtitles_read_the_same_however_they_were_saved(read, saved):
    logged = read(saved(subtitles([RTK.replace("H 80", f"H 8{index}") for index in range(3)])))
    told = logged.telemetry(1.5)
    assert (told.height_m, told.tilt_deg, told.yaw_deg) == pytest.approx((81.5, 20, 45))


def test_subtitles_with_no_time_range_go_by_their_clock(read):
    blocks = (f"{i}\n2020.03.04 10:00:0{2 * i},393,525\n[rel_alt: {10 * i}]\n\n" for i in (1, 2))
    assert read("".join(blocks)).telemetry(1.0).height_m == 15


def test_a_subtitle_that_is_cut_off_is_left_out(read, caplog):
    text = subtitles([MODERN] * 3)
    assert read(text[: text.rindex("0.000 abs")]).height_takeoff_m.values.tolist() == [[80], [80]]
    assert "seems cut off" in caplog.text


def test_before_a_fix_there_is_no_place(read):
    logged = read(subtitles(["[latitude: 0.000000] [longitude: 0.000000]"] * 4 + [MODERN] * 2))
    assert (logged.lat_lon_deg(1), logged.lat_lon_deg(4)) == (None, (46.5, 7.25))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_kind_of_log_gives_the_flight(read, suffix):
    logged = read(WRITERS[suffix](FLIGHT.samples(3, 6, 20)), suffix)
    told = logged.telemetry(1.23)
    assert astuple(told)[:3] == pytest.approx(FLIGHT.attitude_deg(4.23), abs=0.2)
    assert told.height_m == pytest.approx(FLIGHT.position_m(4.23)[2], abs=0.01)
    assert (told.height_datum, told.tilt_deg, told.velocity_enu_m_s) == (Datum.TAKEOFF, None, None)
    assert logged.lat_lon_deg(1.23) == pytest.approx(FLIGHT.lat_lon_deg(4.23), abs=2e-7)
    assert logged.telemetry(4.0).stale and not told.stale


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_logged_gimbal_turns_with_the_nose(read, suffix):
    level = [(10**8 + 10**5 * i, np.array([0, 0, 200.0]), 50, (1, 2)) for i in range(3)]
    told = read(WRITERS[suffix](level, gimbal_deg=(0, -60, 10)), suffix).telemetry(0.1)
    assert (told.yaw_deg, told.tilt_deg, told.mount_yaw_deg) == pytest.approx((200, 30, 10), 1e-4)


def test_a_tlog_goes_on_across_a_reboot(read):
    first, second = (
        tlog(FLIGHT.samples(9, 11, 5)),
        tlog(FLIGHT.samples(0, 2, 5), None, 18 * 10**14 + 10**8),
    )
    told = read(first + second, ".tlog").telemetry(92.0)
    assert told.height_m == pytest.approx(FLIGHT.position_m(1)[2], abs=0.3)


@pytest.mark.parametrize("content", ["", "1\n", subtitles(["Hello"])])
def test_a_video_goes_on_without_subtitles_that_say_nothing(film, tmp_path, caplog, content):
    (log := tmp_path / "video.srt").write_text(content)
    recording = open_recording(film, Settings(), log_path=log)
    assert (next(recording.frames()).telemetry, recording.truth) == (Telemetry(), None)
    assert len(caplog.messages) == 1 and "is empty or cut off" in caplog.text
    assert "taken to be 0 degrees up from straight down" in recording.choices


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("content", [b"", b"1\n", b"<html>Not Found</html>\n" * 40])
def test_what_is_no_log_is_refused_quietly(read, capfd, suffix, content):
    with pytest.raises(InputError, match=rf"log\{suffix}: .*(cut off|damaged)"):
        read(content, suffix)
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("suffix", [".srt", *WRITERS])
def test_a_log_past_the_limit_of_size_is_refused_unread(tmp_path, suffix):
    (path := tmp_path / f"log{suffix}").touch()
    os.truncate(path, 2**31 + 1)  # sparse
    with pytest.raises(InputError, match="larger than the limit of 2 GB"):
        read_log(path, 0.5)
    path.unlink()


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_log_past_the_limit_of_time_is_refused(read, suffix):
    times_s = (0, 1, 6 * 3600, 6 * 3600 + 1)
    samples = [(10**6 * (100 + time_s), np.zeros(3), 50, (1, 2)) for time_s in times_s]
    with pytest.raises(InputError, match="more than the limit of 6 hours"):
        read(WRITERS[suffix](samples), suffix)


def test_rows_on_another_clock_do_not_stretch_a_log():
    gimbal = [(time_s, 0, -80, 0, 32) for time_s in (0, 1, 2, 1.8e9, 1.8e9 + 1)]
    logged = Rows([(time_s, 0, 0, 0) for time_s in range(3)], gimbal, [], []).logged(0.5)
    assert (logged.span_s, len(logged.gimbal)) == ((0, 2), 3)


WHOLE = {suffix: write(FLIGHT.samples(0, 2, 8), (0, -80, 0)) for suffix, write in WRITERS.items()}
WHOLE[".srt"] = subtitles(FAMILIES).encode()


@pytest.mark.parametrize("suffix", WHOLE)
@settings(max_examples=25)
@given(st.data())
def test_a_damaged_log_gives_finite_telemetry_or_one_line(read, suffix, data):
    try:
        logged = read(data.draw(damaged(WHOLE[suffix])), suffix)
    except InputError as error:
        assert f"log{suffix}: " in str(error)
        return
    for time_s in (0.0, 0.9, 3.3):
        numbers = (*astuple(logged.telemetry(time_s))[:5], *(logged.lat_lon_deg(time_s) or ()))
        assert np.isfinite([each or 0 for each in numbers]).all()


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=10)
@given(st.integers(0, 300))
def test_a_log_that_is_cut_anywhere_keeps_what_came_before(read, suffix, lost_bytes):
    logged = read(WHOLE[suffix][: -1 - lost_bytes], suffix)
    assert len(logged.body) >= 13
    assert logged.telemetry(1.0).roll_deg == pytest.approx(FLIGHT.attitude_deg(1)[0], abs=0.2)


@given(st.floats(0, 360), st.floats(-20, 20), st.floats(0, 1))
def test_heading_and_longitude_blend_the_short_way_round(start_deg, step_deg, share):
    wrapped = [math.remainder(each, 360) for each in (start_deg, start_deg + step_deg)]
    nose = Turns.of_angles([(i, 0, 0, yaw) for i, yaw in enumerate(wrapped)], 1).matrix(share)[:, 0]
    lon_deg = Fixes([(i, 5, lon) for i, lon in enumerate(wrapped)], 1).at(share)[1]
    for found_deg in (math.degrees(math.atan2(nose[1], nose[0])), lon_deg):
        assert abs(math.remainder(found_deg - start_deg - share * step_deg, 360)) < 0.02


@pytest.mark.parametrize(
    "suffix, start_s, rate_hz", [(".ulg", -30, 20), (".bin", -7.77, 10), (".tlog", 2.345, 4)]
)
def test_the_offset_is_found_within_a_frame(read, seen, suffix, start_s, rate_hz):
    told = sync.logged_turning(
        read(WRITERS[suffix](FLIGHT.samples(start_s, 25, rate_hz)), suffix).body
    )
    assert sync.match_turning(seen, told) == pytest.approx(-start_s, abs=1 / 60)


def turning(samples):
    return sync.logged_turning(Turns.of_angles([(i / 10, *s[1]) for i, s in enumerate(samples)], 1))


@pytest.mark.parametrize(
    "samples, cause",
    [
        (lambda: Gusty(seed=1).samples(-30, 40, 10), "another flight's"),
        (lambda: Gusty(gust_deg=0, speed_m_s=0).samples(0, 15, 10), "log shows too little turning"),
        (lambda: [*FLIGHT.samples(-3, 20, 10)] * 2, "more than one time"),
    ],
)
def test_motion_that_cannot_tell_is_refused(seen, samples, cause):
    with pytest.raises(InputError, match=cause):
        sync.match_turning(seen, turning(samples()))


def test_a_wrong_mounting_is_named(seen, caplog):
    told = turning(FLIGHT.samples(0, 20, 10))
    sync.check_mounting(seen, told, 0.0, sync.frames.frd_from_optical(0))
    assert not caplog.text
    sync.check_mounting(seen, told, 0.0, sync.frames.frd_from_optical(0, 90))
    assert np.abs(caplog.records[0].args).max() < 5  # the true mounting


def test_a_camera_on_a_gimbal_that_the_log_omits_is_refused(seen):
    steady = sync.Turning(seen.rates * (0.05, 0.05, 1), seen.known)
    with pytest.raises(InputError, match="stabilised"):
        sync.check_mounting(steady, turning(FLIGHT.samples(0, 20, 10)), 0.0, np.eye(3))


def test_the_lens_in_subtitles_may_be_cropped(film, tmp_path):
    (log := tmp_path / "video.srt").write_text(subtitles(["[focal_len: 24.00]"] * VIDEO_S))
    frame = next(iter(open_recording(film, Settings(), log_path=log).outline()))
    assert frame.camera.focal_sigma == 0.25


def test_a_cut_off_log_serves_the_frames_that_it_covers(film, tmp_path, caplog):
    whole = WRITERS[".bin"](FLIGHT.samples(-2, 18, 10))
    (log := tmp_path / "cut.BIN").write_bytes(whole[: len(whole) // 2 + 3])
    frames = list(open_recording(film, Settings(), log_path=log, log_offset_s=2).outline())
    assert "is cut off or short: it covers 0 to 8 s of the video's 16 s" in caplog.text
    assert [frames[RATE_HZ * s].telemetry.stale for s in (0, 7, 9)] == [False, False, True]
    assert recorded_positions(log, Settings()).lat_lon_deg[0] == pytest.approx(
        FLIGHT.lat_lon_deg(-2)
    )
    for offset_s in (60, math.nan):
        with pytest.raises(InputError, match="outside it"):
            open_recording(film, Settings(), log_path=log, log_offset_s=offset_s)
