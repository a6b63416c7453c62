"""The localiser as a node. The executor only receives and reports; a second thread locates."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image, NavSatFix
from std_msgs.msg import Header

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datums
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix, Frame, Refusal
from uav_vloc.nets.runner import limit_threads
from uav_vloc.report.picture import draw_match
from uav_vloc.ros import answers, images, sensors
from uav_vloc.ros.health import Health, Outcome
from uav_vloc.recordings.inbox import Job
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.parameters import read_settings

_POLL_S = 0.2
_REPORT_S = 1.0  # or sooner, when there is news
_LOG_S = 5.0


class LocalizerNode:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._settings = settings = read_settings(node)
        self._datums = Datums(settings.takeoff_amsl_m, settings.geoid_undulation_m)
        self._inputs = Inputs(node, settings)
        limit_threads(settings)
        self._localizer = Localizer.open(Path(settings.map).expanduser(), settings)
        runner = self._localizer.extractor.runner.name
        self._health = Health(node.get_fully_qualified_name(), runner, settings.silent_after_s)
        self._reported, self._reported_s = "", -math.inf
        self._logged = "waiting"
        self._logged_s = -math.inf

        self._fix = node.create_publisher(NavSatFix, "localizer/fix", 10)
        self._odometry = node.create_publisher(Odometry, "localizer/odometry", 10)
        self._picture = node.create_publisher(Image, "localizer/match_image", 1)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        header = Header(stamp=node.get_clock().now().to_msg(), frame_id=settings.map_frame)
        node.create_publisher(NavSatFix, "localizer/origin", latched).publish(
            answers.origin_message(self._localizer.map.grid, header)
        )
        self._inputs.subscribe()
        # Steady time, so that diagnostics go on while /clock is paused or missing.
        node.create_timer(_POLL_S, self._poll, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._worker = threading.Thread(target=self._work, name="locate", daemon=True)
        self._worker.start()
        node.get_logger().info(f"ready: {settings.map}, runner {runner}")

    def close(self) -> None:
        self._inputs.inbox.close()
        self._worker.join()

    def _work(self) -> None:
        while job := self._inputs.inbox.take():
            try:
                self._answer(job)
            except Exception as error:  # one frame must not end a flight
                self._localizer.reset()
                self._record(job, "internal_error", f"{type(error).__name__}: {error}")

    def _answer(self, job: Job) -> None:
        if job.after_jump:
            self._localizer.reset()
        bgr, detail = None, ""
        answer: Fix | Refusal = Refusal.UNREADABLE_FRAME  # what goes out if locating raises
        try:
            bgr = images.bgr_from(job.message)
            answer = self._localizer.locate(self._frame(job, bgr))
        except InputError as error:
            detail = str(error)
        finally:
            self._publish(job, answer)
        if answer is Refusal.CALIBRATION_MISMATCH and job.camera and bgr is not None:
            detail = (
                f"the image is {bgr.shape[1]} x {bgr.shape[0]}, "
                f"its calibration {job.camera.width_px} x {job.camera.height_px}"
            )
        self._record(job, answer.value if isinstance(answer, Refusal) else "", detail)
        if bgr is not None and self._picture.get_subscription_count():
            picture = draw_match(self._localizer.map, bgr, answer)
            self._picture.publish(images.image_message(picture, job.message.header))

    def _frame(self, job: Job, bgr: NDArray) -> Frame:
        slant = self._settings.height_source == "slant_range"
        telemetry = sensors.made_vertical(job.telemetry) if slant else job.telemetry
        return Frame(bgr, job.stamp_s, job.camera, telemetry)

    def _publish(self, job: Job, answer: Fix | Refusal) -> None:
        stamp, base_frame = job.message.header.stamp, self._settings.base_frame
        header = Header(stamp=stamp, frame_id=base_frame)
        self._fix.publish(answers.fix_message(answer, self._datums, header))
        if isinstance(answer, Fix):
            header = Header(stamp=stamp, frame_id=self._settings.map_frame)
            grid = self._localizer.map.grid
            self._odometry.publish(answers.odometry_message(answer, grid, header, base_frame))

    def _record(self, job: Job, reason: str, detail: str) -> None:
        latency_s, age_s = time.monotonic() - job.received_s, self._inputs.now_s() - job.stamp_s
        self._health.record(Outcome(latency_s, age_s, reason, detail))

    def _poll(self) -> None:
        self._inputs.poll()
        status = self._health.status(self._inputs.inbox.sources())
        now_s = time.monotonic()
        if status.message != self._reported or now_s >= self._reported_s + _REPORT_S - _POLL_S / 2:
            self._reported, self._reported_s = status.message, now_s
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))
        if status.message != self._logged and now_s >= self._logged_s + _LOG_S:
            self._logged, self._logged_s = status.message, now_s
            if status.level == DiagnosticStatus.OK:
                self._node.get_logger().info(status.message)
            else:
                self._node.get_logger().warning(status.message)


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
        stack.callback(LocalizerNode(node).close)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield partial(executor.spin_once, _POLL_S)
