"""One pass over a bag, through the node's own reception. Unlike the node, it drops no frame."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from uav_vloc.errors import InputError
from uav_vloc.localize.types import JUMP_S, Telemetry
from uav_vloc.recordings.bags.bag import Bag, Topic
from uav_vloc.recordings.live import px4
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.recordings.live.history import GNSS_PERIOD_S
from uav_vloc.recordings.live.inbox import Job
from uav_vloc.recordings.messages import sensors
from uav_vloc.recordings.messages.reception import Reception
from uav_vloc.recordings.topics import PX4, BagSettings

_MAX_HELD = 64  # frames in each queue, should the recorder's clock stand still
_SAME_CLOCK_S = 1.0  # stamps further than this from the recorder's time are on another clock

Scored = tuple[Job, tuple[float, float] | None]


class Replay(Reception):
    """The bag's time takes the place of the node's waits, so every pass gives the same frames."""

    def __init__(self, bag: Bag, chosen: dict[str, Topic], settings: BagSettings) -> None:
        super().__init__(settings.model_copy(update={"telemetry_wait_s": 0.0}))
        self._bag, self._chosen, self._wait_s = bag, chosen, settings.telemetry_wait_s
        self._images: deque[tuple[float, float, Any]] = deque()  # waiting for telemetry
        self._jobs: deque[tuple[float, Job]] = deque()  # waiting for the GNSS fix after them
        self._stamps_s: dict[str, float] = {}
        self._ahead_s = 0.0  # of the stamps' clock, over the recorder's
        wanted = {name for name, topic in chosen.items() if topic.type.startswith(PX4)}
        yaw_offset_deg = settings.yaw_offset_deg if "attitude" in wanted else 0.0
        self._px4 = px4.Px4Telemetry(Feed(self.inbox, {*wanted, "range"}, yaw_offset_deg))

    def jobs(self) -> Iterator[Scored]:
        """A job for each image, with where GNSS was. Its message is None if that is damaged."""
        for topic, received_s, message in self._bag.messages(self._chosen.values()):
            names = [name for name, chosen in self._chosen.items() if chosen == topic]
            stamp_s = self._stamp_s(topic, names, message, received_s)
            jumped = stamp_s < self._stamps_s.get(topic.name, -math.inf) - JUMP_S
            self._stamps_s[topic.name] = stamp_s
            # Frames from before a jump need the telemetry that it is about to erase.
            yield from self._release(math.inf if jumped else received_s)
            if "image" in names:
                self._images.append((received_s, stamp_s, message))
            elif message is None:
                for name in set(names) - {"tf", "tf_static", "arming"}:
                    self.inbox.add_unusable(name, stamp_s, "it cannot be decoded")
            elif topic.type.startswith(PX4):
                self._hear_px4(topic, message)
            else:
                for name in names:
                    self.hear(name, message, stamp_s)
        yield from self._release(math.inf)

    def _stamp_s(self, topic: Topic, names: list[str], message: Any, received_s: float) -> float:
        from_px4 = message is not None and topic.type.startswith(PX4)
        stamp_s = px4.stamp_s(message) if from_px4 else sensors.stamp_s(message)
        if stamp_s is None:
            same_clock = abs(self._ahead_s) < _SAME_CLOCK_S and "image" not in names
            return received_s + (0.0 if same_clock else self._ahead_s)
        if "image" in names or "attitude" in names:
            self._ahead_s = stamp_s - received_s
        return stamp_s

    def _hear_px4(self, topic: Topic, message: Any) -> None:
        try:
            self._px4.add(topic.type.removeprefix(PX4), message)
        except AttributeError as error:
            raise InputError(
                f"{self._bag.path}: {topic.name} has no field {error.name}, "
                "so it is not from PX4 1.15 to 1.18"
            ) from error

    def _release(self, now_s: float) -> Iterator[Scored]:
        images, jobs = self._images, self._jobs
        while images and (now_s > images[0][0] + self._wait_s or len(images) > _MAX_HELD):
            received_s, stamp_s, message = images.popleft()
            jobs.append((received_s, self._job(stamp_s, message)))
        patience_s = GNSS_PERIOD_S if "gnss" in self._chosen else 0.0
        while jobs:
            received_s, job = jobs[0]
            place = self.inbox.gnss_lat_lon_deg(job.stamp_s - self._settings.camera_delay_s)
            if not (place or now_s > received_s + patience_s or len(jobs) > _MAX_HELD):
                return
            jobs.popleft()
            yield job, place

    def _job(self, stamp_s: float, message: Any) -> Job:
        if message is None:
            return Job(None, stamp_s, 0.0, None, Telemetry(), False)
        self.hear("image", message, stamp_s)
        job = self.inbox.take()
        assert job is not None
        return job
