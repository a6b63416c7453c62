"""The one file that holds a built map. docs/maps.md gives the layout."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt, ValidationError

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.maps.checked import is_whole
from uav_vloc.maps.disk import DiskArray, whole_pages, windows
from uav_vloc.maps.terrain import Terrain
from uav_vloc.matching.correlation import POOL, pooled, pooled_shape
from uav_vloc.nets.layers import CELL_PX

MAGIC = b"UAVVLMAP"
FORMAT_VERSION = 2
# Magic, version, header bytes, file bytes, CRC-32 of all that follows.
_PREFIX = struct.Struct("<8sIIQI")
_MAX_HEADER_BYTES = 2**24


class Plane(BaseModel):
    pixels: PixelGrid
    shape: tuple[PositiveInt, PositiveInt]  # rows, columns


class Header(BaseModel):
    grid: LocalGrid
    weights_identity: str
    channels: PositiveInt
    levels: list[Plane]
    terrain: Plane | None
    attributions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Arrays:
    bgra: list[DiskArray]
    descriptors: list[DiskArray]
    terrain: DiskArray | None
    coarse: list[DiskArray]
    file_bytes: int


def is_map_file(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def map_checksum(path: Path) -> bytes:
    """The length and checksum that a map states, which stand for its content."""
    with path.open("rb") as file:
        return file.read(_PREFIX.size)


def begin_map(file: IO[bytes], header: Header) -> Arrays:
    """The arrays to fill in. What the file holds of them already stays."""
    arrays = _lay_out(file, header, len(header.model_dump_json().encode()), FORMAT_VERSION)
    file.truncate(arrays.file_bytes)
    return arrays


def seal_map(file: IO[bytes], header: Header) -> None:
    text, file_bytes = header.model_dump_json().encode(), file.seek(0, os.SEEK_END)
    file.seek(_PREFIX.size)
    file.write(text)
    prefix = _PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), file_bytes, _crc(file))
    file.seek(0)
    file.write(prefix)
    file.flush()


@contextmanager
def reading_map(path: Path, *, recall: bool = False) -> Iterator[tuple[Header, Arrays]]:
    """Yields the content of a map file, after checking all of it.

    With `recall`, a large one that has passed before has only its header and terrain checked.
    """
    damaged = InputError(f"{path}: this built map is cut off or damaged; copy or build it again")
    with path.open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(MAGIC):
            raise damaged
        _, version, text_bytes, file_bytes, crc = _PREFIX.unpack(prefix)
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"{path}: has map format {version}, and this uav_vloc reads 1 to {FORMAT_VERSION}; "
                "build the map again, or use the uav_vloc that built it"
            )
        if not text_bytes < file_bytes == path.stat().st_size:
            raise damaged
        text = file.read(min(text_bytes, _MAX_HEADER_BYTES))
        try:
            header = Header.model_validate_json(text)
        except ValidationError:
            raise damaged from None
        arrays = _lay_out(file, header, text_bytes, version)
        if arrays.file_bytes != file_bytes:
            raise damaged
        # Damage to these would move a fix. Anywhere else it only spoils a match.
        vital = prefix + text + (arrays.terrain.mapped().tobytes() if arrays.terrain else b"")
        if not is_whole(file, vital, lambda: _crc(file) == crc, recall=recall):
            raise damaged
        yield header, arrays


def read_map(path: Path, *, recall: bool = False) -> BuiltMap:
    """A map file, memory-mapped, with the descriptors that it was built with."""
    with reading_map(path, recall=recall) as (header, arrays):
        coarse = [each.mapped() for each in arrays.coarse] or list(map(_pooled, arrays.descriptors))
        planes = zip(header.levels, arrays.bgra, arrays.descriptors, coarse, strict=True)
        levels = tuple(Level(p.pixels, b.mapped(), d.mapped(), c) for p, b, d, c in planes)
        terrain = None
        if header.terrain and arrays.terrain:
            terrain = Terrain(header.terrain.pixels, arrays.terrain.mapped())
        return BuiltMap(header.grid, levels, terrain, header.weights_identity, header.attributions)


def _pooled(descriptors: DiskArray) -> NDArray:
    """What format 1 does not store."""
    strips = windows(descriptors.shape, 16 * POOL, descriptors.shape[1])
    return np.concatenate([pooled(descriptors.read(*strip)).astype("f2") for strip in strips])


def _lay_out(file: IO[bytes], header: Header, text_bytes: int, version: int) -> Arrays:
    end = whole_pages(_PREFIX.size + text_bytes)

    def place(shape: tuple[int, ...], dtype: str) -> DiskArray:
        nonlocal end
        array = DiskArray(file, end, shape, dtype)
        end = array.end
        return array

    shapes = [level.shape for level in header.levels]
    bgra = [place((*shape, 4), "u1") for shape in shapes]
    descriptors = [place((h // CELL_PX, w // CELL_PX, header.channels), "<f2") for h, w in shapes]
    terrain = place(header.terrain.shape, "<f4") if header.terrain else None
    shapes = [pooled_shape(each.shape) for each in descriptors if version > 1]
    coarse = [place((*shape, header.channels), "<f2") for shape in shapes]
    return Arrays(bgra, descriptors, terrain, coarse, end)


def _crc(file: IO[bytes]) -> int:
    file.seek(_PREFIX.size)
    crc = 0
    while chunk := file.read(2**20):
        crc = zlib.crc32(chunk, crc)
    return crc
