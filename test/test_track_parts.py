"""Boxes, crops, scores and the layouts of labelled sequences."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.bench.track_score import TrackScore
from uav_vloc.errors import InputError
from uav_vloc.recordings.sequences import find_sequences
from uav_vloc.track.boxes import Box, crop, overlap
from uav_vloc.track.colours import histogram, telling
from uav_vloc.track.motion import CameraMotion, carried

NAN = [np.nan] * 4


def test_overlap_and_clipping():
    assert overlap([0, 0, 4, 2], [[2, 1, 4, 2], [9, 9, 1, 1]]) == pytest.approx([2 / 14, 0])
    assert Box(-2, 5, 6, 10).within(100, 8) == (0, 5, 4, 3)


@given(st.floats(90, 110), st.floats(70, 90), st.floats(0.5, 6))
def test_a_crop_puts_a_blob_where_it_should_be_at_any_step(x, y, step_px):
    image = np.full((700, 700, 3), 110, np.uint8)
    image[70:94, 90:114] = 250  # centred on 102, 82
    image = cv2.GaussianBlur(image, (0, 0), 3)  # samples of a hard edge would alias
    weights = crop(image, np.array([x, y]), step_px, 161)[..., 0] - 110.0
    rows, columns = np.indices(weights.shape)
    found = np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()
    assert found == pytest.approx(80 + np.array([102 - x, 82 - y]) / step_px, abs=0.15)


def test_camera_motion_is_in_the_frames_own_pixels_and_blank_frames_have_none():
    coarse = np.random.default_rng(0).integers(0, 255, (60, 100, 3), np.uint8)
    ground = cv2.resize(coarse, (1400, 840), interpolation=cv2.INTER_CUBIC)
    motion = CameraMotion(ground[:720, :1280])
    homography = motion.step(ground[12:732, 30:1310])
    assert carried(np.array([600.0, 300]), homography) == pytest.approx([570, 288], abs=0.5)
    motion.step(np.zeros((720, 1280, 3), np.uint8))
    assert motion.step(np.zeros((720, 1280, 3), np.uint8)) is None


def test_only_the_targets_rare_colours_tell():
    thumbnail, frame = np.full((17, 17, 3), 120, np.uint8), np.full((90, 90, 3), 120, np.uint8)
    thumbnail[:8] = frame[:3, :3] = 40, 40, 210
    frame[-3:, -3:] = 200, 90, 30
    weights = telling(frame, histogram(thumbnail))
    assert weights[0, 0] > 10 * weights[45, 45] > weights[-1, -1] == 0


def test_a_lost_frame_scores_nothing_and_a_hidden_one_is_counted_apart():
    truth = np.array([[0, 0, 10, 10]] * 4 + [NAN] * 2)
    found = np.array([[0, 0, 10, 10], [0, 0, 10, 5.2], [21, 0, 10, 10], NAN, [0, 0, 1, 1], NAN])
    assert TrackScore.of(found, truth) == pytest.approx(((20 + 11) / 21 / 4, 0.5, 2, 1))


def photos(folder, count):
    folder.mkdir(parents=True)
    for index in range(count):
        cv2.imwrite(str(folder / f"{index + 1:06d}.png"), np.full((8, 8, 3), index, np.uint8))


def test_got10k_layout(tmp_path):
    photos(folder := tmp_path / "train" / "GOT-10k_Train_000001", 3)
    (folder / "groundtruth.txt").write_text("1.0,2.0,3.0,4.0\n2,2,3,4\n3,2,3,4\n")
    (folder / "absence.label").write_text("0\n1\n0\n")
    (sequence,) = find_sequences([tmp_path])
    np.testing.assert_equal(sequence.boxes, [[1, 2, 3, 4], NAN, [3, 2, 3, 4]])
    assert [(bgr[0, 0, 0], time_s) for bgr, time_s in sequence.frames()] == [
        (0, 0),
        (1, 0.1),
        (2, 0.2),
    ]


def test_uav123_layout_with_sequences_that_share_photos(tmp_path):
    photos(tmp_path / "data_seq/UAV123/car1", 5)
    photos(tmp_path / "data_seq/UAV123/car1_s", 1)
    (anno := tmp_path / "anno/UAV123").mkdir(parents=True)
    (anno / "car1_1.txt").write_text("1,1,3,4\nNaN,NaN,NaN,NaN\n1,1,3,4\n")
    (anno / "car1_2.txt").write_text("2,3,3,4\n2,3,3,4\n")
    (anno / "car1_s.txt").write_text("2,3,3,4\n")
    found = {sequence.name: sequence for sequence in find_sequences([tmp_path])}
    firsts = {name: next(each.images([0]))[0, 0, 0] for name, each in found.items()}
    assert firsts == {"car1_1": 0, "car1_2": 3, "car1_s": 0}
    np.testing.assert_equal(found["car1_1"].boxes, [[0, 0, 3, 4], NAN, [0, 0, 3, 4]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("groundtruth.txt", "1,2,3\n", "4 numbers on each line"),
        ("groundtruth.txt", "", "4 numbers on each line"),
        ("boxes.csv", "frame,x,y,w,h\n1,0,0,5,5\n", "numbered from 0"),
        ("notes.txt", "", "holds no labelled sequence"),
    ],
)
def test_bad_labels_are_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        find_sequences([tmp_path])
