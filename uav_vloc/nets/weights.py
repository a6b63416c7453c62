"""Which ONNX graph stands for each network. Torch is imported only to fill the cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.nets.imagenet import imagenet_vgg
from uav_vloc.nets.layers import CELL_PX, CONV3_3
from uav_vloc.settings import Settings

if TYPE_CHECKING:
    from torch import nn

SHIPPED = Path(__file__).parent / "shipped"
THIN_INT8 = SHIPPED / "thin_int8.onnx"
_GRAPH_VERSION = 1  # raise it when vgg.py or export.py changes what a cached graph computes
_MAX_GRAPH_MB = 256  # all of VGG-16's convolutions take 59


def descriptor_graph(settings: Settings) -> Path:
    """The descriptor that `settings.features` names."""
    if settings.features == "thin":
        return SHIPPED / "thin.onnx"
    if settings.features == "vgg16":
        return _vgg16_descriptor_graph(settings)
    path = Path(settings.features).expanduser()
    _check_descriptor(path)
    return path


def vgg_graph(layer: int, settings: Settings) -> Path:
    """ImageNet's VGG-16 up to `layer`, for RGB with ImageNet's mean and spread taken out."""
    return cached_graph("vgg16", f"layer{layer}", lambda: imagenet_vgg(layer, settings))


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _vgg16_descriptor_graph(settings: Settings) -> Path:
    projection = SHIPPED / "vgg16_projection.safetensors"

    def descriptor() -> "nn.Module":
        trunk = imagenet_vgg(CONV3_3, settings)

        from safetensors.torch import load_file

        from uav_vloc.nets.vgg import Descriptor

        model = Descriptor(imagenet=True)
        model.trunk = trunk
        model.projection.load_state_dict(load_file(projection))
        return model.eval()

    return cached_graph("vgg16", f"descriptor-{file_sha256(projection)[:16]}", descriptor)


def cached_graph(family: str, name: str, make_model: Callable[[], "nn.Module"]) -> Path:
    path = cache_dir("graphs") / f"{family}-v{_GRAPH_VERSION}-{name}.onnx"
    with suppress(InputError):  # absent or damaged
        check_whole(path)
        return path
    model = make_model()

    from uav_vloc.nets.export import export_onnx

    export_onnx(model, path)
    return path


def check_whole(path: Path) -> None:
    """All of the weights must be in the file, whose hash identifies them."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_from_string(path.read_bytes())
        if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
            raise InputError(f"{path}: keeps its weights in another file; export it as one")
        onnx.checker.check_model(model)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: is not an ONNX graph: {' '.join(str(error).split())}") from error


def _check_descriptor(path: Path) -> None:
    """Judges a user's graph by what it does, at two shapes so that a fixed axis shows."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; features is thin, vgg16 or an ONNX file")
    if path.stat().st_size > _MAX_GRAPH_MB * 1e6:
        raise InputError(f"{path}: is larger than the limit of {_MAX_GRAPH_MB} MB for a descriptor")
    check_whole(path)
    run = CpuRunner(path, threads=1, exact=True)
    refusal = (
        f"{path}: is not a descriptor: it should map float32 `images` (B, 3, H, W) of any size "
        f"to one float32 output (B, C, H / {CELL_PX}, W / {CELL_PX}) of cells at most 1 long"
    )
    for batch, rows, columns in ((1, 8, 12), (2, 11, 9)):
        shape = (batch, 3, rows * CELL_PX, columns * CELL_PX)
        try:
            cells = run(np.random.default_rng(0).standard_normal(shape, np.float32))
            fits = (len(cells), *cells.shape[2:]) == (batch, rows, columns)
        except RuntimeError as error:
            raise InputError(refusal) from error
        if not (fits and cells.dtype == np.float32 and np.linalg.norm(cells, axis=1).max() < 1.001):
            raise InputError(refusal)
