"""Bags, written with rosbags and read with no ROS."""

import csv
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import px4_layouts
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import damaged
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings import topics as kinds
from uav_vloc.recordings.bags.bag import Topic
from uav_vloc.recordings.bags.choose import choose_topics
from uav_vloc.recordings.bags.compose import frame_messages, header, message, written_types
from uav_vloc.recordings.bags.files import files_to_read
from uav_vloc.recordings.bags.write import START_S, write_bag, writing_bag
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.topics import BagSettings
from uav_vloc.report.score import with_truth
from uav_vloc.settings import Settings

CAMERA = Camera.pinhole(48, 32, 60)


def flown(count, camera=CAMERA):
    rng = np.random.default_rng(0)
    for index in range(count):
        bgr = rng.integers(0, 256, (camera.height_px, camera.width_px, 3), np.uint8)
        telemetry = Telemetry(1, -2, 10 + index, None, 100 + index, velocity_enu_m_s=(1, 2, 3))
        yield Frame(bgr, index / 4, camera, telemetry), (47 + index / 1000, 8.0)


def image(stamp_s):
    return next(frame_messages(Frame(np.zeros((2, 2, 3), np.uint8)), None, stamp_s))[1]


def read(path, **options):
    return list(with_truth(open_recording(path, BagSettings(**options))))


def assert_is_the_flight(scored, count):
    for (frame, place), (sent, true_place) in zip(scored, flown(count), strict=True):
        seen = frame.telemetry
        assert (frame.bgr == sent.bgr).all() and frame.time_s == START_S + sent.time_s
        assert replace(frame.camera, distortion=()) == CAMERA and place == true_place
        assert (seen.roll_deg, seen.pitch_deg, seen.yaw_deg, seen.height_m) == pytest.approx(
            (1, -2, sent.telemetry.yaw_deg, sent.telemetry.height_m)
        )
        assert (seen.velocity_enu_m_s, seen.stale) == ((1, 2, 3), False)


def rewrite(source, target, storage, mode="NONE", loops=1, late_s=0):
    writer = Writer(target, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[mode], CompressionFormat.ZSTD)
    with Reader(source) as reader, writer:
        copies = {
            c.id: writer.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, rihs01=c.digest)
            for c in reader.connections
        }
        for loop in range(loops):
            for connection, time_ns, data in reader.messages():
                shift_ns = late_s * 10**9 + loop * reader.duration
                writer.write(copies[connection.id], time_ns + shift_ns, data)
    return target


def forget_definitions(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM message_definitions")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags") / "six"
    write_bag(folder, flown(6))
    return folder


@pytest.mark.parametrize(
    ("storage", "mode", "file"),
    [
        ("SQLITE3", "NONE", "copy.db3"),
        ("SQLITE3", "FILE", ""),
        ("MCAP", "FILE", "copy.mcap.zstd"),
        ("SQLITE3", "MESSAGE", ""),
        ("MCAP", "NONE", ""),
        ("MCAP", "STORAGE", "copy.mcap"),
    ],
)
def test_every_storage_gives_the_flight(bag, tmp_path, storage, mode, file):
    recording = open_recording(rewrite(bag, tmp_path / "copy", storage, mode) / file, Settings())
    assert recording.count == 6
    for _ in range(2):
        assert_is_the_flight(with_truth(recording), 6)


def test_a_bag_from_humble_has_no_definitions_and_a_shorter_range(tmp_path):
    humble = get_typestore(Stores.ROS2_HUMBLE)
    with writing_bag(tmp_path / "bag", types=humble) as write:
        write("/lidar", message(kinds.RANGE, humble, header=header(5), range=70), 5)
        write("/image", image(5), 5)
    forget_definitions(tmp_path / "bag/bag.db3")
    assert read(tmp_path / "bag")[0][0].telemetry.height_m == 70


def test_a_looping_clock_keeps_each_lap_with_its_own_telemetry_and_gnss(bag, tmp_path):
    scored = read(rewrite(bag, tmp_path / "loop", "MCAP", loops=2, late_s=1000))
    assert_is_the_flight(scored[:6], 6)
    assert_is_the_flight(scored[6:], 6)


def test_a_delayed_frame_is_scored_where_it_was_exposed(bag):
    frame, place = read(bag, camera_delay_s=0.125)[3]
    assert (frame.telemetry.height_m, *place) == pytest.approx((102.5, 47.0025, 8), abs=1e-6)


@pytest.mark.parametrize("recorder_ahead_s", [0, 5000])
def test_mavros_is_found_and_slow_gnss_interpolated(tmp_path, recorder_ahead_s):
    with writing_bag(tmp_path / "bag", "mcap") as write:
        for step in range(21):
            stamp_s = 100 + step / 10
            imu = message(kinds.IMU, header=header(stamp_s), orientation={"w": 1})
            sent = {
                "/mavros/imu/data": imu,
                "/mavros/global_position/rel_alt": message(kinds.FLOAT64, data=50 + step),
                "/down/image_raw": image(stamp_s),
            }
            if step % 10 == 0:
                fix = message(kinds.NAVSATFIX, header=header(stamp_s), latitude=40 + step / 10)
                sent["/mavros/global_position/raw/fix"] = fix
            for order, (topic, content) in enumerate(sent.items()):
                write(topic, content, stamp_s + recorder_ahead_s + order * 1e-5)
    scored = read(tmp_path / "bag")
    assert [place[0] for _, place in scored] == pytest.approx(np.linspace(40, 42, 21))
    heights_m = [frame.telemetry.height_m for frame, _ in scored]
    assert heights_m == pytest.approx(range(50, 71), abs=0.01)
    assert (scored[3][0].telemetry.yaw_deg, scored[3][0].telemetry.height_datum) == (
        90,
        Datum.TAKEOFF,
    )


@pytest.mark.parametrize("defined", [True, False], ids=["jazzy", "humble"])
@pytest.mark.parametrize("release", ["1.15", "1.18"])
def test_px4s_own_topics_are_read(tmp_path, release, defined):
    types = get_typestore(Stores.EMPTY)
    types.register(written_types().fielddefs)
    for kind, text in px4_layouts.messages(release).items():
        types.register(get_types_from_msg(text, kinds.PX4 + kind))
    with writing_bag(tmp_path / "bag", types=types) as write:
        for time_s, ranging in ((10, False), (11, True)):
            stamp = {"timestamp": time_s * 10**6}
            q = [0.5**0.5, 0, 0, 0.5**0.5]  # the nose east
            attitude = message(kinds.PX4_ATTITUDE, types, **stamp, q=q)
            valid = {"z_valid": True, "v_xy_valid": True, "dist_bottom_valid": ranging}
            ranged = {"dist_bottom": 64, "dist_bottom_sensor_bitfield": 1}
            moving = {"z": -80, "vx": 1, "vy": 2, "vz": 3, "evh": 0.25}
            local = message(kinds.PX4_LOCAL, types, **stamp, **valid, **ranged, **moving)
            write("/fmu/out/vehicle_attitude", attitude, time_s)
            write("/fmu/out/vehicle_local_position_v1", local, time_s)
            write("/camera", image(time_s), time_s)
    if not defined:
        forget_definitions(tmp_path / "bag/bag.db3")
    first, second = (frame.telemetry for frame, _ in read(tmp_path / "bag"))
    assert (first.yaw_deg, first.height_m, first.height_datum) == (
        pytest.approx(90),
        80,
        Datum.TAKEOFF,
    )
    assert (second.height_m, second.height_datum) == (64, Datum.GROUND)
    assert (*first.velocity_enu_m_s, first.velocity_sigma_m_s) == pytest.approx((2, 1, -3, 0.25))


def test_the_mounting_comes_from_the_bags_tf(tmp_path, bag):
    forward = {"x": -0.5, "y": 0.5, "z": -0.5, "w": 0.5}  # ROS's usual optical frame
    link = {"header": header(0), "child_frame_id": "camera_optical"}
    with writing_bag(tmp_path / "bag") as write:
        static = message(kinds.TF, transforms=[{**link, "transform": {"rotation": forward}}])
        write("/tf_static", static, 1)
        write("/image", image(50), 50)
    assert read(tmp_path / "bag", mounting_source="tf")[0][0].telemetry.tilt_deg == pytest.approx(
        90
    )
    with pytest.raises(InputError, match="has no /tf"):
        read(bag, mounting_source="tf")


CROWD = {
    "/down/image_raw": kinds.IMAGE,
    "/down/image_raw/compressed": kinds.COMPRESSED_IMAGE,
    "/down/image_rect": kinds.IMAGE,
    "/down/depth/image_raw": kinds.IMAGE,
    "/down/camera_info": kinds.CAMERA_INFO,
    "/down/depth/camera_info": kinds.CAMERA_INFO,
    "/down/imu": kinds.IMU,
    "/mavros/imu/data": kinds.IMU,
    "/mavros/imu/data_raw": kinds.IMU,
    "/mavros/global_position/rel_alt": kinds.FLOAT64,
    "/mavros/global_position/compass_hdg": kinds.FLOAT64,
    "/mavros/global_position/global": kinds.NAVSATFIX,
    "/mavros/local_position/pose": kinds.POSE,
    "/mavros/local_position/velocity_local": kinds.TWIST,
    "/mavros/local_position/velocity_body": kinds.TWIST,
    "/ground_truth/odometry": kinds.ODOMETRY,
}
OWN = {"/uav/localizer/fix": kinds.NAVSATFIX, "/uav/localizer/match_image": kinds.IMAGE}


def choose(recorded, **options):
    topics = [Topic(name, kind, 1) for name, kind in recorded.items()]
    return {k: topic.name for k, topic in choose_topics(topics, BagSettings(**options)).items()}


def test_topics_are_picked_out_of_a_crowd():
    assert choose(CROWD) == {
        "image": "/down/image_raw",
        "camera_info": "/down/camera_info",
        "attitude": "/mavros/imu/data",
        "height": "/mavros/global_position/rel_alt",
        "velocity": "/mavros/local_position/velocity_local",
        "gnss": "/mavros/global_position/global",
    }
    chosen = choose(CROWD, compressed=True, height_source="pose", velocity_topic="none")
    assert chosen["image"] == "/down/image_raw/compressed" and "velocity" not in chosen
    assert chosen["height"] == "/mavros/local_position/pose"


def test_what_the_node_published_or_fed_is_no_input_and_no_truth():
    chosen = choose(CROWD | OWN)
    assert chosen["image"] == "/down/image_raw" and "gnss" not in chosen
    with pytest.raises(InputError, match="not among those that fit: /mavros/global_position/gl"):
        choose(CROWD | OWN, gnss_topic="/uav/localizer/fix")
    with pytest.raises(InputError, match="has no camera images; its topics are /uav/loc"):
        choose(OWN)


def test_two_cameras_are_listed_and_the_user_chooses():
    two = CROWD | {"/front/image_raw": kinds.IMAGE, "/front/camera_info": kinds.CAMERA_INFO}
    with pytest.raises(InputError, match=r"image_topic=NAME among /down/image_raw .*/front/image"):
        choose(two)
    assert choose(two, image_topic="front/image_raw")["camera_info"] == "/front/camera_info"
    one_info = {name: kind for name, kind in two.items() if name != "/front/camera_info"}
    assert "camera_info" not in choose(one_info, image_topic="front/image_raw")


def test_settings_for_bags_are_refused_for_a_flight_folder(flight):
    with pytest.raises(InputError, match="is no bag, so telemetry_wait_s cannot apply"):
        open_recording(flight, BagSettings(telemetry_wait_s=1, tilt_deg=3))


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_a_cut_off_bag_is_one_clear_line(bag, tmp_path, storage, share):
    (file,) = rewrite(bag, tmp_path / "cut", storage).glob("cut.*")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=r"^[^\n]*cut\.\w+: is cut off or damaged[^\n]*$"):
        read(tmp_path / "cut")


def test_a_recorder_that_left_no_metadata_is_read_with_a_warning(bag, tmp_path, caplog):
    shutil.copy(bag / "six.db3", tmp_path)
    assert_is_the_flight(read(tmp_path), 6)
    assert "has no metadata.yaml" in caplog.text


def test_a_split_bag_loses_only_the_files_that_are_cut_off_or_missing(tmp_path, caplog):
    frames, folder = list(flown(8)), tmp_path / "split"
    folder.mkdir()
    names = [f"split_{part}.mcap" for part in range(8, 13)]
    for part, name in enumerate(names[:4]):
        write_bag(tmp_path / "part", frames[2 * part : 2 * part + 2], storage="mcap")
        data = (tmp_path / "part/part.mcap").read_bytes()
        (folder / name).write_bytes(data if part < 3 else data[:-100])
    listing = f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}"
    (folder / "metadata.yaml").write_text(listing)
    assert_is_the_flight(read(folder), 6)
    assert "split_11.mcap: is cut off" in caplog.text and "lacks split_12.mcap" in caplog.text


@settings(max_examples=20)
@given(st.sampled_from(["six.db3", "copy.mcap"]), st.floats(0, 0.99), st.binary(min_size=8))
def test_a_bag_damaged_anywhere_gives_frames_or_one_line(bag, name, share, noise):
    if not (bag.parent / "copy").exists():
        rewrite(bag, bag.parent / "copy", "MCAP")
    data = bytearray(next(bag.parent.glob(f"*/{name}")).read_bytes())
    start = int(share * len(data))
    data[start : start + len(noise)] = noise
    (bag.parent / name).write_bytes(data)
    try:
        assert len(read(bag.parent / name)) <= 6
    except InputError as error:
        assert name in str(error) and "\n" not in str(error)


@settings(max_examples=20)
@given(st.data())
def test_damaged_metadata_costs_no_frame(bag, data):
    folder = shutil.copytree(bag, bag.parent.parent / "listed", dirs_exist_ok=True)
    (folder / "metadata.yaml").write_bytes(data.draw(damaged((bag / "metadata.yaml").read_bytes())))
    assert files_to_read(folder) == [folder / "six.db3"]


def test_damaged_messages_cost_only_their_own_frames(bag, tmp_path, caplog):
    copy = shutil.copyfile(bag / "six.db3", tmp_path / "six.db3")
    with closing(sqlite3.connect(copy)) as database, database:  # the third frame's first and last
        database.execute("UPDATE messages SET data = substr(data, 1, 30) WHERE id IN (13, 18)")
    frames = [frame for frame, _ in read(copy)]
    assert [frame.bgr is None for frame in frames] == [index == 2 for index in range(6)]
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx([0.25] * 5, abs=1e-4)
    assert "frame 2" in caplog.text and "attitude: 1 unusable" in caplog.text


def test_images_that_cannot_be_read_are_an_error(tmp_path):
    with writing_bag(tmp_path / "bag") as write:
        write("/video", message(kinds.COMPRESSED_IMAGE, format="h264", data=[0, 0, 1]), 1)
    with pytest.raises(InputError, match="/video starts with no readable frame"):
        read(tmp_path / "bag")


def test_only_a_generated_bag_is_replaced_and_only_on_success(tmp_path):
    write_bag(tmp_path / "bag", flown(1))
    write_bag(tmp_path / "bag", flown(2), jpeg=True)
    with pytest.raises(ValueError, match="no pixels"):
        write_bag(tmp_path / "bag", [(Frame(None, 0.0), None)])
    assert len(read(tmp_path / "bag")) == 2 and len(list(tmp_path.iterdir())) == 1
    with pytest.raises(InputError, match="already exists"):
        write_bag(tmp_path, flown(1))
    with pytest.raises(InputError, match="cannot hold"):
        write_bag(tmp_path / "a#b/bag", flown(1))


def test_frames_are_streamed(tmp_path):
    write_bag(tmp_path / "bag", flown(100, Camera.pinhole(320, 240, 60)), storage="mcap")  # 23 MB
    recording = open_recording(tmp_path / "bag", Settings())
    tracemalloc.start()
    count = sum(1 for _ in recording.frames())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 100 and peak_bytes < 10e6


def test_locate_scores_a_bag_with_no_ros_and_repeats_itself(flight, tmp_path):
    write_bag(tmp_path / "bag", list(with_truth(open_recording(flight, Settings())))[:3])
    code = (
        "import sys; sys.modules.update(rclpy=None, cv_bridge=None, sensor_msgs=None)\n"
        "from uav_vloc.cli.main import cli\n"
        "for out in 'ab': cli.main([*sys.argv[1:], '--out', out], standalone_mode=False)"
    )
    arguments = ["locate", "bag", "--map", flight / "map.tif", "--set", "image_topic=/image"]
    arguments += ["--set", "threads=1"]
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "3 of 3 frames fixed" in done.stderr and " 0 false fixes" in done.stderr
    first, second = (csv.reader((tmp_path / out).read_text().splitlines()) for out in "ab")
    assert [row[:-1] for row in first] == [row[:-1] for row in second]
