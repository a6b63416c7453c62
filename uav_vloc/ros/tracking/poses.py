"""The tracker's poses: from the localiser's node while that runs, else from its own search."""

import math
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from rclpy.node import Node
from std_msgs.msg import String

from uav_vloc.errors import InputError
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.recordings.live.inbox import Job
from uav_vloc.ros.decoder import decode
from uav_vloc.ros.health import Health, Outcome, Report
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.listener import TELEMETRY_QOS
from uav_vloc.ros.tracking.parameters import TrackerSettings
from uav_vloc.ros.view import TOPIC, View, from_text, subject
from uav_vloc.ros.views import Views

# A killed node stays in the graph for far longer. A first search of a map can take seconds.
_UNANSWERED_S = 3.0


class Poses:
    def __init__(
        self, node: Node, settings: TrackerSettings, inputs: Inputs, stack: ExitStack
    ) -> None:
        self._node, self._settings, self._inputs = node, settings, inputs
        self._navigator = Navigator.open(Path(settings.map).expanduser(), settings, background=True)
        self.map = self._navigator.localizer.map
        self.views = Views(settings.silent_after_s)
        self._alone = threading.Event()  # no other node gives the poses
        self._alone.set()
        self._closed = False
        self._subject = subject(inputs.image_topic(), self.map)
        self._unanswered_s = math.inf  # when the first frame came that has had no view since
        self._unfit = ""  # why the localiser's views are of no use
        self._health = Health("", "", settings.silent_after_s, settings.gnss_sigma_m)
        node.create_subscription(String, TOPIC, self._hear, TELEMETRY_QOS)
        self._worker = threading.Thread(target=self._work, name="pose", daemon=True)
        self._worker.start()
        stack.callback(self._close)

    @property
    def following(self) -> bool:
        return not self._alone.is_set()

    def note_frame(self) -> None:
        self._unanswered_s = min(self._unanswered_s, time.monotonic())

    def poll(self) -> None:
        if not (present := self._node.count_publishers(TOPIC) > 0):
            self._unfit = ""
        patience_s = self._settings.silent_after_s + _UNANSWERED_S
        answering = time.monotonic() < self._unanswered_s + patience_s
        self._follow(present and answering and not self._unfit)
        self.views.poll()

    def status(self) -> Report:
        if self.following:
            return {"pose_source": "localizer_node", "localizer": ""}, []
        own = self._health.status(self._inputs.inbox.sources()).message
        problems = [self._unfit] if self._unfit else []
        if own not in ("fix", "waiting") and not own.startswith("no_images"):
            problems.append(f"its own localiser says {own}")
        return {"pose_source": "own", "localizer": own}, problems

    def _hear(self, message: String) -> None:
        try:
            view, about = from_text(message.data)
            if about != self._subject:
                raise InputError(f"localizer_node has {about}, and this node {self._subject}")
        except InputError as error:
            self._unfit = str(error)
            self._follow(False)
            return
        self._unfit, self._unanswered_s = "", math.inf
        self._follow(True)
        self.views.add(view)

    def _follow(self, following: bool) -> None:
        """A view holds all that telemetry would say, so none is read meanwhile."""
        calibrated = self._inputs.inbox.camera() is not None  # that may be sent only once
        self._inputs.telemetry.is_open = not (following and calibrated)
        (self._alone.clear if following else self._alone.set)()

    def _close(self) -> None:
        self._closed = True
        self._inputs.inbox.close()
        self._alone.set()
        self._worker.join()

    def _work(self) -> None:
        afresh = False
        while True:
            try:
                if (job := self._inputs.inbox.take()) is None:
                    return
                if self.following:
                    afresh = True
                    self._alone.wait()
                    continue
                if afresh or job.after_jump:
                    self._navigator.reset()
                afresh = False
                self._locate(job)
            except Exception as error:  # one frame must not end a flight
                afresh, message = True, f"no pose: {type(error).__name__}: {error}"
                self._node.get_logger().error(message, throttle_duration_sec=5.0)

    def _locate(self, job: Job) -> None:
        decoded = decode(job)
        frame, detail = self._inputs.frame(job, decoded.bgr), decoded.problem
        answer = self._navigator.step(frame, lambda: self._closed or self._inputs.inbox.waiting())
        reason = answer.reason.value if answer.reason else ""
        self._health.record(Outcome(answer, 0.0, 0.0, reason, detail, job.gnss_lat_lon_deg))
        if not self.following:
            self.views.add(View.of(frame, answer, self._settings))
