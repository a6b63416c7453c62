"""Arrays in a file, read and written a window at a time so that memory stays bounded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

_PAGE_BYTES = 4096


@dataclass(frozen=True)
class DiskArray:
    """Rows, columns and perhaps channels. What was never written is zero."""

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

    def read(self, rows: slice, columns: slice) -> NDArray:
        # A copy, so that the mapping ends here: mapped pages count as the process's memory.
        self.file.flush()
        return self.mapped()[rows, columns].copy()

    def write(self, top: int, left: int, block: NDArray) -> None:
        # Through a mapping, a full disk would kill the process instead of raising.
        item_bytes = math.prod(self.shape[2:]) * np.dtype(self.dtype).itemsize
        for index, row in enumerate(np.ascontiguousarray(block, self.dtype), top):
            self.file.seek(self.offset + (index * self.shape[1] + left) * item_bytes)
            self.file.write(row.data)


def whole_pages(size_bytes: int) -> int:
    return -(-size_bytes // _PAGE_BYTES) * _PAGE_BYTES


def windows(shape: tuple[int, ...], side: int) -> Iterator[tuple[slice, slice]]:
    """Rows and columns of the squares that tile an array."""
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            yield slice(top, min(top + side, shape[0])), slice(left, min(left + side, shape[1]))
