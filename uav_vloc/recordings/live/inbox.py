"""Where the thread that receives meets the thread that locates: the newest frame, and telemetry."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import JUMP_S, Telemetry
from uav_vloc.recordings.live.history import GNSS_PERIOD_S, KEEP_S, History
from uav_vloc.recordings.live.source import Fault, Source
from uav_vloc.recordings.messages.transforms import Mount
from uav_vloc.recordings.pointing import with_mounting
from uav_vloc.recordings.timeline import Timeline

OPTIONAL = ("velocity", "gimbal", "gnss")  # they are among the sources once they have been heard
_NEEDED = ("attitude", "height", "gimbal")  # once heard, a frame without them is stale
_FIRST_MESSAGE_S = 1.0  # after this much of images, an input never heard is not waited for


@dataclass(frozen=True)
class Job:
    message: Any
    stamp_s: float
    received_s: float
    camera: Camera | None
    telemetry: Telemetry
    after_jump: bool  # time has gone back since the last job
    gnss_lat_lon_deg: tuple[float, float] | None = None  # to compare with, never to steer by


class Inbox:
    """Inputs are image, camera_info, attitude, height and OPTIONAL. Every method is thread-safe."""

    def __init__(
        self,
        inputs: list[str],
        max_gap_s: float,
        wait_s: float,
        camera: Camera | None = None,
        mount: Mount | None = None,
        camera_delay_s: float = 0.0,
    ) -> None:
        """A `mount` takes the place of the gimbal, and is among the sources as `mounting`."""
        self._mount, self._camera_delay_s = mount, camera_delay_s
        self._sources = {name: Source() for name in inputs if name not in OPTIONAL}
        self._max_gap_s, self._wait_s, self._camera = max_gap_s, wait_s, camera
        self._history = History(max_gap_s)
        self._changed = threading.Condition()
        self._image: tuple[Any, float, float] | None = None  # with its stamp and arrival
        self._first_image_s = math.inf
        self._info_due = True
        self._jumped = self._closed = False

    def add_image(self, stamp_s: float, message: Any) -> None:
        with self._changed:
            last_s = self._sources["image"].stamp_s
            if last_s is not None and stamp_s < last_s - JUMP_S:
                self.rewind(stamp_s)
            elif last_s is not None and (info := self._sources.get("camera_info")):
                # Most drivers send one with each frame; some send one only now and then.
                self._info_due = info.stamp_s is None or info.stamp_s >= last_s
            if self._image is None or stamp_s >= self._image[1]:  # a straggler displaces none
                self._image = (message, stamp_s, time.monotonic())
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
            if self._hear("attitude", stamp_s, roll_deg, pitch_deg, yaw_deg):
                self._history.attitude.add_attitude(stamp_s, roll_deg, pitch_deg, yaw_deg)

    def add_height(self, stamp_s: float, height_m: float, datum: Datum) -> None:
        with self._changed:
            if self._hear("height", stamp_s, height_m):
                self._history.height.add_height(stamp_s, height_m, datum)

    def add_velocity(
        self, stamp_s: float, velocity_enu_m_s: Sequence[float] | NDArray, sigma_m_s: float
    ) -> None:
        with self._changed:
            if self._hear("velocity", stamp_s, *velocity_enu_m_s, sigma_m_s):
                self._history.velocity.add(stamp_s, np.array([*velocity_enu_m_s, sigma_m_s], float))

    def add_gimbal(
        self, stamp_s: float, ned_from_gimbal_frd: NDArray, yaw_from_north: bool
    ) -> None:
        """x lies along the view. Yaw is from north, or else from the vehicle's heading."""
        with self._changed:
            if self._hear("gimbal", stamp_s, *np.ravel(ned_from_gimbal_frd)):
                self._history.add_gimbal(stamp_s, ned_from_gimbal_frd, yaw_from_north)

    def add_gnss(self, stamp_s: float, lat_deg: float, lon_deg: float) -> None:
        with self._changed:
            if self._hear("gnss", stamp_s, lat_deg, lon_deg):
                self._history.add_gnss(stamp_s, lat_deg, lon_deg)

    def add_unusable(self, name: str, stamp_s: float, problem: str) -> None:
        with self._changed:
            self._hear(name, stamp_s)
            self._sources[name].blame(Fault.UNUSABLE, problem)
            if name == "camera_info":
                self._camera = None

    def add_complaint(self, name: str, problem: str) -> None:
        """Says why an input cannot be heard at all."""
        with self._changed:
            self._sources.setdefault(name, Source()).blame(Fault.UNUSABLE, problem)

    def wake(self) -> None:
        """The mount may have what a frame is waiting for."""
        with self._changed:
            self._changed.notify_all()

    def gnss_lat_lon_deg(self, stamp_s: float) -> tuple[float, float] | None:
        """Only between two fixes, where a job's is carried on from the last."""
        with self._changed:
            return self._history.gnss_lat_lon_deg(stamp_s, reach_s=0.0)

    def rewind(self, to_s: float) -> None:
        """Time has gone back. Forgets the inputs that have not followed it yet."""
        with self._changed:
            self._jumped = True
            for name, source in self._sources.items():
                if source.stamp_s is not None and source.stamp_s > to_s + JUMP_S:
                    source.stamp_s = None
                    self._history.forget(name)
                    if name == "image":
                        self._image = None

    def sources(self) -> dict[str, Source]:
        with self._changed:
            return {name: replace(source) for name, source in self._sources.items()}

    def camera(self) -> Camera | None:
        return self._camera

    def waiting(self) -> bool:
        """Whether a newer frame than the last one taken is there."""
        with self._changed:
            return self._image is not None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def take(self) -> Job | None:
        """Blocks until there is a frame, and briefly for what belongs to it. None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._image is not None or self._closed)
            if self._closed or self._image is None:
                return None
            # Hold on to this frame: were each new one to replace it, late telemetry would fit none.
            (message, stamp_s, received_s), self._image = self._image, None
            after_jump, self._jumped = self._jumped, False
            exposed_s = stamp_s - self._camera_delay_s
            self._changed.wait_for(
                lambda: self._complete(message, exposed_s),
                received_s + self._wait_s - time.monotonic(),
            )
            telemetry = self._telemetry(message, exposed_s)
            gnss = self._history.gnss_lat_lon_deg(exposed_s, GNSS_PERIOD_S)
            return Job(message, stamp_s, received_s, self._camera, telemetry, after_jump, gnss)

    def _hear(self, name: str, stamp_s: float, *values: float) -> bool:
        """Notes a message, and says whether its values can be used."""
        source = self._sources.setdefault(name, Source())
        back_s = 0.0 if source.stamp_s is None else source.stamp_s - stamp_s
        frame_s = self._sources["image"].stamp_s
        lag_s = frame_s - stamp_s if frame_s is not None and name in _NEEDED else 0.0
        if back_s > JUMP_S:
            self._history.forget(name)
        if not 0 < back_s <= JUMP_S:
            source.stamp_s = stamp_s
        source.count += 1
        source.heard_s, source.fault, source.problem = time.monotonic(), None, ""
        self._changed.notify_all()
        if not all(map(math.isfinite, values)):
            source.blame(Fault.UNUSABLE, "it holds a value that is not a finite number")
            return False
        if 0 < back_s <= JUMP_S:
            source.blame(Fault.OUT_OF_ORDER, "out of order")
        elif lag_s > self._max_gap_s and back_s <= JUMP_S:
            source.blame(Fault.LATE, "late: its stamps lag the frames'")
        return True

    def _complete(self, message: Any, stamp_s: float) -> bool:
        starting = time.monotonic() < self._first_image_s + _FIRST_MESSAGE_S
        for name, source in self._sources.items():
            if name not in _NEEDED and not (name == "camera_info" and self._info_due):
                continue
            # Height changes slowly and often comes slowly: waiting would cost the camera's rate.
            needed_s = stamp_s - self._max_gap_s / 2 if name == "height" else stamp_s
            expected = starting or source.count > 0
            if expected and (source.stamp_s is None or source.stamp_s < needed_s):
                return False
        return self._mount is None or self._mount.has_reached(message, stamp_s)

    def _telemetry(self, message: Any, stamp_s: float) -> Telemetry:
        history = self._history
        attitude = self._at("attitude", history.attitude, stamp_s)
        height = self._at("height", history.height, stamp_s)
        telemetry = replace(
            history.with_velocity(attitude, stamp_s),
            height_m=height.height_m,
            height_datum=height.height_datum,
            stale=attitude.stale or height.stale,
        )
        if self._mount:
            telemetry = with_mounting(telemetry, self._mounting(self._mount, message, stamp_s))
        elif "gimbal" in self._sources:
            telemetry = with_mounting(telemetry, history.gimbal_mounting(attitude, stamp_s))
        for name in _NEEDED:
            source = self._sources.get(name)
            if source and source.stamp_s is not None and source.fault is None:
                if source.stamp_s < stamp_s - self._max_gap_s:
                    source.blame(Fault.SILENT, "silent since before the frame")
                elif source.stamp_s > stamp_s + KEEP_S:
                    source.blame(Fault.EARLY, "early: its stamps are on another clock")
        return telemetry

    def _mounting(self, mount: Mount, message: Any, stamp_s: float) -> NDArray | None:
        self._hear("mounting", stamp_s)
        try:
            return mount.frd_from_optical(message, stamp_s)
        except InputError as error:
            self._sources["mounting"].blame(Fault.UNUSABLE, str(error))
            return None

    def _at(self, name: str, timeline: Timeline, stamp_s: float) -> Telemetry:
        telemetry = timeline.at(stamp_s)
        source = self._sources.get(name, Source())
        unusable = source.fault is Fault.UNUSABLE
        if source.count and source.stamp_s is None and not unusable:
            return Telemetry(stale=True)  # it has not followed time back
        # A range finder that has climbed out of its range says "unknown", which is not stale.
        alive = source.stamp_s is not None and source.stamp_s >= stamp_s - self._max_gap_s
        return Telemetry() if telemetry.stale and unusable and alive else telemetry
