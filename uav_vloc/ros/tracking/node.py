"""The tracker as a node.

The main thread receives and reports. Others track, draw, and find poses if no other node does.
"""

import math
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

from numpy.typing import NDArray
from rclpy.node import Node

from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.ros.declare import read_settings
from uav_vloc.ros.flight_log import open_log
from uav_vloc.ros.images import bgr_from
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.pictures import Pictures
from uav_vloc.ros.reporter import Reporter
from uav_vloc.ros.tracking.follower import ENDINGS, Followed, Follower
from uav_vloc.ros.tracking.health import TrackerHealth
from uav_vloc.ros.tracking.links import listen_to_px4, open_camera
from uav_vloc.ros.tracking.marks import Marks
from uav_vloc.ros.tracking.outputs import TrackerOutputs
from uav_vloc.ros.tracking.parameters import tracker_settings_from
from uav_vloc.ros.tracking.poses import Poses
from uav_vloc.ros.tracking.reel import Reel
from uav_vloc.ros.view import View
from uav_vloc.track.annotate import annotated
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.ground_track import GroundTrack
from uav_vloc.track.tracker import Tracker

_PICTURE_PAUSE_S = 0.05


class TrackerNode:
    def __init__(self, node: Node, stack: ExitStack) -> None:
        self._settings = settings = read_settings(node, tracker_settings_from)
        self._inputs = inputs = Inputs(node, settings)
        limit_threads(settings)
        tracker = Tracker.open(settings, settings.network)
        runner = tracker.network.embed.name
        self._health = TrackerHealth(
            node.get_fully_qualified_name(), runner, settings.silent_after_s
        )
        self._pictures = Pictures(node, "tracker/image", _PICTURE_PAUSE_S)
        stack.callback(self._pictures.close)
        self._log = open_log(settings, "tracker", stack)
        self._poses = Poses(node, settings, inputs, stack) if settings.map else None
        self._outputs = TrackerOutputs(
            node, settings, self._poses.map.grid if self._poses else None
        )
        self._ground: tuple[tuple, GroundTrack] | None = None  # with what it was made for
        self._stamp_s = -math.inf
        reel = Reel(settings.history_s, settings.history_mb * 10**6)
        self._follower = Follower(tracker, reel, bgr_from, self._on_box)
        stack.callback(self._follower.close)
        self._marks = Marks(node, self._follower, settings.video_delay_s)
        self._px4 = listen_to_px4(node, settings, inputs, stack)
        self._camera = open_camera(settings, inputs, self._marks, stack)
        self._reporter = Reporter(node)
        if self._poses:
            inputs.subscribe_to_telemetry()
            self._poses.poll()
        inputs.subscribe_to_images(self._on_image)
        node.get_logger().info(f"ready: {settings.map or 'no map'}, runner {runner}")

    def poll(self) -> None:
        self._inputs.poll()
        held_s, held_bytes = self._follower.history()
        parts = (self._marks, self._poses, self._px4, self._camera, self._log)
        reports = [part.status() for part in parts if part]
        reports.append(({"held_s": f"{held_s:.1f}", "held_mb": f"{held_bytes / 1e6:.1f}"}, []))
        self._reporter.offer(self._health.status(self._inputs.inbox.sources()["image"], reports))
        if self._poses:  # last, or telemetry that it has only just asked for would be called silent
            self._poses.poll()

    def _on_image(self, message: Any) -> None:
        self._follower.add(message, stamp_s(message) or 0.0)
        if self._poses:
            self._poses.note_frame()

    def _on_box(self, followed: Followed) -> None:
        held, target = followed.held, followed.target
        self._outputs.publish_box(target, held.message.header)
        if self._camera:
            self._camera.show_box(target.box, followed.size_px, target.loss not in ENDINGS)
        if self._poses is None:
            self._on_view(followed, View(held.stamp_s, None, "no_map"))
            return
        if held.stamp_s < self._stamp_s:
            self._poses.views.rewind(held.stamp_s)
        self._stamp_s = held.stamp_s
        self._poses.views.ask(held.stamp_s, partial(self._on_view, followed))

    def _on_view(self, followed: Followed, view: View) -> None:
        message, target = followed.held.message, followed.target
        point, unplaced = self._place(followed, view)
        self._outputs.publish_place(point, view.fix, message.header)
        self._health.record(followed, point, unplaced)
        if self._camera:
            self._camera.show_place(point if view.confirmed else None, view.fix)

        def draw() -> NDArray:
            return annotated(bgr_from(message), target, point)

        self._pictures.offer(draw, message.header)
        if self._log:
            latency_ms = 1000 * (time.monotonic() - followed.held.received_s)
            self._log.add_target(followed.held.stamp_s, target, point, latency_ms, draw)

    def _place(self, followed: Followed, view: View) -> tuple[GroundPoint | None, str]:
        """With the reason why a box has none."""
        if followed.target.box is None:
            return None, ""
        if view.fix is None or self._poses is None:
            return None, view.reason
        if view.size_px != followed.size_px:
            return None, "calibration_mismatch"
        # A jump of the pose, or from one target to the next, is no velocity.
        purpose = (followed.marks, view.resets, self._poses.following)
        if self._ground is None or self._ground[0] != purpose:
            self._ground = (purpose, GroundTrack(self._poses.map, self._settings))
        point = self._ground[1].step(view.frame, followed.target.box, view.fix)
        return point, "" if point else "near_horizon"
