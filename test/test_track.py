"""The whole tracker with its shipped weights."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from track_support import BLUE, RED, drive, scene

from uav_vloc.bench.track_score import TrackScore
from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.sequences import find_sequences
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box, overlap
from uav_vloc.track.gauge import Gauge
from uav_vloc.track.looks import Looks
from uav_vloc.track.network import Network
from uav_vloc.track.tracker import Tracker
from uav_vloc.track.types import Loss


@pytest.fixture(scope="module")
def network():
    return Network.open("light", Settings(runner="cpu", threads=1))


@pytest.fixture
def tracker(network):
    """Six frames into a drive to the right, at 6 px a frame."""
    tracker = Tracker(network)
    (first, box), *rest = drive(6)
    tracker.mark(first, box)
    assert all(holds(tracker, *each) for each in rest)
    return tracker


def holds(tracker, frame, truth):
    box = tracker.step(frame).box
    return box is not None and overlap(box, truth) > 0.6


def test_a_jerk_of_the_camera_past_the_search_crop_is_followed(tracker):
    assert holds(tracker, *scene(6, [(136, 150, RED)], camera_px=(-62, 20)))


def test_a_passing_look_alike_is_not_followed(tracker):
    for index in range(6, 22):
        cars = [(100 + 6 * index, 150, RED), (270 - 6 * index, 170, BLUE)]
        assert holds(tracker, *scene(index, cars))


def test_a_hidden_target_is_lost_teaches_nothing_and_is_met_on_its_course(tracker, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Looks, "learn", lambda *_: pytest.fail("learned from a hidden frame"))
        hidden = [tracker.step(scene(i, [], camera_px=(2 * i, 0))[0]) for i in range(6, 26)]
    assert {(target.box, target.loss) for target in hidden} == {(None, Loss.NOT_SEEN)}
    assert holds(tracker, *scene(26, [(256, 150, RED)], camera_px=(52, 0)))


def test_another_car_is_not_taken_and_the_target_is_found_across_the_frame(tracker):
    for index in range(6, 10):
        tracker.step(scene(index, [])[0])
    for index in range(10, 18):
        assert tracker.step(scene(index, [(100 + 6 * index, 150, BLUE)])[0]).box is None
    assert [holds(tracker, *scene(index, [(410, 30, RED)])) for index in range(18, 26)][-1]


def test_bare_ground_where_the_target_should_be_gets_no_box(tracker):
    assert tracker.step(scene(6, [])[0]).loss is Loss.NOT_SEEN
    assert holds(tracker, *drive(8)[7])


def test_a_target_that_fades_into_the_ground_is_lost_and_not_replaced_by_it(tracker):
    for index in range(6, 24):
        frame, truth = scene(index, [(130, 150, RED)])
        shown = max(0, 1 - (index - 5) / 10)
        bgr = cv2.addWeighted(frame.bgr, shown, scene(index, [])[0].bgr, 1 - shown, 0)
        target = tracker.step(replace(frame, bgr=bgr))
        assert shown or target.box is None
    assert holds(tracker, scene(24, [(130, 150, RED)])[0], truth)


@pytest.mark.parametrize("stretch", [(1, 1), (1.15, 1), (1, 1.15), (0.87, 0.87)])
def test_the_gauge_measures_a_stretch_and_ignores_a_shift(network, stretch):
    ((frame, box),) = drive(1)
    place = box.centre_px, box.size_px
    gauge = Gauge(network.view(frame.bgr, *place), *place)
    warp = np.column_stack([np.diag(stretch), (box.centre_px - 0.5) * (1 - np.array(stretch))])
    warp[:, 2] += 2, -1
    moved = cv2.warpAffine(frame.bgr, warp, (480, 320))
    growth = gauge.growth(network.view(moved, *place), *place)
    assert growth == pytest.approx(np.log(stretch), abs=0.07)


def test_a_target_that_leaves_the_image_is_lost(network):
    tracker = Tracker(network)
    frames = [scene(index, [(400 + 8 * index, 150, RED)]) for index in range(18)]
    tracker.mark(*frames[0])
    boxes = [tracker.step(frame).box for frame, _ in frames[1:]]
    assert all(boxes[:5])
    assert not any(boxes[11:])  # frame 10 is the first without it
    assert all(box.x + box.w <= 480 + 1e-9 for box in boxes if box)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box(10, 10, 0, 20), "4 px a side"),
        (Box(10, 10, -20, 20), "4 px a side"),
        (Box(np.nan, 10, 20, 20), "finite"),
        (Box(478, 10, 20, 20), "outside the 480 x 320 image"),
    ],
)
def test_a_bad_box_is_refused_and_the_track_goes_on(tracker, box, cause):
    frame, truth = drive(7)[6]
    with pytest.raises(InputError, match=cause):
        tracker.mark(frame, box)
    assert holds(tracker, frame, truth)


@pytest.mark.parametrize(
    ("change", "loss", "ends"),
    [
        ({"bgr": None}, Loss.UNREADABLE_FRAME, False),
        ({"time_s": 0.4}, Loss.OUT_OF_ORDER, False),
        ({"bgr": np.zeros((32, 48, 3), np.uint8)}, Loss.IMAGE_SIZE_CHANGED, True),
        ({"time_s": -5.0}, Loss.CLOCK_JUMPED, True),
        ({"time_s": 60.0}, Loss.CLOCK_JUMPED, True),
    ],
)
def test_a_bad_frame_has_a_reason(tracker, change, loss, ends):
    frame, truth = drive(7)[6]
    assert tracker.step(replace(frame, **change)).loss is loss
    assert tracker.step(frame).loss is (loss if ends else None)
    tracker.clear()
    assert tracker.step(frame).loss is Loss.NOT_MARKED
    assert tracker.mark(frame, truth).box == truth


@pytest.mark.parametrize("shape", [(4, 4), (5, 900), (320, 480)])
def test_noise_of_any_size_with_no_clock_gets_an_answer(network, shape):
    tracker, rng = Tracker(network), np.random.default_rng(0)
    tracker.mark(Frame(rng.integers(0, 255, (*shape, 3), np.uint8)), Box(-5, -5, 2000, 2000))
    for _ in range(5):
        target = tracker.step(Frame(np.zeros((*shape, 3), np.uint8)))
        assert 0 <= target.score <= 1
        assert target.box is None or np.isfinite(target.box).all()


def test_a_real_sequence_that_was_not_trained_on(network, data):
    (sequence,) = find_sequences([data / "tracks/test/MountainBike6"])
    tracker, frames = Tracker(network), (Frame(*each) for each in sequence.frames())
    found = [tracker.mark(next(frames), Box(*sequence.boxes[0])).box]
    found += [tracker.step(frame).box or [np.nan] * 4 for frame in frames]
    score = TrackScore.of(np.array(found), sequence.boxes)
    assert score.auc > 0.5
    assert score.precision > 0.9
