"""A survey's learned features, with weights made here, and the bench that compares them."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("kornia")

import torch
from kornia.feature import KeyNet
from survey_support import fly, level_ground

from uav_vloc.cli.bench_survey import surveys
from uav_vloc.cli.train_hardnet import hardnet
from uav_vloc.errors import InputError
from uav_vloc.settings import Settings
from uav_vloc.survey.features import extractor
from uav_vloc.survey.matches import mutual_matches
from uav_vloc.survey.options import Options
from uav_vloc.train.hardnet import hardest_negative_loss


def keynet_weights():
    """Not the published ones: these smooth Key.Net's second derivatives into a blob detector."""
    network = KeyNet(pretrained=False).requires_grad_(False)
    taps = torch.from_numpy(cv2.getGaussianKernel(5, 1.0)).float()
    convolutions = [each for each in network.modules() if isinstance(each, torch.nn.Conv2d)]
    for convolution, inputs in zip(convolutions, ([7, 8], [0], [0], [0]), strict=True):
        convolution.bias.zero_()
        convolution.weight.zero_()[0, inputs] = taps @ taps.T
    return network.state_dict()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A strip of photos, and each network's weights."""
    folder, ground = tmp_path_factory.mktemp("learned"), level_ground()
    photos = fly(ground, folder / "photos", [0])
    weights = {"hardnet": folder / "hardnet.safetensors", "keynet": folder / "keynet.pth"}
    arguments = (photos, "--out", weights["hardnet"], "--steps", 25, "--pairs", 6)
    hardnet.main(list(map(str, arguments)), standalone_mode=False)
    torch.save({"state_dict": keynet_weights()}, weights["keynet"])
    return photos, weights


@pytest.mark.parametrize("name", ["hardnet", "keynet"])
def test_features_follow_a_turned_photo(made, name):
    photos, weights = made
    extract = extractor(Options(features=name, weights=weights[name]))
    grey = cv2.imread(str(photos / "0.jpg"), cv2.IMREAD_GRAYSCALE)[:200, :200]
    turn = cv2.getRotationMatrix2D((100, 100), 70, 1)
    (a_px, a), (b_px, b) = extract(grey, 150), extract(cv2.warpAffine(grey, turn, (200, 200)), 150)
    in_a, in_b = mutual_matches(a, b).T
    misses_px = np.linalg.norm(a_px[in_a] @ turn[:, :2].T + turn[:, 2] - b_px[in_b], axis=1)
    assert (misses_px < 2).sum() >= 15
    assert np.median(misses_px) < 1.5
    assert extract(np.zeros((100, 100), np.uint8), 50)[1].shape[1] == 128


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_weights_run_no_code_and_must_fit(made, tmp_path):
    torch.save(_Trap(tmp_path / "ran"), tmp_path / "trap.pth")
    for weights in (tmp_path / "trap.pth", made[1]["keynet"], made[0] / "0.jpg"):
        with pytest.raises(InputError, match="does not hold the weights of kornia's HardNet"):
            extractor(Options(features="hardnet", weights=weights))
    assert not (tmp_path / "ran").exists()


def test_the_loss_takes_the_nearest_wrong_patch():
    x, y = torch.eye(2)
    pairs = torch.stack([torch.stack([x, x]), torch.stack([y, -x])])
    # Both pairs have a wrong patch at sqrt(2); the first's own is at 0, the second's at sqrt(2).
    assert hardest_negative_loss(pairs).item() == pytest.approx((0 + 1) / 2, abs=1e-3)


def test_bench_compares_features_and_plain_pycolmap(made):
    photos, weights = made
    figures, table = surveys((photos,), Settings(threads=1), weights["hardnet"], None, 400, 400, ())
    assert "reprojection error" in table
    assert list(figures) == ["rootsift", "hardnet", "pycolmap"]
    for name in ("rootsift", "hardnet"):
        assert figures[name]["registered"] == 4
        assert figures[name]["inlier_ratio"] > 0.8
        assert figures[name]["reprojection_px"] < 1
    assert figures["pycolmap"]["images"] == 4
