"""A folder's photos with their tags, and the reasons for leaving one out."""

import hashlib
import math
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import cv2
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.exif import PhotoTags, read_photo_tags
from uav_vloc.recordings.photos import list_photos

MIN_PHOTOS = 3
MAX_PHOTOS = 2000
_PHOTO_PX = (100 * 100, 70_000_000)


class Reason(str, Enum):
    UNREADABLE = "cut off, damaged or not a photo"
    SIZE = "under 0.01 or over 70 megapixels"
    NO_OVERLAP = "shares no ground with another photo, or shows too little detail"
    UNREGISTERED = "too little overlap to join the model"
    UNPLACED = "in a separate group of photos whose positions do not place it"
    OFF_POSITION = "the model puts it far from its recorded position"


LeftOut = dict[str, Reason]  # by file name


@dataclass(frozen=True)
class Photo:
    path: Path
    tags: PhotoTags
    size_px: tuple[int, int]
    key: str  # changes when the file does

    @property
    def name(self) -> str:
        """As text that COLMAP and JSON take, whatever bytes the file's name holds."""
        return self.path.name.encode(errors="backslashreplace").decode()

    @property
    def lens(self) -> Hashable:
        """Equal for photos that share a calibration."""
        return self.tags.camera_name, self.size_px, self.tags.camera

    def shrink(self, side_px: int) -> float:
        """How many of its pixels make one, once it fits within `side_px`."""
        return max(1.0, max(self.size_px) / side_px)


def find_photos(folder: Path) -> tuple[list[Photo], LeftOut]:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder of photos")
    paths = list_photos(folder)
    if len(paths) > MAX_PHOTOS:
        raise InputError(f"{folder}: has {len(paths):,} photos, over the limit of {MAX_PHOTOS:,}")
    photos, left_out = [], {}
    for path in paths:
        tags = read_photo_tags(path) if path.is_file() else PhotoTags()
        if tags.size_px is None:
            left_out[path.name] = Reason.UNREADABLE
        elif not _PHOTO_PX[0] <= math.prod(tags.size_px) <= _PHOTO_PX[1]:
            left_out[path.name] = Reason.SIZE
        else:
            photos.append(Photo(path, tags, tags.size_px, key_of(path.read_bytes())))
    if len(photos) < MIN_PHOTOS:
        raise InputError(
            f"{folder}: has {len(photos)} readable photos, and a survey needs {MIN_PHOTOS}; "
            "folders within it are not searched"
        )
    if (placed := sum(photo.tags.lat_lon_deg is not None for photo in photos)) < MIN_PHOTOS:
        raise InputError(
            f"{folder}: {placed} of its {len(photos)} photos have a GNSS position in their EXIF, "
            f"and a survey needs {MIN_PHOTOS}; geotag them first"
        )
    return photos, left_out


def key_of(*parts: object) -> str:
    """Names saved work by what it was made from."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:20]


def shrunk(image: NDArray, factor: float) -> NDArray:
    size_px = [max(1, round(side / factor)) for side in image.shape[1::-1]]
    return cv2.resize(image, size_px, interpolation=cv2.INTER_AREA) if factor > 1 else image
