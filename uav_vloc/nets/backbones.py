"""ImageNet's weights for the tracker's backbones: fetched, checked and cached."""

import hashlib
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir, replacing
from uav_vloc.nets.imagenet import FILE_NAME, hub_bytes
from uav_vloc.nets.weights import file_sha256
from uav_vloc.settings import Settings

# Repository, and its file's length and SHA-256.
PUBLISHED = {
    "light": (
        "timm/mobilenetv2_100.ra_in1k",
        14_184_144,
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    ),
    "resnet50": (
        "timm/resnet50.tv_in1k",
        102_469_840,
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
}


def imagenet_backbone(backbone: str, settings: Settings) -> Path:
    """A safetensors file that is known to be the published one."""
    repository, length, sha256 = PUBLISHED[backbone]
    name = f"{Path(repository).name}.safetensors"
    path = cache_dir("weights") / name
    if path.is_file() and file_sha256(path) == sha256:
        return path
    if settings.weights_dir:
        source = Path(settings.weights_dir).expanduser() / name
        if not source.is_file():
            raise InputError(f"{source}: no such file; it is {FILE_NAME} of {repository}")
        content = source.read_bytes()
    else:
        source = Path(repository)
        try:
            content = hub_bytes(repository, 0, length)
        except Exception as error:  # the hub's HTTP library, and so its errors, vary by release
            raise InputError(
                f"{repository}: cannot be fetched from Hugging Face ({type(error).__name__}); run "
                f"once with a network, or put its {FILE_NAME} in weights_dir as {name}"
            ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{source}: does not have the published weights' SHA-256")
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path
