"""The localiser as a node.

The main thread receives and reports. Others decode frames, give each its pose, match to the map
and draw the match.
"""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from rclpy.node import Node

from uav_vloc.fuse.navigator import Navigator
from uav_vloc.fuse.types import Answer, State
from uav_vloc.localize.types import Frame, Refusal
from uav_vloc.nets.runner import limit_threads
from uav_vloc.report.picture import draw_match
from uav_vloc.ros.answers import map_from_base
from uav_vloc.ros.autopilot import open_autopilot
from uav_vloc.ros.commands import Commands, Start
from uav_vloc.ros.declare import read_settings
from uav_vloc.ros.decoder import Decoded, Decoder
from uav_vloc.ros.flight_log import open_log
from uav_vloc.ros.health import Health, Outcome
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.map_picture import MapPicture
from uav_vloc.ros.outputs import Outputs
from uav_vloc.ros.parameters import settings_from, without_effect
from uav_vloc.ros.pictures import Pictures
from uav_vloc.ros.pixels import Pixels
from uav_vloc.ros.reporter import Reporter
from uav_vloc.ros.tf_out import TfOut

_PICTURE_PAUSE_S = 0.2


class LocalizerNode:
    def __init__(self, node: Node, stack: ExitStack) -> None:
        self._node = node
        self._settings = settings = read_settings(node, settings_from)
        for problem in without_effect(settings):
            node.get_logger().warning(problem)
        self._inputs = Inputs(node, settings)
        self._inbox = self._inputs.inbox
        if settings.publish_tf:
            self._inputs.listen_to_tf()  # without tf2_msgs, fail before a map is built
        limit_threads(settings)
        # Never closed: that would wait for a search, which holds nothing that needs closing.
        self._navigator = Navigator.open(Path(settings.map).expanduser(), settings, background=True)
        self._map = self._navigator.localizer.map
        self._link = open_autopilot(node, settings, self._inbox)
        if self._link:
            stack.callback(self._link.close)

        self._restart_lock = threading.Lock()
        self._restarted = False  # by the operator, since the last frame was begun
        self._resets = 0
        runner = self._navigator.localizer.extractor.runner.name
        self._health = Health(
            node.get_fully_qualified_name(), runner, settings.silent_after_s, settings.gnss_sigma_m
        )
        self._outputs = Outputs(node, settings, self._map.grid)
        self._camera_delay_s = settings.camera_delay_s
        self._log = open_log(settings, "localizer", stack)
        self._map_picture = MapPicture(node, self._map, settings.map_frame)
        self._tf = TfOut(node, settings, self._inputs) if settings.publish_tf else None
        self._pictures = Pictures(node, "localizer/match_image", _PICTURE_PAUSE_S)
        stack.callback(self._pictures.close)
        self._pixels = Pixels(node, settings, self._map, self._inputs.image_topic())
        self._commands = Commands(node, settings, self._map, self._restart)
        self._reporter = Reporter(node)
        self._inputs.subscribe()
        self._decoder = Decoder(self._inbox)
        worker = threading.Thread(target=self._work, name="pose", daemon=True)
        worker.start()
        stack.callback(worker.join)
        stack.callback(self._inbox.close)
        node.get_logger().info(f"ready: {settings.map}, runner {runner}")

    def _work(self) -> None:
        while decoded := self._decoder.take():
            try:
                self._answer(decoded)
            except Exception as error:  # one frame must not end a flight
                self._forget()
                lost = Answer(decoded.job.stamp_s, State.LOST, None, None, None, self._resets)
                self._publish(decoded, lost, "internal_error", f"{type(error).__name__}: {error}")

    def _answer(self, decoded: Decoded) -> None:
        job, detail = decoded.job, decoded.problem
        with self._restart_lock:
            if job.after_jump and not self._restarted:  # or it would forget a starting point
                self._forget()
            self._restarted = False
        frame = self._inputs.frame(job, decoded.bgr)
        answer = self._navigator.step(frame, self._decoder.waiting)
        self._resets = answer.resets
        with self._restart_lock:
            if self._restarted:  # this answer rests on what the operator has just thrown away
                answer = Answer(
                    job.stamp_s, State.LOST, Refusal.SEARCHING, None, None, self._resets
                )
            if self._link:
                self._link.send(replace(answer, time_s=job.stamp_s - self._camera_delay_s))
            if answer.reason is Refusal.CALIBRATION_MISMATCH:
                detail = _sizes(frame)
            self._publish(decoded, answer, answer.reason.value if answer.reason else "", detail)
            self._pixels.add(frame, answer)
        if frame.bgr is not None:
            shown = answer.estimate or answer.reason or Refusal.SEARCHING
            draw = partial(draw_match, self._map, frame.bgr, shown)
            self._pictures.offer(draw, job.message.header)

    def _publish(self, decoded: Decoded, answer: Answer, reason: str, detail: str) -> None:
        job = decoded.job
        stamp = job.message.header.stamp
        self._outputs.publish(answer, reason, stamp)
        if answer.estimate and self._tf:
            self._tf.offer(stamp, map_from_base(answer.estimate, self._map.grid))
        latency_s, age_s = time.monotonic() - job.received_s, self._inputs.now_s() - job.stamp_s
        self._health.record(Outcome(answer, latency_s, age_s, reason, detail, job.gnss_lat_lon_deg))
        if self._log:
            self._log.add_answer(
                answer, reason, 1000 * latency_s, job.gnss_lat_lon_deg, decoded.bgr
            )

    def _restart(self, start: Start | None) -> None:
        with self._restart_lock:
            self._restarted = True
            self._forget(start)
            self._outputs.withdraw("reset")

    def _forget(self, start: Start | None = None) -> None:
        if start:
            lat_deg, lon_deg = self._map.grid.to_lat_lon_deg(start.east_m, start.north_m)
            self._navigator.start_at(lat_deg, lon_deg, start.sigma_m)
        else:
            self._navigator.reset()
        for part in (self._link, self._tf, self._pixels):
            if part:
                part.reset()

    def poll(self) -> None:
        self._inputs.poll()
        self._pixels.poll()
        self._map_picture.poll()
        sources = self._inbox.sources()
        if self._health.is_silent("image", sources["image"]):
            self._outputs.withdraw("no_images")
        elif self._health.is_stalled():
            self._outputs.withdraw("waiting")
        if self._tf:
            self._tf.flush()
        parts = (self._inputs, self._commands, self._pixels, self._tf, self._link, self._log)
        reports = [part.status() for part in parts if part]
        self._reporter.offer(self._health.status(sources, reports))


def _sizes(frame: Frame) -> str:
    if frame.bgr is None or frame.camera is None:
        return ""
    return (
        f"the image is {frame.bgr.shape[1]} x {frame.bgr.shape[0]}, "
        f"its calibration {frame.camera.width_px} x {frame.camera.height_px}"
    )
