"""What the node asks of a link to an autopilot."""

from typing import Protocol

from uav_vloc.fuse.types import Answer


class Link(Protocol):
    """Every method may be called from any thread, and none blocks."""

    def send(self, answer: Answer) -> None:
        """Takes every frame's answer. Only its `confirmed` pose can reach the autopilot."""

    def reset(self) -> None:
        """Forgets the last pose: the navigator has been reset, or time has gone back."""

    def status(self) -> tuple[dict[str, str], list[str]]:
        """Values for diagnostics, and what is wrong at present."""

    def close(self) -> None: ...
