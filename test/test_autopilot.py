"""The links' logic, with no transport."""

import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from autopilot_support import answer, job_at, new_inbox, wxyz
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as dialect
from pymavlink.mavparm import MAVParmDict
from pytest import approx

from uav_vloc.autopilot import gps_input
from uav_vloc.autopilot.ardupilot_telemetry import ArduPilotTelemetry, Streams
from uav_vloc.autopilot.boot_clock import BootClock
from uav_vloc.autopilot.ports import port_opener
from uav_vloc.autopilot.px4 import Px4Link
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.recordings.live.feed import INPUTS, Feed
from uav_vloc.recordings.live.px4 import Px4Telemetry, stamp_s

CONFIG = Path(__file__).parents[1] / "config"
DEFAULTS = AutopilotSettings()


def px4(time_s, **fields):
    return SimpleNamespace(timestamp=round(time_s * 1e6), **fields)


def position(time_s, **changes):
    fields = {"z": -80.0, "z_valid": True, "z_reset_counter": 255, "delta_z": 0.0}
    fields |= {"dist_bottom": 70.0, "dist_bottom_valid": False, "dist_bottom_sensor_bitfield": 1}
    fields |= {"v_xy_valid": False, "vx": 0.0, "vy": 0.0, "vz": 0.0, "evh": 0.1}
    return "VehicleLocalPosition", px4(time_s, **fields | changes)


def told_after(*messages, **feed):
    inbox = new_inbox()
    telemetry = Px4Telemetry(Feed(inbox, **feed))
    for message in messages:
        telemetry.add(*message)
    return job_at(inbox, stamp_s(messages[-1][1])).telemetry


def test_a_range_finder_at_its_limit_does_not_flap():
    inbox, datums = new_inbox(), []
    telemetry = Px4Telemetry(Feed(inbox))
    for step in range(160):  # good for 2 s with one miss, on and off for 8 s, then good again
        valid = step != 7 and not (20 <= step < 100 and step // 10 % 2 == 0)
        telemetry.add(*position(step / 10, dist_bottom_valid=valid))
        datums.append(job_at(inbox, step / 10).telemetry.height_datum)
    changes = [step for step in range(1, 160) if datums[step] != datums[step - 1]]
    assert datums[0] is Datum.GROUND and changes == approx([22, 120], abs=1)


def test_a_height_above_ground_counts_only_from_a_range_finder_that_is_wanted():
    guessed = position(1, dist_bottom_valid=True, dist_bottom_sensor_bitfield=2)
    unwanted = told_after(position(1, dist_bottom_valid=True), wanted=set(INPUTS) - {"range"})
    for told in (told_after(guessed), unwanted):
        assert (told.height_m, told.height_datum) == (80, Datum.TAKEOFF)
        assert told.velocity_enu_m_s is None


def test_px4s_height_is_from_where_it_was_armed_and_ignores_resets():
    told = told_after(
        position(1, z=-400.0),
        ("VehicleControlMode", px4(1, flag_armed=False)),
        position(2, z=-450.0),
        ("VehicleControlMode", px4(2, flag_armed=True)),
        position(3, z=40.0, z_reset_counter=0, delta_z=500.0),
        position(4, z=30.0, z_reset_counter=0, delta_z=500.0),
    )
    assert told.height_m == 70


@pytest.mark.parametrize("q", [[math.nan] * 4, [0.0] * 4])
def test_unusable_px4_telemetry_is_named(q):
    inbox = new_inbox()
    telemetry = Px4Telemetry(Feed(inbox))
    telemetry.add("VehicleAttitude", px4(1, q=q))
    telemetry.add(*position(1, z_valid=False))
    assert {inbox.sources()[name].fault for name in ("attitude", "height")} == {"unusable"}


@pytest.mark.parametrize(
    ("flags", "turned_deg"), [(0, 100), (16, 70), (32, 100), (16 | 32, 100), (64, 70)]
)
def test_gimbal_yaw_is_from_north_or_the_nose_as_its_flags_say(flags, turned_deg):
    def gimbal(yaw_deg, device_id):
        fields = {"q": wxyz(0, -60, yaw_deg), "device_flags": flags, "gimbal_device_id": device_id}
        return "GimbalDeviceAttitudeStatus", px4(1, **fields)

    level = ("VehicleAttitude", px4(1, q=wxyz(0, 0, 30)))
    told = told_after(level, gimbal(100, 1), gimbal(0, 2), yaw_offset_deg=5)
    assert (told.yaw_deg, told.tilt_deg, told.mount_yaw_deg) == approx((35, 30, turned_deg))


def test_a_sample_time_that_was_never_set_is_not_used():
    assert stamp_s(px4(1000, timestamp_sample=999_990_000)) == approx(999.99)
    assert stamp_s(px4(1000, timestamp_sample=900_000_000)) == 1000  # 0, shifted by the boot time


class Px4Bench:
    topic, fields = "/in", frozenset({"source", "eph"})

    def __init__(self, **settings):
        self.now_s, self.sent = 0.0, []
        settings = AutopilotSettings(**settings)
        self.link = Px4Link(settings, Feed(new_inbox()), self, lambda: self.now_s)
        self.publish = self.sent.append

    def is_read(self):
        return True

    def fly(self, frame_s, age_s=0.05, px4_ahead_s=0.0):
        self.now_s = frame_s + age_s
        self.link.hear("VehicleAttitude", px4(self.now_s + px4_ahead_s, q=[1, 0, 0, 0]))
        self.link.send(answer(frame_s))


@pytest.mark.parametrize(("camera_hz", "sent_hz"), [(30, 5), (10, 5), (2, 2)])
def test_a_second_of_poses_weighs_as_one_with_px4(camera_hz, sent_hz):
    bench = Px4Bench()
    for frame in range(10 * camera_hz + 1):
        bench.fly(100 + frame / camera_hz)
    assert len(bench.sent[1:]) == 10 * sent_hz
    assert sum(values["eph"] ** -2 for values in bench.sent[1:]) == approx(10 * 2.0**-2)


def test_visual_odometry_is_fast_enough_for_px4_to_start():
    bench = Px4Bench(px4_output="visual_odometry")
    for frame in range(30):
        bench.fly(100 + frame / 30)
    assert len(bench.sent) == 15


def test_lateness_is_judged_by_px4s_clock_too():
    bench = Px4Bench()
    bench.fly(100, age_s=0.18)
    bench.fly(101, age_s=0.21)
    bench.fly(102, age_s=0.05, px4_ahead_s=0.2)
    bench.fly(50)  # a bag has looped
    assert [values["timestamp_sample"] for values in bench.sent] == [100e6, 50e6]
    assert bench.link.status()[0]["autopilot_too_late"] == "2"


def test_nothing_goes_to_a_px4_on_another_clock():
    bench = Px4Bench()
    bench.fly(100, px4_ahead_s=1.7e9)
    values, (problem,) = bench.link.status()
    assert not bench.sent and values["autopilot_link"] == "clock_mismatch"
    assert "UXRCE_DDS_SYNCT" in problem


@given(st.lists(st.tuples(st.floats(0, 0.1), st.floats(0, 0.1)), min_size=1, max_size=20))
def test_the_clocks_agree_within_half_the_quickest_round_trip(delays_s):
    clock = BootClock()
    for second, (out_s, back_s) in enumerate(delays_s):
        clock.add(5000 + second - out_s, second, 5000 + second + back_s)
    assert abs(clock.stamp_s(30_000, 5030.02) - 5030) <= min(map(sum, delays_s)) / 2 + 1e-6


def test_a_reboot_or_a_step_of_the_clock_is_never_a_fresh_stamp():
    clock = BootClock()
    assert clock.stamp_s(0, 5000) is None
    clock.add(5100, 100, 5101)
    assert clock.stamp_s(100_000, 5100) is None  # too slow a round trip
    clock.add(5100, 100, 5100)
    assert clock.stamp_s(100_000, 5103) == approx(5100)  # late, and stamped so
    assert clock.stamp_s(2_000, 5104) is None
    clock.add(5105, 3, 5105)
    assert clock.stamp_s(4_000, 60) is None
    clock.add(61, 5, 61.01)
    clock.add(9000, 6, 9000.04)
    assert clock.stamp_s(7_000, 9001.1) == approx(9001.02)


def test_boot_time_may_run_over():
    clock = BootClock()
    clock.add(7.0, 2**32 / 1000 + 1, 7.0)
    assert clock.stamp_s(1500, 7.6) == approx(7.5)


def test_week_time_is_gps_time_and_absent_for_an_unset_clock():
    sunday_s = 1_799_539_200  # 2027-01-10 00:00 UTC, 2453 weeks after 1980-01-06
    message = gps_input.no_fix(sunday_s + 1.5, DEFAULTS)
    assert (message.time_week, message.time_week_ms) == (2453, 19_500)
    for time_s in (-0.2, 12.0):
        message = gps_input.no_fix(time_s, DEFAULTS)
        assert message.time_week == 0 and message.pack(dialect.MAVLink(None))


def test_accuracy_worsens_with_the_time_that_a_pose_is_carried():
    fresh, old = (gps_input.fix(0, answer(0).confirmed, s, 520, DEFAULTS) for s in (0, 0.5))
    assert (fresh.horiz_accuracy, fresh.speed_accuracy) == approx((2, 0.3))
    assert (old.horiz_accuracy, old.speed_accuracy) == approx((2.4, math.hypot(0.3, 1)))
    coasting = answer(0, covariance_enu_m2=np.eye(3) * 144).confirmed
    assert gps_input.fix(0, coasting, 0, 520, DEFAULTS).hdop > 2.5


def test_ardupilots_zeros_and_nans_are_not_measurements():
    inbox = new_inbox()
    telemetry = ArduPilotTelemetry(Feed(inbox))
    telemetry.add(1, dialect.MAVLink_attitude_message(0, math.inf, 0, 0, 0, 0, 0))
    telemetry.add(1, dialect.MAVLink_distance_sensor_message(0, 20, 9000, 5000, 0, 0, 25, 0))
    telemetry.add(1, dialect.MAVLink_global_position_int_message(0, 0, 0, 0, 80_000, 0, 0, 0, 0))
    told = job_at(inbox, 1).telemetry
    assert (told.roll_deg, told.height_m, told.velocity_enu_m_s) == (None, 80, None)
    assert inbox.sources()["attitude"].fault == "unusable"


def test_no_stream_is_faster_than_a_50_hz_loop_allows():
    assert min(request.param2 for request in Streams().requests((1, 1), 0)) >= 25_000


def test_streams_are_asked_for_again_only_when_they_are_slow():
    streams = Streams()
    assert streams.requests((1, 1), 0) and not streams.requests((1, 1), 1)
    for kind in ("ATTITUDE", "GLOBAL_POSITION_INT", "EKF_STATUS_REPORT") * 100:
        streams.count(kind)
    assert not streams.requests((1, 1), 3) and streams.requests((1, 1), 6)


@pytest.mark.parametrize(
    "address",
    ["", "ttyUSB0", "udpin:14550", "tcp:127.0.0.1:0", "udpout:a..b:1", "tcpin:a:1", "/\0"],
)
def test_a_bad_address_is_one_clear_error(address):
    with pytest.raises(InputError, match="mavlink_address"):
        port_opener(address, 57600)


def test_a_file_is_no_serial_device(tmp_path):
    (program := tmp_path / "copter.elf").touch()
    with pytest.raises(InputError, match="name a serial device"):
        port_opener(str(program), 57600)


@pytest.mark.parametrize(("name", "slot"), [("px4_1.15-1.17", "AGP"), ("px4_1.18", "AGP0")])
def test_px4s_parameter_files_fit_the_defaults(name, slot):
    lines = (CONFIG / f"{name}.params").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    values = {name: {"6": int, "9": float}[kind](value) for _, _, name, value, kind in rows}
    assert values["EKF2_DELAY_MAX"] == DEFAULTS.px4_delay_max_ms
    assert (values[f"EKF2_{slot}_CTRL"], values[f"EKF2_{slot}_DELAY"]) == (1, 0)
    assert values.get("EKF2_AGP0_ID") == (DEFAULTS.px4_source_id if slot == "AGP0" else None)


@pytest.mark.parametrize(
    ("name", "kind", "delay"),
    [("4.5", "GPS_TYPE2", "GPS_DELAY_MS2"), ("4.6", "GPS2_TYPE", "GPS2_DELAY_MS")],
)
def test_ardupilots_parameter_files_fit_the_defaults(name, kind, delay):
    values = MAVParmDict()
    assert values.load(str(CONFIG / f"ardupilot_{name}.param"))
    assert DEFAULTS.ardupilot_gps == 2
    assert (values[kind], values[delay]) == (14, DEFAULTS.ardupilot_gps_delay_ms)
