"""The localiser's part in geolocation: it answers clicked pixels, and shares its views."""

from functools import partial

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import String

from uav_vloc.fuse.types import Answer
from uav_vloc.localize.prior import datums
from uav_vloc.localize.types import Frame
from uav_vloc.maps.built import BuiltMap
from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.ros.ground_answers import point_fix_message
from uav_vloc.ros.health import Report
from uav_vloc.ros.outputs import publish_if_heard
from uav_vloc.ros.parameters import NodeSettings
from uav_vloc.ros.view import TOPIC, View, subject, to_text
from uav_vloc.ros.views import Views
from uav_vloc.track.geolocate import geolocate

_CLICK_SIGMA_PX = 2.0


class Pixels:
    def __init__(self, node: Node, settings: NodeSettings, built: BuiltMap, camera: str) -> None:
        """`camera` is the image topic's full name."""
        self._node, self._settings, self._built = node, settings, built
        self._subject = subject(camera, built)
        self._views = Views(settings.silent_after_s)
        self._said = ""
        self._shared = node.create_publisher(String, TOPIC, 10)
        self._fix = node.create_publisher(NavSatFix, "localizer/pixel_fix", 10)
        node.create_subscription(PointStamped, "localizer/pixel", self._on_pixel, 10)

    def add(self, frame: Frame, answer: Answer) -> None:
        view = View.of(frame, answer, self._settings)
        publish_if_heard(self._shared, lambda: String(data=to_text(view, self._subject)))
        self._views.add(view)

    def reset(self) -> None:
        self._views.clear()

    def poll(self) -> None:
        self._views.poll()

    def status(self) -> Report:
        return {"pixel": self._said}, []

    def _on_pixel(self, click: PointStamped) -> None:
        self._views.ask(stamp_s(click) or 0.0, partial(self._answer, click))

    def _answer(self, click: PointStamped, view: View) -> None:
        point_px, settings = np.array([click.point.x, click.point.y]), self._settings
        point, reason = None, view.reason
        if view.fix and not ((point_px >= -0.5) & (point_px <= view.size_px)).all():
            reason = "outside_image"
        elif view.fix:
            point = geolocate(
                point_px, _CLICK_SIGMA_PX, view.frame, view.fix, self._built, settings
            )
            reason = "near_horizon"
        if point:
            self._said = f"{point.lat_deg:.6f}, {point.lon_deg:.6f}"
        else:
            self._said = f"refused: {reason}"
            self._node.get_logger().warning(f"pixel {self._said}", throttle_duration_sec=1.0)
        self._fix.publish(
            point_fix_message(point, datums(settings), click.header, settings.unknown_altitude_m)
        )
