"""The PX4 link against a node that has the uXRCE-DDS agent's topics and QoS."""

import math
import multiprocessing
import time
from types import SimpleNamespace

import rclpy
import ros_build
from autopilot_support import answer, job_at, lost, new_inbox, unconfirmed, until, wxyz
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from uav_vloc.ros.autopilot import open_autopilot
from uav_vloc.ros.parameters import NodeSettings

WRITES = {
    "depth": 10,
    "reliability": ReliabilityPolicy.BEST_EFFORT,
    "durability": DurabilityPolicy.TRANSIENT_LOCAL,
}
READS = {"depth": 100, "reliability": ReliabilityPolicy.BEST_EFFORT}
# From each release's dds_topics.yaml and MESSAGE_VERSION: local position, and the way in.
TOPICS = {
    "1.15": ("vehicle_local_position", "aux_global_position", "VehicleGlobalPosition"),
    "1.16": ("vehicle_local_position", "aux_global_position", "VehicleGlobalPosition"),
    "1.17": ("vehicle_local_position_v1", "aux_global_position", "VehicleGlobalPosition"),
    "1.18": ("vehicle_local_position_v1", "aux_global_position_v1", "AuxGlobalPosition"),
}


def plain(message):
    return SimpleNamespace(**{n: getattr(message, n) for n in message.get_fields_and_field_types()})


def stamps(stamp_s):
    return {"timestamp": round(stamp_s * 1e6) + 3000, "timestamp_sample": round(stamp_s * 1e6)}


def _telemetry(release, stamp_s):
    from px4_msgs import msg

    position = msg.VehicleLocalPosition(
        **stamps(stamp_s),
        **dict.fromkeys(("z_valid", "v_xy_valid", "dist_bottom_valid", "xy_global"), True),
        **{"z": -80.0, "vx": 3.0, "vy": -4.0, "vz": 0.5, "evh": 0.25, "dist_bottom": 70.0},
        **{"dist_bottom_sensor_bitfield": 1, "ref_lat": 46.999, "ref_lon": 8.0},
    )
    messages = {
        "vehicle_attitude": msg.VehicleAttitude(**stamps(stamp_s), q=wxyz(20, -10, 250)),
        TOPICS[release][0]: position,
    }
    if release >= "1.17":
        messages["gimbal_device_attitude_status"] = msg.GimbalDeviceAttitudeStatus(
            timestamp=round(stamp_s * 1e6), device_flags=64, q=wxyz(0, -90, 250)
        )
    if release >= "1.16":
        messages["vehicle_gps_position"] = msg.SensorGps(
            **stamps(stamp_s), latitude_deg=47.001, longitude_deg=8.002, fix_type=3
        )
    return messages


def all_flights(_, packages):
    """Each release in a fork of its own, which saves importing everything four times."""
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return dict(zip(packages, pool.starmap(_flights, packages.items(), 1), strict=True))


def _flights(release, package):
    ros_build.load(package)
    rclpy.init()
    seen = {"global_position": _flight(release, "", "global_position")}
    if release == "1.18":
        seen["visual_odometry"] = _flight(release, "/px4_1", "visual_odometry")
    return seen


def _flight(release, prefix, output):
    from px4_msgs import msg

    node, agent = rclpy.create_node("localizer", namespace="drone"), rclpy.create_node("agent")
    inbox, heard, seen = new_inbox(), [], SimpleNamespace()
    settings = NodeSettings(
        autopilot="px4",
        attitude_source="autopilot",
        height_source="autopilot",
        px4_namespace=prefix.strip("/"),
        px4_output=output,
        px4_source_id=3,
        px4_delay_max_ms=1000,
    )
    link = open_autopilot(node, settings, inbox)
    link.send(answer(time.time()))
    seen.alone = link.status()
    publishers = {
        name: agent.create_publisher(type(m), f"{prefix}/fmu/out/{name}", QoSProfile(**WRITES))
        for name, m in _telemetry(release, 1.0).items()
    }
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    executor.add_node(agent)

    def stream_until(condition):
        def streamed():
            for name, message in _telemetry(release, time.time()).items():
                publishers[name].publish(message)
            for _ in range(12):
                executor.spin_once(0)
            return condition()

        until(streamed, f"{output} of {release}")

    def state():
        return link.status()[0]["autopilot_link"]

    stream_until(lambda: state() == "unread")
    seen.unread = link.status()
    _, name, kind = TOPICS[release]
    if output == "visual_odometry":
        name, kind = "vehicle_visual_odometry", "VehicleOdometry"
    topic = f"{prefix}/fmu/in/{name}"
    agent.create_subscription(getattr(msg, kind), topic, heard.append, QoSProfile(**READS))
    stream_until(lambda: state() == "connected" and inbox.sources()["height"].count)
    seen.job, seen.connected = job_at(inbox, time.time()), link.status()

    seen.zero_s = zero_s = time.time() - 0.3
    for withheld in (lost(zero_s), unconfirmed(zero_s), answer(zero_s - 1), answer(zero_s + 9)):
        link.send(withheld)
    link.send(answer(zero_s, lat_deg=math.nan))
    link.send(answer(zero_s, resets=257))
    link.send(answer(zero_s + 0.033, resets=257))
    link.send(answer(zero_s + 0.25, resets=258, height_amsl_m=None))
    seen.status = link.status()
    stream_until(lambda: len(heard) >= 2)
    seen.sent = list(map(plain, heard))
    return seen
