"""A single picture, photo or raster, as a viewer shows it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.maps.dataset import opened
from uav_vloc.maps.raster import read_bgra
from uav_vloc.recordings.photos import read_photo

MAX_PX = 25_000_000


def read_picture(path: Path) -> NDArray[np.uint8]:
    """(H, W, 3) BGR. Its size is checked before any pixel is decoded."""
    with opened(path) as dataset:
        height, width = dataset.shape
        # A georeference describes the pixels as they are stored, whatever EXIF says.
        is_photo = dataset.driver == "JPEG" and dataset.transform.is_identity
    if height * width > MAX_PX:
        raise InputError(f"{path}: {width} x {height} is over the limit of {MAX_PX:,} pixels")
    bgr = read_photo(path, upright=True) if is_photo else read_bgra(path)[..., :3].copy()
    if bgr is None:
        raise InputError(f"{path}: is cut off or damaged")
    return bgr
