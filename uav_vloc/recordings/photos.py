"""Photos: which files, in which order, and their pixels."""

import logging
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uav_vloc.errors import InputError
from uav_vloc.recordings.decode import decoded
from uav_vloc.recordings.quiet import quiet_decoders

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".jp2"}
_SHRUNK = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_log = logging.getLogger(__name__)


def list_photos(folder: Path, map_path: Path | None = None) -> list[Path]:
    """A folder's photos in natural order: 2.jpg before 10.jpg. A map beside them is not one."""
    photos = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES
        and not (path.name.startswith(".") or path.stem.lower() == "map" or path.is_dir())
        and not (map_path and path.resolve() == map_path.resolve())
    ]
    return sorted(photos, key=_natural_order)


def cheap_shrink(path: Path, longest_px: int, enough_px: int) -> int:
    """What `read_photo` may shrink by. Only a JPEG decodes faster for it; its sides round up."""
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        return 1
    return max(each for each in _SHRUNK if each == 1 or longest_px >= each * enough_px)


def read_photo(path: Path, *, upright: bool = False, shrink: int = 1) -> NDArray[np.uint8] | None:
    """(H, W, 3) BGR, or None if the file is unreadable, cut off or too large.

    Calibration and mounting describe the sensor, so EXIF's rotation applies only if `upright`.
    """
    if _is_too_large(path):
        _log.warning("%s: is over the limit of 178 megapixels", path)
        return None
    flags = _SHRUNK[shrink] | cv2.IMREAD_ANYDEPTH
    if not upright:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    try:
        with quiet_decoders():
            bgr = decoded(path.read_bytes(), flags)
    except (OSError, cv2.error):
        return None
    if bgr is None or bgr.dtype == np.uint8:
        return bgr  # type: ignore[return-value]
    levels = np.nan_to_num(bgr.astype(np.float32), posinf=0).clip(0)
    # 10- and 12-bit sensors fill only the low end of a 16-bit file.
    white = 2 ** max(int(levels.max()).bit_length(), 1) - 1
    return np.rint(levels * (255 / white)).clip(0, 255).astype(np.uint8)


def whole_photo(path: Path, *, upright: bool = False) -> NDArray[np.uint8]:
    """As `read_photo`, for one that cannot be done without."""
    if (bgr := read_photo(path, upright=upright)) is None:
        raise InputError(f"{path}: is unreadable or cut off")
    return bgr


def _is_too_large(path: Path) -> bool:
    """By its header, against Pillow's limit. OpenCV would first decode gigabytes."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            Image.open(path).close()
    except Exception as error:  # of any other fault, OpenCV is the judge
        return isinstance(error, Image.DecompressionBombError)
    return False


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
