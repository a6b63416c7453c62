"""Whatever happens to a flight folder, a label, a config or a message: results or one line."""

import os
from contextlib import suppress
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import damaged

from uav_vloc.cli.common import read_settings
from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings import topics
from uav_vloc.recordings.bags.compose import header, message
from uav_vloc.recordings.bags.px4_layouts import decode_px4
from uav_vloc.recordings.facts import recording_facts
from uav_vloc.recordings.flight import write_flight
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.recordings.live.px4 import Px4Telemetry
from uav_vloc.recordings.messages.reception import Reception
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.results.clip import writing_video
from uav_vloc.recordings.sequences import find_sequences
from uav_vloc.settings import Settings

CAMERA = Camera.pinhole(48, 32, 60)
BGR = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
ROS = b"/**:\n  ros__parameters:\n    map: a.tif\n    tilt_deg: 9.5\n    height_source: range\n"
LABELS = {
    "groundtruth.txt": b"10.5,20,30,40\n11,21,30,40\nNaN,NaN,NaN,NaN\n",
    "boxes.csv": b"frame,x,y,w,h\n0,10.5,20,30,40\n1,11,21,30,40\n2,,,,\n",
}
PX4_BYTES = [
    ("VehicleAttitude", 49),
    ("VehicleLocalPosition", 200),
    ("VehicleLocalPosition", 216),
    ("VehicleControlMode", 23),
    ("GimbalDeviceAttitudeStatus", 54),
    ("SensorGps", 176),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    told = Telemetry(1.5, -2.5, 183.2, 0, 120.5)
    write_flight(folder, ((Frame(BGR, n / 5, CAMERA, told), (46.5, 7.25)) for n in range(4)))
    with writing_video(folder / "clip.mp4", (48, 32), 5) as write:
        for _ in range(4):
            write(BGR)
    return folder


@pytest.mark.parametrize("name", ["camera.yaml", "telemetry.csv", "truth.csv", "frames/000000.jpg"])
@settings(max_examples=25)
@given(st.data())
def test_a_flight_folder(folder, name, data):
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(data.draw(damaged(whole)))
    try:
        recording = open_recording(folder, Settings())
        assert len(list(recording.frames())) == 4
        assert "nan" not in " ".join(recording_facts(recording))
    except InputError as error:
        assert str(folder) in str(error)
    finally:
        (folder / name).write_bytes(whole)


@settings(max_examples=25)
@given(st.data())
def test_a_video(folder, data):
    (path := folder / "damaged.mp4").write_bytes(
        data.draw(damaged((folder / "clip.mp4").read_bytes()))
    )
    with suppress(InputError):
        times_s = [frame.time_s for frame in open_recording(path, Settings()).frames()]
        assert times_s and (np.diff(times_s) > 0).all()


@pytest.mark.parametrize("name", LABELS)
@given(st.data())
def test_a_targets_labels(tmp_path_factory, name, data):
    (folder := tmp_path_factory.getbasetemp() / f"labels_{name}").mkdir(exist_ok=True)
    (folder / name).write_bytes(data.draw(damaged(LABELS[name])))
    with suppress(InputError):
        (boxes,) = (each.boxes for each in find_sequences([folder]))
        assert all(
            np.isnan(box).all() or (np.isfinite(box).all() and min(box[2:]) >= 1) for box in boxes
        )


def test_labels_with_no_width_or_past_the_limit_are_refused(tmp_path):
    (tmp_path / "boxes.csv").write_text("frame,x,y,width,height\n0,1,2,30,40\n")
    with pytest.raises(InputError, match="no values in a column named w"):
        find_sequences([tmp_path])
    os.truncate((tmp_path / "boxes.csv").rename(tmp_path / "groundtruth.txt"), 64 * 2**20 + 1)
    with pytest.raises(InputError, match="larger than the limit of 64 MB"):
        find_sequences([tmp_path])


@given(damaged(ROS) | damaged(b"tilt_deg: 9.5\nthreads: 2\nimage_topic: /down\n"))
def test_a_config(folder, content):
    (folder / "config.yaml").write_bytes(content)
    with suppress(InputError):
        assert abs(read_settings(folder / "config.yaml", {}).tilt_deg) <= 180


def assert_the_next_frame_is_finite(reception):
    reception.hear("image", message(topics.IMAGE, header=header(1, "camera")), 1)
    job = reception.inbox.take()
    told = astuple(reception.frame(job, BGR).telemetry)
    lens = astuple(job.camera)[:6] if job.camera else ()
    numbers = [each for each in (*told, *lens) if isinstance(each, float | tuple)]
    assert np.isfinite(np.hstack([0, *numbers])).all()


@given(st.sampled_from(["parameters", "tf"]), st.data())
def test_any_numbers_in_messages(mounting_source, data):
    def numbers(**usual):
        return {name: data.draw(st.just(value) | st.floats()) for name, value in usual.items()}

    def stamped(kind, **fields):
        return message(kind, header=header(1), **fields)

    settings = {"height_source": "slant_range", "mounting_source": mounting_source}
    reception = Reception(topics.TopicSettings(**settings, telemetry_wait_s=0))
    turn, shift = numbers(x=0.6, w=0.8), numbers(x=1.0, z=70.0)
    pose = {"pose": {"orientation": turn, "position": shift}}
    twist = {"twist": {"linear": shift}, "covariance": [numbers(x=0.1)["x"]] * 36}
    odometry = stamped(topics.ODOMETRY, pose=pose, twist=twist)
    k = list((numbers(fx=40.0, skew=0.0, cx=24.0) | {"0": 0} | numbers(fy=40.0, cy=16.0)).values())
    counts = st.integers(0, 3) | st.integers(0, 2**32 - 1)
    cut = {"binning_x": data.draw(counts), "roi": {"x_offset": data.draw(counts), "width": 40}}
    info = stamped(topics.CAMERA_INFO, width=48, height=32, k=[*k, 0, 0, 1], **cut)
    link = {"header": header(1), "transform": {"rotation": turn, "translation": shift}}
    for name, each in [
        *((name, odometry) for name in ("attitude", "height", "velocity")),
        ("height", stamped(topics.RANGE, **numbers(range=70.0, min_range=0.0, max_range=99.0))),
        ("gnss", stamped(topics.NAVSATFIX, **numbers(latitude=46.5, longitude=7.25))),
        ("camera_info", info),
        ("tf", message(topics.TF, transforms=[link | {"child_frame_id": "camera"}])),
    ]:
        reception.hear(name, each, 1)
    assert_the_next_frame_is_finite(reception)


@pytest.mark.filterwarnings("ignore:invalid value")
@given(st.randoms(use_true_random=True))
def test_any_bytes_as_px4s_messages(rng):
    reception = Reception(topics.TopicSettings(telemetry_wait_s=0))
    px4 = Px4Telemetry(Feed(reception.inbox))
    words = [np.float32(each).tobytes() for each in (0, 0.5, 0.5, 0.5, np.nan, np.inf)]
    for kind, size in PX4_BYTES * 3:
        body = b"".join(rng.choice([*words, rng.randbytes(4), b"\1" * 4]) for _ in range(size))
        data = b"\0\1\0\0" + ((10**6).to_bytes(8, "little") + body)[:size]
        assert decode_px4(kind, data[: rng.randrange(16)]) is None
        px4.add(kind, decode_px4(kind, data))
    assert_the_next_frame_is_finite(reception)
