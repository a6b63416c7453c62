"""How frames and telemetry are paired. Nothing here needs ROS."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import pytest

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import ned_from_frd
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.live.inbox import Inbox

CAMERA = Camera.pinhole(640, 480, 60)


def new_inbox(wait_s=0.0):
    return Inbox(["image", "camera_info", "attitude", "height"], 0.5, wait_s)


def report(inbox, stamp_s, yaw_deg=0.0, height_m=100.0):
    inbox.add_camera(stamp_s, CAMERA)
    inbox.add_attitude(stamp_s, 1.0, 2.0, yaw_deg)
    inbox.add_height(stamp_s, height_m, Datum.GROUND)


def job_at(inbox, stamp_s):
    inbox.add_image(stamp_s, "frame")
    return inbox.take()


def test_only_the_newest_frame_is_kept():
    inbox = new_inbox()
    for index in (0, 1, 2, 4, 3):
        inbox.add_image(index / 10, f"frame {index}")
    job = inbox.take()
    assert (job.message, job.stamp_s) == ("frame 4", 0.4)
    inbox.close()
    assert inbox.take() is None


def test_telemetry_is_interpolated_the_short_way_through_north():
    inbox = new_inbox()
    report(inbox, 10.0, yaw_deg=350, height_m=100)
    report(inbox, 10.4, yaw_deg=30, height_m=108)
    job = job_at(inbox, 10.3)
    assert (job.telemetry.yaw_deg, job.telemetry.height_m) == pytest.approx((20, 106))
    assert job.camera == CAMERA and not job.telemetry.stale


def test_a_frame_waits_for_telemetry_that_follows_it():
    inbox = new_inbox(wait_s=60)
    report(inbox, 9.9, height_m=100)
    inbox.add_image(10.2, "frame")
    with ThreadPoolExecutor() as pool:
        taking = pool.submit(inbox.take)
        report(inbox, 10.5, height_m=110)
        assert taking.result().telemetry.height_m == pytest.approx(105)


def test_an_input_never_heard_is_unknown_and_one_that_stopped_is_stale():
    inbox = new_inbox()
    assert job_at(inbox, 9.0).telemetry == Telemetry()
    report(inbox, 10.0)
    assert not job_at(inbox, 10.4).telemetry.stale
    assert job_at(inbox, 10.6).telemetry.stale


def test_a_range_finder_out_of_range_leaves_the_height_unknown():
    inbox = new_inbox()
    report(inbox, 10.0)
    inbox.add_attitude(12.0, 1.0, 2.0, 3.0)
    inbox.add_unusable("height", 12.0, "out of range")
    assert job_at(inbox, 12.0).telemetry == Telemetry(1.0, 2.0, 3.0)


def test_telemetry_from_before_a_jump_back_is_never_used():
    inbox = new_inbox()
    report(inbox, 10.0, height_m=100)
    report(inbox, 20.0, height_m=100)
    assert not job_at(inbox, 20.0).after_jump
    job = job_at(inbox, 10.0)
    assert job.after_jump and job.telemetry == Telemetry(stale=True)
    report(inbox, 10.2, height_m=50)
    job = job_at(inbox, 10.1)
    assert not job.after_jump and job.telemetry.height_m == 50


def test_a_frame_out_of_order_keeps_the_telemetry_that_runs_ahead():
    inbox = new_inbox()
    report(inbox, 10.0, height_m=100)
    report(inbox, 12.0, height_m=120)
    job_at(inbox, 10.1)
    assert job_at(inbox, 10.0).telemetry.height_m == 100


def test_a_frame_waits_for_no_recent_height_and_no_optional_input():
    inbox = new_inbox(wait_s=1e6)
    assert inbox.sources().keys() == {"image", "camera_info", "attitude", "height"}
    report(inbox, 9.8)
    inbox.add_velocity(9.0, (1, 2, 3), 0.5)
    inbox.add_gnss(9.0, 47, 8)
    inbox.add_camera(10.0, CAMERA)
    inbox.add_attitude(10.0, 1.0, 2.0, 3.0)
    inbox.add_image(10.0, "frame")
    assert inbox.waiting()
    job = inbox.take()
    assert not inbox.waiting()
    assert (job.telemetry, job.gnss_lat_lon_deg) == (Telemetry(1, 2, 3, None, 100), None)


def test_velocity_is_interpolated_and_gnss_carried_on():
    inbox = new_inbox()
    inbox.add_velocity(10.0, (1, 2, 3), 0.2)
    inbox.add_velocity(10.4, (5, 2, -1), 0.6)
    inbox.add_gnss(8.6, 47.0000, 179.9998)
    inbox.add_gnss(9.6, 47.0002, 180.0)
    job = job_at(inbox, 10.1)
    assert job.telemetry.velocity_enu_m_s == pytest.approx((2, 2, 2))
    assert job.telemetry.velocity_sigma_m_s == pytest.approx(0.3)
    assert job.gnss_lat_lon_deg == pytest.approx((47.0003, -179.9999), abs=1e-9)
    job = job_at(inbox, 11.0)
    assert (job.telemetry, job.gnss_lat_lon_deg) == (Telemetry(), None)


@pytest.mark.parametrize(("from_north", "mount_yaw_deg"), [(True, -40), (False, 0)])
def test_a_gimbal_is_interpolated_and_stale_once_it_stops(from_north, mount_yaw_deg):
    inbox = new_inbox()
    inbox.add_attitude(10.1, 0, 0, 40)
    inbox.add_gimbal(10.0, ned_from_frd(0, -90, 0), from_north)
    inbox.add_gimbal(10.4, ned_from_frd(0, -50, 0), from_north)
    seen = job_at(inbox, 10.1).telemetry
    assert (seen.tilt_deg, seen.mount_yaw_deg, seen.mount_roll_deg) == pytest.approx(
        (10, mount_yaw_deg, 0), abs=1e-9
    )
    inbox.add_attitude(11.0, 0, 0, 40)
    assert job_at(inbox, 11.0).telemetry.stale
    inbox.add_gimbal(11.0, math.nan * ned_from_frd(0, 0, 0), from_north)
    assert job_at(inbox, 11.0).telemetry.stale


@pytest.mark.parametrize(
    ("stamp_s", "yaw_deg", "fault", "seen_yaw_deg", "stale"),
    [
        (20.0, 3.0, None, 3.0, False),
        (20.0, math.nan, "unusable", None, False),
        (19.0, 3.0, "late", None, True),
        (None, None, "silent", None, True),
        (2e9, 3.0, "early", None, True),
    ],
)
def test_each_fault_has_a_name(stamp_s, yaw_deg, fault, seen_yaw_deg, stale):
    inbox = new_inbox()
    inbox.add_attitude(10.0, 1.0, 2.0, 0.0)
    inbox.add_image(20.0, "frame")
    if stamp_s:
        inbox.add_attitude(stamp_s, 1.0, 2.0, yaw_deg)
    seen, source = inbox.take().telemetry, inbox.sources()["attitude"]
    assert (seen.yaw_deg, seen.stale, source.fault) == (seen_yaw_deg, stale, fault)
    assert source.faults == ({fault: 1} if fault else {}) and bool(source.problem) == bool(fault)


def test_a_message_out_of_order_is_named_and_put_in_its_place():
    inbox = new_inbox()
    for stamp_s, height_m in ((10.0, 100), (10.4, 100), (10.2, 110)):
        report(inbox, stamp_s, height_m=height_m)
    job_at(inbox, 10.3)
    job = job_at(inbox, 10.1)
    assert job.telemetry.height_m == pytest.approx(105) and not job.after_jump
    assert {source.fault for source in inbox.sources().values()} == {"out_of_order"}


def test_without_ros_the_node_says_so_in_one_line():
    hide = "import sys; sys.modules['rclpy'] = None"
    code = f"{hide}; from uav_vloc.ros.localizer_node import main; main()"
    result = run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("error: localizer_node needs ROS 2 (cannot import rclpy")
    assert result.stderr.count("\n") == 1
