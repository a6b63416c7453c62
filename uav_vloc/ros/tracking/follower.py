"""The thread that tracks. It takes marks, catches up from their frames, and then keeps up."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.ros.tracking.reel import Held, Reel
from uav_vloc.track.boxes import Box
from uav_vloc.track.tracker import Tracker
from uav_vloc.track.types import Loss, Target

ENDINGS = (Loss.NOT_MARKED, Loss.IMAGE_SIZE_CHANGED, Loss.CLOCK_JUMPED)
_STRIDE_S = (0.1, 0.5)  # between the frames of a backlog: the least, and the most on a slow machine
_GAIN = 3  # a backlog is crossed this many times faster than it grows
_EARLY_S = 1.0  # how long a mark waits for a frame that it has overtaken
_MOST_ORDERS = 16


@dataclass(frozen=True)
class Followed:
    held: Held
    target: Target
    size_px: tuple[int, int]  # of the frame that was marked
    marks: int  # how many have been taken, which tells one target from the next
    problem: str = ""  # more on why there is no box


@dataclass(frozen=True)
class _Order:
    carry_out: Callable[[], None]
    stamp_s: float | None = None  # of the frame that it needs
    given_s: float = field(default_factory=time.monotonic)
    done: "Future[None]" = field(default_factory=Future)


class Follower:
    """`publish` runs in its thread, and is never handed an earlier frame than the last.

    Every method is thread-safe. An order's future ends in an InputError if it is refused.
    """

    def __init__(
        self,
        tracker: Tracker,
        reel: Reel,
        decode: Callable[[Any], NDArray],
        publish: Callable[[Followed], None],
    ) -> None:
        self._tracker, self._reel, self._decode, self._publish = tracker, reel, decode, publish
        self._changed = threading.Condition()
        self._orders: deque[_Order] = deque()
        self._closed = False
        self._at: Held | None = None  # the frame that the tracker saw last
        self._shown: Held | None = None
        self._ended: tuple[Loss, str] | None = (Loss.NOT_MARKED, "")
        self._marked: tuple[int, Box] | None = None
        self._size_px, self._marks, self._step_s = (1, 1), 0, 0.0
        self._thread = threading.Thread(target=self._work, name="track", daemon=True)
        self._thread.start()

    def add(self, message: Any, stamp_s: float) -> None:
        with self._changed:
            self._reel.add(message, stamp_s, time.monotonic())
            self._changed.notify()

    def mark(self, stamp_s: float, box: Box) -> "Future[None]":
        return self._give(
            _Order(lambda: self._mark(lambda: self._reel.stamped(stamp_s), box, False), stamp_s)
        )

    def mark_shares(self, age_s: float, box: Box) -> "Future[None]":
        """For MAVLink, whose box is in shares of the image's sides and names no frame."""
        return self._give(_Order(lambda: self._mark(lambda: self._reel.aged(age_s), box, True)))

    def clear(self) -> "Future[None]":
        return self._give(_Order(self._clear))

    def history(self) -> tuple[float, int]:
        """How many seconds and bytes of frames are held."""
        with self._changed:
            return self._reel.held_s, self._reel.held_bytes

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _give(self, order: _Order) -> "Future[None]":
        with self._changed:
            self._orders.append(order)
            crowded = self._orders.popleft() if len(self._orders) > _MOST_ORDERS else None
            self._changed.notify()
        if crowded:
            crowded.done.set_exception(InputError("later ones have taken its place"))
        return order.done

    def _work(self) -> None:
        while task := self._take():
            try:
                if isinstance(task, Held):
                    began_s = time.monotonic()
                    self._step(task)
                    self._step_s += 0.3 * (time.monotonic() - began_s - self._step_s)
                else:
                    task.carry_out()
                    task.done.set_result(None)
            except Exception as error:  # one frame must not end a flight
                problem = f"internal error: {type(error).__name__}: {error}"
                if isinstance(task, Held):
                    with suppress(Exception):
                        self._end(task, Loss.NOT_MARKED, problem)
                else:
                    task.done.set_exception(
                        error if isinstance(error, InputError) else InputError(problem)
                    )

    def _take(self) -> _Order | Held | None:
        with self._changed:
            while not self._closed:
                wait_s = None
                if self._orders:
                    stamp_s, given_s = self._orders[0].stamp_s, self._orders[0].given_s
                    wait_s = given_s + _EARLY_S - time.monotonic()
                    if stamp_s is None or wait_s <= 0 or not self._reel.is_to_come(stamp_s):
                        return self._orders.popleft()
                stride_s = min(max(_STRIDE_S[0], _GAIN * self._step_s), _STRIDE_S[1])
                if held := self._reel.after(self._at, math.inf if self._ended else stride_s):
                    return held
                self._changed.wait(wait_s)
            return None

    def _mark(self, find: Callable[[], Held], box: Box, in_shares: bool) -> None:
        with self._changed:
            held = find()
        try:
            bgr = self._decode(held.message)
        except InputError as error:
            raise InputError(f"its frame cannot be read: {error}") from None
        height_px, width_px = bgr.shape[:2]
        if in_shares:
            box = Box(box.x * width_px, box.y * height_px, box.w * width_px, box.h * height_px)
        if not self._ended and self._marked == (held.number, box):
            return  # a mark that is sent again and again would never let it catch up
        target = self._tracker.mark(Frame(bgr, held.stamp_s), box)
        self._ended, self._size_px = None, (width_px, height_px)
        self._marks, self._marked = self._marks + 1, (held.number, box)
        self._show(held, target)

    def _clear(self) -> None:
        if self._shown:  # said at once, since no frame may follow
            self._end(self._shown, Loss.NOT_MARKED)

    def _step(self, held: Held) -> None:
        if self._ended:
            return self._end(held, *self._ended)
        if self._at and held.jumps != self._at.jumps:
            return self._end(held, Loss.CLOCK_JUMPED)
        bgr, problem = None, ""
        try:
            bgr = self._decode(held.message)
        except InputError as error:
            problem = str(error)
        target = self._tracker.step(Frame(bgr, held.stamp_s))
        if target.loss in ENDINGS:
            return self._end(held, target.loss)
        return self._show(held, target, problem)

    def _end(self, held: Held, loss: Loss, problem: str = "") -> None:
        self._ended = (loss, problem)
        self._tracker.clear()
        self._show(held, Target(None, loss=loss), problem)

    def _show(self, held: Held, target: Target, problem: str = "") -> None:
        self._at = held
        if self._shown is None or held.number >= self._shown.number:
            self._shown = held
            self._publish(Followed(held, target, self._size_px, self._marks, problem))
