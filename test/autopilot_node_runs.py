"""A flight through the real localizer_node to each autopilot, on simulated time.

Frames are sent in step with the answers, so a busy machine only makes a flight longer.
"""

import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import ros_messages as make
from autopilot_support import wxyz
from ros_rig import Peer, report, wait_for
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage

from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.demo import demo_ground

CIRCUIT = Circuit((0.0, 0.0), (200.0, 130.0), height_m=110.0, speed_m_s=12.0)
ZERO_S = 1_800_000_000.0
STEP_S = 0.2
ENOUGH = 6  # positions sent


def _start(peer, map_path, *given):
    given += (f"map:={map_path}", "use_sim_time:=true", "compressed:=true", "telemetry_wait_s:=2.0")
    peer.start(*(word for parameter in given for word in ("-p", parameter)))
    ground = demo_ground(year=1)
    peer.connect()
    peer.advertise("/clock", Clock)
    peer.advertise("camera_info", CameraInfo)
    peer.advertise("image/compressed", CompressedImage)
    peer.wait_for_subscribers()
    return ground


def _tick(peer, time_s):
    peer.publish([("/clock", Clock(clock=make.header(time_s).stamp))])


def _fly(peer, ground, reach, sent):
    """`reach` brings the autopilot to a stamp and a pose. Ever slower, for matching to keep up."""
    for count, (frame, _) in enumerate(CIRCUIT.frames(ground, np.arange(100) * STEP_S)):
        told, stamp_s = frame.telemetry, ZERO_S + frame.time_s
        reach(stamp_s, (told.roll_deg, told.pitch_deg, told.yaw_deg, float(told.height_m)))
        if count == 0:
            report(peer, autopilot_link="connected")
        info, image = make.camera_info(stamp_s, frame.camera), make.compressed(stamp_s, frame.bgr)
        peer.publish([("camera_info", info), ("image/compressed", image)])
        wait_for(peer, lambda count=count: peer.heard("fix", count), f"an answer at {stamp_s}")
        if len(sent()) >= ENOUGH:
            break
        time.sleep(0.01 * count)


def to_px4(_, map_path):
    from px4_msgs import msg
    from px4_runs import READS, WRITES, plain, stamps

    attitude, position = "/fmu/out/vehicle_attitude", "/fmu/out/vehicle_local_position_v1"
    with closing(Peer()) as peer:
        ground = _start(peer, map_path, "autopilot:=px4")
        peer.advertise(attitude, msg.VehicleAttitude, WRITES)
        peer.advertise(position, msg.VehicleLocalPosition, WRITES)
        peer.listen("/fmu/in/aux_global_position_v1", msg.AuxGlobalPosition, READS)
        peer.wait_for_subscribers()
        now = []

        def stream():
            while True:
                for stamp_s, (*angles_deg, height_m) in now[-1:]:
                    at = stamps(stamp_s)
                    _tick(peer, stamp_s + 0.05)
                    peer.publish([(attitude, msg.VehicleAttitude(**at, q=wxyz(*angles_deg)))])
                    height = msg.VehicleLocalPosition(**at, z=-height_m, z_valid=True)
                    peer.publish([(position, height)])
                time.sleep(0.04)

        def sent():
            return list(map(plain, peer.heard("aux_global_position_v1")))

        threading.Thread(target=stream, daemon=True).start()
        _fly(peer, ground, lambda *moment: now.append(moment), sent)
        return SimpleNamespace(values=report(peer), sent=sent(), grid=ground.grid)


def to_ardupilot(_, map_path):
    from ardupilot_runs import packets, udp
    from fake_ardupilot import FakeArduPilot

    with closing(Peer()) as peer, udp(14101, 14001) as sock:
        address = "mavlink_address:=udpin:127.0.0.1:14001"
        ground = _start(peer, map_path, "autopilot:=ardupilot", address)
        clock = SimpleNamespace(now_s=ZERO_S - 0.5)
        _tick(peer, clock.now_s)
        fake = FakeArduPilot(sock.fileno(), lambda: clock.now_s)
        fake.pose = (0, 0, 0, 0)  # on the ground, and with no gimbal
        report(peer, autopilot_link="connected")

        def reach(stamp_s, pose):
            fake.pose = pose
            while clock.now_s < stamp_s + 0.06:
                clock.now_s += STEP_S / 8
                _tick(peer, clock.now_s)
                time.sleep(0.01)

        def fixes():
            return [packet for packet in packets(fake, "GPS_INPUT") if packet.fix_type == 3]

        _fly(peer, ground, reach, fixes)
        reach(clock.now_s + 1.2, fake.pose)  # the camera has stopped
        values = report(peer, autopilot_output="pose_too_old")
        fake.stop()
        return SimpleNamespace(values=values, sent=packets(fake, "GPS_INPUT"), grid=ground.grid)
