"""Template pairs in the layout of Dekel et al.: two pictures, and the object's box in each."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.photos import list_photos
from uav_vloc.recordings.pictures import read_picture


@dataclass(frozen=True)
class TemplatePair:
    pictures: tuple[Path, Path]  # the one that holds the template, and the searched one
    boxes: tuple[NDArray, NDArray]  # x, y, w, h in each

    def read(self) -> tuple[NDArray, NDArray]:
        """The template and the searched image."""
        source, image = map(read_picture, self.pictures)
        x, y, w, h = np.rint(self.boxes[0]).astype(int)
        template = source[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
        if not template.size:
            raise InputError(f"{self.pictures[0]}: its box lies outside it")
        return template, image


def find_pairs(folder: Path) -> list[TemplatePair]:
    """The pictures NAME_frm1_REST and NAME_frm2_REST, for each NAME."""
    pictures = list_photos(folder) if folder.is_dir() else []
    seconds = {p.name.partition("_frm2")[0]: p for p in pictures if "_frm2" in p.name}
    pairs = []
    for first in (path for path in pictures if "_frm1" in path.name):
        if not (second := seconds.get(first.name.partition("_frm1")[0])):
            raise InputError(f"{first}: has no picture with _frm2 in its name to search")
        pairs.append(TemplatePair((first, second), (_box(first), _box(second))))
    if not pairs:
        raise InputError(f"{folder}: is not a folder with pictures NAME_frm1* and NAME_frm2*")
    return pairs


def _box(picture: Path) -> NDArray:
    path = picture.with_suffix(".txt")
    # The published set has frm1 in both names; the frame's number tells them apart.
    published = path.with_name(path.name.replace("_frm2", "_frm1"))
    if not path.exists() and published != path and published.exists():
        path = published
    try:
        box = np.array(path.read_text("utf-8-sig").replace(",", " ").split(), float).reshape(4)
    except ValueError:
        box = np.zeros(4)
    if not (np.abs(box).max() < 1e6 and box[2:].min() > 0):
        raise InputError(f"{path}: should hold one box: x, y, w, h")
    return box
