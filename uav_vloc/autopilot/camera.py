"""The tracker as a MAVLink camera: commands to track in, the target's box and place out."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.autopilot import tracking_status
from uav_vloc.autopilot.ardupilot_telemetry import ArduPilotTelemetry, Streams
from uav_vloc.autopilot.mavlink import Connection, Role
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.localize.types import Fix
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint

_INFORMATION = dialect.MAVLINK_MSG_ID_CAMERA_INFORMATION
_IMAGE = dialect.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS
_GEO = dialect.MAVLINK_MSG_ID_CAMERA_TRACKING_GEO_STATUS
_INTERVAL_S, _LEAST_INTERVAL_S, _IDLE_INTERVAL_S = 0.2, 0.02, 1.0
_STALE_S = 1.0  # these messages have no stamp, so an old answer would pass for the present


class Orders(Protocol):
    """Neither blocks. A future that ends in an exception is a refusal."""

    def mark_shares(self, box: Box) -> "Future[None]": ...

    def clear(self) -> "Future[None]": ...


class CameraLink:
    """Every method may be called from any thread. A `feed` gets ArduPilot's telemetry."""

    def __init__(
        self,
        settings: AutopilotSettings,
        component_id: int,
        orders: Orders,
        now_s: Callable[[], float],
        feed: Feed | None = None,
    ) -> None:
        self._component_id, self._orders, self._now_s = component_id, orders, now_s
        self._telemetry, self._streams = feed and ArduPilotTelemetry(feed), Streams()
        self._box: tuple[Box | None, bool, float] = (None, False, -math.inf)  # marked, and when
        self._place: tuple[tuple[GroundPoint, Fix] | None, float] = (None, -math.inf)
        self._intervals_s = {_IMAGE: _INTERVAL_S, _GEO: _INTERVAL_S}
        self._sent_s = {_IMAGE: -math.inf, _GEO: -math.inf}
        self._pending: list[tuple[Any, Future[None]]] = []
        role = Role(dialect.MAV_TYPE_CAMERA, "camera_mavlink_address", telemetry=feed is not None)
        self._connection = Connection(settings, component_id, now_s, self._hear, self._turn, role)
        self._connection.start()

    def show_box(self, box: Box | None, size_px: tuple[int, int], marked: bool) -> None:
        shares = box and Box(*(a / b for a, b in zip(box, size_px * 2, strict=True)))
        self._box = (shares, marked, time.monotonic())

    def show_place(self, point: GroundPoint | None, vehicle: Fix | None) -> None:
        self._place = ((point, vehicle) if point and vehicle else None, time.monotonic())

    def status(self) -> tuple[dict[str, str], list[str]]:
        state, problem = self._connection.state()
        return {"camera_link": state}, [problem] if problem else []

    def close(self) -> None:
        self._connection.close()

    def _hear(self, message: Any) -> None:
        connection = self._connection
        if self._telemetry and connection.is_vehicles(message):
            self._streams.count(message.get_type())
            self._telemetry.hear(message, connection.stamp_s)
        if (
            message.get_type() in ("COMMAND_LONG", "COMMAND_INT")
            and connection.is_for_us(message)
            and message.target_component in (0, self._component_id)
        ):
            self._obey(message)

    def _obey(self, command: Any) -> None:
        number, first, second = command.command, command.param1, command.param2
        if number == dialect.MAV_CMD_CAMERA_TRACK_RECTANGLE:
            if self._is_named(command.param5 if hasattr(command, "param5") else command.x):
                left, right = sorted((first, command.param3))
                top, bottom = sorted((second, command.param4))
                box = Box(left, top, right - left, bottom - top)
                self._pending.append((command, self._orders.mark_shares(box)))
        elif number == dialect.MAV_CMD_CAMERA_STOP_TRACKING:
            if self._is_named(first):
                self._pending.append((command, self._orders.clear()))
        elif number == dialect.MAV_CMD_REQUEST_CAMERA_INFORMATION or (
            number == dialect.MAV_CMD_REQUEST_MESSAGE and first in (_INFORMATION, _IMAGE, _GEO)
        ):
            self._acknowledge(command, dialect.MAV_RESULT_ACCEPTED)
            self._connection.send(self._message(first))
        elif command.target_component == 0:  # it is for whoever can do it
            pass
        elif number == dialect.MAV_CMD_SET_MESSAGE_INTERVAL and first in self._intervals_s:
            asked_s = max(second / 1e6, _LEAST_INTERVAL_S) if second > 0 else _INTERVAL_S
            self._intervals_s[first] = math.inf if second < 0 else asked_s
            self._acknowledge(command, dialect.MAV_RESULT_ACCEPTED)
        else:
            self._acknowledge(command, dialect.MAV_RESULT_UNSUPPORTED)

    def _is_named(self, camera_id: float) -> bool:
        """0 is every camera. So are NaN and INT32_MAX, which senders leave in unused places."""
        return camera_id == self._component_id or not 1 <= camera_id <= 255

    def _acknowledge(self, command: Any, result: int) -> None:
        sender = (command.get_srcSystem(), command.get_srcComponent())
        self._connection.send(
            dialect.MAVLink_command_ack_message(command.command, result, 0, 0, *sender)
        )

    def _turn(self) -> None:
        while self._pending and self._pending[0][1].done():
            command, done = self._pending.pop(0)
            denied, accepted = dialect.MAV_RESULT_DENIED, dialect.MAV_RESULT_ACCEPTED
            self._acknowledge(command, denied if done.exception() else accepted)
        if self._telemetry and (vehicle := self._connection.vehicle):
            for request in self._streams.requests(vehicle, self._now_s()):
                self._connection.send(request)
        now_s, least_s = time.monotonic(), 0.0 if self._box[1] else _IDLE_INTERVAL_S
        for number, interval_s in self._intervals_s.items():
            if now_s - self._sent_s[number] > max(interval_s, least_s):
                self._sent_s[number] = now_s
                self._connection.send(self._message(number))

    def _message(self, number: float) -> Any:
        (shares, marked, boxed_s), (place, placed_s) = self._box, self._place
        oldest_s = time.monotonic() - _STALE_S
        shares = shares if boxed_s > oldest_s else None
        if number == _IMAGE:
            return tracking_status.image_status(shares, marked)
        if number == _GEO:
            current = shares and placed_s > oldest_s
            return tracking_status.geo_status(place if current else None, marked)
        return tracking_status.information()
