"""Co-occurrence against its formula, worked out pair by pair."""

import cv2
import numpy as np
import pytest

from uav_vloc.matching import cooccurrence, labels


def direct_affinity(image, count, sigma):
    together, pixels = np.zeros((count, count)), list(np.ndindex(image.shape))
    for p in pixels:
        for q in pixels:
            squared = (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2
            together[image[p], image[q]] += np.exp(-squared / (2 * sigma**2))
    shares = np.array([max(np.sum(image == label), 1) for label in range(count)]) / image.size
    return together / together.sum() / np.outer(shares, shares)


@pytest.mark.parametrize("sigma", [0.4, 1.7, 30.0])
def test_affinity_is_the_sum_over_pairs_of_pixels(sigma):
    image = np.random.default_rng(0).integers(0, 3, (9, 13)) + np.arange(13) // 3
    expected = direct_affinity(image, 8, sigma)
    assert not expected[7].any()
    assert cooccurrence.affinity(image, 8, sigma) == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_a_window_scores_the_log_affinity_of_its_pixels_with_the_templates():
    image = np.random.default_rng(1).integers(0, 6, (11, 14))
    template = image[2:8, 5:9].copy()
    template[0, 0] = 6  # not in the image
    m = direct_affinity(image, 7, cooccurrence.SIGMA_PER_SIDE * 24**0.5) + cooccurrence.FLOOR
    expected = [
        [np.log(m[template, image[y : y + 6, x : x + 4]]).mean() for x in range(11)]
        for y in range(6)
    ]
    heat = cooccurrence.cooccurrence_heat(template, image)
    np.testing.assert_allclose(heat, expected, atol=1e-3)
    assert divmod(heat.argmax(), 11) == (2, 5)


def test_a_label_is_the_nearest_centre_to_the_features_scaled_up():
    rng = np.random.default_rng(2)
    fine, deep, centres = (
        rng.standard_normal(shape, np.float32) for shape in [(6, 10, 2), (3, 5, 4), (7, 6)]
    )
    fused = np.dstack([fine, cv2.resize(deep, (10, 6))])
    expected = np.linalg.norm(fused[:, :, None] - centres, axis=3).argmin(2)
    found = labels._nearest(fine, deep, centres, -(centres**2).sum(1) / 2)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("degrees", [0, 40, 100, 160])
def test_hog_points_across_the_stripes(degrees):
    y, x = np.indices((20, 20), np.float32)
    across = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    assert labels._hog(50 * np.sin(across / 2))[10, 10].argmax() == degrees // 20
