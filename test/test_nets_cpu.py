import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch
from nets_support import NETWORKS, by_torch, exported, images, network, relative_error

from uav_vloc.errors import InputError
from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.nets.int8 import quantised
from uav_vloc.nets.layers import VGG16, layer_for_template, receptive_field_px, stride_px
from uav_vloc.nets.runner import open_runner
from uav_vloc.nets.weights import THIN_INT8, descriptor_graph
from uav_vloc.settings import Settings
from uav_vloc.sim.world import draw_world


@pytest.fixture(scope="module")
def thin(tmp_path_factory):
    return exported(network("thin"), tmp_path_factory.mktemp("thin"))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_exported_graph_gives_torchs_values_at_any_shape(name, tmp_path):
    graph = exported(network(name), tmp_path)
    exact, tuned = CpuRunner(graph, 1, exact=True), CpuRunner(graph, 1)
    for shape in [(1, 8, 8), (3, 40, 92), (1, 77, 50)]:
        expected = by_torch(network(name), images(*shape))
        assert relative_error(exact(images(*shape)), expected) < 1e-4
        assert relative_error(tuned(images(*shape)), expected) < 0.1


def test_reduced_precision_keeps_every_cell_of_the_shipped_descriptor():
    grey = np.random.default_rng(0).integers(0, 256, (33, 33, 3)).repeat(4, 0).repeat(4, 1)
    inputs = normalise_contrast(grey, np.ones((132, 132), bool))[None]
    graph = descriptor_graph(Settings())
    difference = CpuRunner(graph, 1)(inputs) - CpuRunner(graph, 1, exact=True)(inputs)
    assert np.linalg.norm(difference, axis=1).max() < 0.03  # a cell is up to 1 long


def test_the_shipped_integer_graph_is_the_shipped_descriptor():
    inputs = normalise_contrast(draw_world(160, seed=0, year=0), np.ones((160, 160), bool))[None]
    exact = CpuRunner(descriptor_graph(Settings()), 1, exact=True)(inputs)
    assert relative_error(CpuRunner(THIN_INT8, 1)(inputs), exact) < 0.1


def test_rounding_to_integers_keeps_a_graphs_output_and_sheds_its_floats(thin, tmp_path):
    samples = images(2, 24, 32)
    (tmp_path / "int8.onnx").write_bytes(quantised(thin, samples))
    assert (tmp_path / "int8.onnx").stat().st_size < 0.3 * thin.stat().st_size
    graph = descriptor_graph(Settings(features=str(tmp_path / "int8.onnx")))
    assert relative_error(CpuRunner(graph, 1)(samples), by_torch(network("thin"), samples)) < 0.1


def test_results_are_the_callers_from_any_thread_and_after_a_large_image(thin):
    run = CpuRunner(thin, 1, exact=True)
    batches = [images(1, 16, 16, seed) for seed in range(12)]
    batches.insert(5, images(1, 520, 512))
    batches.append(images(1, 32, 16)[:, :, ::2])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, batches))
    for inputs, cells in zip(batches, results, strict=True):
        assert relative_error(cells, by_torch(network("thin"), inputs)) < 1e-4
        assert cells.transpose(0, 2, 3, 1).flags.c_contiguous


def test_the_name_gives_precision_and_threads(thin):
    assert CpuRunner(thin, 1, exact=True).name == "cpu (OpenVINO, f32, 1 thread)"
    assert open_runner(thin, Settings(runner="cpu", threads=1)).name.endswith(" 1 thread)")


def test_the_default_descriptor_loads_no_torch_and_no_telemetry(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    program = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import numpy as np
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings
extractor = Extractor.open(Settings(runner="cpu"))
print(extractor.embed(np.zeros((16, 24, 3), np.uint8), np.ones((16, 24), bool)).shape[:2])
print([name for name in ("torch", "huggingface_hub") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(4, 6)\n[]\n", "")


def test_a_users_descriptor_is_taken(thin):
    assert descriptor_graph(Settings(features=str(thin))) == thin


def _fix_size(model):
    for axis, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, (1, 3, 32, 48), strict=True
    ):
        axis.dim_value = size


def _rename_input(model):
    model.graph.input[0].name = model.graph.node[0].input[0] = "x"


def _edited(edit):
    def write(path, thin):
        model = onnx.load(thin)
        edit(model)
        onnx.save(model, path)

    return write


def _split(path, thin):
    onnx.save(onnx.load(thin), path, save_as_external_data=True, location="weights.bin")


def _huge(path, thin):
    path.touch()
    os.truncate(path, 300_000_000)


def _other(make_model):
    return lambda path, thin: exported(make_model(), path.parent)


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda path, thin: None, "no such file"),
        (lambda path, thin: path.mkdir(), "no such file"),
        (lambda path, thin: path.touch(), "is not an ONNX graph"),
        (lambda path, thin: path.write_bytes(thin.read_bytes()[:5000]), "is not an ONNX graph"),
        (lambda path, thin: torch.save({}, path), "is not an ONNX graph"),
        (_huge, "limit of 256 MB"),
        (_split, "in another file"),
        (_edited(_fix_size), "is not a descriptor"),
        (_edited(_rename_input), "is not a descriptor"),
        (_other(lambda: network("plain")), "is not a descriptor"),
        (_other(lambda: network("thin").trunk), "is not a descriptor"),
        (
            _other(lambda: torch.nn.Sequential(network("thin"), torch.nn.Flatten())),
            "is not a usable ONNX graph",
        ),
    ],
)
def test_any_other_file_is_refused_in_one_line(write, reason, thin, tmp_path):
    path = tmp_path / "graph.onnx"
    write(path, thin)
    with pytest.raises(InputError, match=reason) as refusal:
        descriptor_graph(Settings(features=str(path)))
    assert str(refusal.value).startswith(str(path))
    assert "\n" not in str(refusal.value)


def test_strides_and_receptive_fields_are_the_published_ones():
    layers = range(1, len(VGG16) + 1)
    fields = [3, 5, 6, 10, 14, 16, 24, 32, 40, 44, 60, 76, 92, 100, 132, 164, 196, 212]
    assert [receptive_field_px(layer) for layer in layers] == fields
    assert [stride_px(layer) for layer in (2, 3, 9, 10, 17, 18)] == [1, 2, 4, 8, 16, 32]


def test_qatms_layer_is_three_below_the_deepest_that_fits():
    sides_px = (1, 13, 14, 75, 76, 90, 92, 5000)
    assert [layer_for_template(side) for side in sides_px] == [1, 1, 2, 8, 9, 9, 10, 15]
