"""An autopilot's time since boot as the node's time, from TIMESYNC's round trips."""

import math
from collections import deque

_KEPT = 20
_SLOWEST_S = 0.25  # a longer round trip says too little
_SLACK_S = 0.02  # a simulated clock reaches the node in steps
_JUMP_S = 0.5
_WRAP_S = 2**32 / 1000  # time_boot_ms runs over after 49 days


class BootClock:
    def __init__(self) -> None:
        self._trips: deque[tuple[float, float]] = deque(maxlen=_KEPT)  # duration, offset
        self._best: tuple[float, float] | None = None
        self._latest_s = -math.inf  # since boot

    @property
    def round_trip_s(self) -> float | None:
        """None until the clocks are related. They are then right to within half of it."""
        return self._best[0] if self._best else None

    @property
    def settled(self) -> bool:
        return len(self._trips) >= _KEPT // 4

    def forget(self) -> None:
        self._trips.clear()
        self._best, self._latest_s = None, -math.inf

    def add(self, asked_s: float, boot_s: float, answered_s: float) -> None:
        """`boot_s` was read off the autopilot's clock between these two times of the node's."""
        trip_s, offset_s = answered_s - asked_s, (asked_s + answered_s) / 2 - boot_s
        if not 0 <= trip_s <= _SLOWEST_S:
            return
        if self._best and abs(offset_s - self._best[1]) > (trip_s + self._best[0]) / 2 + _SLACK_S:
            self.forget()  # one of the clocks has stepped
        self._trips.append((trip_s, offset_s))
        self._best = min(reversed(self._trips), key=lambda trip: trip[0])

    def stamp_s(self, time_boot_ms: int, now_s: float) -> float | None:
        """None if the clocks are not related, as after a reboot or when time has gone back."""
        if self._best is None:
            return None
        boot_s = time_boot_ms / 1000
        ahead_s = math.remainder(boot_s + self._best[1] - now_s, _WRAP_S)
        if ahead_s > _JUMP_S or boot_s < self._latest_s - _JUMP_S:
            self.forget()
            return None
        self._latest_s = max(self._latest_s, boot_s)
        return now_s + ahead_s
