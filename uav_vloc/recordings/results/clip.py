"""Writes frames as a video."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.quiet import quiet_decoders

_RATES_HZ = (1.0, 120.0)
_UNTIMED_HZ = 10.0


def playing_rate_hz(frames: Iterable[Frame]) -> float:
    """From the first few frames."""
    steps_s = np.diff([frame.time_s for frame in islice(frames, 6) if frame.time_s is not None])
    steps_s = steps_s[steps_s > 0]
    return (
        round(float(np.clip(1 / np.median(steps_s), *_RATES_HZ)), 2)
        if len(steps_s)
        else _UNTIMED_HZ
    )


@contextmanager
def writing_video(
    path: Path, size_px: tuple[int, int], rate_hz: float
) -> Iterator[Callable[[NDArray], object]]:
    """Yields write(bgr), which fits a frame to the size. The file appears only on success."""
    with replacing(path) as draft:
        with quiet_decoders():
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            writer = cv2.VideoWriter(str(draft), cv2.CAP_FFMPEG, codec, rate_hz, size_px)
        try:
            if not writer.isOpened():
                raise InputError(
                    f"{path}: OpenCV cannot write MPEG-4 of {size_px[0]} x {size_px[1]}"
                )
            yield lambda bgr: writer.write(cv2.resize(bgr, size_px))
        finally:
            writer.release()
