"""A MAVLink 2 connection to one vehicle, kept up by a thread of its own.

It finds the vehicle, relates the clocks and reconnects. What is said over it is its user's.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.autopilot.boot_clock import BootClock
from uav_vloc.autopilot.ports import Port, port_opener
from uav_vloc.autopilot.settings import AutopilotSettings

_TURN_S = 0.005  # the longest wait for bytes, and so how late a user's turn can be
_RETRY_S = 0.5
_SILENT_S = 2.0
_HEARTBEAT_S = 1.0
_SYNC_S, _FIRST_SYNC_S = 0.5, 0.1
_QUESTIONS_KEPT = 8


class Role(NamedTuple):
    kind: int = dialect.MAV_TYPE_ONBOARD_CONTROLLER
    parameter: str = "mavlink_address"  # what its user calls the address
    telemetry: bool = True  # that needs ArduPilot, and its clock; without it any autopilot will do


_COMPANION = Role()


class Connection:
    """`hear` gets every message, and `turn` is called often once the vehicle is known.

    Both run in the connection's thread, and only they may call `send` and `stamp_s`.
    """

    def __init__(
        self,
        settings: AutopilotSettings,
        component_id: int,
        now_s: Callable[[], float],
        hear: Callable[[Any], None],
        turn: Callable[[], None],
        role: Role = _COMPANION,
    ) -> None:
        self._role = role
        self._open = port_opener(settings.mavlink_address, settings.mavlink_baud, role.parameter)
        self._address, self._wanted_id = settings.mavlink_address, settings.mavlink_system_id
        self._now_s, self._hear, self._turn = now_s, hear, turn
        # As a part of the vehicle. Under a ground station's id it would mask the loss of that one.
        self._encoder = dialect.MAVLink(None, self._wanted_id or 1, component_id)
        self.vehicle: tuple[int, int] | None = None  # system and component
        self.clock = BootClock()
        self._port: Port | None = None
        self._broken, self._stranger, self._crowded = "", "", False
        self._heard_s = self._beat_s = self._asked_s = -math.inf  # on the monotonic clock
        self._questions: dict[int, float] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mavlink", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def send(self, message: Any) -> None:
        assert self._port
        self._port.write(message.pack(self._encoder))
        self._encoder.seq = (self._encoder.seq + 1) % 256

    def is_vehicles(self, message: Any) -> bool:
        return (message.get_srcSystem(), message.get_srcComponent()) == self.vehicle

    def is_for_us(self, command: Any) -> bool:
        """Whether it is addressed to this vehicle, beyond doubt."""
        sure = self.vehicle is not None and not self._crowded
        return sure and command.target_system in (0, self._encoder.srcSystem)

    def stamp_s(self, time_boot_ms: int) -> float | None:
        return self.clock.stamp_s(time_boot_ms, self._now_s())

    def state(self) -> tuple[str, str]:
        """Its name, and what is wrong in words. From any thread."""
        if broken := self._broken:
            return "broken", f"MAVLink at {self._address}: {broken}"
        if self._crowded:
            return "several_vehicles", f"several vehicles at {self._address}: set mavlink_system_id"
        if time.monotonic() > self._heard_s + _SILENT_S:
            who = "ArduPilot" if self._role.telemetry else "the autopilot"
            return "silent", f"{who} is silent at {self._address}{self._stranger}"
        if self._role.telemetry and self.clock.round_trip_s is None:
            return "syncing", "ArduPilot has not answered TIMESYNC in time"
        return "connected", ""

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with closing(self._open()) as self._port:
                    self._broken = ""
                    self._serve(self._port)
            except OSError as error:
                self._broken = str(error.strerror or error)
            except Exception as error:  # one message must not end a flight
                self._broken = f"internal error: {type(error).__name__}: {error}"
            self._heard_s = -math.inf
            self.clock.forget()
            self._stop.wait(_RETRY_S)

    def _serve(self, port: Port) -> None:
        decoder = dialect.MAVLink(None)
        decoder.robust_parsing = True
        while not self._stop.is_set():
            data = port.read(_TURN_S)
            for message in (decoder.parse_buffer(data) if data else None) or ():
                if message.get_msgId() >= 0:  # neither damaged nor unknown
                    self._receive(port, message)
            self._keep_up()
            if self.vehicle and not self._crowded:
                self._turn()

    def _receive(self, port: Port, message: Any) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT" and message.autopilot != dialect.MAV_AUTOPILOT_INVALID:
            self._meet(message)
        if self.is_vehicles(message):
            self._heard_s = time.monotonic()
            port.keep_sender()
            if kind == "TIMESYNC" and message.tc1 and message.ts1 in self._questions:
                self.clock.add(self._questions.pop(message.ts1), message.tc1 / 1e9, self._now_s())
        self._hear(message)

    def _meet(self, heartbeat: Any) -> None:
        system_id = heartbeat.get_srcSystem()
        if self._role.telemetry and heartbeat.autopilot != dialect.MAV_AUTOPILOT_ARDUPILOTMEGA:
            self._stranger = f" (system {system_id} is heard, but it is not ArduPilot)"
        elif self._wanted_id not in (0, system_id):
            self._stranger = f" (system {system_id} is heard, but not {self._wanted_id})"
        elif heartbeat.type == dialect.MAV_TYPE_ANTENNA_TRACKER:
            pass
        elif self.vehicle is None:
            self.vehicle = (system_id, heartbeat.get_srcComponent())
            self._encoder.srcSystem = system_id
        elif system_id != self.vehicle[0]:
            self._crowded = True  # for good: the first one heard may be the wrong one

    def _keep_up(self) -> None:
        now_s = time.monotonic()
        if now_s >= self._beat_s + _HEARTBEAT_S:
            self._beat_s = now_s
            kind, active = self._role.kind, dialect.MAV_STATE_ACTIVE
            no_autopilot = dialect.MAV_AUTOPILOT_INVALID
            self.send(dialect.MAVLink_heartbeat_message(kind, no_autopilot, 0, 0, active, 3))
        gap_s = _SYNC_S if self.clock.settled else _FIRST_SYNC_S
        if self.vehicle and self._role.telemetry and now_s >= self._asked_s + gap_s:
            self._asked_s, token = now_s, time.monotonic_ns()
            self._questions = dict(list(self._questions.items())[-_QUESTIONS_KEPT:])
            self._questions[token] = self._now_s()
            self.send(dialect.MAVLink_timesync_message(0, token))
