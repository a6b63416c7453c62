import math
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_support import damaged
from PIL.ExifTags import Base
from tag_support import dji, jpeg

from uav_vloc.errors import InputError
from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.exif import read_photo_tags
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.pointing import pointing
from uav_vloc.recordings.positions import recorded_positions
from uav_vloc.settings import Settings

DEWARP = {
    "DewarpData": " 2018-09-04;3600,3590,20,-10,-0.27,0.11,0.001,0.002,-0.03",
    "CalibratedFocalLength": 3660,
    "CalibratedOpticalCenterX": 2700,
    "CalibratedOpticalCenterY": 1800,
}
FILM = {Base.FocalLengthIn35mmFilm: 24}
GREY = np.full((36, 54, 3), 99, np.uint8)


@pytest.fixture(scope="module")
def tags_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("tags") / "photo.jpg"

    def read(content):
        path.write_bytes(content)
        return read_photo_tags(path)

    return read


def test_real_photos(data):
    tags = read_photo_tags(data / "brighton" / "DJI_0018.JPG")
    assert tags.lat_lon_deg == pytest.approx((46.8426071, -91.9945599), abs=1e-7)
    assert (tags.gimbal_deg, tags.height_takeoff_m) == ((0, -89.9, 45), 39.8)
    assert tags.time == datetime(2016, 6, 23, 16, 31, 59)
    assert tags.camera.fx_px == pytest.approx(3.61 / 6.24 * 2000, rel=0.01)  # the sensor's width
    tags = read_photo_tags(data / "seneca" / "IMG_0447.jpg")
    assert tags.fixed_down and tags.body_deg == pytest.approx((-2.65, -1.40, 30.44), abs=0.01)
    assert tags.camera.fx_px == pytest.approx(4.3 * 6830.6 / 25.4, abs=0.1)


@given(st.floats(-89, 89), st.floats(-179, 179).filter(lambda lon: abs(lon) > 0.01))
def test_any_place_reads_back(tags_of, lat_deg, lon_deg):
    found = tags_of(jpeg(GREY, place=(lat_deg, lon_deg))).lat_lon_deg
    assert found == pytest.approx((lat_deg, lon_deg), abs=1e-6)


def test_a_receiver_with_no_fix_gives_no_place(tags_of):
    assert tags_of(jpeg(GREY, place=(0, 0))).lat_lon_deg is None


def test_the_factory_calibration_is_scaled_to_a_shrunk_photo(tags_of):
    camera = tags_of(jpeg(GREY, FILM, dji(**DEWARP))).camera  # a hundredth of its size
    assert (camera.fx_px, camera.fy_px) == pytest.approx((36, 35.9))
    assert (camera.cx_px, camera.cy_px) == pytest.approx((26.7, 17.4))
    assert camera.distortion == (-0.27, 0.11, 0.001, 0.002, -0.03)


@pytest.mark.parametrize(
    "exif, xmp, focal_px",
    [
        (FILM, {}, 36),
        (FILM, DEWARP | {"DewarpFlag": 1}, 36.6),
        (FILM, {"DewarpData": DEWARP["DewarpData"]}, 36),  # for a size that nothing states
        (FILM | {Base.DigitalZoomRatio: 2.0}, {}, None),
        ({Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 4.5}, {}, None),
        ({Base.FocalLength: 5, Base.FocalPlaneXResolution: 2540, Base.ExifImageWidth: 540}, {}, 50),
    ],
)
def test_the_lens_comes_from_the_best_tag_that_is_plausible(tags_of, exif, xmp, focal_px):
    camera = tags_of(jpeg(GREY, exif, dji(**xmp))).camera
    assert (camera and camera.fx_px) == pytest.approx(focal_px)
    assert not (camera and camera.distortion)


@pytest.mark.parametrize("roll_deg, yaw_deg", [(0, 90), (180, -90)])
def test_a_gimbal_that_looks_down_with_its_top_to_the_east(tags_of, roll_deg, yaw_deg):
    xmp = dji(GimbalRollDegree=roll_deg, GimbalPitchDegree=-90, GimbalYawDegree=yaw_deg)
    right, down, view = tags_of(jpeg(GREY, xmp=xmp)).ned_from_optical.T
    assert [*right, *down, *view] == pytest.approx([-1, 0, 0, 0, -1, 0, 0, 0, 1], abs=1e-9)


angles = st.tuples(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180))


@given(st.none() | angles, angles)
def test_telemetry_points_the_camera_where_the_gimbal_does(body_deg, gimbal_deg):
    told = pointing(body_deg, frames.ned_from_frd(*gimbal_deg), None, 0.0)
    mounting = frames.frd_from_optical(told.tilt_deg, told.mount_yaw_deg, told.mount_roll_deg)
    view = frames.ned_from_frd(told.roll_deg, told.pitch_deg, told.yaw_deg) @ mounting[:, 2]
    _, pitch, yaw = map(math.radians, gimbal_deg)
    level = math.cos(pitch)
    assert view == pytest.approx(
        [level * math.cos(yaw), level * math.sin(yaw), -math.sin(pitch)], abs=1e-6
    )


@given(st.data())
def test_a_damaged_photo_gives_finite_tags_or_none(tags_of, data):
    xmp = dji(**DEWARP, RelativeAltitude=50, GimbalRollDegree=0, GimbalPitchDegree=-90)
    tags = tags_of(data.draw(damaged(jpeg(GREY, FILM, xmp, (46.5, 7.25)))))
    assert np.isfinite([*(tags.lat_lon_deg or ()), tags.height_takeoff_m or 0]).all()
    assert tags.camera is None or (tags.camera.width_px, tags.camera.height_px) == tags.size_px


@given(
    st.dictionaries(
        st.sampled_from([*DEWARP, "RelativeAltitude", "GpsLatitude", "GpsLongtitude"]),
        st.floats() | st.text("0123456789,;.-e nai"),
    )
)
def test_any_values_in_xmp_leave_a_usable_lens(tags_of, values):
    tags = tags_of(jpeg(GREY, FILM, dji(**values)))
    assert 30 < tags.camera.fx_px < 42 and math.isfinite(tags.height_takeoff_m or 0)


def test_a_card_is_read_from_its_root_and_its_faults_are_named(tmp_path):
    for name, content in {
        "100MEDIA/DJI_0999.JPG": jpeg(GREY, FILM, dji(RelativeAltitude=50), (46.5, 7.25)),
        "100MEDIA/DJI_0999.DNG": b"raw",
        "101MEDIA/DJI_0001.JPG": jpeg(GREY),
    }.items():
        (tmp_path / "DCIM" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "DCIM" / name).write_bytes(content)
    for folder in (tmp_path, tmp_path / "DCIM"):
        recording = open_recording(folder, Settings())
        first, second = recording.frames()
        assert first.telemetry == Telemetry(height_m=50, height_datum=Datum.TAKEOFF)
        assert (second.telemetry, second.camera) == (Telemetry(), None)
        assert "DJI_0999.DNG" in recording.choices
        assert "1 of 2 photos have no position" in recording.choices
    assert recorded_positions(tmp_path, Settings()).lat_lon_deg == [(46.5, 7.25)]
    with pytest.raises(InputError, match="holds no positions"):
        recorded_positions(tmp_path / "DCIM" / "101MEDIA", Settings())


def test_neither_altitude_nor_a_body_without_its_gimbal_steers(tmp_path):
    body = {f"Flight{axis}Degree": 20 for axis in ("Roll", "Pitch", "Yaw")}
    silent = {f"Gimbal{axis}Degree": 0 for axis in ("Roll", "Pitch", "Yaw")}
    (tmp_path / "1.jpg").write_bytes(jpeg(GREY, xmp=dji(AbsoluteAltitude=700, **body, **silent)))
    assert next(open_recording(tmp_path, Settings()).frames()).telemetry == Telemetry()


def test_files_and_settings_outrank_tags(tmp_path):
    xmp = dji(GimbalRollDegree=0, GimbalPitchDegree=-90, GimbalYawDegree=10)
    (tmp_path / "1.jpg").write_bytes(jpeg(GREY, xmp=xmp, place=(1, 2)))
    assert open_recording(tmp_path, Settings()).settings.yaw_sigma_deg > 30
    assert open_recording(tmp_path, Settings(yaw_sigma_deg=3)).settings.yaw_sigma_deg == 3
    (tmp_path / "telemetry.csv").write_text("yaw_deg\n77\n")
    (tmp_path / "truth.csv").write_text("lat_deg,lon_deg\n3,4\n")
    recording = open_recording(tmp_path, Settings())
    assert next(recording.frames()).telemetry == Telemetry(yaw_deg=77)
    assert (recording.truth.lat_lon_deg(0, None), recording.settings) == ((3, 4), Settings())


def test_a_large_photo_is_decoded_small_and_shows_each_point_on_the_same_ray(tmp_path):
    bgr = np.zeros((363, 545, 3), np.uint8)
    bgr[80:96, 400:416] = 255
    (tmp_path / "1.jpg").write_bytes(jpeg(bgr, FILM))
    rays = []
    for enough_px, shape in ((None, (363, 545)), (130, (91, 137))):
        frame = next(open_recording(tmp_path, Settings(), enough_px=enough_px).frames())
        assert frame.bgr.shape[:2] == (frame.camera.height_px, frame.camera.width_px) == shape
        rays.append(frame.camera.unproject(np.argwhere(frame.bgr[..., 0] > 128).mean(0)[::-1]))
    assert rays[0] == pytest.approx(rays[1], abs=1e-6)
