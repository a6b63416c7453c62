"""VGG-16's ImageNet weights: fetched a convolution at a time, checked and cached."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir, replacing
from uav_vloc.nets.layers import POOL, VGG16
from uav_vloc.settings import Settings

if TYPE_CHECKING:
    from uav_vloc.nets.vgg import Vgg

REPOSITORY = "timm/vgg16.tv_in1k"
FILE_NAME = "model.safetensors"
# Of each convolution: its weight's float32 bytes, then its bias's.
SHA256 = {
    "features.0": "de102ce96b6dfa3cd5885d3a8b47489d412ec3c65fa7ca29841d81f71d6f8997",
    "features.2": "97ecd56067620fd9876e8a044002a1ad936ddabb1a5b0e4c676ff60a4869288b",
    "features.5": "9fe20219f31c46f16d10120159f74b6959e2440efd5ff4927e4c9f2a354b1cff",
    "features.7": "088161cd75823a6005e1922711519baef6691f91ad997572a361c75f45a77595",
    "features.10": "9cbd3e997a6e40a5ad8f42b0ffd9823dfd2ef85c149050951e149f7afab7878c",
    "features.12": "e4e2dfa4058a334fc693f581ac4e3e414e0a1880cee0c82020c997f5ab784835",
    "features.14": "2ee03e54ad52c9f75fcd311e759be21fa6359072738e94e78a8dda7e8968a4ab",
    "features.17": "14ad6f673ab9626460cadc300087198ce45712625260836b92b5dd480ccca6d1",
    "features.19": "1d209bf3df915b1c5ce801a8bb9713b05ae117a91de42ed552aaa54c9275c265",
    "features.21": "99bad626b8f6e081de8e53870434ca8c6c5116251ebc18fe4cad86b5267ec64a",
    "features.24": "ffb7d590246635aa10406b886d8ed3354ef98e9a4b9c020b5913c375179dd94a",
    "features.26": "ed1906a7cc760b1bc2733e807bc2c8240caf0227b55f5a524925c4a34d7145f1",
    "features.28": "021316c9f7dcdb42ef7aa723e7564534ffa224704be8926b518535b30250f7d8",
}
_HEADER_BYTES = 1 << 16  # the published header takes under 3 kB
MEAN_RGB = 255 * np.array([0.485, 0.456, 0.406], np.float32)
SPREAD_RGB = 255 * np.array([0.229, 0.224, 0.225], np.float32)

Tensors = dict[str, NDArray[np.float32]]


def imagenet_input(bgr: NDArray) -> NDArray[np.float32]:
    """Maps (..., H, W, 3) grey levels to the (..., 3, H, W) that ImageNet's networks take."""
    rgb = (bgr[..., ::-1].astype(np.float32) - MEAN_RGB) / SPREAD_RGB
    return np.ascontiguousarray(np.moveaxis(rgb, -1, -3))


def imagenet_vgg(layer: int, settings: Settings) -> "Vgg":
    """VGG-16 up to `layer`. It takes `imagenet_input`."""
    tensors: Tensors = {}
    for convolution in list(SHA256)[: sum(width != POOL for width in VGG16[:layer])]:
        tensors |= _cached(convolution, settings)

    import torch  # only now: weights that cannot be had are refused without this wait

    from uav_vloc.nets.vgg import Vgg

    model = Vgg(VGG16[:layer])
    model.load_state_dict({name: torch.tensor(values) for name, values in tensors.items()})
    return model.eval()


def _cached(convolution: str, settings: Settings) -> Tensors:
    path = cache_dir("weights") / f"vgg16.{convolution}.safetensors"
    with suppress(InputError):  # absent or damaged
        return _from_file(path, convolution)
    if settings.weights_dir:
        tensors = _from_file(Path(settings.weights_dir).expanduser() / FILE_NAME, convolution)
    else:
        tensors = _from_hub(convolution)
    with replacing(path) as draft:
        draft.write_bytes(save(tensors))
    return tensors


def _from_file(path: Path, convolution: str) -> Tensors:
    if not path.is_file():
        raise InputError(f"{path}: no such file; get it from {REPOSITORY} on Hugging Face")
    try:
        with safe_open(path, framework="numpy") as file:
            tensors = {name: file.get_tensor(name) for name in _names(convolution)}
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{path}: does not hold VGG-16's weights: {error}") from error
    return _checked(tensors, convolution, str(path))


def _from_hub(convolution: str) -> Tensors:
    """Reads byte ranges: nine tenths of the 553 MB file are the classifier, which is not used."""
    tensors = {}
    try:
        head = hub_bytes(REPOSITORY, 0, _HEADER_BYTES)
        data_start = 8 + int.from_bytes(head[:8], "little")
        header = json.loads(head[8:data_start])
        for name in _names(convolution):
            start, end = header[name]["data_offsets"]
            content = hub_bytes(REPOSITORY, data_start + start, data_start + end)
            values = np.frombuffer(content, "<f4")
            tensors[name] = values.reshape(header[name]["shape"])
    except Exception as error:  # the hub's HTTP library, and so its errors, vary by release
        raise InputError(
            f"{REPOSITORY}: cannot be fetched from Hugging Face ({type(error).__name__}); run once "
            f"with a network, or set weights_dir to a folder that holds its {FILE_NAME}"
        ) from error
    return _checked(tensors, convolution, REPOSITORY)


def hub_bytes(repository: str, start: int, end: int) -> bytes:
    # Not HfFileSystem: with no network it waits without limit, or retries aloud.
    from huggingface_hub import constants, get_session, hf_hub_url

    response = get_session().get(
        hf_hub_url(repository, FILE_NAME),
        headers={"Range": f"bytes={start}-{end - 1}"},
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    )
    response.raise_for_status()
    return response.content


def _checked(tensors: Tensors, convolution: str, source: str) -> Tensors:
    content = b"".join(tensors[name].tobytes() for name in _names(convolution))
    if hashlib.sha256(content).hexdigest() != SHA256[convolution]:
        raise InputError(f"{source}: {convolution} does not have the published weights' SHA-256")
    return tensors


def _names(convolution: str) -> tuple[str, str]:
    return f"{convolution}.weight", f"{convolution}.bias"
