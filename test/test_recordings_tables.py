"""telemetry.csv, truth.csv, camera.yaml and track.csv, and look-up by time."""

import csv
import math
import os
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Fix, Refusal, Telemetry
from uav_vloc.recordings import table
from uav_vloc.recordings.calibration import camera_from_ros, read_camera, write_camera
from uav_vloc.recordings.results.track import writing_track
from uav_vloc.recordings.telemetry import TelemetryLog, read_telemetry
from uav_vloc.recordings.timeline import Series, Timeline
from uav_vloc.recordings.truth import Truth

CLEAN = "time_s,height_agl_m,roll_deg,yaw_deg\n0.0,70.5,-1.25,359.0\n0.2,71.125,,1.5\n"
SAMPLES = [
    (0.0, Telemetry(roll_deg=-1.25, yaw_deg=359.0, height_m=70.5)),
    (0.2, Telemetry(yaw_deg=1.5, height_m=71.125)),
]
CAMERA_YAML = """\
image_width: 640
image_height: 480
camera_matrix:
  rows: 3
  cols: 3
  data: [500.5, 0, 320.25, 0, 501, 239, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  data: [-0.1, 0.02, 1e-5, 0, 0]
"""
CAMERA = Camera(640, 480, 500.5, 501, 320.25, 239, "plumb_bob", (-0.1, 0.02, 1e-5, 0, 0))
finite = st.floats(allow_nan=False, allow_infinity=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "file"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,,\n\n",
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",,", ",NaN,"),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN.replace("yaw_deg", "Yaw (°)").replace("time_s", "Time [s]"),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
        "Flight 7, north field\n\n" + CLEAN,
        "# " + CLEAN + "# landed\n#0.4,72.0,0.0,2.0\n#END\n",
    ],
)
def test_telemetry_reads_the_same_however_it_was_saved(saved, text):
    assert read_telemetry(saved(text)) == SAMPLES


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "should be a UTF-8 CSV file with a header naming time_s"),
        (CLEAN.encode("utf-16"), "should be a UTF-8 CSV file"),
        ("time_s,yaw_deg\n", "has no rows"),
        (CLEAN[:-6], "line 3 has 2 cells, but the header names 4"),
        (CLEAN.replace(".", ","), "line 2 has 8 cells"),
        (CLEAN.replace("70.5", "70.5 m"), "line 2: height_agl_m is '70.5 m', not a plain number"),
        (CLEAN.replace("70.5", '"1,070"'), "line 2: height_agl_m is '1,070', but other numbers"),
        ('time_s,height_agl_m\n0,"1,070"\n', "line 2: height_agl_m is '1,070': the comma may"),
        (CLEAN.replace("0.2", "#REF!"), "line 3: time_s is '#REF!'"),
        (CLEAN.replace("0.2", "####"), "line 3: time_s is '####'"),
        (CLEAN.replace("yaw_deg", "yaw_rad"), "unknown column 'yaw_rad': name it yaw_deg"),
        (CLEAN.replace("height_agl_m", "altitude"), "name it height_agl_m or height_takeoff_m"),
        (CLEAN.replace("roll_deg", "rol_deg"), "name it roll_deg"),
        (CLEAN.replace("roll_deg", "yaw_deg"), "has two columns named yaw_deg"),
    ],
)
def test_doubtful_telemetry_is_refused_with_its_cause(saved, content, message):
    path = saved(content)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        read_telemetry(path)


def test_a_row_that_starts_with_no_value_is_not_a_comment(saved):
    assert read_telemetry(saved(CLEAN.replace("0.2", "#N/A")))[1] == (None, SAMPLES[1][1])


def test_other_columns_are_ignored_with_a_warning(saved, caplog):
    samples = read_telemetry(saved("mode,height_amsl_m,battery_v\nauto,412,15.1\n"))
    assert samples == [(None, Telemetry(height_m=412, height_datum=Datum.SEA_LEVEL))]
    assert "ignoring the columns mode, battery_v" in caplog.text


def test_a_table_past_the_limit_is_refused(saved):
    os.truncate(path := saved(CLEAN), 64 * 2**20 + 1)
    with pytest.raises(InputError, match="larger than the limit of 64 MB"):
        read_telemetry(path)


@given(st.lists(st.tuples(finite, st.none() | finite), min_size=1), st.sampled_from(",;\t|"))
def test_any_numbers_survive_a_table(saved, rows, separator):
    path = saved("")
    with table.writing_table(path, ["time_s", "yaw_deg"]) as write:
        for time_s, yaw_deg in rows:
            write({"time_s": time_s, "yaw_deg": yaw_deg})
    samples = read_telemetry(saved(path.read_text().replace(",", separator)))
    assert [(time_s, telemetry.yaw_deg) for time_s, telemetry in samples] == rows


@given(st.integers(0, 100), st.integers(0, 9), st.text(',;"\n\r\0#.-e19 ') | st.text())
def test_a_damaged_table_gives_numbers_or_one_line(saved, start, length, junk):
    path = saved(CLEAN[:start] + junk + CLEAN[start + length :])
    try:
        telemetry = TelemetryLog(path, 0.5, 1.0).at(0.1)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert math.isfinite(telemetry.height_m or 0) and 0 <= (telemetry.yaw_deg or 0) < 360


def test_a_log_is_interpolated_the_short_way_round(saved):
    telemetry = TelemetryLog(saved(CLEAN), 0.5, 1.0).at(0.1)
    assert (telemetry.yaw_deg, telemetry.height_m) == pytest.approx((0.25, 70.8125))
    assert (telemetry.pitch_deg, telemetry.stale) == (None, False)


def test_a_gap_in_a_log_is_stale_but_an_empty_cell_is_only_unknown(saved):
    log = TelemetryLog(saved("time_s,yaw_deg\n0,10\n2,30\n4,\n6,\n8,\n30,50\n"), 0.5, 30)
    assert log.at(1.0) == Telemetry(yaw_deg=20)  # a slow, regular log has no gaps
    assert log.at(7.0) == Telemetry()
    assert log.at(20.0) == Telemetry(stale=True)


@pytest.mark.parametrize(
    "text, message",
    [("yaw_deg\n5\n", "needs time_s"), ("time_s\n1700000000\n", "outside the video")],
)
def test_a_log_needs_the_videos_clock(saved, text, message):
    with pytest.raises(InputError, match=message):
        TelemetryLog(saved(text), 0.5, 60)


@given(st.dictionaries(st.integers(0, 50), st.floats(-1e4, 1e4), min_size=2), st.floats(0, 50))
def test_a_series_interpolates_as_numpy_does_in_any_order(samples, time_s):
    series = Series(max_gap_s=100)
    for sample in samples.items():
        series.add(*sample)
    expected = np.interp(time_s, *np.transpose(sorted(samples.items())))
    assert series.at(time_s) == pytest.approx(expected, abs=1e-6)


@given(finite, finite, st.floats(0, 1))
@example(-1.7e308, 1.7e308, 0.5)
@example(-1e-20, 0.0, 0.0)
def test_any_finite_samples_give_a_finite_value_in_range(first, second, time_s):
    timeline = Timeline(max_gap_s=1)
    for sample_s, value in enumerate((first, second)):
        timeline.add_attitude(sample_s, value, None, value)
        timeline.add_height(sample_s, value, Datum.GROUND)
    telemetry = timeline.at(time_s)
    assert 0 <= telemetry.yaw_deg < 360 and -180 <= telemetry.roll_deg < 180
    assert math.isfinite(telemetry.height_m)


def test_a_series_keeps_only_recent_samples_and_survives_a_wild_stamp():
    series = Series(max_gap_s=0.5, keep_s=5)
    for time_s in (*range(100), 1e9, 100, math.nan):
        series.add(time_s, time_s)
    assert series.at(97.5) == 97.5
    assert series.at(50) is None
    assert len(series) < 10


def test_a_source_that_fell_silent_is_stale_and_datums_are_not_mixed():
    timeline = Timeline(max_gap_s=0.5)
    assert timeline.at(0) == Telemetry()
    timeline.add_height(0.0, 70, Datum.GROUND)
    timeline.add_height(0.2, 470, Datum.SEA_LEVEL)
    assert timeline.at(0.1) == Telemetry(height_m=470, height_datum=Datum.SEA_LEVEL)
    assert timeline.at(0.8) == Telemetry(height_datum=Datum.SEA_LEVEL, stale=True)


def test_truth_goes_by_row_for_photos_and_by_time_otherwise(saved):
    path = saved("time_s,lat_deg,lon_deg\n0,-17.0,179.9\n1,-17.2,-179.7\n2,,\n")
    by_row, by_time = Truth(path, 0.5, 3, False), Truth(path, 0.5, None, True)
    assert [by_row.lat_lon_deg(index, None) for index in (1, 2)] == [(-17.2, -179.7), None]
    assert by_time.lat_lon_deg(0, 0.5) == pytest.approx((-17.1, -179.9))
    assert by_time.lat_lon_deg(0, 9.0) is None


def test_truth_from_before_the_receivers_fix_scores_nothing(saved):
    path = saved("time_s,lat_deg,lon_deg\n0,0,0\n1,0.0,0.0\n2,0,32.5\n3,0.1,32.5\n")
    by_row, by_time = Truth(path, 0.5, 4, False), Truth(path, 0.5, None, True)
    assert [by_row.lat_lon_deg(index, None) for index in (1, 2)] == [None, (0, 32.5)]
    assert [by_time.lat_lon_deg(0, time_s) for time_s in (0.5, 1.5)] == [None, (0, 32.5)]


@pytest.mark.parametrize(
    "text, message",
    [
        ("lat_deg,lon_deg\n-117.7,34.1\n", "-117.7, 34.1 is no latitude and longitude"),
        ("time_s,lat_deg\n0,34.1\n", "no row has both"),
        ("time_s,latitude,longitude\n0,34.1,-117.7\n", "name it lat_deg"),
        ("lat_deg,lon_deg\n34.1,-117.7\n", "cannot be paired with the frames"),
    ],
)
def test_unusable_truth_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        Truth(saved(text), 0.5, 2, False)


@pytest.mark.parametrize(
    "text",
    [
        CAMERA_YAML,
        "\ufeff" + CAMERA_YAML.replace("\n", "\r\n"),
        CAMERA_YAML.replace("distortion_model: plumb_bob\n", ""),
        CAMERA_YAML.replace("640", '"640"').replace("480", "480.0"),
    ],
)
def test_a_calibration_reads_as_ros_writes_it(saved, text):
    assert read_camera(saved(text)) == CAMERA


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("image_height", "height", "has no image_height"),
        ("640", "640.5", "image_width should be a whole number"),
        ("500.5", "0", "never calibrated"),
        ("500.5", "500,5", "has 10 values, not 9"),
        ("500.5", "fx", "camera_matrix should hold only numbers"),
        ("500.5", ".nan", "not a finite number"),
        ("320.25, 0, 501, 239, 0, 0", "0, 0, 501, 0, 320.25, 239", "should read fx, 0, cx"),
        ("plumb_bob", "fisheye", "'fisheye' is not one of"),
        ("  rows", "\trows", "is not valid YAML"),
    ],
)
def test_an_unusable_calibration_is_refused_with_its_cause(saved, old, new, message):
    path = saved(CAMERA_YAML.replace(old, new))
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}: .*{message}"):
        read_camera(path)


@given(
    st.sampled_from(list(yaml.safe_load(CAMERA_YAML))),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text() | st.dates(),
        lambda inner: st.lists(inner) | st.fixed_dictionaries({"data": inner}),
    ),
)
def test_any_value_in_a_calibration_gives_a_camera_or_an_input_error(saved, name, value):
    with suppress(InputError):
        camera = read_camera(saved(yaml.safe_dump(yaml.safe_load(CAMERA_YAML) | {name: value})))
        assert camera.width_px > 0 and np.isfinite(camera.distortion).all()


@given(st.floats(1, 1e5), st.floats(-1e4, 1e4), st.tuples(*[st.floats(-1, 1)] * 4))
def test_a_calibration_survives_its_file(saved, focal_px, centre_px, distortion):
    camera = Camera(1920, 1080, focal_px, focal_px + 1, centre_px, 7, "equidistant", distortion)
    write_camera(path := saved(""), camera)
    assert read_camera(path) == camera


def test_an_uncalibrated_camera_info_is_no_camera():
    assert camera_from_ros(640, 480, [0.0] * 9, "", []) is None


def test_track_csv_has_a_row_a_frame(tmp_path):
    fix = Fix(
        lat_deg=34.123456789,
        lon_deg=-117.5,
        east_m=0,
        north_m=0,
        height_agl_m=70.254,
        height_amsl_m=None,
        roll_deg=0,
        pitch_deg=0,
        yaw_deg=359.999,
        covariance_enu_m2=np.array([[1.5, -0.25, 0], [-0.25, 2, 0], [0, 0, 9]]),
        attitude_covariance_enu_rad2=np.eye(3),
        footprint_east_north_m=np.zeros((4, 2)),
    )
    with writing_track(tmp_path / "track.csv") as write:
        write(0, 0.2, fix, 31.416)
        write(1, None, Refusal.NO_TEXTURE, 2)
        write(2, 1700000000.25, replace(fix, height_agl_m=None), 30)
    lines = (tmp_path / "track.csv").read_text().splitlines()
    assert lines[:3] == [
        "frame,time_s,status,reason,lat_deg,lon_deg,height_agl_m,yaw_deg,"
        "cov_ee_m2,cov_en_m2,cov_nn_m2,latency_ms",
        "0,0.2,fix,,34.12345679,-117.50000000,70.25,0.00,1.5,-0.25,2,31.42",
        "1,,lost,no_texture,,,,,,,,2.00",
    ]
    last = list(csv.DictReader(lines))[2]
    assert (last["time_s"], last["height_agl_m"]) == ("1700000000.25", "")


def test_an_interrupted_run_leaves_the_earlier_track(tmp_path):
    (tmp_path / "track.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), writing_track(tmp_path / "track.csv") as write:
        write(0, 0.0, Refusal.OFF_MAP, 1)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
