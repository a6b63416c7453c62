import numpy as np
import pytest
import torch

from uav_vloc.matching.detail import detail, whitened
from uav_vloc.train import loss

CELLS = np.random.default_rng(0).standard_normal((20, 24, 8)).astype(np.float32)
VALID = np.add.outer(np.arange(20), np.arange(24)) > 12


def test_detail_ignores_what_all_cells_share_even_at_a_rim():
    mask = VALID[..., None]
    assert detail((CELLS + 3) * mask) == pytest.approx(detail(CELLS * mask), abs=1e-4)
    assert not detail(CELLS * mask)[~VALID].any()


def test_training_sees_the_detail_that_the_localiser_does():
    trained = loss.detail(
        torch.from_numpy(CELLS).permute(2, 0, 1)[None], torch.from_numpy(VALID)[None, None].float()
    )
    expected = detail(CELLS * VALID[..., None])
    assert trained[0].permute(1, 2, 0).numpy() == pytest.approx(expected, abs=1e-5)


def test_whitening_takes_the_lead_from_a_loud_channel():
    loud = CELLS * np.array([4, 1, 1, 1, 1, 1, 1, 1], np.float32)
    even, _ = whitened(loud, loud)
    assert (loud**2).sum((0, 1)).max() / (loud**2).sum() > 0.6
    assert (even**2).sum((0, 1)).max() / (even**2).sum() < 0.2
