"""The recent frames' views, for whoever asks by a stamp: even one whose pose is still to come."""

import logging
import threading
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from uav_vloc.localize.types import JUMP_S
from uav_vloc.recordings.live.history import KEEP_S
from uav_vloc.ros.view import View, between

SAME_STAMP_S = 0.002  # a stamp may have been rounded on its way through a ground station
_WIDEST_GAP_S = 0.5
_MOST_VIEWS, _MOST_WAITING = 4096, 256


class _Question(NamedTuple):
    stamp_s: float
    deadline_s: float
    then: Callable[[View], None]


class Views:
    """Thread-safe. Answers are given one at a time, in whichever thread makes them possible."""

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._lock = threading.Lock()
        self._views: deque[View] = deque(maxlen=_MOST_VIEWS)
        self._waiting: list[_Question] = []

    def add(self, view: View) -> None:
        self.rewind(view.time_s)
        with self._lock:
            views = self._views
            if views and view.time_s < views[-1].time_s:  # a frame out of order
                return
            if views and view.time_s == views[-1].time_s:
                views.pop()
            views.append(view)
            while views[0].time_s < view.time_s - KEEP_S:
                views.popleft()
        self.poll()

    def ask(self, stamp_s: float, then: Callable[[View], None]) -> None:
        """`then` is called once, within `wait_s`. It must not call back."""
        with self._lock:
            self._waiting.append(_Question(stamp_s, time.monotonic() + self._wait_s, then))
        self.poll()

    def poll(self) -> None:
        """Call it now and then, for the questions that no view will answer."""
        with self._lock:
            now_s, waiting, self._waiting = time.monotonic(), self._waiting, []
            for index, question in enumerate(waiting):
                reached = self._views and self._views[-1].time_s >= question.stamp_s - SAME_STAMP_S
                crowded = len(waiting) - index > _MOST_WAITING
                if reached or crowded or now_s >= question.deadline_s:
                    self._answer(question)
                else:
                    self._waiting.append(question)

    def rewind(self, to_s: float) -> None:
        """Forgets what lies ahead of a present that has gone back."""
        with self._lock:
            if self._views and self._views[-1].time_s > to_s + JUMP_S:
                self._views.clear()
                self._waiting = [
                    asked._replace(deadline_s=0.0) if asked.stamp_s > to_s + JUMP_S else asked
                    for asked in self._waiting
                ]

    def clear(self) -> None:
        with self._lock:
            self._views.clear()

    def _answer(self, question: _Question) -> None:
        try:
            question.then(self._at(question.stamp_s))
        except Exception:  # one frame must not end a flight
            logging.getLogger(__name__).exception("a frame's position could not be given")

    def _at(self, stamp_s: float) -> View:
        views = self._views
        index = bisect_left(views, stamp_s - SAME_STAMP_S, key=lambda view: view.time_s)
        if index < len(views):
            after = views[index]
            if after.time_s <= stamp_s + SAME_STAMP_S:
                return after
            if index and after.time_s - views[index - 1].time_s <= _WIDEST_GAP_S:
                return between(views[index - 1], after, stamp_s)
        return View(stamp_s, None, "no_pose_at_stamp")
