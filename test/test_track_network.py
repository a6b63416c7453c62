"""The tracker's network in torch, on the runners, in its files and in training."""

import os
from copy import deepcopy
from itertools import count
from types import SimpleNamespace

import fake_tensorrt
import numpy as np
import pytest
import torch
from nets_support import relative_error
from safetensors.torch import load_file, save_file
from track_support import drive, write_sequence

from uav_vloc.cli.main import main
from uav_vloc.errors import InputError
from uav_vloc.nets.anchors import FILTER_CHANNELS
from uav_vloc.nets.backbones import imagenet_backbone
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.nets.siamese import correlate
from uav_vloc.nets.siamese_files import read_weights, untrained, write_weights
from uav_vloc.nets.tracker_graphs import tracker_graphs, weights_path
from uav_vloc.nets.weights import SHIPPED
from uav_vloc.recordings.sequences import find_sequences
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import crop, overlap
from uav_vloc.track.network import Network
from uav_vloc.track.published import PublishedTracker
from uav_vloc.train import loop
from uav_vloc.train import tracker as training
from uav_vloc.train.stock import take_stock

SETTINGS = Settings(runner="cpu", threads=1)


@pytest.fixture(scope="module")
def light():
    return read_weights(weights_path("light"), SETTINGS)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return write_sequence(tmp_path_factory.mktemp("tracks") / "drive", drive(4))


def test_each_channel_is_correlated_with_its_own_template():
    kernel, search = torch.randn(2, 3, 3, 3), torch.randn(2, 3, 6, 5)
    expected = (kernel * search[:, :, 1:4, 2:5]).mean((2, 3))
    assert torch.allclose(correlate(kernel, search)[:, :, 2, 3], expected, atol=1e-6)


@pytest.mark.parametrize("runner", ["cpu", fake_tensorrt.VERSIONS[0], fake_tensorrt.VERSIONS[-1]])
def test_the_shipped_graphs_give_torchs_values(light, runner, monkeypatch, tmp_path):
    if runner == "cpu":
        graphs = tracker_graphs("light", SETTINGS)
        network = Network(light.layout, *(CpuRunner(graph, 1, exact=True) for graph in graphs))
    else:
        monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path))
        machine = fake_tensorrt.install(monkeypatch, runner)
        network = Network.open("light", Settings(runner="tensorrt"))
    (first, box), _, (later, _) = drive(3)
    views = [network.view(frame.bgr, box.centre_px, box.size_px) for frame in (first, later)]
    found = network.propose(network.template(views[0], box.centre_px), views[1])

    crops = [crop(f.bgr, box.centre_px, views[0].step_px, 145)[..., ::-1] for f in (first, later)]
    with torch.no_grad():
        cells = light.embed(torch.tensor(np.stack(crops)).permute(0, 3, 1, 2).float())
        cells = cells[:, :-FILTER_CHANNELS]
        chances = light.heads(cells[:1, :, 7:12, 7:12], cells[1:])[0, :5].sigmoid()
    error = 1e-3 if runner == "cpu" else 0.05
    assert relative_error(views[1].for_heads, cells[1].numpy()) < error
    assert relative_error(found.chances, chances.numpy()) < error
    assert runner == "cpu" or machine.faults == []


def test_the_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.glob("tracker_*")) < 20e6


def test_unusable_weights_are_refused(tmp_path):
    path = tmp_path / "mine.safetensors"
    with pytest.raises(InputError, match="no such file"):
        Network.open(str(path), SETTINGS)
    path.write_text("not weights")
    with pytest.raises(InputError, match="does not hold weights"):
        Network.open(str(path), SETTINGS)
    tensors = load_file(weights_path("light"))
    tensors["heads.fusion"][0, 0] = torch.nan
    save_file(tensors, path, {"backbone": "light"})
    with pytest.raises(InputError, match="finite weights for each layer"):
        Network.open(str(path), SETTINGS)


def test_a_backbone_that_is_not_the_published_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path))
    offline = Settings(weights_dir=str(tmp_path))
    with pytest.raises(InputError, match=r"resnet50\.tv_in1k\.safetensors: no such file"):
        imagenet_backbone("resnet50", offline)
    (tmp_path / "resnet50.tv_in1k.safetensors").write_text("other")
    with pytest.raises(InputError, match="SHA-256"):
        imagenet_backbone("resnet50", offline)


def test_resnet50_is_fetched_and_runs_under_heads_that_are_saved_without_it(tmp_path):
    try:
        model = untrained("resnet50", SETTINGS).eval()
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    write_weights(model, path := tmp_path / "heads.safetensors")
    assert path.stat().st_size < 10e6
    ((frame, box),) = drive(1)
    network = Network.open(str(path), SETTINGS)
    view = network.view(frame.bgr, box.centre_px, box.size_px)
    rgb = crop(frame.bgr, box.centre_px, view.step_px, 255)[None, ..., ::-1].copy()
    with torch.no_grad():
        cells = model.embed(torch.tensor(rgb).permute(0, 3, 1, 2).float())[:, :-FILTER_CHANNELS]
        chances = model.heads(cells[..., 13:20, 13:20], cells)[0, :5].sigmoid()
    assert relative_error(view.for_heads, cells[0].numpy()) < 0.05  # it may be in bfloat16
    found = network.propose(network.template(view, box.centre_px), view)
    assert relative_error(found.chances, chances.numpy()) < 0.01


def test_an_interrupted_training_goes_on_from_its_checkpoint(
    labelled, light, tmp_path, monkeypatch
):
    stock = take_stock(find_sequences([labelled]), [])
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 2)
    drawn, draw = [], training._draw
    monkeypatch.setattr(training, "_draw", lambda *given: drawn.append(given[-1]) or draw(*given))

    def trained(steps):
        model = read_weights(weights_path("light"), SETTINGS)
        return training.train_tracker(model, stock, steps, 2, tmp_path / "c").heads.fusion

    first = trained(2)
    assert not torch.equal(first, light.heads.fusion)
    assert torch.equal(trained(2), first)
    assert not torch.equal(trained(3), first)
    assert drawn == [0, 1, 2]


@pytest.mark.parametrize(("side_px", "middle_px"), [(145, 72), (255, 128)])
def test_a_mirrored_pair_keeps_its_box_on_its_target(side_px, middle_px):
    images = torch.zeros(2, side_px, side_px, 3)
    images[0, middle_px, middle_px] = images[1, middle_px + 3, middle_px + 20] = 1
    batch = [images, torch.tensor([[20.0, 3, 9, 7]]), torch.tensor([True])]
    ((images, boxes_px, _),) = training._echoed([batch], torch.device("cpu"))
    found_px = images[..., 0].nonzero()[:, [2, 1]] - middle_px
    assert found_px.tolist() == [[0, 0], [0, 0], [20, 3], [-20, 3]]
    assert boxes_px.tolist() == [[20, 3, 9, 7], [-20, 3, 9, 7]]


def test_training_stops_when_its_time_is_up(labelled, light, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=count(0, 40).__next__))
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 1)
    stock = take_stock(find_sequences([labelled]), [])
    training.train_tracker(deepcopy(light), stock, 1000, 2, tmp_path / "c", most_s=60)
    assert torch.load(tmp_path / "c")[0] == 1


def test_train_writes_weights_that_track(labelled, light, tmp_path):
    out = tmp_path / "mine.safetensors"
    options = ["--from", "light", "--steps", "1", "--pairs", "4", "--out", str(out)]
    with pytest.raises(SystemExit, match="0"):
        main(["train", "tracker", str(labelled), *options])
    name = "heads.stages.0.boxes.6.bias"
    assert 0 < (load_file(out)[name] - light.state_dict()[name]).abs().max() < 1e-3
    (first, box), *_, (later, truth) = drive(4)
    tracker = PublishedTracker(Network.open(str(out), SETTINGS), first.bgr, box)
    assert overlap(tracker.step(later.bgr), truth) > 0.6
