"""Velocity, GNSS, tf and pixels out of a bag's messages, against values worked by hand."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from uav_vloc.errors import InputError
from uav_vloc.recordings import topics
from uav_vloc.recordings.bags.compose import header, message
from uav_vloc.recordings.messages import sensors, transforms
from uav_vloc.recordings.messages.images import bgr_from
from uav_vloc.recordings.messages.reception import Reception
from uav_vloc.recordings.topics import TopicSettings


def turn(axis, angle_deg):
    half = math.radians(angle_deg) / 2
    return {axis: math.sin(half), "w": math.cos(half)}


def tf(stamp_s, parent, child, rotation, **shift_m):
    transform = {"translation": shift_m, "rotation": rotation}
    link = {"header": header(stamp_s, parent), "child_frame_id": child, "transform": transform}
    return message(topics.TF, transforms=[link])


def image(stamp_s, pixels, encoding="bgr8", frame_id="camera"):
    layout = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes}
    stamp = header(stamp_s, frame_id)
    return message(topics.IMAGE, header=stamp, encoding=encoding, data=pixels, **layout)


PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def test_bgr_is_not_copied_and_other_orders_are_turned():
    assert np.shares_memory(bgr_from(image(0, PIXELS)), PIXELS)
    for encoding, sent, seen in [
        ("rgb8", [2, 1, 0], [0, 1, 2]),
        ("bgra8", [0, 1, 2, 0], [0, 1, 2]),
        ("rgba8", [2, 1, 0, 0], [0, 1, 2]),
        ("mono8", [1], [1, 1, 1]),
    ]:
        assert (bgr_from(image(0, PIXELS[..., sent], encoding)) == PIXELS[..., seen]).all()


@pytest.mark.parametrize("order", ["rggb", "bggr", "gbrg", "grbg"])
def test_every_mosaic_keeps_its_colour(order):
    tile = np.uint8([{"r": 200, "g": 100, "b": 50}[letter] for letter in order]).reshape(2, 2)
    assert (bgr_from(image(0, np.tile(tile, (4, 4)), f"bayer_{order}8")) == (50, 100, 200)).all()


def test_the_twist_of_odometry_is_turned_out_of_the_body():
    nose_north = {"pose": {"orientation": turn("z", 90)}}
    twist = {"twist": {"linear": {"x": 10, "y": 1, "z": 2}}, "covariance": np.eye(6) * 0.09}
    odometry = message(topics.ODOMETRY, pose=nose_north, twist=twist)
    velocity_m_s, sigma_m_s = sensors.velocity_enu_m_s(odometry)
    assert (*velocity_m_s, sigma_m_s) == pytest.approx((-1, 10, 2, 0.3))


@pytest.mark.parametrize(
    ("read", "kind", "fields"),
    [
        (sensors.velocity_enu_m_s, topics.TWIST, {"twist": {"linear": {"y": math.nan}}}),
        (sensors.lat_lon_deg, topics.NAVSATFIX, {}),
        (sensors.lat_lon_deg, topics.NAVSATFIX, {"latitude": math.nan}),
        (sensors.lat_lon_deg, topics.NAVSATFIX, {"latitude": 47, "status": {"status": -1}}),
    ],
)
def test_unusable_velocity_and_gnss_are_refused(read, kind, fields):
    with pytest.raises(InputError):
        read(message(kind, **fields))


def test_tf_is_followed_up_and_down_its_tree_and_interpolated():
    tree = transforms.Transforms(max_gap_s=0.5)
    tree.add(tf(0, "/odom", "mast", {"w": 1}, z=5), static=True)
    tree.add(tf(0, "base", "nose", {"w": 1}, x=1), static=True)
    tree.add(tf(10.0, "odom", "base", turn("z", 80), x=10), static=False)
    tree.add(tf(10.4, "odom", "base", turn("z", 120), x=14), static=False)
    tree.add(tf(10.2, "odom", "base", {"w": 0}), static=False)
    tree.add(tf(10.2, "odom", "base", {"w": 1}, x=math.nan), static=False)
    expected = [[0, -1, 0, 11], [1, 0, 0, 1], [0, 0, 1, -5], [0, 0, 0, 1]]
    np.testing.assert_allclose(tree.lookup("mast", "nose", 10.1), expected, atol=1e-9)
    assert tree.lookup("mast", "nose", 11.0) is tree.lookup("mast", "tail", 10.1) is None
    assert tree.lookup("base", "nose", 99.0)[0, 3] == 1
    tree.add(tf(2.0, "odom", "base", {"w": 1}), static=False)  # time has gone back
    assert tree.lookup("odom", "base", 10.1) is None


def test_tf_with_a_loop_or_endless_names_does_no_harm():
    tree = transforms.Transforms(max_gap_s=0.5)
    tree.add(tf(0, "a", "b", {"w": 1}), static=True)
    tree.add(tf(0, "b", "a", {"w": 1}), static=True)
    for index in range(transforms.MAX_FRAMES):
        tree.add(tf(1, "a", f"tag_{index}", {"w": 1}), static=False)
    assert tree.lookup("a", "tag_0", 1) is None and tree.lookup("b", "tag_999", 1) is not None


def test_a_frame_waits_for_its_mounting_and_is_stale_without_one():
    sources = {"attitude_source": "none", "height_source": "none", "mounting_source": "tf_link"}
    reception = Reception(TopicSettings(**sources, telemetry_wait_s=2))
    inbox = reception.inbox
    inbox.add_unusable("camera_info", 1e9, "not waited for")
    reception.hear("tf_static", tf(0, "base_link", "mount", turn("z", -90)), 0)
    reception.hear("tf", tf(10.0, "mount", "camera", turn("y", 90)), 0)
    reception.hear("image", image(10.1, PIXELS), 0)
    with ThreadPoolExecutor() as pool:
        taking = pool.submit(inbox.take)
        reception.hear("tf", tf(10.2, "mount", "camera", turn("y", 50)), 0)
        seen = taking.result().telemetry
    assert (seen.tilt_deg, seen.mount_yaw_deg, seen.mount_roll_deg) == pytest.approx(
        (20, 90, 0), abs=1e-9
    )
    reception = Reception(TopicSettings(**sources, telemetry_wait_s=0))
    reception.hear("image", image(10.2, PIXELS, frame_id="other"), 0)
    assert reception.inbox.take().telemetry.stale
    assert "'base_link' to 'other'" in reception.inbox.sources()["mounting"].problem
