"""What `check` makes of a node's diagnostics, and how it and `prepare` read a parameter file."""

import pytest

from uav_vloc.cli.main import cli
from uav_vloc.errors import InputError
from uav_vloc.recordings.topics import COMPRESSED_IMAGE, IMAGE, IMU
from uav_vloc.ros.inspect import check_node
from uav_vloc.ros.observed import Observed, Offer
from uav_vloc.ros.parameters import read_parameter_file, settings_from, without_effect

OFFERS = [Offer("/image", IMAGE, True), Offer("/attitude", IMU, False)]
PX4 = {"autopilot": "px4"}


def lines(values=(), lags_s=(), offers=OFFERS, parameters=()):
    """Of a sound node that reports three times, but for what is given."""
    reports = []
    for time_s in (100, 101, 102):
        report = dict.fromkeys(("reason", "problems", "silent", "runner"), "")
        report |= {"time_s": str(time_s), "state": "fix", "autopilot_link": "connected"}
        report["camera"] = "1000 800 500 500 500 400"
        for name in ("image", "camera_info", "attitude", "height"):
            stamp_s = time_s - dict(lags_s).get(name, 0.04)
            own = {"topic": f"/{name}", "rate_hz": "30.0", "stamp_s": str(stamp_s), "problem": ""}
            report |= {f"{name}.{key}": value for key, value in own.items()}
        reports.append(report | dict(values))
    seen = Observed("/node", reports, {"map": "m.tif", **dict(parameters)}, offers)
    return [str(finding) for finding in check_node(seen)]


def test_a_sound_node_has_a_line_for_each_input():
    assert lines()[1:] == [
        "OK    image: /image: 30 Hz, reliable, stamps delayed by at most 40 ms",
        "OK    camera_info: /camera_info: 30 Hz",
        "OK    attitude: /attitude: 30 Hz, best effort, stamps delayed by at most 40 ms",
        "OK    height: /height: 30 Hz, stamps delayed by at most 40 ms",
        "OK    calibration: 1000 x 800 px, 90 degrees across",
    ]


@pytest.mark.parametrize(
    ("fault", "start", "words"),
    [
        ({"values": {"silent": "height"}}, "FAIL  height", "nobody publishes it -> publish Range"),
        ({"values": {"silent": "image"}}, "FAIL  image", "nothing arrives"),
        (
            {
                "values": {"silent": "image"},
                "offers": [Offer("/image", COMPRESSED_IMAGE, True), Offer("/cam", IMAGE, True)],
            },
            "FAIL  image",
            "CompressedImage -> remap it to /cam",
        ),
        ({"values": {"attitude.rate_hz": "1.0"}}, "FAIL  attitude", "only 1 Hz"),
        ({"values": {"attitude.rate_hz": "4.0"}}, "WARN  attitude", "only 4 Hz"),
        ({"values": {"attitude.problem": "no unit"}}, "FAIL  attitude", "no unit"),
        ({"values": {"height.problem": "outside its limits"}}, "WARN  height", "limits"),
        ({"values": {"image.stamp_s": "0.000"}}, "FAIL  image", "stand at 0.000 s"),
        ({"lags_s": {"attitude": -3}}, "FAIL  attitude", "3.00 s ahead of"),
        ({"lags_s": {"image": 7}}, "WARN  image", "7.00 s behind"),
        ({"lags_s": {"image": 7}, "parameters": PX4}, "FAIL  image", "7.00 s behind"),
        ({"offers": OFFERS + OFFERS[:1]}, "WARN  image", "2 publishers"),
        (
            {"values": {"image.rate_hz": "9.0"}, "offers": [Offer("/image", IMAGE, False)]},
            "WARN  image",
            "9 of 30 arrive",
        ),
        ({"values": {"camera": "1000 800 1 1 500 400"}}, "WARN  calibration", "180 degrees"),
        ({"values": {"camera": "1000 800 500 500 250 200"}}, "WARN  calibration", "250, 200"),
        ({"values": {"camera": "1000 800 500 670 500 400"}}, "WARN  calibration", "500 and 670"),
        ({"values": {"problems": "flight log: full"}}, "WARN  node", "flight log"),
        ({"values": {"autopilot_link": "unread"}, "parameters": PX4}, "FAIL  autopilot", "unread"),
    ],
)
def test_each_fault_is_named(fault, start, words):
    (line,) = (line for line in lines(**fault) if not line.startswith("OK") and "uXRCE" not in line)
    assert line.startswith(start) and words in line and " -> " in line


def test_the_rates_that_are_asked_for_pass_with_a_message_cut_off():
    counted = {"image.rate_hz": "4.8", "attitude.rate_hz": "9.8", "height.rate_hz": "1.8"}
    assert all(line.startswith("OK") for line in lines(counted))
    assert lines({"height.rate_hz": "1.6"})[4].startswith("FAIL  height: /height: only 1.6 Hz")


def test_ardupilots_parameters_are_held_against_the_nodes():
    read = {"GPS1_TYPE": "1", "GPS1_DELAY_MS": "150", "EK3_SRC1_POSZ": "3", "GPS_AUTO_SWITCH": "2"}
    given = {"autopilot": "ardupilot", "ardupilot_gps": 1, "ardupilot_gps_delay_ms": 150}
    found = lines({f"autopilot_{name}": read[name] for name in read}, parameters=given)[-5:]
    assert [line.partition(", so")[0].partition(" ->")[0] for line in found] == [
        "FAIL  autopilot: GPS1_TYPE is 1",
        "OK    autopilot: GPS1_DELAY_MS is 150",
        "FAIL  autopilot: EK3_SRC1_POSZ is 3",
        "WARN  autopilot: GPS_AUTO_SWITCH is 2",
        "WARN  autopilot: not read: EK3_SRC1_POSXY, EK3_SRC1_VELXY",
    ]


def test_a_link_that_is_set_up_but_not_named_is_reported():
    given = {"map": "m.tif", "mavlink_address": "/dev/ttyTHS1"}
    assert without_effect(settings_from(given)) == [
        "mavlink_address has no effect unless autopilot is ardupilot"
    ]
    assert not without_effect(settings_from(given | {"autopilot": "ardupilot"}))


def test_a_file_gives_each_node_its_own(tmp_path):
    (file := tmp_path / "p.yaml").write_text(
        "/**: {ros__parameters: {map: a, use_sim_time: true}}\n"
        "uav: &loop {again: *loop, tracker_node: {ros__parameters: {map: b}}}\n"
    )
    assert read_parameter_file(file) == {"map": "a"}
    assert read_parameter_file(file, "tracker_node") == {"map": "b"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("map: m.tif", "not a ROS parameter file"),
        ("/**: {ros__parameters: {tilt_deg: 3.0}}", "name a map"),
        ("/**: {ros__parameters: {map: m.tif, tilt: 3.0}}", "unknown setting 'tilt'"),
        ("/**: {ros__parameters: {map: m.tif, camera_file: none.yaml}}", "none.yaml"),
    ],
)
def test_prepare_refuses_what_a_node_would(tmp_path, text, cause):
    (file := tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        cli.main(["prepare", "--config", str(file)], standalone_mode=False)
