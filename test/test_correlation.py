import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.matching.correlation import Correlator, crop, shifted_products

IMAGE = np.random.default_rng(0).standard_normal((300, 170, 8)).astype(np.float16)
CORRELATOR = Correlator(IMAGE)


@given(st.integers(-4, 78), st.integers(-4, 143), st.integers(8, 14), st.integers(8, 14))
def test_finds_a_crop_anywhere_across_tiles_and_over_the_rim(x, y, width, height):
    template = crop(IMAGE, 2 * x, 2 * y, 2 * width, 2 * height)
    best = CORRELATOR.peaks([template], 3, 1 << 30)[0]
    pooled = template.reshape(height, 2, width, 2, -1).mean((1, 3))
    assert (best.x, best.y) == (2 * x, 2 * y)
    assert best.score == pytest.approx(4 * (pooled**2).sum(), rel=1e-3)


def test_gives_the_same_peaks_when_it_may_keep_no_spectra():
    templates = [crop(IMAGE, 40, 200, 20, 30), crop(IMAGE, 100, 10, 56, 56)]
    frugal = Correlator(IMAGE)
    assert frugal.peaks(templates, 4, 0) == CORRELATOR.peaks(templates, 4, 1 << 30)
    assert frugal.kept_bytes == 0


@given(st.integers(-30, 200), st.integers(-30, 330))
def test_crop_is_zero_outside(x, y):
    padded = np.pad(IMAGE, ((50, 50), (50, 50), (0, 0)))
    assert np.array_equal(crop(IMAGE, x, y, 9, 14), padded[y + 50 : y + 64, x + 50 : x + 59])


def test_shifted_products_are_the_dot_products():
    template, window = crop(IMAGE, 0, 0, 5, 4), crop(IMAGE, 20, 20, 8, 6)
    products = shifted_products(template, window)
    assert products.shape == (3, 4, 4, 5)
    assert products[2, 1, 3, 0] == pytest.approx(template[3, 0] @ window[5, 1], rel=1e-5)
