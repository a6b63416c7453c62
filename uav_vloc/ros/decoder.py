"""The inbox's frames, decoded in a thread of their own: a 1080p JPEG costs as much as a pose."""

import logging
import threading
from dataclasses import dataclass
from queue import Queue

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.live.inbox import Inbox, Job
from uav_vloc.ros.images import bgr_from


@dataclass(frozen=True)
class Decoded:
    job: Job
    bgr: NDArray | None
    problem: str = ""  # why there is no picture


class Decoder:
    """It stays one frame ahead, so none is decoded in vain. It ends when the inbox is closed."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._decoded: Queue[Decoded | None] = Queue()
        threading.Thread(target=self._work, name="decode", daemon=True).start()

    def take(self) -> Decoded | None:
        decoded = self._decoded.get()
        self._decoded.task_done()
        return decoded

    def waiting(self) -> bool:
        return not self._decoded.empty()

    def _work(self) -> None:
        while True:
            try:
                job = self._inbox.take()
            except Exception:  # the frame is gone, and the next may do better
                logging.getLogger(__name__).exception("a frame's telemetry could not be found")
                continue
            self._decoded.put(decode(job) if job else None)
            if job is None:
                return
            self._decoded.join()


def decode(job: Job) -> Decoded:
    try:
        return Decoded(job, bgr_from(job.message))
    except InputError as error:
        return Decoded(job, None, str(error))
    except Exception as error:  # one frame must not end a flight
        return Decoded(job, None, f"{type(error).__name__}: {error}")
