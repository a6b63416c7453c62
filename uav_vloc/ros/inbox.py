"""Where the thread that receives meets the thread that locates: the newest frame, and telemetry."""

import math
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.timeline import Timeline

JUMP_S = 0.5  # a smaller step back is only a message out of order
_KEEP_S = 30.0  # how far images may lag telemetry
_FIRST_MESSAGE_S = 1.0  # after this much of images, an input never heard is not waited for


@dataclass
class Source:
    """What was last heard on one input."""

    count: int = 0
    heard_s: float | None = None  # on the monotonic clock, like every wait here
    stamp_s: float | None = None
    problem: str = ""  # why the last message was of no use


@dataclass(frozen=True)
class Job:
    message: Any
    stamp_s: float
    received_s: float
    camera: Camera | None
    telemetry: Telemetry
    after_jump: bool  # time has gone back since the last job


class Inbox:
    """Inputs are named image, camera_info, attitude and height. Every method is thread-safe."""

    def __init__(
        self, inputs: list[str], max_gap_s: float, wait_s: float, camera: Camera | None = None
    ) -> None:
        self._sources = {name: Source() for name in inputs}
        self._max_gap_s, self._wait_s, self._camera = max_gap_s, wait_s, camera
        # A timeline each, because one source may fail or restart while the other goes on.
        self._timelines = {name: Timeline(max_gap_s, _KEEP_S) for name in ("attitude", "height")}
        self._changed = threading.Condition()
        self._image: Any = None
        self._first_image_s = math.inf
        self._info_due = True
        self._jumped = self._closed = False

    def add_image(self, stamp_s: float, message: Any) -> None:
        with self._changed:
            last_s = self._sources["image"].stamp_s
            if last_s is not None and stamp_s < last_s - JUMP_S:
                self.rewind(stamp_s)
            elif last_s is not None and stamp_s < last_s:
                self._jumped = True
            elif last_s is not None and (info := self._sources.get("camera_info")):
                # Most drivers send one with each frame; some send one only now and then.
                self._info_due = info.stamp_s is None or info.stamp_s >= last_s
            self._image = message
            self._first_image_s = min(self._first_image_s, time.monotonic())
            self._hear("image", stamp_s)

    def add_camera(self, stamp_s: float, camera: Camera) -> None:
        with self._changed:
            self._hear("camera_info", stamp_s)
            if camera != self._camera:  # the one in use has its distortion table worked out
                self._camera = camera

    def add_attitude(
        self, stamp_s: float, roll_deg: float, pitch_deg: float, yaw_deg: float
    ) -> None:
        with self._changed:
            self._hear("attitude", stamp_s)
            self._timelines["attitude"].add_attitude(stamp_s, roll_deg, pitch_deg, yaw_deg)

    def add_height(self, stamp_s: float, height_m: float, datum: Datum) -> None:
        with self._changed:
            self._hear("height", stamp_s)
            self._timelines["height"].add_height(stamp_s, height_m, datum)

    def add_unusable(self, name: str, stamp_s: float, problem: str) -> None:
        with self._changed:
            self._hear(name, stamp_s, problem)
            if name == "camera_info":
                self._camera = None

    def rewind(self, to_s: float) -> None:
        """Time has gone back. Forgets the inputs that have not followed it yet."""
        with self._changed:
            self._jumped = True
            for name, source in self._sources.items():
                if source.stamp_s is not None and source.stamp_s > to_s + JUMP_S:
                    source.stamp_s = None
                    if name == "image":
                        self._image = None
                    elif name in self._timelines:
                        self._timelines[name].clear()

    def sources(self) -> dict[str, Source]:
        with self._changed:
            return {name: replace(source) for name, source in self._sources.items()}

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def take(self) -> Job | None:
        """Blocks until there is a frame, and briefly for what belongs to it. None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._image is not None or self._closed)
            if self._closed:
                return None
            # Hold on to this frame: were each new one to replace it, late telemetry would fit none.
            message, self._image = self._image, None
            after_jump, self._jumped = self._jumped, False
            stamp_s, received_s = self._sources["image"].stamp_s, self._sources["image"].heard_s
            assert stamp_s is not None and received_s is not None
            self._changed.wait_for(
                lambda: self._complete(stamp_s), received_s + self._wait_s - time.monotonic()
            )
            attitude, height = (self._at(name, stamp_s) for name in self._timelines)
            telemetry = replace(
                attitude,
                height_m=height.height_m,
                height_datum=height.height_datum,
                stale=attitude.stale or height.stale,
            )
            return Job(message, stamp_s, received_s, self._camera, telemetry, after_jump)

    def _hear(self, name: str, stamp_s: float, problem: str = "") -> None:
        source = self._sources[name]
        last_s = source.stamp_s
        if name in self._timelines and last_s is not None and stamp_s < last_s - JUMP_S:
            self._timelines[name].clear()
        source.count += 1
        source.heard_s, source.stamp_s, source.problem = time.monotonic(), stamp_s, problem
        self._changed.notify_all()

    def _complete(self, stamp_s: float) -> bool:
        starting = time.monotonic() < self._first_image_s + _FIRST_MESSAGE_S
        for name, source in self._sources.items():
            if name == "camera_info" and not self._info_due:
                continue
            expected = starting or source.count > 0
            if expected and (source.stamp_s is None or source.stamp_s < stamp_s):
                return False
        return True

    def _at(self, name: str, stamp_s: float) -> Telemetry:
        telemetry = self._timelines[name].at(stamp_s)
        source = self._sources.get(name, Source())
        if source.count and source.stamp_s is None and not source.problem:
            return Telemetry(stale=True)  # it has not followed time back
        # A range finder that has climbed out of its range says "unknown", which is not stale.
        alive = source.stamp_s is not None and source.stamp_s >= stamp_s - self._max_gap_s
        return Telemetry() if telemetry.stale and source.problem and alive else telemetry
