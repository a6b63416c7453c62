"""Cuts template pairs from tracking sequences, for `uav-vloc bench --templates`.

The constants of `match` are fitted to these (docs/match.md).
"""

from pathlib import Path
from typing import NamedTuple

import click
import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.recordings.sequences import LabelledSequence, find_sequences

# The 105 published pairs come from OTB's videos.
OTB = ("Bolt", "Couple", "Crossing", "Dog1", "FaceOcc1", "Human3", "Jogging_1", "Jogging_2")
_CUT_PX = np.array([384, 256])


class Recipe(NamedTuple):
    pairs: int  # from each sequence
    gap_frames: tuple[int, int]
    target_px: int  # the root of its area


_NEAR, _FAR = Recipe(8, (10, 40), 48), Recipe(6, (40, 120), 36)


def draw_frames(boxes: NDArray, recipe: Recipe, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Two frames that show the target at much the same size, which `match` assumes."""
    sizes_px = np.sqrt(boxes[:, 2:].prod(1))
    usable = [
        (first, second)
        for first, second in np.ndindex(len(boxes), len(boxes))
        if recipe.gap_frames[0] <= abs(first - second) <= recipe.gap_frames[1]
        and abs(np.log(sizes_px[first] / sizes_px[second])) < np.log(1.5)
    ]
    return [usable[i] for i in rng.choice(len(usable), recipe.pairs, replace=False)]


def cut(
    bgr: NDArray, box: NDArray, zoom: float, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """A part of the zoomed frame with the box somewhere in it, and the box there."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    bgr, box = cv2.resize(bgr, None, fx=zoom, fy=zoom, interpolation=method), box * zoom
    corner = box[:2] - rng.uniform(0.1, 0.9, 2) * (_CUT_PX - box[2:])
    x, y = np.clip(corner, 0, np.maximum(bgr.shape[1::-1] - _CUT_PX, 0)).astype(int)
    return bgr[y : y + _CUT_PX[1], x : x + _CUT_PX[0]], box - (x, y, 0, 0)


def write_pairs(sequence: LabelledSequence, recipe: Recipe, first_number: int, out: Path) -> None:
    rng = np.random.default_rng(first_number)
    pairs = draw_frames(sequence.boxes, recipe, rng)
    wanted = np.unique(pairs).tolist()
    images = dict(zip(wanted, sequence.images(wanted), strict=True))
    for number, pair in enumerate(pairs, first_number):
        zoom = min(2.0, recipe.target_px / np.sqrt(sequence.boxes[pair[0], 2:].prod()))
        for role, frame in enumerate(pair, 1):
            bgr, box = cut(images[frame], sequence.boxes[frame], zoom, rng)
            stem = out / f"pair{number:04}_frm{role}_{sequence.name}_{frame:04}"
            cv2.imwrite(f"{stem}.jpg", bgr)
            np.savetxt(f"{stem}.txt", box[None], "%.2f", ",")


@click.command(help=__doc__)
@click.argument("tracks", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--far", is_flag=True, help="Smaller targets, in frames that are further apart.")
def main(tracks: Path, out: Path, far: bool) -> None:
    recipe = _FAR if far else _NEAR
    out.mkdir(parents=True, exist_ok=True)
    for index, sequence in enumerate(s for s in find_sequences([tracks]) if s.name not in OTB):
        write_pairs(sequence, recipe, index * recipe.pairs + 1, out)


if __name__ == "__main__":
    main()
