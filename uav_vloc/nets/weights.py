"""Which ONNX graph stands for each network. Torch is imported only to fill the cache."""

import hashlib
from pathlib import Path

from uav_vloc.files import cache_dir
from uav_vloc.nets.imagenet import imagenet_vgg
from uav_vloc.settings import Settings

SHIPPED = Path(__file__).parent / "shipped"
_GRAPH_VERSION = 1  # raise it when vgg.py or export.py changes what a cached graph computes


def descriptor_graph(settings: Settings) -> Path:
    return SHIPPED / "thin.onnx" if settings.features == "thin" else Path(settings.features)


def vgg_graph(layer: int, settings: Settings) -> Path:
    """ImageNet's VGG-16 up to `layer`, for RGB with ImageNet's mean and spread taken out."""
    path = cache_dir("graphs") / f"vgg16-v{_GRAPH_VERSION}-layer{layer}.onnx"
    if not path.exists():
        model = imagenet_vgg(layer, settings)
        from uav_vloc.nets.export import export_onnx

        export_onnx(model, path)
    return path


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
