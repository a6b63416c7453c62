"""Arrays in a file, read and written a window at a time so that memory stays bounded."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

_PAGE_BYTES = 4096

Part = tuple[slice, slice]  # rows and columns


@dataclass(frozen=True)
class DiskArray:
    """Rows, columns and perhaps channels. What was never written is zero. For any thread."""

    file: IO[bytes]
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @property
    def end(self) -> int:
        """The page boundary at which the next array may start."""
        return whole_pages(self.offset + math.prod(self.shape) * np.dtype(self.dtype).itemsize)

    def mapped(self) -> NDArray:
        return np.asarray(np.memmap(self.file, self.dtype, "r", self.offset, self.shape))

    # Neither goes through a mapping. Mapped pages count as the process's memory, and a full disk
    # would kill the process instead of raising.
    def read(self, rows: slice, columns: slice) -> NDArray:
        ys, xs = range(self.shape[0])[rows], range(self.shape[1])[columns]
        block = np.zeros((len(ys), len(xs), *self.shape[2:]), self.dtype)
        for offset, run in self._runs(ys.start, xs.start, block):
            os.preadv(self.file.fileno(), [run], offset)
        return block

    def write(self, top: int, left: int, block: NDArray) -> None:
        for offset, run in self._runs(top, left, np.ascontiguousarray(block, self.dtype)):
            written = 0
            while written < len(run):  # a write that fills the disk is short, and the next raises
                written += os.pwrite(self.file.fileno(), run[written:], offset + written)

    def _runs(self, top: int, left: int, block: NDArray) -> Iterator[tuple[int, memoryview]]:
        """The stretches of a block that are unbroken in the file, each with its offset."""
        item_bytes = math.prod(self.shape[2:]) * block.itemsize
        data = block.reshape(-1).view(np.uint8).data
        run_bytes = len(data) if block.shape[1] == self.shape[1] else block.shape[1] * item_bytes
        for row, start in enumerate(range(0, len(data), run_bytes or 1), top):
            offset = self.offset + (row * self.shape[1] + left) * item_bytes
            yield offset, data[start : start + run_bytes]


def whole_pages(size_bytes: int) -> int:
    return -(-size_bytes // _PAGE_BYTES) * _PAGE_BYTES


def windows(shape: tuple[int, ...], height: int, width: int | None = None) -> Iterator[Part]:
    """The squares, or with a `width` the oblongs, that tile an array."""
    width = width or height
    for top in range(0, shape[0], height):
        for left in range(0, shape[1], width):
            yield slice(top, min(top + height, shape[0])), slice(left, min(left + width, shape[1]))
