"""Messages in and out, against values worked by hand. Nothing here joins a ROS graph."""

import math
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_messages as make
from geometry_msgs.msg import PoseStamped, Quaternion
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image, Imu, NavSatFix, NavSatStatus, Range
from std_msgs.msg import Float64

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import wrap_deg
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datums
from uav_vloc.localize.types import Fix, Telemetry
from uav_vloc.recordings.messages import sensors
from uav_vloc.ros import answers, images
from uav_vloc.ros.take_image import image_from_cdr

ROOT_HALF, SIN_15, COS_15 = 0.70710678, 0.25881905, 0.96592583
# Roll, pitch, yaw, and ROS's x, y, z, w. At no rotation the nose is east and the left wing north.
ATTITUDES = [
    ((0, 0, 90), (0, 0, 0, 1)),
    ((0, 0, 0), (0, 0, ROOT_HALF, ROOT_HALF)),  # north: a quarter turn about up
    ((0, 0, 180), (0, 0, -ROOT_HALF, ROOT_HALF)),
    ((30, 0, 90), (SIN_15, 0, 0, COS_15)),  # a turn about the nose lifts the left wing
    ((0, 30, 90), (0, -SIN_15, 0, COS_15)),  # a turn about the left wing would lower the nose
    ((90, 0, 0), (0.5, 0.5, 0.5, 0.5)),  # nose north, left wing up, roof east
]
GRID = LocalGrid(60.0, 10.0)
FIX = Fix(
    lat_deg=60,
    lon_deg=np.float32(10),
    east_m=0,
    north_m=np.float32(0),
    height_agl_m=np.float32(80),
    height_amsl_m=500,
    roll_deg=0,
    pitch_deg=0,
    yaw_deg=0,
    covariance_enu_m2=np.array([[4, 1, 0], [1, 9, 0], [0, 0, 16]], np.float32),
    attitude_covariance_enu_rad2=np.diag([1e-4, 2e-4, 3e-4]),
    footprint_east_north_m=np.zeros((4, 2)),
)
CAMERA = Camera(1600, 1200, 1000.0, 1010.0, 799.5, 599.5, "equidistant", (0.1, 0.0, 0.0, 0.0))
BGR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def is_rotation(q, xyzw):
    return abs(np.dot([q.x, q.y, q.z, q.w], xyzw)) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize(("attitude_deg", "xyzw"), ATTITUDES)
def test_orientations_are_read_and_written_as_flu_in_enu(attitude_deg, xyzw):
    imu, pose, odometry = Imu(), PoseStamped(), Odometry()
    q = Quaternion(**dict(zip("xyzw", map(float, xyzw), strict=True)))
    imu.orientation = pose.pose.orientation = odometry.pose.pose.orientation = q
    for message in (imu, pose, odometry):
        assert abs(wrap_deg(np.subtract(sensors.attitude_deg(message), attitude_deg))).max() < 1e-5
    fix = replace(FIX, **dict(zip(("roll_deg", "pitch_deg", "yaw_deg"), attitude_deg, strict=True)))
    written = answers.odometry_message(fix, GRID, make.header(0), "base_link")
    assert is_rotation(written.pose.pose.orientation, xyzw)


@given(st.floats(-179, 179), st.floats(-85, 85), st.floats(0, 360))
def test_any_attitude_agrees_with_the_half_angle_formula(roll_deg, pitch_deg, yaw_deg):
    attitude_deg = (roll_deg, pitch_deg, yaw_deg)
    read_deg = sensors.attitude_deg(make.imu(0, *attitude_deg))
    assert abs(wrap_deg(np.subtract(read_deg, attitude_deg))).max() < 1e-6


def test_odometry_turns_with_the_grid_away_from_its_origin():
    # 20 km east at 60 degrees north, meridians lean west by 20 / 6394 * tan 60 = 0.005418 rad.
    message = answers.odometry_message(replace(FIX, east_m=20e3), GRID, make.header(0), "body")
    q, position = message.pose.pose.orientation, message.pose.pose.position
    assert 2 * math.atan(q.z / q.w) == pytest.approx(math.pi / 2 + 0.005418, abs=1e-5)
    assert (position.x, position.y, position.z) == (20e3, 0, 80)
    covariance = np.reshape(message.pose.covariance, (6, 6))
    assert covariance[0, 1] == pytest.approx(1 + (4 - 9) * 0.005418, abs=1e-3)
    assert np.diag(covariance) == pytest.approx([4, 9, 16, 1e-4, 2e-4, 3e-4], rel=0.01)


def test_a_fix_has_an_altitude_only_above_the_ellipsoid():
    message = answers.fix_message(FIX, Datums(geoid_undulation_m=40), make.header(0))
    values = (message.latitude, message.longitude, message.altitude)
    assert values == (60, 10, 540) and {type(value) for value in values} == {float}
    assert list(message.position_covariance) == [4, 1, 0, 1, 9, 0, 0, 0, 16]
    assert (message.status.status, message.position_covariance_type) == (0, 3)
    message = answers.fix_message(FIX, Datums(), make.header(0))
    assert math.isnan(message.altitude)
    assert list(message.position_covariance) == [4, 1, 0, 1, 9, 0, 0, 0, 1e9]


def test_a_refusal_holds_no_position():
    message = answers.fix_message(None, Datums(), make.header(0))
    assert (message.status.status, message.position_covariance_type) == (-1, 0)
    assert np.isnan([message.latitude, message.longitude, message.altitude]).all()


def test_height_comes_from_every_source():
    pose, odometry = PoseStamped(), Odometry()
    pose.pose.position.z = odometry.pose.pose.position.z = 70.0
    gnss = NavSatFix(status=NavSatStatus(status=0), altitude=70.0)
    for message in (
        make.height(0, 70),
        Range(range=70.0),
        Float64(data=70.0),
        gnss,
        pose,
        odometry,
    ):
        assert sensors.height_m(message) == 70


def test_a_slant_range_is_shortened_by_the_lean():
    leaning = Telemetry(roll_deg=60, pitch_deg=-60, yaw_deg=123, height_m=100)
    assert sensors.made_vertical(leaning).height_m == pytest.approx(25)


@pytest.mark.parametrize(
    ("read", "message", "cause"),
    [
        (sensors.attitude_deg, Imu(orientation_covariance=[-1.0] + [0.0] * 8), "no orientation"),
        (sensors.attitude_deg, Imu(orientation=Quaternion(w=0.0)), "unit quaternion"),
        (sensors.attitude_deg, Imu(orientation=Quaternion(x=math.nan)), "unit quaternion"),
        (sensors.height_m, make.height(0, math.inf), "outside its limits"),
        (sensors.height_m, make.height(0, 0.1), "outside its limits"),
        (sensors.height_m, make.height(0, math.nan), "finite"),
        (sensors.height_m, NavSatFix(status=NavSatStatus(status=-1)), "no fix"),
    ],
)
def test_unusable_telemetry_is_named(read, message, cause):
    with pytest.raises(InputError, match=cause):
        read(message)


def test_camera_info_is_cropped_and_then_binned():
    message = make.camera_info(0, CAMERA)
    assert sensors.camera(message) == CAMERA
    roi = message.roi
    roi.x_offset, roi.y_offset, roi.width, roi.height = 400, 200, 800, 600
    message.binning_x = message.binning_y = 2
    # The axis is 400 px from the crop's left and top edges: 200 binned ones, so at 199.5.
    assert sensors.camera(message) == replace(
        CAMERA, width_px=400, height_px=300, fx_px=500, fy_px=505, cx_px=199.5, cy_px=199.5
    )
    roi.x_offset = 900
    with pytest.raises(InputError, match="region of interest"):
        sensors.camera(message)
    message.k[0] = 0
    with pytest.raises(InputError, match="not calibrated"):
        sensors.camera(message)


@pytest.mark.parametrize("padding_bytes", [0, 5])
@pytest.mark.parametrize(
    ("encoding", "sent", "seen"),
    [
        ("bgr8", [0, 1, 2], [0, 1, 2]),
        ("8UC3", [0, 1, 2], [0, 1, 2]),
        ("rgb8", [2, 1, 0], [0, 1, 2]),
        ("bgra8", [0, 1, 2, 0], [0, 1, 2]),
        ("rgba8", [2, 1, 0, 0], [0, 1, 2]),
        ("mono8", [1], [1, 1, 1]),
    ],
)
def test_raw_images_become_bgr(encoding, sent, seen, padding_bytes):
    message = make.image(0, BGR[..., sent], encoding, padding_bytes)
    np.testing.assert_array_equal(images.bgr_from(message), BGR[..., seen])


@pytest.mark.parametrize(
    ("encoding", "tile", "bgr"),
    [
        ("bayer_rggb8", [[[200], [100]], [[100], [50]]], (50, 100, 200)),
        ("bayer_bggr8", [[[200], [100]], [[100], [50]]], (200, 100, 50)),
        ("bayer_gbrg8", [[[100], [50]], [[200], [100]]], (50, 100, 200)),
        ("yuv422", [[[90, 81], [240, 81]]], (0, 0, 255)),  # BT.601's red: Y 81, U 90, V 240
        ("yuv422_yuy2", [[[81, 90], [81, 240]]], (0, 0, 255)),
    ],
)
def test_mosaics_and_yuv_keep_their_colour(encoding, tile, bgr):
    message = make.image(0, np.tile(np.uint8(tile), (4, 4, 1)), encoding)
    assert abs(images.bgr_from(message) - np.array(bgr)).max() <= 1


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_sixteen_bits_are_stretched_to_what_the_frame_uses(dtype):
    levels = np.repeat([[3000, 3100, 3500]], 21, 1).repeat(21, 0)
    levels[1, 1:3] = 0, 65535  # a dead pixel and a hot one
    bgr = images.bgr_from(make.image(0, levels.astype(dtype), "mono16"))
    assert bgr.shape == (21, 63, 3) and bgr.dtype == np.uint8
    assert bgr[0, ::21, 0].tolist() == [0, 51, 255] and bgr[1, 1:3, 0].tolist() == [0, 255]


@pytest.mark.parametrize(
    ("label", "sent", "seen"),
    [
        ("", [0, 1, 2], [0, 1, 2]),
        ("rgb8; png compressed bgr8", [0, 1, 2], [0, 1, 2]),
        ("rgb8; png compressed rgb8", [2, 1, 0], [0, 1, 2]),
        ("mono8; png compressed ", [1], [1, 1, 1]),
    ],
)
def test_compressed_images_follow_their_stored_order(label, sent, seen):
    message = make.compressed(0, BGR[..., sent], ".png", label)
    np.testing.assert_array_equal(images.bgr_from(message), BGR[..., seen])


def test_a_cut_off_jpeg_is_refused():
    message = make.compressed(0, np.tile(BGR, (20, 20, 1)))
    message.data = message.data[: len(message.data) // 2]
    with pytest.raises(InputError, match="not a whole JPEG or PNG"):
        images.bgr_from(message)


@given(
    st.sampled_from(["bgr8", "rgba16", "mono16", "yuv422", "bayer_rggb8", "32FC1", "", "é"]),
    st.integers(0, 4),
    st.integers(0, 4) | st.just(2**32 - 1),
    st.integers(0, 32),
    st.integers(-1, 1),
)
def test_any_image_gives_pixels_or_a_reason(encoding, height, width, step, spare_bytes):
    data = bytes(max(height * step + spare_bytes, 0))
    raw = Image(encoding=encoding, height=height, width=width, step=step, data=data)
    for message in (raw, CompressedImage(format=encoding, data=data)):
        try:
            assert images.bgr_from(message).shape == (height, width, 3)
        except InputError as error:
            assert "\n" not in str(error)


@given(st.text("aé/", max_size=9), st.text("bgr8", max_size=9), st.binary(max_size=9))
def test_an_image_is_read_as_ros_wrote_it_and_survives_being_cut(frame_id, name, data):
    header = make.header(-3.25)
    header.frame_id = frame_id
    raw = Image(header=header, height=2, width=3, encoding=name, is_bigendian=1, step=7, data=data)
    for sent in (raw, CompressedImage(header=header, format=name, data=data)):
        cdr, kind = memoryview(serialize_message(sent)), type(sent).__name__
        read = image_from_cdr(cdr, kind)
        assert list(read) == [getattr(sent, field) for field in sent.get_fields_and_field_types()]
        for size in range(len(cdr)):
            cut = image_from_cdr(cdr[:size], kind)
            assert cut is None or (cut[:-1] == read[:-1] and data.startswith(cut.data))
