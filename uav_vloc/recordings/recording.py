"""An opened recording, of whatever kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from uav_vloc.localize.types import Frame
from uav_vloc.settings import Settings


class Places(Protocol):
    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        """Where the vehicle really was at a frame that has been read, if that is known."""


@dataclass(frozen=True)
class Recording:
    frames: Callable[[], Iterator[Frame]]  # each call starts again, decoding a frame at a time
    outline: Callable[[], Iterator[Frame]]  # the same, but their pixels may be left out
    count: int | None  # a video's is what its header states
    size_px: tuple[int, int]  # of the first frame, as it is stored
    timed: bool  # else each frame is located alone
    truth: Places | None
    files: tuple[Path, ...]  # every file that is read
    choices: str  # lines for the user: what is read from where, and what is left out
    settings: Settings  # the user's, with what this kind of recording calls for where they are mute


def sources_line(**sources: object) -> str:
    return "sources: " + ", ".join(f"{name} {source or 'none'}" for name, source in sources.items())
