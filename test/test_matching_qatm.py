"""QATM, its window scores and its layer choice, each against a direct evaluation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from uav_vloc.matching import qatm
from uav_vloc.matching.template import correlation_heat, qatm_heat, standardised, summit_xy
from uav_vloc.nets.layers import CONV3_3, layer_for_template, receptive_field_px, stride_px

seeds = st.integers(0, 2**32 - 1)


def unit_cells(seed, *shape):
    cells = np.random.default_rng(seed).standard_normal(shape)
    return (cells / np.linalg.norm(cells, axis=-1, keepdims=True)).astype(np.float32)


def direct_log_quality(template, image, beta):
    scores = beta * template.astype(float) @ image.astype(float).T
    return log_softmax(scores, 0) + log_softmax(scores, 1)


def each_window(image, height, width, score):
    rows, columns = range(image.shape[0] - height + 1), range(image.shape[1] - width + 1)
    return np.array([[score(image[y : y + height, x : x + width]) for x in columns] for y in rows])


def test_quality_of_a_case_worked_by_hand():
    # With beta = ln 3, a pair of equal cells weighs 3 and any other pair 1.
    template, image = np.eye(2), np.eye(2)[[0, 1, 1]]
    quality = np.exp(qatm.best_log_quality(template, image, np.log(3)))
    assert quality == pytest.approx([3 / 4 * 3 / 5, 3 / 4 * 3 / 7, 3 / 4 * 3 / 7], rel=1e-5)


@given(seeds, st.integers(1, 40), st.integers(1, 90), st.integers(1, 100), st.floats(0, 200))
def test_any_block_size_gives_the_formula(seed, count, image_count, block_rows, beta):
    template, image = unit_cells(seed, count, 8), unit_cells(seed + 1, image_count, 8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(qatm, "_BLOCK_PAIRS", 1)
        patch.setattr(qatm, "_FEWEST_BLOCK_ROWS", block_rows)
        best = qatm.best_log_quality(template, image, beta)
    assert best == pytest.approx(direct_log_quality(template, image, beta).max(0), abs=1e-4)


@pytest.mark.parametrize("count, image_count", [(1, 1), (5, 1), (1, 5), (300, 1000), (1100, 257)])
def test_mutual_matches_are_those_of_the_formula(count, image_count):
    template, image = unit_cells(0, count, 16), unit_cells(1, image_count, 16)
    direct = direct_log_quality(template, image, qatm.BETA)
    expected = [(a, b) for a, b in enumerate(direct.argmax(1)) if direct[:, b].argmax() == a]
    template_index, image_index, log_quality = qatm.mutual_matches(template, image)
    assert list(zip(template_index, image_index, strict=True)) == expected
    assert log_quality == pytest.approx(direct[template_index, image_index], abs=1e-4)


def test_a_repeated_cell_is_matched_once_at_a_share_of_the_quality():
    template_index, image_index, log_quality = qatm.mutual_matches(
        np.eye(2), np.eye(2)[[1, 0, 1, 1]]
    )
    assert (template_index.tolist(), image_index.tolist()) == ([0, 1], [1, 0])
    assert np.exp(log_quality) == pytest.approx([1, 1 / 3], rel=1e-4)


@pytest.mark.parametrize("beta", [25, 59, 61, 590])
def test_opposite_cells_neither_underflow_nor_overflow(beta):
    template = np.array([[1, 0], [1, 0]], np.float32)
    image = np.array([[1, 0], [-1, 0]], np.float32)
    with np.errstate(all="raise"):
        best = qatm.best_log_quality(template, image, beta)
    assert best == pytest.approx([-np.log(2), -np.log(2) - 2 * beta], abs=1e-3)


@pytest.mark.parametrize("value", [100.0, np.nan])
def test_cells_that_are_not_normalised_are_refused(value):
    with pytest.raises(ValueError, match="normalise the cells"):
        qatm.best_log_quality(np.full((2, 3), value), np.ones((4, 3)))


@pytest.mark.parametrize("count, image_count", [(0, 3), (3, 0), (0, 0)])
def test_no_cells_give_no_matches(count, image_count):
    template, image = unit_cells(0, count, 4), unit_cells(1, image_count, 4)
    assert [len(part) for part in qatm.mutual_matches(template, image)] == [0, 0, 0]
    assert qatm.best_log_quality(template, image).tolist() == [-np.inf] * image_count


@given(seeds, st.integers(1, 6), st.integers(1, 6), st.integers(0, 9), st.integers(0, 9))
def test_window_scores_are_those_of_the_formulas(seed, height, width, more_rows, more_columns):
    template = unit_cells(seed, height, width, 21)
    image = unit_cells(seed + 1, height + more_rows, width + more_columns, 21)
    scores = 25 * np.einsum("ijc,yxc->ijyx", template, image, dtype=float)
    best = (softmax(scores, (0, 1)) * softmax(scores, (2, 3))).max((0, 1))
    expected = each_window(best, height, width, np.sum)
    assert qatm_heat(template, image) == pytest.approx(expected, rel=1e-4, abs=1e-12)
    expected = each_window(image, height, width, lambda cells: (cells * template).sum(2).mean())
    assert correlation_heat(template, image) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("overwrite", [False, True])
def test_channels_are_standardised_over_both_images(overwrite):
    gain = np.array([1, 50, 0.1, 0], np.float32)  # the last never fires
    template, image = (unit_cells(0, 2, 3, 4) + 2) * gain, (unit_cells(1, 5, 4, 4) + 1) * gain
    joined = np.concatenate([template.reshape(-1, 4), image.reshape(-1, 4)])
    expected = (joined - joined.mean(0)) / (joined.std(0) + 1e-12)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    results = standardised(template, image, overwrite=overwrite)
    assert np.concatenate([r.reshape(-1, 4) for r in results]) == pytest.approx(expected, abs=1e-5)
    assert np.shares_memory(results[1], image) == overwrite


@given(st.floats(0.6, 5.4), st.floats(0.6, 3.4))
def test_the_summit_lies_between_cells(x, y):
    rows, columns = np.mgrid[:5, :7]
    assert summit_xy(-((columns - x) ** 2) - 3 * (rows - y) ** 2) == pytest.approx((x, y))


def test_a_summit_on_the_rim_or_on_a_plain_stays_on_its_cell():
    assert summit_xy(np.arange(12.0).reshape(3, 4)) == (3, 2)
    assert summit_xy(np.ones((3, 4))) == (0, 0)


def test_receptive_fields_and_strides_are_vgg16s():
    fields_px = [3, 5, 6, 10, 14, 16, 24, 32, 40, 44, 60, 76, 92, 100, 132, 164, 196, 212]
    assert [receptive_field_px(layer) for layer in range(1, 19)] == fields_px
    assert [stride_px(layer) for layer in (1, 2, 3, 5, 6, 9, 10, 18)] == [1, 1, 2, 2, 4, 4, 8, 32]


@pytest.mark.parametrize(
    "side_px, layer",
    [(1, 1), (13, 1), (14, 2), (75, 8), (76, CONV3_3), (90, CONV3_3), (92, 10), (5000, 15)],
)
def test_the_layer_is_three_below_the_deepest_that_fits(side_px, layer):
    assert layer_for_template(side_px) == layer
