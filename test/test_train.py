import numpy as np
import pytest
import torch

from uav_vloc.errors import InputError
from uav_vloc.sim.demo import demo_ground
from uav_vloc.train import thin
from uav_vloc.train.augment import MAP_PX, VIEW_PX, Pair
from uav_vloc.train.batches import Kind, batch_of
from uav_vloc.train.loss import batch_loss


@pytest.fixture(scope="module")
def place():
    return [demo_ground(year).bgr[250:400, 200:450].copy() for year in (0, 1)]


def test_the_loss_is_least_where_the_view_truly_lies():
    rng = np.random.default_rng(0)
    maps = rng.standard_normal((2, 3, MAP_PX, MAP_PX), np.float32)
    kinds = [Kind(3, 20, False, 5), Kind(7, 10, True, 20)]

    def cells(images):
        return torch.nn.functional.normalize(torch.nn.functional.pixel_unshuffle(images, 4))

    def loss(claimed_x, claimed_y):
        map_from_view_px = np.array([[1, 0, claimed_x], [0, 1, claimed_y]])
        valid = np.ones((VIEW_PX, VIEW_PX), bool)
        pairs = [
            Pair(m, m[:, 8 : 8 + VIEW_PX, 16 : 16 + VIEW_PX], valid, map_from_view_px) for m in maps
        ]
        return batch_loss(cells, batch_of(pairs, kinds, rng), kinds, torch.tensor([2.0, 2.0]))

    assert loss(16, 8) + 3 < min(loss(8, 16), loss(12, 8), loss(16, 12))


def test_an_interrupted_run_ends_with_the_same_weights(place, tmp_path, monkeypatch):
    monkeypatch.setattr(thin.loop, "CHECKPOINT_STEPS", 3)
    monkeypatch.setattr(torch.cuda, "is_available", bool)  # a GPU's sums vary in their order
    checkpoint = tmp_path / "thin.checkpoint"
    whole, resumed = (thin.train_thin([place], 5, 2, checkpoint).state_dict() for _ in range(2))
    assert torch.load(checkpoint, weights_only=True)[0] == 3
    torch.testing.assert_close(resumed, whole)


def test_another_file_is_not_taken_for_a_checkpoint(place, tmp_path):
    (checkpoint := tmp_path / "thin.checkpoint").write_text("mine")
    with pytest.raises(InputError, match="is not this training's checkpoint"):
        thin.train_thin([place], 2, 2, checkpoint)
    assert checkpoint.read_text() == "mine"
