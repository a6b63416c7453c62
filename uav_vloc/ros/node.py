"""The localiser as a node.

The main thread receives and reports. Others decode frames, give each its pose, match to the map
and draw the match.
"""

import ctypes
import platform
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uav_vloc.errors import InputError
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.fuse.types import Answer, State
from uav_vloc.localize.types import Frame, Refusal
from uav_vloc.nets.runner import limit_threads, thread_count
from uav_vloc.recordings.inbox import Job
from uav_vloc.ros.autopilot import open_autopilot
from uav_vloc.ros.commands import Commands, Start
from uav_vloc.ros.decoder import Decoded, Decoder
from uav_vloc.ros.executor import spin_once
from uav_vloc.ros.health import Health, Outcome
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.match_view import MatchView
from uav_vloc.ros.outputs import Outputs
from uav_vloc.ros.parameters import NodeSettings, read_settings
from uav_vloc.ros.reporter import Reporter
from uav_vloc.ros.tf_out import TfOut

_POLL_S = 0.2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # malloc.h


class LocalizerNode:
    def __init__(self, node: Node, stack: ExitStack) -> None:
        """`stack` closes what has been opened, even if a later part cannot be."""
        self._node = node
        self._settings = settings = _sparing_a_core(read_settings(node))
        self._inputs = Inputs(node, settings)
        self._inbox = self._inputs.inbox
        if settings.publish_tf:
            self._inputs.listen_to_tf()  # without tf2_msgs, fail before a map is built
        limit_threads(settings)
        self._navigator = Navigator.open(Path(settings.map).expanduser(), settings, background=True)
        stack.callback(self._navigator.close)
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
        self._tf = TfOut(node, settings, self._inputs) if settings.publish_tf else None
        self._view = MatchView(node, self._map)
        stack.callback(self._view.close)
        self._commands = Commands(node, settings, self._map, self._restart)
        self._reporter = Reporter(node)
        self._inputs.subscribe()
        # Steady time, so that diagnostics go on while /clock is paused or missing.
        node.create_timer(_POLL_S, self._poll, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._decoder = Decoder(self._inbox)
        worker = threading.Thread(target=self._work, name="pose", daemon=True)
        worker.start()
        stack.callback(worker.join)
        stack.callback(self._inbox.close)
        node.get_logger().info(f"ready: {settings.map}, runner {runner}")

    def _work(self) -> None:
        while decoded := self._decoder.take():
            job = decoded.job
            try:
                self._answer(decoded)
            except Exception as error:  # one frame must not end a flight
                self._forget()
                lost = Answer(job.stamp_s, State.LOST, None, None, None, self._resets)
                self._publish(job, lost, "internal_error", f"{type(error).__name__}: {error}")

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
                self._link.send(answer)
            if answer.reason is Refusal.CALIBRATION_MISMATCH:
                detail = _sizes(frame)
            self._publish(job, answer, answer.reason.value if answer.reason else "", detail)
        if frame.bgr is not None:
            self._view.offer(frame.bgr, answer, job.message.header)

    def _publish(self, job: Job, answer: Answer, reason: str, detail: str) -> None:
        stamp = job.message.header.stamp
        if (pose := self._outputs.publish(answer, reason, stamp)) and self._tf:
            self._tf.offer(stamp, pose)
        latency_s, age_s = time.monotonic() - job.received_s, self._inputs.now_s() - job.stamp_s
        self._health.record(Outcome(answer, latency_s, age_s, reason, detail, job.gnss_lat_lon_deg))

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
        for part in (self._link, self._tf):
            if part:
                part.reset()

    def _poll(self) -> None:
        self._inputs.poll()
        sources = self._inbox.sources()
        if self._health.is_silent("image", sources["image"]):
            self._outputs.withdraw("no_images")
        elif self._health.is_stalled():
            self._outputs.withdraw("waiting")
        if self._tf:
            self._tf.flush()
        reports = [part.status() for part in (self._commands, self._tf, self._link) if part]
        self._reporter.offer(self._health.status(sources, reports))


def _sparing_a_core(settings: NodeSettings) -> NodeSettings:
    """Left to itself, matching would take every core, and poses would queue behind it."""
    threads = settings.threads or max(1, thread_count(settings) - 1)
    return settings.model_copy(update={"threads": threads})


def _reuse_freed_memory() -> None:
    """glibc would hand each frame's megabytes back to the kernel, and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def _sizes(frame: Frame) -> str:
    if frame.bgr is None or frame.camera is None:
        return ""
    return (
        f"the image is {frame.bgr.shape[1]} x {frame.bgr.shape[0]}, "
        f"its calibration {frame.camera.width_px} x {frame.camera.height_px}"
    )


@contextmanager
def running_node() -> Iterator[Callable[[], None]]:
    """Starts the node from the command line's arguments, and yields one short turn of its loop."""
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS arguments: {error}") from error
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        node = Node("localizer_node", automatically_declare_parameters_from_overrides=True)
        stack.callback(node.destroy_node)
        LocalizerNode(node, stack)
        _reuse_freed_memory()
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield partial(spin_once, executor, node, _POLL_S)
