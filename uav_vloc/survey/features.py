"""Each photo's keypoints and descriptors, saved as they are found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.recordings.photos import read_photo
from uav_vloc.survey.extra import require
from uav_vloc.survey.options import Options
from uav_vloc.survey.photos import LeftOut, Photo, Reason, key_of, shrunk
from uav_vloc.survey.saved import load, save
from uav_vloc.survey.sift import rootsift

_VERSION = 1  # raise it when the same photo and options would give other features


@dataclass(frozen=True)
class Features:
    """They stay on disk, so that memory does not grow with the number of photos."""

    photo: Photo
    path: Path

    def positions_px(self) -> NDArray:
        """(N, 2) in the photo's own pixels. As in COLMAP, (0, 0) is the top left corner."""
        return load(self.path)["positions_px"]

    def descriptors(self) -> NDArray:
        """(N, 128) of unit length."""
        return load(self.path)["descriptors"].astype(np.float32)


def find_features(
    photos: Sequence[Photo], options: Options, work: Path
) -> tuple[list[Features], LeftOut]:
    extract = extractor(options)
    weights = options.weights.read_bytes() if options.weights else None
    recipe = key_of(_VERSION, options.features, weights, options.side_px, options.keypoints)
    found, left_out = [], {}
    for photo in tqdm(photos, "features", leave=False, disable=None):
        path = work / "features" / f"{key_of(recipe, photo.key)}.safetensors"
        if not load(path):
            bgr = read_photo(photo.path)
            if bgr is None or bgr.shape[1::-1] != photo.size_px:
                left_out[photo.name] = Reason.UNREADABLE
                continue
            grey = shrunk(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), photo.shrink(options.side_px))
            positions_px, descriptors = extract(grey, options.keypoints)
            positions_px = (positions_px + 0.5) * photo.size_px / grey.shape[::-1]
            save(
                path,
                positions_px=positions_px.astype(np.float32),
                descriptors=descriptors.astype(np.float16),
            )
        found.append(Features(photo, path))
    return found, left_out


def extractor(options: Options) -> Callable[[NDArray, int], tuple[NDArray, NDArray]]:
    """Maps a grey image and a count to positions (N, 2) and descriptors (N, 128)."""
    if options.features == "rootsift":
        if options.weights:
            raise InputError(f"{options.weights}: weights are for --features hardnet or keynet")
        return rootsift
    if not options.weights:
        raise InputError(f"--features {options.features}: name its weights with --weights FILE")
    if not options.weights.is_file():
        raise InputError(f"{options.weights}: no such file")
    require("kornia")
    import torch

    from uav_vloc.survey.learned import hardnet, keynet

    torch.set_num_threads(options.threads)
    return {"hardnet": hardnet, "keynet": keynet}[options.features](options.weights)
