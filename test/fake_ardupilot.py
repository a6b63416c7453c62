"""As much of ArduPilot's MAVLink as the link meets. It streams only what it was asked for."""

import math
import os
import select
import threading
import time
from collections import defaultdict
from contextlib import suppress

from autopilot_support import wxyz
from pymavlink.dialects.v20 import ardupilotmega as dialect

GNSS_DEG = (47.001, 8.002)
HOME_AMSL_M = 410.0
_ARDUPILOT = dialect.MAV_AUTOPILOT_ARDUPILOTMEGA


class FakeArduPilot:
    """It talks over the descriptor `fd`. Its yaw tells the time, unless `pose` is set."""

    def __init__(self, fd, now_s=time.time, system_id=7, mavlink_gps=2, kind=_ARDUPILOT):
        self._kind = kind
        self.fd, self._now_s, self._mavlink_gps = fd, now_s, mavlink_gps
        self.pose = None  # roll, pitch and yaw in degrees, and height
        self.range_cm = 0
        self.parameters = {}
        self.heard = defaultdict(list)  # by type: (time, message)
        self._boot_s, self._intervals_s, self._due_s = now_s() - 100, {}, {}
        self._codec = dialect.MAVLink(self, system_id, 1)
        self._codec.robust_parsing = True
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @staticmethod
    def yaw_deg(time_s):
        return time_s * 10 % 360

    def reboot(self):
        self._boot_s, self._intervals_s = self._now_s(), {}

    def stop(self):
        self._stop.set()
        self._thread.join()

    def write(self, packet):
        with suppress(OSError):
            os.write(self.fd, packet)

    def _run(self):
        beat_s = 0
        while not self._stop.is_set():
            with suppress(OSError):
                if select.select([self.fd], [], [], 0.004)[0]:
                    for message in self._codec.parse_buffer(os.read(self.fd, 4096)) or ():
                        self._take(message)
            if time.monotonic() > beat_s:
                beat_s = time.monotonic() + 0.2
                self._codec.heartbeat_send(2, self._kind, 0, 0, 4)
            now_s = self._now_s()
            for kind, interval_s in list(self._intervals_s.items()):
                if now_s >= self._due_s.get(kind, 0):
                    self._due_s[kind] = now_s + interval_s * 0.9
                    self._stream(kind, now_s)

    def _take(self, message):
        kind = message.get_type()
        self.heard[kind].append((self._now_s(), message))
        if kind == "TIMESYNC" and message.tc1 == 0:
            self._codec.timesync_send(round((self._now_s() - self._boot_s) * 1e9), message.ts1)
        elif kind == "PARAM_REQUEST_READ":
            value = self.parameters.get(message.param_id, math.nan)
            self._codec.param_value_send(message.param_id.encode(), value, 9, 1000, 65535)
        elif kind == "COMMAND_LONG" and message.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL:
            name = dialect.mavlink_map[int(message.param1)].msgname
            self._intervals_s[name] = message.param2 / 1e6

    def _stream(self, kind, now_s):
        codec, ms = self._codec, max(0, round((now_s - self._boot_s) * 1000))
        *attitude_deg, height_m = self.pose or (20.0, -10.0, self.yaw_deg(now_s), 80.0)
        if kind == "ATTITUDE":
            codec.attitude_send(ms, *map(math.radians, attitude_deg), 0, 0, 0)
        elif kind == "GLOBAL_POSITION_INT":
            heights_mm = [round(m * 1000) for m in (HOME_AMSL_M + height_m, height_m)]
            codec.global_position_int_send(ms, 0, 0, *heights_mm, 300, -400, 50, 0)
        elif kind == "EKF_STATUS_REPORT":
            flags = dialect.EKF_ATTITUDE | (0 if self.pose else dialect.EKF_VELOCITY_HORIZ)
            codec.ekf_status_report_send(flags, 0, 0, 0, 0, 0)
        elif kind == "DISTANCE_SENSOR":
            codec.distance_sensor_send(ms, 20, 12000, 500, 0, 1, 0, 0)  # looks ahead
            codec.distance_sensor_send(ms, 20, 12000, self.range_cm, 0, 0, 25, 0)
        elif kind == "GIMBAL_DEVICE_ATTITUDE_STATUS" and not self.pose:
            codec.gimbal_device_attitude_status_send(0, 0, ms, 60, wxyz(0, -90, 0), 0, 0, 0, 0)
        elif kind == "GPS_RAW_INT":
            codec.gps_raw_int_send(ms * 1000, *self._receiver(1), 0, 0, 0, 0, 0, 9)
        elif kind == "GPS2_RAW":
            codec.gps2_raw_send(ms * 1000, *self._receiver(2), 0, 0, 0, 0, 0, 9, 0, 0)

    def _receiver(self, number):
        if number != self._mavlink_gps:
            return 3, *(round(deg * 1e7) for deg in GNSS_DEG)
        if not self.heard["GPS_INPUT"]:
            return 1, 0, 0
        _, last = self.heard["GPS_INPUT"][-1]
        return last.fix_type, last.lat, last.lon
