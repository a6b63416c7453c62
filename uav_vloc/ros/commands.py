"""What an operator can tell the node: to reset, and where to start looking."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_srvs.srv import Trigger

from uav_vloc.errors import InputError
from uav_vloc.maps.built import BuiltMap
from uav_vloc.ros.health import Report
from uav_vloc.ros.parameters import NodeSettings

_SIGMAS = 3.0
_REPEAT_S = 3.0  # `ros2 topic pub` repeats its message every second


@dataclass(frozen=True)
class Start:
    east_m: float  # on the map's grid
    north_m: float
    sigma_m: float


def start_from(
    message: NavSatFix | PoseWithCovarianceStamped, built: BuiltMap, settings: NodeSettings
) -> Start:
    """Raises InputError unless the message names a place on or beside the map."""
    if isinstance(message, NavSatFix):
        if message.status.status == NavSatStatus.STATUS_NO_FIX:
            raise InputError("its status is no fix")
        east_m, north_m = built.grid.to_east_north_m(message.latitude, message.longitude)
        variances_m2 = message.position_covariance[[0, 4]]
    else:
        if (frame := message.header.frame_id.lstrip("/")) != settings.map_frame:
            raise InputError(f"its frame is {frame[:40]!r}, not {settings.map_frame!r}")
        east_m, north_m = message.pose.pose.position.x, message.pose.pose.position.y
        variances_m2 = message.pose.covariance[[0, 7]]
    if not np.isfinite([east_m, north_m, *variances_m2]).all():
        raise InputError("its position or covariance is out of range")
    # RViz claims half a metre for any click. Past the map's size, a larger sigma says no more.
    stated_m = min(math.sqrt(max(0.0, *variances_m2)), math.dist(*built.extent_m))
    sigma_m = max(stated_m, settings.start_sigma_m)
    if (off_m := built.off_by_m(east_m, north_m)) > _SIGMAS * sigma_m:
        raise InputError(f"it is {off_m / 1000:.3g} km off the map")
    return Start(east_m, north_m, sigma_m)


class Commands:
    """Calls `restart` from the executor's thread, with None for a plain reset."""

    def __init__(
        self,
        node: Node,
        settings: NodeSettings,
        built: BuiltMap,
        restart: Callable[[Start | None], None],
    ) -> None:
        self._node, self._settings, self._built, self._restart = node, settings, built, restart
        self._last: Start | None = None
        self._last_s = -math.inf
        self._said = ""
        node.create_service(Trigger, "localizer/reset", self._on_reset)
        for kind, topic in (
            (NavSatFix, "localizer/start"),
            (PoseWithCovarianceStamped, "initialpose"),
        ):
            node.create_subscription(kind, topic, partial(self._on_start, topic), 10)

    def status(self) -> Report:
        return {"start": self._said}, []

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._last, self._said = None, ""
        self._restart(None)
        response.success, response.message = True, "reset: searching the whole map"
        self._node.get_logger().info(response.message)
        return response

    def _on_start(self, topic: str, message: Any) -> None:
        try:
            start = start_from(message, self._built, self._settings)
        except InputError as error:
            self._said = f"{topic} ignored: {error}"
            self._node.get_logger().warning(self._said, throttle_duration_sec=1.0)
            return
        last, now_s = self._last, time.monotonic()
        # Were each message of a stream to reset the node, no pose would ever be confirmed.
        repeated = (
            last is not None
            and now_s < self._last_s + _REPEAT_S
            and math.hypot(start.east_m - last.east_m, start.north_m - last.north_m)
            <= _SIGMAS * last.sigma_m
        )
        self._last, self._last_s = start, now_s
        if not repeated:
            self._restart(start)
            lat_deg, lon_deg = self._built.grid.to_lat_lon_deg(start.east_m, start.north_m)
            self._said = f"{lat_deg:.6f}, {lon_deg:.6f}, sigma {start.sigma_m:.0f} m"
            self._node.get_logger().info(f"starting from {self._said}")
