"""SIGINT and SIGTERM end a node: in good order if that is quick, and in any case soon."""

import os
import signal
import threading
import time

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_S = 3.0  # `ros2 launch` waits 5 s


class Stop:
    """Make it in the main thread."""

    def __init__(self) -> None:
        self.asked = False
        self.interrupts = True  # with KeyboardInterrupt, since building a map can take minutes
        # A handler waits until the main thread is back in Python. This pipe is written at once.
        heard, told = os.pipe()
        os.set_blocking(told, False)
        signal.set_wakeup_fd(told)
        for number in _SIGNALS:
            signal.signal(number, self._on_signal)
        threading.Thread(target=_exit_after_grace, args=(heard,), name="stop", daemon=True).start()

    def _on_signal(self, *_: object) -> None:
        for number in _SIGNALS:  # Ctrl-C under `ros2 launch` arrives twice
            signal.signal(number, signal.SIG_IGN)
        self.asked = True
        if self.interrupts:
            raise KeyboardInterrupt


def _exit_after_grace(heard: int) -> None:
    """Nothing can interrupt a search of a large map, or the building of a TensorRT engine."""
    while os.read(heard, 1)[0] not in _SIGNALS:
        pass
    time.sleep(_GRACE_S)
    os._exit(0)
