"""Runs the windows of a build on several threads, and keeps count so that it can resume."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from tqdm import tqdm

from uav_vloc.maps.disk import Part
from uav_vloc.nets.runner import core_count

MAX_THREADS = 16  # each holds about 50 MB
SAVE_INTERVAL_S = 5.0


class Work:
    """A fixed sequence of windows. How far it has got is a count of their pixels.

    A job may be run twice, so it must not read what it writes.
    """

    def __init__(
        self, threads: int = 0, done_px: int = 0, save: Callable[[int], None] | None = None
    ) -> None:
        """No `threads` is one a core."""
        self._threads = min(threads or core_count(), MAX_THREADS)
        self._resumed_px, self._offered_px = done_px, 0
        self._save, self._saved_at_s = save, time.monotonic()
        self._running: deque[tuple[Future[None], int]] = deque()

    @contextmanager
    def stage(self, name: str, shapes: Iterable[tuple[int, ...]]) -> Iterator[None]:
        """Shows progress through arrays of these shapes. No job outlives it."""
        total_px, self._stage_start_px = sum(map(math.prod, shapes)), self._offered_px
        skipped_px = min(total_px, max(0, self._resumed_px - self._offered_px))
        self._bar = tqdm(
            None,
            name,
            total_px,
            False,
            unit="px",
            unit_scale=True,
            initial=skipped_px,
            disable=None,
        )
        self._pool = ThreadPoolExecutor(self._threads)
        try:
            yield
            self.wait()
        finally:
            self._pool.shutdown(cancel_futures=True)
            self._bar.close()

    def pending(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The parts that an earlier run did not finish. Submit one job for each, or none."""
        for rows, columns in parts:
            self._offered_px += (rows.stop - rows.start) * (columns.stop - columns.start)
            if self._offered_px > self._resumed_px:
                yield rows, columns

    def submit(self, job: Callable[..., None], *arguments: object) -> None:
        self._running.append((self._pool.submit(job, *arguments), self._offered_px))
        self.wait(leaving=self._threads + 1)

    def wait(self, leaving: int = 0) -> None:
        """Call it before reading what earlier jobs write."""
        while len(self._running) > leaving:
            future, done_px = self._running.popleft()
            future.result()
            self._bar.update(done_px - self._stage_start_px - self._bar.n)
            if self._save and time.monotonic() - self._saved_at_s >= SAVE_INTERVAL_S:
                self._save(done_px)
                self._saved_at_s = time.monotonic()
