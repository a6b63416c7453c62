"""localizer_node as a process, driven over real DDS."""

import itertools
import math
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_messages as make
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Quaternion
from ros_rig import (
    BEST_EFFORT,
    LATCHED,
    RELIABLE,
    ROOMY,
    can_isolate,
    isolated_peer,
    report,
    wait_for,
)
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, NavSatStatus, Range
from std_msgs.msg import Float64

from uav_vloc.geometry.frames import wrap_deg
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.open import open_recording
from uav_vloc.settings import Settings

ROOT = Path(__file__).parents[1]
CONTRACT = {"image": Image, "camera_info": CameraInfo, "imu": Imu, "height": Range}
CLOSE_M = 3.0
PATIENT = ("-p", "telemetry_wait_s:=2.0")  # a busy machine delivers topics out of step
BLANK = np.full((48, 64, 3), 128, np.uint8)
_STAMPS_S = itertools.count(1000.123456789, 10)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="module", autouse=True)
def _isolation():
    if not can_isolate():
        unavailable("needs `unshare`, `ip` and leave to make a network namespace")


@pytest.fixture(scope="module")
def views(flight):
    """The flight's first frames, each with its true latitude and longitude."""
    recording = open_recording(flight, Settings())
    frames = itertools.islice(recording.frames(), 4)
    return [(f, recording.truth.lat_lon_deg(i, f.time_s)) for i, f in enumerate(frames)]


@pytest.fixture(scope="module")
def running(flight, views, tmp_path_factory):
    """A node that stays up from test to test, with reliable publishers on its usual topics."""
    with isolated_peer(tmp_path_factory.mktemp("ros"), **ROOMY) as peer:
        peer.start("-p", f"map:={flight / 'map.tif'}", *PATIENT)
        peer.connect()
        switch_publishers(peer, RELIABLE, views[0][0])
        yield peer


@pytest.fixture
def robot(running):
    """That node, with no pose to carry on from."""
    assert running.trigger("localizer/reset").success
    return running


@pytest.fixture
def peer(tmp_path):
    with isolated_peer(tmp_path) as peer:
        yield peer


def advertise(peer, kinds, qos):
    for topic, kind in kinds.items():
        peer.advertise(topic, kind, qos)
    peer.wait_for_subscribers()


def switch_publishers(peer, qos, frame):
    """Returns once the node has followed: best effort loses what is sent during discovery."""
    advertise(peer, CONTRACT, qos)
    wait_for(peer, lambda: peer.is_heard_reliably("image") == (qos is RELIABLE), "the new QoS")
    stamp_s = next(_STAMPS_S)
    deliver(peer, inputs(frame, stamp_s), stamp_s, "image", "camera_info", "attitude", "height")


def attitude_deg(frame):
    return frame.telemetry.roll_deg, frame.telemetry.pitch_deg, frame.telemetry.yaw_deg


def inputs(frame, stamp_s, **others):
    """A frame's messages by topic, the image last. `others` replace some; None leaves one out."""
    messages = {
        "camera_info": make.camera_info(stamp_s, frame.camera),
        "imu": make.imu(stamp_s, *attitude_deg(frame)),
        "height": make.height(stamp_s, frame.telemetry.height_m),
        "image": make.image(stamp_s, frame.bgr),
    } | others
    return [(topic, message) for topic, message in messages.items() if message is not None]


def stamped(peer, name, stamp_s):
    return [m for m in peer.heard(name) if m.header.stamp == make.header(stamp_s).stamp]


def answer(peer, stamp_s, name="fix"):
    return wait_for(peer, lambda: stamped(peer, name, stamp_s), f"{name} at {stamp_s}")[-1]


def deliver(peer, messages, stamp_s, *names):
    """Best-effort messages get lost, so this repeats them until the named inputs have them."""

    def are_heard():
        peer.publish(messages)
        values = report(peer)
        return all(values[f"{name}.stamp_s"] == f"{stamp_s:.3f}" for name in names)

    wait_for(peer, are_heard, f"{names} at {stamp_s}")


def answer_despite_loss(peer, messages, stamp_s):
    *telemetry, image = messages
    deliver(peer, telemetry, stamp_s, "attitude", "height")
    deliver(peer, [image], stamp_s, "image")
    return answer(peer, stamp_s)


def error_m(fix, truth):
    assert fix.status.status == NavSatStatus.STATUS_FIX
    return math.hypot(*offset_east_north_m(truth, (fix.latitude, fix.longitude)))


def test_fixes_and_odometry_agree_with_the_truth(robot, views):
    robot.listen("localizer/origin", NavSatFix, LATCHED)
    (origin,) = wait_for(robot, lambda: robot.heard("origin"), "the origin")
    for frame, truth in views:
        stamp_s = next(_STAMPS_S)
        robot.trigger("localizer/reset")  # so that each is a fix of its own
        robot.publish(inputs(frame, stamp_s))
        fix = answer(robot, stamp_s)
        assert error_m(fix, truth) < CLOSE_M
        odometry = answer(robot, stamp_s, "odometry")
        assert 0 < fix.position_covariance[0] < 25 and 0 < fix.position_covariance[4] < 25
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("map", "base_link")
        position, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        true_m = offset_east_north_m((origin.latitude, origin.longitude), truth)
        assert math.dist((position.x, position.y), true_m) < CLOSE_M
        assert position.z == pytest.approx(frame.telemetry.height_m, rel=0.2)
        nose_east, nose_north = 1 - 2 * (q.y**2 + q.z**2), 2 * (q.x * q.y + q.z * q.w)
        yaw_deg = math.degrees(math.atan2(nose_east, nose_north))
        assert abs(wrap_deg(yaw_deg - frame.telemetry.yaw_deg)) < 12
    values = report(robot, state="fix", reason="")
    assert values["runner"] and int(values["fixes"]) >= len(views)
    assert float(values["latency_ms"]) > 0
    assert not robot.publisher_count("/tf")


def test_telemetry_is_interpolated_to_the_frames_stamp(robot, views):
    (frame, truth), stamp_s = views[0], next(_STAMPS_S)
    (roll_deg, pitch_deg, yaw_deg), height_m = attitude_deg(frame), frame.telemetry.height_m

    def sample(step):  # either one alone is far too oblique
        at_s, swung_deg = stamp_s + 0.05 * step, 35 * step
        return [
            ("imu", make.imu(at_s, roll_deg + swung_deg, pitch_deg, yaw_deg - swung_deg)),
            ("height", make.height(at_s, height_m * (1 + 0.4 * step))),
        ]

    robot.publish([*sample(-2), *inputs(frame, stamp_s, imu=None, height=None), *sample(3)])
    assert error_m(answer(robot, stamp_s), truth) < CLOSE_M


def test_frames_that_come_while_it_is_busy_give_way_to_the_newest(robot, views):
    frame, truth = views[0]
    robot.publish(inputs(frame, first_s := next(_STAMPS_S)))
    answer(robot, first_s)
    # The first of these keeps it waiting for telemetry while the others arrive.
    *burst_s, newest_s = itertools.islice(_STAMPS_S, 12)
    robot.publish([("image", make.image(stamp_s, BLANK)) for stamp_s in burst_s])
    robot.publish(inputs(frame, newest_s))
    assert error_m(answer(robot, newest_s), truth) < CLOSE_M
    assert sum(len(stamped(robot, "fix", stamp_s)) for stamp_s in burst_s) <= 2


def test_each_refusal_goes_out_as_no_fix_with_its_reason(robot, views):
    frame, _ = views[0]
    faults = {
        "no_texture": lambda at_s: {"image": make.image(at_s, np.zeros_like(frame.bgr))},
        "too_oblique": lambda at_s: {"imu": make.imu(at_s, 80, 0, 0)},
        "stale_telemetry": lambda at_s: {"imu": make.imu(at_s - 3, *attitude_deg(frame))},
        "calibration_mismatch": lambda at_s: {"image": make.image(at_s, BLANK)},
    }
    for (reason, fault), stamp_s in zip(faults.items(), _STAMPS_S, strict=False):
        robot.publish(inputs(frame, stamp_s, **fault(stamp_s)))
        fix = answer(robot, stamp_s)
        assert fix.status.status == NavSatStatus.STATUS_NO_FIX and math.isnan(fix.latitude)
        values = report(robot, reason=reason)
        assert values["level"] != DiagnosticStatus.OK and int(values[f"refused.{reason}"]) > 0
        assert not stamped(robot, "odometry", stamp_s)
    assert "the image is 64 x 48" in values["message"]


def test_diagnostics_give_the_rate_and_name_the_silent_input(robot, views):
    frame, _ = views[0]
    values = report(robot, state="no_images")
    assert values["level"] == DiagnosticStatus.ERROR and "image" in values["silent"]

    def all_but_height_is_heard():
        robot.publish(inputs(frame, next(_STAMPS_S), height=None, image=None))
        robot.publish([("image", make.image(next(_STAMPS_S), BLANK))])
        values = report(robot)
        answered = values["state"] != "waiting" and float(values["rate_hz"]) > 0
        return values["silent"] == "height" and answered and values

    values = wait_for(robot, all_but_height_is_heard, "a silent height")
    assert values["state"] == "lost" and "silent: height" in values["message"]
    assert float(values["attitude.rate_hz"]) > 0


def test_the_match_is_drawn_for_a_subscriber(robot, views):
    (frame, _), stamp_s = views[0], next(_STAMPS_S)
    robot.listen("localizer/match_image", Image)
    report(robot)  # by now the node knows of the subscription
    robot.publish(inputs(frame, stamp_s))
    picture = answer(robot, stamp_s, "match_image")
    assert picture.encoding == "bgr8" and len(picture.data) == picture.height * picture.width * 3
    assert min(picture.width, picture.height) > 100 and np.std(picture.data) > 10


def test_malformed_messages_are_survived(robot, views):
    frame, truth = views[0]
    for name, value in (("encoding", "32FC1"), ("height", 4000), ("step", 0), ("data", b"")):
        broken = make.image(stamp_s := next(_STAMPS_S), BLANK)
        setattr(broken, name, value)
        robot.publish(inputs(frame, stamp_s, image=broken))
        assert answer(robot, stamp_s).status.status == NavSatStatus.STATUS_NO_FIX
    assert "holds no data" in report(robot, reason="unreadable_frame")["message"]

    header = make.header(next(_STAMPS_S))
    robot.publish(
        [
            ("imu", Imu(header=header, orientation=Quaternion(x=math.nan))),
            ("height", Range(header=header, range=math.nan)),
            ("camera_info", CameraInfo(header=header, k=[math.nan] * 9)),
        ]
    )
    problems = ("attitude: its orientation", "height: the height", "camera_info: the camera")
    wait_for(robot, lambda: all(map(report(robot)["message"].__contains__, problems)), problems)

    robot.publish(inputs(frame, stamp_s := next(_STAMPS_S)))
    assert error_m(answer(robot, stamp_s), truth) < CLOSE_M
    assert "Traceback" not in robot.printed()


def test_best_effort_publishers_are_heard_and_so_are_reliable_ones_after_them(robot, views):
    frame, truth = views[0]
    for qos in (BEST_EFFORT, RELIABLE):
        switch_publishers(robot, qos, frame)
        robot.publish(inputs(frame, stamp_s := next(_STAMPS_S)))
        assert error_m(answer(robot, stamp_s), truth) < CLOSE_M


def test_telemetry_never_waits_for_a_lost_sample(robot):
    assert not robot.is_heard_reliably("imu") and not robot.is_heard_reliably("height")


def test_a_looping_bag_of_jpegs_and_poses_on_simulated_time(peer, flight, views):
    settings = {
        "map": flight / "map.tif",
        "camera_file": flight / "camera.yaml",
        "use_sim_time": "true",
        "compressed": "true",
        "attitude_source": "pose",
        "yaw_offset_deg": 40,
        "height_source": "float64",  # has no stamp, so it fits a frame only by /clock
        "height_datum": "ground",
    }
    peer.start(
        *("--params-file", str(ROOT / "config/localizer.yaml"), *PATIENT),
        *("-r", "__ns:=/uav", "-r", "image:=/down/image_raw"),
        *itertools.chain(*(("-p", f"{name}:={value}") for name, value in settings.items())),
    )
    peer.connect("/uav")
    jpegs = "/down/image_raw/compressed"
    kinds = {"/clock": Clock, "/uav/pose": PoseStamped, "/uav/height": Float64}
    advertise(peer, kinds | {jpegs: CompressedImage}, BEST_EFFORT)
    for (frame, truth), stamp_s in zip(views, (50.25, 5.25), strict=False):

        def clock_is_followed(stamp_s=stamp_s):
            peer.publish([("/clock", Clock(clock=make.header(stamp_s).stamp))])
            return stamped(peer, "diagnostics", stamp_s)

        wait_for(peer, clock_is_followed, "diagnostics on simulated time")
        roll_deg, pitch_deg, yaw_deg = attitude_deg(frame)
        messages = [
            ("/uav/pose", make.pose(stamp_s, roll_deg, pitch_deg, yaw_deg - 40)),
            ("/uav/height", Float64(data=frame.telemetry.height_m)),
            (jpegs, make.compressed(stamp_s, frame.bgr)),
        ]
        assert error_m(answer_despite_loss(peer, messages, stamp_s), truth) < CLOSE_M
        report(peer, age_ms="0.0")

    huge = make.compressed(5.5, BLANK)
    size_at = huge.data.tobytes().index(b"\xff\xc0") + 5
    huge.data[size_at] = huge.data[size_at + 2] = 40  # the header now claims over 10,000 squared

    def huge_is_refused():
        peer.publish([(jpegs, huge)])
        return "MAX_IMAGE_PIXELS" in report(peer)["message"]

    wait_for(peer, huge_is_refused, "a refusal of the huge picture")
    status, printed = peer.finish(signal.SIGINT, signal.SIGINT)  # as under `ros2 launch`
    assert status == 0 and "Traceback" not in printed


def test_a_fault_costs_only_its_frame_or_message(peer, flight, views):
    faulty = (
        "from uav_vloc.localize.localizer import Localizer;"
        "from uav_vloc.ros import commands;"
        "Localizer.match = commands.start_from = lambda *_, **__: 1 / 0;"
        "from uav_vloc.ros.localizer_node import main; main()"
    )
    peer.start("-p", f"map:={flight / 'map.tif'}", command=[sys.executable, "-c", faulty])
    peer.connect()
    advertise(peer, {"image": Image, "localizer/start": NavSatFix}, RELIABLE)
    peer.publish([("localizer/start", NavSatFix())])
    wait_for(peer, lambda: "/localizer/start: Traceback" in peer.printed(), "the fault")
    for count in (1, 2):
        peer.publish([("image", make.image(count, views[0][0].bgr[::8, ::8]))])
        assert answer(peer, count).status.status == NavSatStatus.STATUS_NO_FIX
        values = report(peer, **{"refused.internal_error": str(count)})
    assert "ZeroDivisionError" in values["message"]
    assert peer.finish(signal.SIGINT)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause", "lines"),
    [
        ("", "-p map:=FILE", 1),
        ("-p map:=nowhere.tif", "nowhere.tif", 1),
        ("-p map:=m.tif -p max_sigma:=3.0", "unknown setting 'max_sigma'", 1),
        ("-p map:=m.tif -p attitude_source:=gyro", "attitude_source = 'gyro'", 1),
        # ROS reads these itself, and logs a line of its own first.
        ("-p map:=m.tif -p use_sim_time:=soon", "use_sim_time", 2),
        ("--params-file nowhere.yaml", "nowhere.yaml", 2),
    ],
)
def test_a_bad_start_is_one_line(peer, arguments, cause, lines):
    peer.start(*arguments.split())
    status, printed = peer.finish()
    last = printed.splitlines()[-1]
    assert (status, printed.count("\n")) == (1, lines), printed
    assert last.startswith("error: ") and cause in last


def install_with_colcon(source, prefix):
    if not (colcon := shutil.which("colcon")):
        unavailable("needs colcon")
    build = [colcon, "build", "--base-paths", source, "--install-base", prefix]
    subprocess.run(
        build, cwd=source.parent, check=True, env={"AMENT_PREFIX_PATH": sys.prefix} | os.environ
    )
    package = prefix / "uav_vloc"
    for name in (
        "ament_index/resource_index/packages/uav_vloc",
        "uav_vloc/package.xml",
        "uav_vloc/launch/localizer.launch.py",
        "uav_vloc/config/localizer.yaml",
    ):
        assert (package / "share" / name).is_file()
    node = package / "lib/uav_vloc/localizer_node"
    return ["bash", "-c", 'source "$0" && exec "$@"', prefix / "local_setup.bash", node]


def install_with_pip(source, prefix):
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    pip = [sys.executable, "-m", "pip", "install", *offline, "--prefix", prefix, source]
    subprocess.run(pip, check=True)
    paths = sysconfig.get_paths(vars={"base": prefix})
    search = os.pathsep.join([paths["purelib"], *sys.path[1:]])
    return ["env", f"PYTHONPATH={search}", Path(paths["scripts"]) / "localizer_node"]


@pytest.mark.parametrize("install", [install_with_colcon, install_with_pip])
def test_the_installed_node_needs_only_a_map(install, peer, flight, views, tmp_path):
    source = tmp_path / "source"
    for name in ("uav_vloc", "resource", "launch", "config"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("package.xml", "setup.py", "setup.cfg", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    with (source / "uav_vloc/__init__.py").open("a") as file:
        file.write("print('imported', __file__)\n")
    command = install(source, tmp_path / "install")

    frame, truth = views[0]
    peer.advertise("camera_info", CameraInfo, LATCHED)
    peer.publish([("camera_info", make.camera_info(1, frame.camera))])
    peer.start("-p", f"map:={flight / 'map.tif'}", command=command)
    peer.connect()
    advertise(peer, {"image": Image, "imu": Imu, "height": Range}, RELIABLE)
    report(peer, **{"camera_info.stamp_s": "1.000"})
    fix = answer_despite_loss(peer, inputs(frame, 7.5, camera_info=None), 7.5)
    assert error_m(fix, truth) < CLOSE_M
    status, printed = peer.finish(signal.SIGTERM)
    assert status == 0 and f"imported {tmp_path / 'install'}" in printed
