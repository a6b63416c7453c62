"""Whatever happens to the bytes of a flight folder, a label or a config: results or one line."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import damaged

from uav_vloc.cli.common import read_settings
from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings.facts import recording_facts
from uav_vloc.recordings.flight import write_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.results.clip import writing_video
from uav_vloc.recordings.sequences import find_sequences
from uav_vloc.settings import Settings

CAMERA = Camera.pinhole(48, 32, 60)
BGR = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
ROS = b"/**:\n  ros__parameters:\n    map: a.tif\n    tilt_deg: 9.5\n    height_source: range\n"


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


@given(damaged(b"10.5,20,30,40\n11,21,30,40\nNaN,NaN,NaN,NaN\n"))
def test_a_targets_labels(folder, content):
    (folder / "frames" / "groundtruth.txt").write_bytes(content)
    with suppress(InputError):
        (boxes,) = (each.boxes for each in find_sequences([folder]))
        assert all(
            np.isnan(box).all() or (np.isfinite(box).all() and min(box[2:]) >= 1) for box in boxes
        )


@given(damaged(ROS) | damaged(b"tilt_deg: 9.5\nthreads: 2\nimage_topic: /down\n"))
def test_a_config(folder, content):
    (folder / "config.yaml").write_bytes(content)
    with suppress(InputError):
        assert abs(read_settings(folder / "config.yaml", {}).tilt_deg) <= 180
