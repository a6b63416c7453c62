import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.matching.correlation import Correlator, block_scores, crop, pooled, shifted_scores

IMAGE = np.random.default_rng(0).standard_normal((300, 230, 8)).astype(np.float16)
CORRELATOR = Correlator(pooled(IMAGE))


@given(st.integers(-2, 53), st.integers(-2, 70), st.integers(7, 14), st.integers(7, 14))
def test_finds_a_crop_anywhere_across_tiles_and_over_the_rim(x, y, width, height):
    x, y = min(x, 57 - width // 2 - 1), min(y, 75 - height // 2 - 1)
    template = crop(IMAGE, 4 * x, 4 * y, 4 * width, 4 * height)
    best = CORRELATOR.peaks([template], 3, 1 << 30)[0]
    means = template.reshape(height, 4, width, 4, -1).mean((1, 3))
    assert (best.x, best.y) == (4 * x, 4 * y)
    assert best.score == pytest.approx(16 * (means**2).sum(), rel=1e-3)


def test_gives_the_same_peaks_when_it_may_keep_no_spectra():
    templates = [crop(IMAGE, 40, 200, 20, 30), crop(IMAGE, 100, 10, 56, 56)]
    frugal = Correlator(pooled(IMAGE))
    assert frugal.peaks(templates, 4, 0) == CORRELATOR.peaks(templates, 4, 1 << 30)
    assert frugal.kept_bytes == 0


@given(st.integers(-30, 260), st.integers(-30, 330))
def test_crop_is_zero_outside(x, y):
    padded = np.pad(IMAGE, ((50, 50), (50, 50), (0, 0)))
    assert np.array_equal(crop(IMAGE, x, y, 9, 14), padded[y + 50 : y + 64, x + 50 : x + 59])


def test_shifted_scores_are_the_dot_products():
    template, window = crop(IMAGE, 0, 0, 5, 4), crop(IMAGE, 20, 20, 8, 6)
    expected = [
        [np.vdot(template, window[y : y + 4, x : x + 5]) for x in range(4)] for y in range(3)
    ]
    assert shifted_scores(template, window) == pytest.approx(np.array(expected), abs=1e-4)


def test_block_scores_are_each_blocks_shifted_scores():
    blocks, windows = (np.stack([crop(IMAGE, n, n * n, n, n)] * 3) for n in (4, 10))
    windows[1] = crop(IMAGE, 50, 50, 10, 10)
    expected = np.dstack([shifted_scores(*pair) for pair in zip(blocks, windows, strict=True)])
    assert block_scores(blocks, windows) == pytest.approx(expected, abs=1e-4)
