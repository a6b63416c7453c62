"""Flight folders, photos and video as a stream of frames. Frame i has the grey level 10 i."""

import cv2
import numpy as np
import pytest

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings.calibration import write_camera
from uav_vloc.recordings.flight import write_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.photos import read_photo
from uav_vloc.settings import Settings

CAMERA = Camera.pinhole(96, 64, 60)


def pixels(index):
    return (np.random.default_rng(index).integers(0, 5, (64, 96, 3)) + 10 * index).astype(np.uint8)


def read(path, camera_path=None):
    return list(open_recording(path, Settings(), camera_path).frames())


def numbers(frames):
    return [None if frame.bgr is None else round(frame.bgr.mean() / 10) for frame in frames]


def flown(count):
    for index in range(count):
        telemetry = Telemetry(1.5, -2, 90 + index, None, 70 + index, Datum.TAKEOFF)
        yield Frame(pixels(index), index / 5, CAMERA, telemetry), (34 + index / 1e4, -117.5)


def write_video(path):
    codec = "jpeg" if path.suffix == ".mov" else "MJPG"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (96, 64))
    for index in range(20):
        writer.write(pixels(index))
    writer.release()
    return path


def test_a_written_flight_reads_back_and_is_replaced_whole(tmp_path):
    write_flight(tmp_path, flown(5))
    write_flight(tmp_path, flown(3))
    recording = open_recording(tmp_path, Settings())
    assert numbers(recording.frames()) == [0, 1, 2]
    assert (recording.count, len(recording.files)) == (3, 6)
    for index, (frame, (true, place)) in enumerate(zip(recording.frames(), flown(3), strict=True)):
        assert (frame.time_s, frame.telemetry) == (true.time_s, true.telemetry)
        assert frame.camera == CAMERA
        assert recording.truth.lat_lon_deg(index, frame.time_s) == place


def test_a_flight_with_no_times_or_telemetry_reads_back(tmp_path):
    write_flight(tmp_path, [(Frame(pixels(index)), (34.0, -117.5)) for index in range(2)])
    known = [(frame.time_s, frame.camera, frame.telemetry) for frame in read(tmp_path)]
    assert known == [(None, None, Telemetry())] * 2


def test_a_real_flight_is_never_written_over(tmp_path):
    (tmp_path / "truth.csv").write_text("flown")
    with pytest.raises(InputError, match="already holds a flight"):
        write_flight(tmp_path, flown(1))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["flown"]


def test_photos_come_in_natural_order_without_the_map_or_hidden_files(tmp_path):
    names = ["img2.png", "IMG9.JPG", "img10.tif", "map.tif", "._img2.png"]
    for index, name in enumerate(names):
        cv2.imwrite(str(tmp_path / name), pixels(index))
    assert numbers(read(tmp_path)) == [0, 1, 2]
    assert numbers(read(tmp_path / "IMG9.JPG")) == [1]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
def test_an_unreadable_photo_keeps_its_place_and_costs_one_line(tmp_path, caplog, capfd, suffix):
    for index in range(4):
        whole = cv2.imencode(suffix, pixels(index))[1].tobytes()
        content = {0: b"", 2: whole[: len(whole) // 2]}.get(index, whole)
        (tmp_path / f"{index}{suffix}").write_bytes(content)
    (tmp_path / "telemetry.csv").write_text("yaw_deg\n0\n1\n2\n3\n")
    frames = read(tmp_path)
    assert numbers(frames) == [None, 1, None, 3]
    assert [frame.telemetry.yaw_deg for frame in frames] == [0, 1, 2, 3]
    assert caplog.messages == [f"{tmp_path}/{i}{suffix}: is unreadable or cut off" for i in (0, 2)]
    assert capfd.readouterr().err == ""


def test_a_jpeg_is_whole_with_a_trailer_and_cut_off_despite_its_thumbnail(tmp_path):
    small, whole = (cv2.imencode(".jpg", pixels(3)[:side])[1].tobytes() for side in (8, 64))
    whole = whole[:2] + b"\xff\xe5" + (len(small) + 2).to_bytes(2, "big") + small + whole[2:]
    (path := tmp_path / "photo.jpg").write_bytes(whole + b"video \xff\xda follows")
    assert read_photo(path).shape == (64, 96, 3)
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        assert read_photo(path) is None


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_photos_use_the_whole_range(tmp_path, bits):
    levels = np.array([[0, 0.2, 1]]) * (2**bits - 1)
    cv2.imwrite(str(tmp_path / "deep.png"), np.rint(levels).astype(np.uint16))
    assert read_photo(tmp_path / "deep.png").tolist() == [[[0] * 3, [51] * 3, [255] * 3]]


def test_a_videos_telemetry_and_truth_go_by_time(tmp_path):
    write_video(tmp_path / "video.avi")
    (tmp_path / "Telemetry.CSV").write_text("time_s,height_agl_m\n0,70\n1,80\n2,100\n")
    (tmp_path / "truth.csv").write_text("time_s,lat_deg,lon_deg\n0,34,10\n2,36,10\n")
    recording = open_recording(tmp_path, Settings())
    frames = list(recording.frames())
    assert numbers(frames) == list(range(recording.count)) == list(range(20))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(20) / 10)
    assert [frames[i].telemetry.height_m for i in (5, 15)] == pytest.approx([75, 90])
    assert recording.truth.lat_lon_deg(5, frames[5].time_s) == pytest.approx((34.5, 10))


def test_a_video_named_alone_says_that_its_telemetry_is_not_read(tmp_path, caplog):
    (tmp_path / "telemetry.csv").write_text("time_s,height_agl_m\n0,70\n")
    assert read(write_video(tmp_path / "video.avi"))[0].telemetry == Telemetry()
    assert "telemetry.csv is read only if you name the folder" in caplog.text


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_cut_off_video_gives_what_it_has_and_says_so(tmp_path, caplog, name):
    path = write_video(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    *whole, _perhaps_partial, last = numbers(read(path))
    assert len(whole) >= 8 and whole == list(range(len(whole))) and last is None
    assert f"cut off or damaged: {len(whole) + 1} of its 20 frames found" in caplog.text


def test_a_damaged_frame_in_a_video_keeps_its_place(tmp_path, caplog):
    path = write_video(tmp_path / "video.mov")
    start_of_image = b"\xff\xd8\xff"
    head, *images = path.read_bytes().split(start_of_image)
    images[7] = bytes(len(images[7]))
    path.write_bytes(start_of_image.join([head, *images]))
    frames = read(path)
    assert numbers(frames) == [None if index == 7 else index for index in range(20)]
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(20) / 10)
    assert caplog.messages == [f"{path}: frame 7 is damaged"]


def test_a_video_that_lost_its_index_is_refused_quietly(tmp_path, capfd):
    path = write_video(tmp_path / "video.mov")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"video\.mov: has no readable frame: it is cut off"):
        read(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "names, target, message",
    [
        ([], "absent.mp4", "absent.mp4: No such file"),
        (["notes.txt"], "", "holds no photos"),
        (["notes.txt"], "notes.txt", "no video or photo"),
        (["1.jpg"], "", "has no readable photo"),
        (["a.mp4", "b.mp4"], "", "holds 2 videos"),
        (["metadata.yaml", "flight_0.mcap"], "", "is cut off or damaged"),
    ],
)
def test_what_is_no_recording_is_refused(tmp_path, names, target, message):
    for name in names:
        (tmp_path / name).write_text("text")
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / target, Settings())


def test_a_photo_past_the_limit_is_not_decoded(tmp_path, monkeypatch, caplog):
    (tmp_path / "huge.pgm").write_bytes(b"P5 14000 13000 255 ")
    monkeypatch.setattr(cv2, "imdecode", pytest.fail)
    assert read_photo(tmp_path / "huge.pgm") is None
    assert "over the limit of 178 megapixels" in caplog.text


def test_a_calibration_for_another_size_is_refused_and_can_be_overridden(tmp_path):
    write_flight(tmp_path, flown(1))
    (tmp_path / "camera.yaml").rename(tmp_path / "right.yaml")
    write_camera(tmp_path / "camera.yaml", Camera.pinhole(960, 720, 60))
    with pytest.raises(InputError, match="for 960 x 720 images, but the frames are 96 x 64"):
        read(tmp_path)
    assert read(tmp_path, tmp_path / "right.yaml")[0].camera == CAMERA


def test_a_missing_photo_does_not_shift_the_telemetry(tmp_path):
    write_flight(tmp_path, flown(3))
    (tmp_path / "frames" / "000001.jpg").unlink()
    with pytest.raises(InputError, match=r"telemetry\.csv: has 3 rows for 2 photos"):
        read(tmp_path)


def test_real_recordings_open(data):
    flight = open_recording(data / "flights" / "fields-circuit", Settings())
    assert next(flight.frames()).telemetry == Telemetry(0.21, -2.36, 183.2, 0, 208)
    assert flight.truth.lat_lon_deg(1, 0.2) == (47.64034181, 19.43204064)
    video = open_recording(data / "nust", Settings())
    assert (video.count, next(video.frames()).bgr.shape) == (1352, (480, 852, 3))
