"""An endless flight of small frames after a vehicle, sent to both nodes in step with their answers.

node_endurance.py and node_faults.py fly it. A busy machine makes it longer, and loses no frame.
"""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PolygonStamped, TwistStamped, Vector3
from node_latency import resized
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix, NavSatStatus, Range

from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.sim.chase import Chased, chase
from uav_vloc.sim.demo import demo_ground

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

import ros_messages as make
from ros_rig import ROOMY, TRACKER, isolated_peer, values_of, wait_for
from tracker_support import mark

SIZE_PX = (480, 360)
INPUTS = {
    "camera_info": CameraInfo,
    "imu": Imu,
    "height": Range,
    "velocity": TwistStamped,
    "gnss": NavSatFix,
    "image": Image,
}
ANSWERS = {"fix": "localizer/fix", "target_fix": "tracker/target_fix"}
_START_S, _LAP_S, _STRETCH_S = 1000.0, 12.0, 5.0


class Flight:
    """It swings to and fro along one stretch, so that a lap's frames can be sent again."""

    def __init__(self, peer: Any, pids: dict[str, int], rate_hz: int) -> None:
        self.peer, self.pids, self.step_s, self.count = peer, pids, 1 / rate_hz, 0
        turns = np.linspace(0, np.pi, round(_LAP_S * rate_hz / 2) + 1)
        way = chase(demo_ground(year=1), 110.0, _STRETCH_S * (1 - np.cos(turns)) / 2, (0, 0))
        out = [
            c._replace(
                frame=resized(c.frame, *SIZE_PX),
                box_px=c.box_px * SIZE_PX[0] / c.frame.camera.width_px,
            )
            for c in way
        ]
        self._lap = out + out[-2:0:-1]

    @property
    def stamp_s(self) -> float:
        return _START_S + self.count * self.step_s

    def at(self, time_s: float) -> Chased:
        return self._lap[round((time_s - _START_S) / self.step_s) % len(self._lap)]

    def next_messages(self) -> dict[str, Any]:
        self.count += 1
        at_s, now = self.stamp_s, self.at(self.stamp_s)
        header, told = make.header(at_s), now.frame.telemetry
        ends = (self.at(at_s + way * self.step_s).vehicle_lat_lon_deg for way in (-1, 1))
        east, north = (offset_east_north_m(*ends) / (2 * self.step_s)).tolist()
        velocity = TwistStamped(header=header)
        velocity.twist.linear = Vector3(x=east, y=north)
        lat_deg, lon_deg = map(float, now.vehicle_lat_lon_deg)
        status = NavSatStatus(status=0)
        return {
            "camera_info": make.camera_info(at_s, now.frame.camera),
            "imu": make.imu(at_s, told.roll_deg, told.pitch_deg, told.yaw_deg),
            "height": make.height(at_s, told.height_m),
            "velocity": velocity,
            "gnss": NavSatFix(header=header, status=status, latitude=lat_deg, longitude=lon_deg),
            "image": make.image(at_s, now.frame.bgr),
        }

    def mark(self) -> PolygonStamped:
        """The target, on the last frame."""
        return mark(self.stamp_s, self.at(self.stamp_s).box_px)

    def send(self, messages: list[tuple], patience_s: float = 60.0) -> dict[str, list[tuple]]:
        """Waits for both nodes to answer the last frame. Returns each answer after its delay."""
        sent_s, heard = time.monotonic(), {name: [] for name in ANSWERS}
        self.peer.publish(messages)
        for name, answers in heard.items():
            while time.monotonic() < sent_s + patience_s:
                answers += [(at_s - sent_s, fix) for at_s, fix in self.peer.drain(name)]
                if answers and abs(stamp_s(answers[-1][1]) - self.stamp_s) < 1e-4:
                    break
                time.sleep(0.01)
        self.peer.check_running()
        return heard

    def states(self) -> dict[float, dict]:
        """What localizer/state has said since the last call, by stamp."""
        return {stamp_s(message): values_of(message) for _, message in self.peer.drain("state")}

    def error_m(self, name: str, fix: NavSatFix) -> float:
        """NaN with no position."""
        if fix.status.status < 0:
            return math.nan
        then = self.at(stamp_s(fix))
        truth = then.vehicle_lat_lon_deg if name == "fix" else then.target_lat_lon_deg
        return math.hypot(*offset_east_north_m(truth, (fix.latitude, fix.longitude)))

    def settle(self) -> int | None:
        """How many frames it takes to a confirmed pose and a placed target; None if over 100."""
        for count in range(1, 101):
            heard = self.send(list(self.next_messages().items()), 5.0)
            states = list(self.states().values())
            if all(heard.values()) and states and states[-1]["confirmed"] == "true":
                if all(self.error_m(name, heard[name][-1][1]) < 5 for name in heard):
                    return count
                self.peer.publish([("tracker/mark", self.mark())])
            time.sleep(0.01 * count)  # so that matching keeps up on any machine
        return None


@contextmanager
def flying(folder: Path, rate_hz: int, *parameters: str) -> Iterator[Flight]:
    """Both nodes keep flight logs of 1 MB, which soon fill."""
    demo_ground(year=0).write(folder / "map.tif")
    logs = (f"flight_log_dir:={folder / 'logs'}", "flight_log_mb:=1")
    given = [w for p in (f"map:={folder / 'map.tif'}", *logs, *parameters) for w in ("-p", p)]
    with isolated_peer(folder, ROS_PYTHON_CHECK_FIELDS="0", **ROOMY) as peer:
        peer.start(*given, command=TRACKER)
        pids = {"tracker": peer.pid(), "localizer": peer.start_beside(*given)}
        flight = Flight(peer, pids, rate_hz)
        for topic in ANSWERS.values():
            peer.listen(topic, NavSatFix)
        peer.listen("localizer/state", DiagnosticArray)
        for topic, kind in (INPUTS | {"tracker/mark": PolygonStamped}).items():
            peer.advertise(topic, kind)
        wait_for(peer, lambda: peer.subscriber_count("image") == len(pids), "both nodes")
        if flight.settle() is None:
            raise SystemExit(f"the nodes found no pose and target:\n{peer.printed()}")
        yield flight
