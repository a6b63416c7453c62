import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
import torch
from nets_support import by_torch, images, network, relative_error
from onnx.reference import ReferenceEvaluator
from safetensors.numpy import save, save_file
from safetensors.torch import load_file

from uav_vloc.errors import InputError
from uav_vloc.nets import imagenet, weights
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.nets.half import with_half_convolutions
from uav_vloc.nets.imagenet import imagenet_vgg
from uav_vloc.nets.layers import CONV3_3
from uav_vloc.nets.vgg import Descriptor
from uav_vloc.nets.weights import descriptor_graph, vgg_graph
from uav_vloc.settings import Settings


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on loopback that publishes random weights, and an empty cache."""
    tensors = {name: value.numpy() for name, value in network("vgg16").trunk.state_dict().items()}
    for name in {name.rpartition(".")[0] for name in tensors}:
        content = tensors[f"{name}.weight"].tobytes() + tensors[f"{name}.bias"].tobytes()
        monkeypatch.setitem(imagenet.SHA256, name, hashlib.sha256(content).hexdigest())
    tensors["classifier.weight"] = np.zeros(1_000_000, np.float32)
    hub = SimpleNamespace(tensors=tensors, content=save(tensors), status=206, sent_bytes=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            moved = self.path != "/file"  # the real hub sends its clients on to a file server
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = b"" if moved else hub.content[first : last + 1]
            hub.sent_bytes += len(body)
            self.send_response(302 if moved else hub.status)
            self.send_header("Location", "/file")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *path: "/".join([url, *path]))
        monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path / "cache"))
        hub.close = lambda: (server.shutdown(), server.server_close())
        yield hub
        server.shutdown()


def assert_published(model, hub):
    for name, values in model.state_dict().items():
        np.testing.assert_array_equal(values, hub.tensors[name])


def test_only_the_layers_asked_for_are_fetched_and_only_once(hub):
    assert_published(imagenet_vgg(5, Settings()), hub)
    assert hub.sent_bytes < 1.5e6 < len(hub.content) / 5
    hub.close()
    assert_published(imagenet_vgg(5, Settings()), hub)
    with pytest.raises(InputError, match="run once with a network, or set weights_dir"):
        imagenet_vgg(CONV3_3, Settings())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda hub: {"status": 404}, "cannot be fetched"),
        (lambda hub: {"content": b"<html>Sign in to this network</html>"}, "cannot be fetched"),
        (lambda hub: {"content": hub.content[:100_000]}, "cannot be fetched"),
        (lambda hub: {"content": save({k: -v for k, v in hub.tensors.items()})}, "SHA-256"),
    ],
)
def test_a_bad_download_is_refused_and_not_cached(hub, tmp_path, change, reason):
    vars(hub).update(change(hub))
    with pytest.raises(InputError, match=reason):
        vgg_graph(2, Settings())
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_folder_takes_the_hubs_place_and_is_needed_once(hub, tmp_path):
    folder = tmp_path / "stick"
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(hub.content)
    settings = Settings(weights_dir=str(folder))
    assert_published(imagenet_vgg(CONV3_3, settings), hub)
    shutil.rmtree(folder)
    assert_published(imagenet_vgg(CONV3_3, settings), hub)
    assert hub.sent_bytes == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda hub: None, "no such file"),
        (lambda hub: b"", "does not hold"),
        (lambda hub: hub.content[:100_000], "does not hold"),
        (lambda hub: save({"other": np.zeros(3)}), "does not hold"),
        (lambda hub: save({k: v.astype(np.float16) for k, v in hub.tensors.items()}), "SHA-256"),
    ],
)
def test_a_folder_with_other_content_is_refused(hub, tmp_path, content, reason):
    if (written := content(hub)) is not None:
        (tmp_path / "model.safetensors").write_bytes(written)
    with pytest.raises(InputError, match=f"model.safetensors: .*{reason}"):
        imagenet_vgg(2, Settings(weights_dir=str(tmp_path)))


def test_a_damaged_cache_is_filled_again(hub, tmp_path):
    graph = vgg_graph(2, Settings())
    whole = graph.read_bytes()
    graph.write_bytes(whole[:1000])
    for path in tmp_path.glob("cache/weights/*"):
        path.write_bytes(path.read_bytes()[:-4] + b"flip")
    assert vgg_graph(2, Settings()).read_bytes() == whole


def test_the_vgg16_descriptor_follows_its_projection_and_then_needs_no_weights(
    hub, tmp_path, monkeypatch
):
    monkeypatch.setattr(weights, "SHIPPED", tmp_path)
    model, inputs, settings = network("vgg16"), images(1, 40, 48), Settings(features="vgg16")
    for sign in (1, -1):
        projection = {k: sign * v.numpy() for k, v in model.projection.state_dict().items()}
        save_file(projection, tmp_path / "vgg16_projection.safetensors")
        graph = descriptor_graph(settings)
        cells = CpuRunner(graph, 1, exact=True)(inputs)
        assert relative_error(cells, sign * by_torch(model, inputs)) < 1e-4
    hub.close()
    shutil.rmtree(tmp_path / "cache/weights")
    assert descriptor_graph(settings) == graph


@pytest.fixture
def published():
    """The real weights, from the real hub."""
    try:
        return imagenet_vgg(CONV3_3, Settings())
    except InputError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))


def test_the_published_weights_pass_their_check_and_run_as_in_torch(published):
    assert sum(map(torch.numel, published.parameters())) == 1_735_488
    inputs = images(1, 48, 40)
    cells = CpuRunner(vgg_graph(CONV3_3, Settings()), 1)(inputs)
    assert relative_error(cells, by_torch(published, inputs)) < 0.02


def test_the_shipped_projection_runs_as_in_torch_at_reduced_precision(published):
    model = Descriptor(imagenet=True)
    model.trunk = published
    model.projection.load_state_dict(load_file(weights.SHIPPED / "vgg16_projection.safetensors"))
    graph, inputs = descriptor_graph(Settings(features="vgg16")), images(1, 96, 80)
    expected = by_torch(model, inputs)
    assert relative_error(CpuRunner(graph, 1)(inputs), expected) < 0.05
    half = ReferenceEvaluator(with_half_convolutions(onnx.load(graph)))  # TensorRT 11's graph
    corner = inputs[..., :16, :16].copy()
    assert relative_error(half.run(None, {"images": corner})[0], by_torch(model, corner)) < 0.02
