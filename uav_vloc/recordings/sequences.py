"""Videos with one labelled target, in this project's layout and those of GOT-10k and UAV123."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.photos import list_photos, whole_photo
from uav_vloc.recordings.table import read_table, read_text
from uav_vloc.recordings.video import Video

_COLUMNS = ("frame", "x", "y", "w", "h")
_SMALLEST_PICTURE_PX = 32


@dataclass(frozen=True)
class LabelledSequence:
    name: str
    boxes: NDArray  # (N, 4) x, y, w, h in pixels from 0; NaN where the target is absent
    source: Path  # a video, or a folder of photos
    rate_hz: float = 0.0  # of photos
    first_photo: int = 0

    def frames(self) -> Iterator[tuple[NDArray, float]]:
        """Pixels and seconds, for each box."""
        if self.source.is_dir():
            for index, bgr in enumerate(self.images(range(len(self.boxes)))):
                yield bgr, index / self.rate_hz
            return
        frames = iter(Video(self.source))
        for index in range(len(self.boxes)):
            pixels, time_s = next(frames, (None, 0.0))
            if pixels is None:
                raise InputError(f"{self.source}: frame {index} has a label, but cannot be read")
            yield pixels, time_s

    def images(self, wanted: Sequence[int]) -> Iterator[NDArray]:
        """The frames of these rising numbers."""
        if not self.source.is_dir():
            chosen = set(wanted)
            frames = islice(enumerate(self.frames()), max(wanted, default=-1) + 1)
            yield from (bgr for index, (bgr, _) in frames if index in chosen)
            return
        paths = list_photos(self.source, None)[self.first_photo :]
        if len(paths) < len(self.boxes):
            raise InputError(f"{self.source}: has fewer photos than {self.name} has boxes")
        yield from (whole_photo(paths[index]) for index in wanted)


def find_sequences(folders: Sequence[Path]) -> list[LabelledSequence]:
    """Every sequence in or under these folders."""
    found: list[LabelledSequence] = []
    for folder in folders:
        here = [
            *map(_ours, sorted(folder.rglob("boxes.csv"))),
            *map(_got10k, sorted(folder.rglob("groundtruth.txt"))),
            *(s for anno in sorted(folder.rglob("anno/UAV123*")) for s in _uav123(anno)),
        ]
        if not here:
            raise InputError(
                f"{folder}: holds no labelled sequence (boxes.csv, groundtruth.txt, anno/UAV123)"
            )
        found += here
    return found


def read_pictures(folders: Sequence[Path]) -> list[NDArray]:
    """Every picture in these folders, as ground for made-up targets."""
    pictures = []
    for folder in folders:
        if not (paths := list_photos(folder, None)):
            raise InputError(f"{folder}: holds no pictures")
        for path in paths:
            bgr = whole_photo(path)
            if min(bgr.shape[:2]) < _SMALLEST_PICTURE_PX:
                raise InputError(f"{path}: is under {_SMALLEST_PICTURE_PX} px a side")
            pictures.append(bgr)
    return pictures


def _ours(table: Path) -> LabelledSequence:
    rows = read_table(table, dict.fromkeys(_COLUMNS, ()))
    if [row.get("frame") for row in rows] != list(range(len(rows))):
        raise InputError(f"{table}: should have a row for each frame, numbered from 0")
    boxes = np.array([[row.get(name, np.nan) for name in _COLUMNS[1:]] for row in rows])
    for name, unknown in zip(_COLUMNS[1:], np.isnan(boxes).all(0), strict=True):
        if unknown:  # the target would count as absent throughout
            raise InputError(f"{table}: has no values in a column named {name}")
    return LabelledSequence(
        table.resolve().parent.name, _checked(boxes), table.parent / "video.mp4"
    )


def _got10k(table: Path) -> LabelledSequence:
    boxes, absence = _numbers(table, 4), table.with_name("absence.label")
    if absence.exists():
        absent = _numbers(absence, 1)[:, 0] > 0
        if len(absent) != len(boxes):
            raise InputError(f"{absence}: has {len(absent)} rows for {len(boxes)} boxes")
        boxes[absent] = np.nan
    return LabelledSequence(table.resolve().parent.name, _checked(boxes), table.parent, 10.0)


def _uav123(anno: Path) -> Iterator[LabelledSequence]:
    """NAME_1, NAME_2 and so on are consecutive parts of the photos in NAME."""
    photos = anno.parent.parent / "data_seq" / anno.name
    rate_hz = 10.0 if "10fps" in anno.name else 30.0
    parts = []
    for table in anno.glob("*.txt"):
        numbered = re.fullmatch(r"(.+)_(\d+)", table.stem)
        whole = not numbered or (photos / table.stem).is_dir()
        parts.append(
            (numbered[1], int(numbered[2]), table)
            if numbered and not whole
            else (table.stem, 0, table)
        )
    used: dict[str, int] = {}
    for name, _, table in sorted(parts):
        if not (photos / name).is_dir():
            raise InputError(f"{table}: its photos should be in {photos / name}")
        boxes = _numbers(table, 4) - (1, 1, 0, 0)  # MATLAB's pixels count from 1
        yield LabelledSequence(
            table.stem, _checked(boxes), photos / name, rate_hz, used.get(name, 0)
        )
        used[name] = used.get(name, 0) + len(boxes)


def _numbers(table: Path, columns: int) -> NDArray:
    lines = read_text(table).replace(",", " ").splitlines()
    rows = [line.split() for line in lines if line.strip()]
    try:
        return np.array(rows, float).reshape(max(1, len(rows)), columns)
    except ValueError:
        raise InputError(f"{table}: should hold {columns} numbers on each line") from None


def _checked(boxes: NDArray) -> NDArray:
    usable = np.isfinite(boxes).all(1) & (boxes[:, 2:] >= 1).all(1)
    return np.where(usable[:, None], boxes, np.nan)
