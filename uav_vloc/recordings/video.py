"""A video file's frames, with their times."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.quiet import quiet_decoders

SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".mpg", ".mpeg"}
# OpenCV reports a damaged frame as it does the end; only reading on tells them apart.
_LONGEST_DAMAGE_FRAMES = 1000
# Some containers state only a duration, from which the count is estimated.
_COUNT_SLACK_FRAMES = 2
_log = logging.getLogger(__name__)


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._capture() as capture:
            first_bgr, _ = _next_readable(capture)
            count, rate_hz = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        if first_bgr is None:
            raise InputError(f"{path}: has no readable frame: it is cut off, or no video or photo")
        self.first_bgr = first_bgr
        self.period_s = 1 / rate_hz if rate_hz > 0 else 1 / 30
        self.count = int(count) if 0 < count < 2**31 else None  # as the header has it
        self.duration_s = self.count * self.period_s if self.count else None

    def __iter__(self) -> Iterator[tuple[NDArray | None, float]]:
        """Pixels, or None for a damaged frame, and seconds from the first frame."""
        index, time_s = 0, -self.period_s
        with self._capture() as capture:
            while True:
                bgr, damaged = _next_readable(capture)
                if bgr is None:
                    break
                for _ in range(damaged):
                    _log.warning("%s: frame %d is damaged", self.path, index)
                    index, time_s = index + 1, time_s + self.period_s
                    yield None, time_s
                stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                # Raw streams carry no stamps.
                index, time_s = index + 1, stamp_s if stamp_s > time_s else time_s + self.period_s
                yield bgr, time_s
        reached = max(index, round(time_s / self.period_s) + 1)
        if self.count and reached < self.count - _COUNT_SLACK_FRAMES:
            _log.warning(
                "%s: is cut off or damaged: %d of its %d frames found", self.path, index, self.count
            )
            yield None, time_s + self.period_s

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        # FFmpeg never takes an absolute path for a URL.
        with quiet_decoders():
            capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        try:
            yield capture
        finally:
            capture.release()


def _next_readable(capture: cv2.VideoCapture) -> tuple[NDArray | None, int]:
    """The next frame that decodes, or None at the end, and how many before it did not."""
    with quiet_decoders():
        for damaged in range(_LONGEST_DAMAGE_FRAMES):
            decoded, bgr = capture.read()
            if decoded:
                return bgr, damaged
    return None, 0
