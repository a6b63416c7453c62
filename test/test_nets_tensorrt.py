import gc
import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor

import fake_tensorrt
import numpy as np
import onnx
import pytest
import torch
from fake_tensorrt import VERSIONS, DataType, LayerType
from nets_support import NETWORKS, by_torch, exported, images, network, relative_error
from onnx.reference import ReferenceEvaluator

from uav_vloc.errors import InputError
from uav_vloc.nets.half import with_half_convolutions
from uav_vloc.nets.layers import VGG16
from uav_vloc.nets.runner import open_runner
from uav_vloc.nets.tapped import Tapped
from uav_vloc.nets.taps import DEEPEST, TAPS
from uav_vloc.nets.vgg import Descriptor, Vgg
from uav_vloc.settings import Settings

TENSORRT = Settings(runner="tensorrt")
FP16_ERROR = 0.01


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    return {name: exported(network(name), tmp_path_factory.mktemp(name)) for name in NETWORKS}


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Puts a fake GPU in place, and checks afterwards that it was used properly."""
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path))
    machines = []

    def install(version="10.3.0", **features):
        machines.append(fake_tensorrt.install(monkeypatch, version, **features))
        return machines[-1]

    yield install
    assert [(each.faults, each.contexts) for each in machines] == [([], [])] * len(machines)


@pytest.mark.parametrize(
    ("version", "name"),
    [*((v, "thin") for v in VERSIONS), (VERSIONS[0], "vgg16"), (VERSIONS[-1], "vgg16")],
)
def test_each_generation_gives_torchs_values(install, graphs, version, name):
    install(version)
    run = open_runner(graphs[name], TENSORRT)
    assert run.name == f"tensorrt ({version}, FP16, Orin)"
    # Growing and shrinking, past the largest batch, and from one profile to the other and back.
    shapes = [(1, 4, 8), (2, 40, 28), (35, 8, 12), (2, 8, 1024), (1, 324, 8), (1, 16, 20)]
    results = [run(images(*shape)) for shape in shapes]
    for shape, cells in zip(shapes, results, strict=True):
        assert relative_error(cells, by_torch(network(name), images(*shape))) < FP16_ERROR


def test_the_smallest_input_follows_the_networks_stride(install, graphs):
    install()
    run = open_runner(graphs["plain"], TENSORRT)
    inputs = images(1, 8, 21)
    assert relative_error(run(inputs), by_torch(network("plain"), inputs)) < FP16_ERROR
    with pytest.raises(InputError, match=r"take images of shape \(1, 3, 4, 21\): Input dim"):
        run(images(1, 4, 21))


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_branches_that_stride_side_by_side_take_a_small_input(install, tmp_path, version):
    install(version)
    model = Tapped(Vgg([min(width, 4) for width in VGG16[:DEEPEST]]), tuple(TAPS.values())).eval()
    inputs = images(1, 24, 40)
    cells = open_runner(exported(model, tmp_path), TENSORRT)(inputs)
    assert relative_error(cells, by_torch(model, inputs)) < FP16_ERROR


@pytest.mark.parametrize("version", VERSIONS[:-1])
def test_up_to_version_10_fp16_is_a_flag_that_arithmetic_is_kept_from(install, graphs, version):
    machine = install(version)
    open_runner(graphs["thin"], TENSORRT)
    (build,) = machine.builds
    assert build.config.flags == {"FP16", "OBEY_PRECISION_CONSTRAINTS"}
    pinned = [layer for layer in build.network.layers if hasattr(layer, "precision")]
    assert {(layer.precision, layer.output_type) for layer in pinned} == {(DataType.FLOAT,) * 2}
    assert {layer.type for layer in pinned} == {
        LayerType.ELEMENTWISE,
        LayerType.REDUCE,
        LayerType.UNARY,
    }


def test_on_version_11_fp16_is_in_the_graph(install, graphs):
    machine = install(VERSIONS[-1])
    open_runner(graphs["thin"], TENSORRT)
    graph = machine.builds[0].network.model.graph
    assert {tensor.data_type for tensor in graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert [node.op_type for node in graph.node].count("Cast") == 2  # once in, once out


def test_the_fp16_graph_survives_a_sum_of_squares_past_65504(tmp_path):
    model = Descriptor(imagenet=False)
    model.load_state_dict(network("thin").state_dict())
    with torch.no_grad():
        model.projection.weight *= 300
    inputs = images(1, 8, 12)
    assert by_torch(lambda x: model.projection(model.trunk(x)), inputs).max() ** 2 > 65504
    half = with_half_convolutions(onnx.load(exported(model, tmp_path)))
    (cells,) = ReferenceEvaluator(half).run(None, {"images": inputs})  # in true FP16
    assert 1e-5 < relative_error(cells, by_torch(model, inputs)) < FP16_ERROR


def test_an_engine_is_built_once_for_each_graph_version_and_gpu(install, graphs):
    setups = [
        ("thin", "10.3.0", {}),
        ("plain", "10.3.0", {}),
        ("thin", "10.3.1", {}),
        ("thin", "10.3.0", {"gpu": "Thor"}),
        ("thin", "10.3.0", {"capability": (8, 6)}),
    ]
    for expected_builds in (1, 0):
        for name, version, features in setups:
            machine = install(version, **features)
            open_runner(graphs[name], TENSORRT)
            assert len(machine.builds) == expected_builds


@pytest.mark.parametrize(("name", "value"), [("_PRECISION", "INT8"), ("PROFILES", slice(1))])
def test_precision_and_profiles_are_in_the_key(install, graphs, name, value):
    machine = install()
    open_runner(graphs["plain"], TENSORRT)
    engine = sys.modules["uav_vloc.nets.tensorrt_engine"]
    setattr(engine, name, engine.PROFILES[value] if name == "PROFILES" else value)
    open_runner(graphs["plain"], TENSORRT)
    assert len(machine.builds) == 2


@pytest.mark.parametrize("timings", [None, b"rubbish", b'["another device"]'])
def test_a_damaged_engine_is_rebuilt_with_the_timings_that_fit(install, graphs, tmp_path, timings):
    machine = install()
    open_runner(graphs["plain"], TENSORRT)
    (plan,) = tmp_path.glob("engines/*.engine")
    whole = plan.read_bytes()
    plan.write_bytes(whole[:-100])
    if timings:
        next(tmp_path.glob("engines/*.timing")).write_bytes(timings)
    open_runner(graphs["plain"], TENSORRT)
    assert plan.read_bytes() == whole
    assert machine.builds[1].config.timings.given == (b"" if timings else machine.identity)


@pytest.mark.parametrize(
    "call",
    [
        "build_serialized_network",
        "deserialize_cuda_engine",
        "create_execution_context",
        "execute_async_v3",
    ],
)
def test_a_failing_call_is_an_error_or_for_auto_a_note(install, graphs, call):
    install(failing=call)
    reason = f"{call}: Cuda Runtime (out of memory)"
    with pytest.raises(InputError) as refusal:
        open_runner(graphs["plain"], TENSORRT)
    assert reason in str(refusal.value)
    name = open_runner(graphs["plain"], Settings()).name
    assert name.startswith("cpu")
    assert reason in name


def test_a_graph_that_tensorrt_cannot_parse_is_refused(install, tmp_path):
    install()
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1), torch.nn.Mish())
    with pytest.raises(InputError, match="parse the graph: No importer"):
        open_runner(exported(model, tmp_path), TENSORRT)


def test_a_failed_frame_does_not_spoil_the_next(install, graphs):
    machine = install()
    run = open_runner(graphs["plain"], TENSORRT)
    machine.failing = "execute_async_v3"
    with pytest.raises(InputError, match="run the engine"):
        run(images(1, 16, 16))
    with pytest.raises(InputError, match=r"1032 x 8 px .* limit of 1024"):
        run(images(1, 8, 1032))
    machine.failing = ""
    inputs = images(1, 24, 16, seed=1)
    assert relative_error(run(inputs), by_torch(network("plain"), inputs)) < FP16_ERROR


def test_any_thread_may_call_and_memory_is_given_back(install, graphs):
    machine = install()
    run = open_runner(graphs["plain"], Settings())
    batches = [images(1, 8 * side, 16, seed=side) for side in range(1, 13)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, cells in zip(batches, pool.map(run, batches), strict=True):
            assert relative_error(cells, by_torch(network("plain"), inputs)) < FP16_ERROR
    assert len(machine.memory) == 2
    del run
    gc.collect()
    assert not machine.memory


def test_auto_says_why_an_installed_tensorrt_is_not_used(install, graphs, monkeypatch):
    install(gpu=None)
    assert "no CUDA-capable device" in open_runner(graphs["plain"], Settings()).name
    install()
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    assert "pycuda" in open_runner(graphs["plain"], Settings()).name
    install("8.4.1.5")
    monkeypatch.delattr(fake_tensorrt.IExecutionContext, "execute_async_v3")
    assert "TensorRT 8.4.1.5 is too old" in open_runner(graphs["plain"], Settings()).name


def test_without_tensorrt_auto_is_the_cpu_and_asking_for_it_is_an_error(
    install, graphs, monkeypatch
):
    install()
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert "TensorRT" not in open_runner(graphs["plain"], Settings()).name
    with pytest.raises(InputError, match=r"runner = 'tensorrt': cannot be used: .* NVIDIA GPU$"):
        open_runner(graphs["plain"], TENSORRT)


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("tensorrt", "pycuda"))),
    reason="needs an NVIDIA GPU, TensorRT and pycuda",
)
@pytest.mark.parametrize("name", NETWORKS)
def test_on_a_real_gpu(graphs, name):
    import pycuda.driver as cuda

    try:
        cuda.init()
    except cuda.Error as error:
        pytest.skip(f"needs an NVIDIA GPU: {error}")
    for _ in ("built", "from the cache"):
        run = open_runner(graphs[name], TENSORRT)
        for shape in [(1, 136, 120), (20, 64, 72), (1, 1024, 400), (1, 8, 8)]:
            expected = by_torch(network(name), images(*shape))
            cells = run(images(*shape))
            assert np.isfinite(cells).all()
            assert relative_error(cells, expected) < 3 * FP16_ERROR
