"""Pictures sorted by place, in the layout of University-1652: SPLIT/VIEW/PLACE/PICTURE."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.photos import list_photos, whole_photo

TRAINING = ("train/drone", "train/satellite")
QUERIES, GALLERY = "test/query_drone", "test/gallery_satellite"


@dataclass(frozen=True)
class PlaceViews:
    pictures: Sequence[Path | NDArray]
    places: NDArray  # (N,) what each picture shows

    def __len__(self) -> int:
        return len(self.pictures)

    def bgr(self, index: int) -> NDArray:
        picture = self.pictures[index]
        return whole_photo(picture, upright=True) if isinstance(picture, Path) else picture


def is_layout(folder: Path) -> bool:
    return any((folder / view).is_dir() for view in (*TRAINING, QUERIES, GALLERY))


def read_views(folder: Path, views: Sequence[str]) -> PlaceViews:
    """Folders of the same name, in any of the views, show the same place."""
    paths = []
    for view in views:
        places = sorted(p for p in (folder / view).glob("[!.]*") if p.is_dir())
        if not (found := [path for place in places for path in list_photos(place)]):
            raise InputError(
                f"{folder}: is not in University-1652's layout: it has no {view}/PLACE/PICTURE"
            )
        paths += found
    return PlaceViews(paths, np.array([path.parent.name for path in paths]))
