"""Which ONNX graphs stand for the tracker's weights. Torch is imported only to fill the cache."""

from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir
from uav_vloc.nets.anchors import LAYOUTS
from uav_vloc.nets.weights import SHIPPED, check_whole, file_sha256
from uav_vloc.settings import Settings

_GRAPH_VERSION = 2  # raise it when siamese.py or a backbone changes what a cached graph computes
_MAX_WEIGHTS_MB = 64


def weights_path(network: str) -> Path:
    """`network` is light, or a file from `uav-vloc train tracker`."""
    if network == "light":
        return SHIPPED / "tracker_light.safetensors"
    return Path(network).expanduser()


def backbone_of(weights: Path) -> str:
    if not weights.is_file():
        raise InputError(
            f"{weights}: no such file; name light, or a file from `uav-vloc train tracker`"
        )
    if weights.stat().st_size > _MAX_WEIGHTS_MB * 1e6:
        raise InputError(f"{weights}: is larger than the limit of {_MAX_WEIGHTS_MB} MB")
    with suppress(SafetensorError), safe_open(weights, framework="numpy") as file:
        if (backbone := (file.metadata() or {}).get("backbone")) in LAYOUTS:
            return str(backbone)
    raise InputError(f"{weights}: does not hold weights from `uav-vloc train tracker`")


def graph_paths(stem: Path) -> tuple[Path, Path]:
    return Path(f"{stem}.embed.onnx"), Path(f"{stem}.heads.onnx")


def tracker_graphs(network: str, settings: Settings) -> tuple[Path, Path]:
    """The graphs of siamese.Embed and siamese.Heads."""
    if network == "light":
        return graph_paths(SHIPPED / "tracker_light")
    weights = weights_path(network)
    stem = cache_dir("graphs") / f"tracker-v{_GRAPH_VERSION}-{file_sha256(weights)[:16]}"
    try:
        for graph in graph_paths(stem):
            check_whole(graph)
    except InputError:  # absent or damaged
        from uav_vloc.nets.siamese_files import export_graphs, read_weights

        export_graphs(read_weights(weights, settings), stem)
    return graph_paths(stem)
