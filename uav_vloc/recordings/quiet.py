"""Keeps the image and video decoders off the terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Discards the process's standard error for a moment: libpng and libjpeg have no switch."""
    # FFmpeg also logs from its own threads, between calls. OpenCV reads this on opening a video.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    with Path(os.devnull).open("wb") as nowhere:
        terminal = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
