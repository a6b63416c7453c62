"""Networks, inputs and comparisons that the runners' tests share."""

from functools import cache

import numpy as np
import torch

from uav_vloc.nets.export import export_onnx
from uav_vloc.nets.vgg import Descriptor, Vgg

_NETWORKS = {
    "thin": lambda: Descriptor(imagenet=False),
    "vgg16": lambda: Descriptor(imagenet=True),
    "plain": lambda: Vgg((8, 0, 8, 0, 8, 0, 8)),
}
NETWORKS = tuple(_NETWORKS)


@cache
def network(name):
    """Random weights that keep the signal's size; with torch's own, biases drown the image."""
    torch.manual_seed(0)
    model = _NETWORKS[name]()
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    return model.eval()


def exported(model, folder):
    path = folder / "graph.onnx"
    export_onnx(model, path)
    return path


def images(batch, height, width, seed=0):
    return np.random.default_rng(seed).standard_normal((batch, 3, height, width), np.float32)


def by_torch(model, inputs):
    with torch.no_grad():
        return model(torch.from_numpy(inputs)).numpy()


def relative_error(cells, expected):
    assert cells.shape == expected.shape
    assert cells.dtype == np.float32
    return np.linalg.norm(cells - expected) / np.linalg.norm(expected)
