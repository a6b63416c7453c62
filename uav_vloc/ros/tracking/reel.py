"""The last seconds of frames, as they came: an operator marks one that is no longer the newest."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from uav_vloc.errors import InputError
from uav_vloc.localize.types import JUMP_S
from uav_vloc.ros.views import SAME_STAMP_S

_MOST_FRAMES = 4096


@dataclass(frozen=True)
class Held:
    message: Any  # not decoded, so a JPEG stays small
    stamp_s: float
    received_s: float
    number: int  # in the order of arrival
    jumps: int  # how often time had gone back before it


class Reel:
    """Not thread-safe. The newest frame is held whatever its size."""

    def __init__(self, most_s: float, most_bytes: int) -> None:
        self._most_s, self._most_bytes = most_s, most_bytes
        self._frames: deque[Held] = deque()
        self._count = self._jumps = 0
        self.held_bytes = 0
        self.newest: Held | None = None  # by its stamp

    @property
    def held_s(self) -> float:
        return self.newest.stamp_s - self._frames[0].stamp_s if self.newest else 0.0

    def add(self, message: Any, stamp_s: float, received_s: float) -> None:
        if self.newest and stamp_s < self.newest.stamp_s - JUMP_S:
            self._frames.clear()
            self.held_bytes, self.newest = 0, None
            self._jumps += 1
        self._count += 1
        held = Held(message, stamp_s, received_s, self._count, self._jumps)
        self._frames.append(held)
        self.held_bytes += len(message.data)
        if self.newest is None or stamp_s >= self.newest.stamp_s:
            self.newest = held
        while len(self._frames) > 1 and (
            self.held_bytes > self._most_bytes
            or self.held_s > self._most_s
            or len(self._frames) > _MOST_FRAMES
        ):
            self.held_bytes -= len(self._frames.popleft().message.data)

    def is_to_come(self, stamp_s: float) -> bool:
        return self.newest is None or stamp_s > self.newest.stamp_s + SAME_STAMP_S

    def stamped(self, stamp_s: float) -> Held:
        """That very frame: on its neighbour, the box would be beside the target."""
        held = self._nearest(stamp_s)
        if abs(held.stamp_s - stamp_s) <= SAME_STAMP_S:
            return held
        assert self.newest
        first_s, last_s = self._frames[0].stamp_s, self.newest.stamp_s
        fate = "is no longer held" if stamp_s < first_s else "has not been received"
        raise InputError(
            f"the frame at {stamp_s:.3f} s {fate}; those held are {first_s:.3f} to {last_s:.3f} s"
        )

    def aged(self, age_s: float) -> Held:
        """The frame that is nearest to this long before the newest."""
        return self._nearest((self.newest.stamp_s if self.newest else 0.0) - age_s)

    def after(self, last: Held | None, stride_s: float) -> Held | None:
        """The latest frame within a stride of `last`, or else the first beyond."""
        if last is None or last.jumps != self._jumps:
            return self.newest
        chosen = None
        for held in reversed(self._frames):
            if held.number <= last.number:
                break
            if held.stamp_s >= last.stamp_s:
                chosen = held
                if held.stamp_s <= last.stamp_s + stride_s + SAME_STAMP_S:
                    break
        return chosen

    def _nearest(self, stamp_s: float) -> Held:
        if not self._frames:
            raise InputError("no frame has been received")
        return min(reversed(self._frames), key=lambda held: abs(held.stamp_s - stamp_s))
