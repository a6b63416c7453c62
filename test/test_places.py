"""The place index, its reductions, its scores, and the trainings that tell places apart."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from uav_vloc.bench.place_cells import PooledCells
from uav_vloc.bench.place_score import average_precision, ranks_of
from uav_vloc.cli.main import main
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.maps.places import PlaceIndex
from uav_vloc.matching.reduction import REDUCTIONS, fit_reduction
from uav_vloc.nets import imagenet, place_net
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.layers import VGG16
from uav_vloc.nets.place_describer import PlaceDescriber
from uav_vloc.nets.vgg import Vgg
from uav_vloc.settings import Settings
from uav_vloc.train import instance

_noise = np.random.default_rng(0).integers(0, 256, (8, 10, 3), np.uint8)
GROUND = cv2.resize(_noise, (300, 240), interpolation=cv2.INTER_CUBIC)
PIXELS = PixelGrid(1000.0, 500.0, 2.0)


def first_component(samples):
    centred = samples - samples.mean(0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][0]


def segments(samples, length):
    return [first_component(samples[:, i : i + length]) for i in range(0, 47, length)]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_give_the_cosines_of_pca_done_step_by_step(name, monkeypatch):
    monkeypatch.setattr("uav_vloc.matching.reduction.KEPT", 6)
    rng = np.random.default_rng(0)
    samples = rng.standard_normal((60, 47)) @ rng.standard_normal((47, 47)) + 3
    expected = {
        "segmented": np.transpose(segments(samples, 20)),
        "combined": np.transpose([s for n in (3, 4, 5) for s in segments(samples, n)]),
    }.get(name, samples - samples.mean(0))
    if name in ("plain", "combined"):
        expected = expected @ np.linalg.svd(expected)[2][:6].T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    reduced = fit_reduction(name, samples)(samples)
    assert reduced.shape == expected.shape
    np.testing.assert_allclose(reduced @ reduced.T, expected @ expected.T, atol=1e-3)


def test_average_precision_is_by_trapezoids_and_ties_count_against_it():
    right = np.array([True, False, True, False])
    assert ranks_of(np.array([9, 5, 5, 0]), right).tolist() == [0, 2]
    assert average_precision(np.array([0, 2])) == pytest.approx((1 + (1 / 2 + 2 / 3) / 2) / 2)
    assert average_precision(np.array([3])) == 1 / 8


class Thumbnails:
    """In place of the network."""

    pictures = 0

    def __call__(self, images):
        self.pictures += len(images)
        return images[:, :, 8::16, 8::16].reshape(len(images), -1, 1, 1)


def built_map(bgr):
    bgra = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)
    bgra[:96, :96] = 0
    return BuiltMap(LocalGrid(0, 0), (Level(PIXELS, bgra, None, None),), None, "")


def test_the_index_ranks_places_and_is_described_once_for_each_map(tmp_path, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path))
    runner = Thumbnails()

    def described(bgr, identity="first"):
        runner.pictures = 0
        index = PlaceIndex.open(built_map(bgr), 0, PlaceDescriber(runner, 96, identity))
        return runner.pictures, index

    assert described(GROUND)[0] == 4 * 6 - 1  # one lies wholly in the hole
    count, index = described(GROUND)
    assert count == 0
    view = GROUND[144 - 50 + 2 : 144 + 50 + 2, 192 - 70 - 3 : 192 + 70 - 3]
    assert index.rank(view, 3)[0].tolist() == [1000 + 2 * 192, 500 - 2 * 144]
    assert len(index.rank(view[:40, :50], 100)) == 23
    next(tmp_path.glob("places/*")).write_bytes(b"damaged")
    assert described(GROUND)[0] == described(~GROUND)[0] == described(GROUND, "other")[0] == 23


@pytest.mark.parametrize("pool", [2, 4])
def test_pooled_cells_score_the_place_under_the_views_middle(pool):
    cells = np.random.default_rng(0).standard_normal((60, 72, 8))
    middles_px = np.array([(x, y) for x in (48, 96, 144, 192) for y in (48, 96, 144)]) - 0.5
    level = Level(PIXELS, None, cells, None)
    pooled = PooledCells(level, PIXELS.to_east_north_m(middles_px), pool)
    assert middles_px[pooled.scores(cells[12:36, 20:52]).argmax()].tolist() == [143.5, 95.5]


def test_the_instance_loss_is_learned_and_an_interrupted_run_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(instance.loop, "CHECKPOINT_STEPS", 70)
    monkeypatch.setattr(torch.cuda, "is_available", bool)
    rng = np.random.default_rng(0)
    places = np.arange(128) % 2
    views = rng.standard_normal((128, 4), np.float32)
    views[:, 0] = 2 * places - 1  # the rest is what differs between views of one place

    def trained():
        torch.manual_seed(0)
        layer = torch.nn.Linear(4, 16)
        inputs = lambda chosen, _: views[chosen]  # noqa: E731
        instance.train_by_place({layer: 0.3}, 16, inputs, places, 20, tmp_path / "checkpoint")
        return layer.weight.detach()

    whole, resumed = trained(), trained()
    assert whole[:, 0].norm() > 1.5 * whole[:, 1:].norm(dim=0).max()
    torch.testing.assert_close(resumed, whole)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs beside `layout`, which has three places: the output, or the one line of error."""
    monkeypatch.chdir(tmp_path)
    for view in ("train/drone", "train/satellite", "test/query_drone", "test/gallery_satellite"):
        for place in range(3):
            (folder := tmp_path / "layout" / view / f"{place:04}").mkdir(parents=True)
            picture = GROUND[2 * ("drone" in view) :, 100 * place :][:100, :100]
            cv2.imwrite(str(folder / "image-01.jpeg"), picture)

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main([*arguments.split(), "--runner", "cpu"])
        out, err = capfd.readouterr()
        return err.splitlines()[-1] if stop.value.code else out

    return run


@pytest.fixture
def small_trunk(monkeypatch, tmp_path):
    """In place of ResNet-50, which takes seconds to export."""

    def trunk():
        torch.manual_seed(0)
        return torch.nn.Sequential(torch.nn.Conv2d(3, 2048, 8, 8), torch.nn.AdaptiveAvgPool2d(1))

    save_file(trunk().state_dict(), tmp_path / "trunk.safetensors")
    monkeypatch.setattr(place_net, "PooledResNet", trunk)
    monkeypatch.setattr(place_net, "imagenet_backbone", lambda *_: tmp_path / "trunk.safetensors")


@pytest.mark.parametrize("part", ["head", "whole"])
def test_weights_trained_on_a_layout_are_scored_on_it(command, small_trunk, part):
    assert not command(f"train places layout --out mine.safetensors --{part} --epochs 2 --side 32")
    assert ("trunk.0.weight" in load_file("mine.safetensors")) == (part == "whole")
    found = json.loads(command("bench --retrieval layout --network mine.safetensors --json"))
    assert list(found) == list(REDUCTIONS)
    assert [found["plain"][name] for name in ("queries", "places", "ap")] == [3, 3, 1.0]


def test_the_published_recipe_gives_an_extractor(command, monkeypatch):
    vgg = Vgg(VGG16[:10])
    before = vgg.features[0].weight.detach().clone()
    monkeypatch.setattr(imagenet, "imagenet_vgg", lambda *_: vgg)
    assert not command("train features layout --recipe places --out mine.onnx --epochs 1 --side 32")
    assert not torch.equal(vgg.features[0].weight, before)
    extractor = Extractor.open(Settings(features="mine.onnx", runner="cpu"))
    assert extractor.embed(GROUND[:32, :48], np.ones((32, 48), bool)).shape == (8, 12, 32)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("train features layout/train --recipe places --out a.onnx", "has no train/drone/PLACE"),
        ("train features layout --recipe places --out a.onnx --steps 3", "--steps does not apply"),
        ("train places layout layout --out a.safetensors", "name one folder"),
        ("train places broken --out a.safetensors", "image-01.jpeg: is unreadable"),
        ("bench --retrieval broken", "query_drone/0001: has no pictures in test/gallery"),
        ("bench --retrieval layout --network trunk.safetensors", "is not a file that `uav-vloc"),
        ("bench --retrieval layout --network odd.safetensors", "does not hold finite weights"),
        ("bench --retrieval layout --height 5", "--height does not apply"),
        ("bench --retrieval layout --tracks", "--retrieval does not apply to --tracks"),
        ("bench --retrieval layout/test", "give a folder in University-1652's layout"),
    ],
)
def test_bad_input_is_named(command, small_trunk, tmp_path, arguments, message):
    shutil.copytree("layout", "broken")
    shutil.rmtree("broken/test/gallery_satellite/0001")
    (tmp_path / "broken/train/drone/0002/image-01.jpeg").write_text("text")
    save_file({"head.0.weight": torch.zeros(1)}, "odd.safetensors", {"side_px": "96"})
    assert message in command(arguments)
    assert not list(tmp_path.glob("*a.*"))


def test_the_shipped_index_finds_real_places_in_another_year(command, data, tmp_path):
    for place, path in enumerate(sorted((data / "naip" / "test").glob("*_2016_*.tif"))[:16]):
        for view, year in (("gallery_satellite", "2016"), ("query_drone", "2020")):
            (folder := tmp_path / "naip" / "test" / view / f"{place:04}").mkdir(parents=True)
            bgr = cv2.imread(str(path.with_name(path.name.replace("2016", year))))
            cv2.imwrite(str(folder / "1.png"), bgr[80:176, 80:176])  # at the scale it learned
    found = json.loads(command("bench --retrieval naip --json"))
    assert found["plain"]["places"] == 16
    assert found["plain"]["recall_at_1"] >= 0.5


def test_the_maps_own_cells_rank_a_rendered_view_first(command, small_trunk, data):
    command("train places layout --out mine.safetensors --head --epochs 1 --side 32")
    rasters = sorted((data / "naip" / "test").glob("*_2016_*.tif"))[:2]
    both = " ".join(f"{p} {p.with_name(p.name.replace('2016', '2020'))}" for p in rasters)
    arguments = f"bench --retrieval {both} --frames 4 --network mine.safetensors --json"
    found = json.loads(command(arguments))
    assert list(found) == [*REDUCTIONS, "cells 2 x 2", "cells 4 x 4"]
    assert found["cells 2 x 2"]["recall_at_1"] == 1
