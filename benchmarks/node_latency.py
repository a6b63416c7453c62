"""How many poses the node gives for 1080p at 30 Hz from another process, and how late.

    python benchmarks/node_latency.py [--seconds 15] [--only raw-large]

A smooth synthetic flight is rendered and serialised first (190 MB a second, on disk and in memory).
The tests' rig then publishes each message at its stamp, in a network namespace of its own.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, Range

from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame
from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.demo import demo_ground

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

import ros_messages as make
from ros_rig import ROOMY, isolated_peer

FLIGHT = Circuit((0.0, 0.0), (200.0, 130.0), height_m=110.0)
SIZE_PX = (1920, 1080)
CAMERA_HZ, IMU_HZ, HEIGHT_HZ = 30, 50, 10
START_S, WARM_UP_S = 100.0, 3.0
CASES = ("raw-large", "raw-default", "jpeg-large", "jpeg-default")


def resized(frame: Frame, width_px: int, height_px: int) -> Frame:
    """The same view across, enlarged and then cut to height about its centre."""
    old = frame.camera
    zoom = width_px / old.width_px
    bgr = cv2.resize(frame.bgr, None, fx=zoom, fy=zoom)
    top = (len(bgr) - height_px) // 2
    centre_px = ((old.cx_px + 0.5) * zoom - 0.5, (old.cy_px + 0.5) * zoom - 0.5 - top)
    focal_px = (old.fx_px * zoom, old.fy_px * zoom)
    camera = Camera(width_px, height_px, *focal_px, *centre_px, old.model, old.distortion)
    return replace(frame, bgr=bgr[top : top + height_px], camera=camera)


def stamps_s(rate_hz: int, seconds: float) -> np.ndarray:
    return START_S + np.arange(round((WARM_UP_S + seconds) * rate_hz)) / rate_hz


def render(folder: Path, seconds: float) -> None:
    """Writes the map, and each frame's messages that are not in the folder yet."""
    if not (folder / "map.tif").exists():
        demo_ground(year=0).write(folder / "map.tif")
    due_s = [t for t in stamps_s(CAMERA_HZ, seconds) if not (folder / f"{t:.3f}.raw").exists()]
    for frame, _ in FLIGHT.frames(demo_ground(year=1), np.array(due_s)) if due_s else ():
        large, time_s = resized(frame, *SIZE_PX), frame.time_s
        for suffix, message in (
            ("info", make.camera_info(time_s, large.camera)),
            ("jpeg", make.compressed(time_s, large.bgr)),
            ("raw", make.image(time_s, large.bgr)),
        ):
            (folder / f"{time_s:.3f}.{suffix}").write_bytes(serialize_message(message))


def schedule(folder: Path, seconds: float, topic: str, form: str) -> list[tuple]:
    """Telemetry has rates of its own, and is off by 3 degrees in heading and 4% in height."""
    rows: list[tuple] = []
    for time_s in stamps_s(IMU_HZ, seconds + 0.2).tolist():
        roll_deg, pitch_deg, yaw_deg = FLIGHT.attitude_deg(time_s)
        imu = make.imu(time_s, roll_deg, pitch_deg, yaw_deg + 3)
        rows.append((time_s, "imu", serialize_message(imu)))
    for time_s in stamps_s(HEIGHT_HZ, seconds + 0.2).tolist():
        height = make.height(time_s, 1.04 * FLIGHT.position_m(time_s)[2])
        rows.append((time_s, "height", serialize_message(height)))
    for time_s in stamps_s(CAMERA_HZ, seconds).tolist():
        rows.append((time_s, "camera_info", folder / f"{time_s:.3f}.info"))
        rows.append((time_s, topic, folder / f"{time_s:.3f}.{form}"))
    return sorted(rows, key=lambda row: row[0])


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def play(peer: Any, messages: list[tuple]) -> float:
    """Returns when time 0 was, on the monotonic clock."""
    zero_s = peer.play(messages)
    if (behind_s := time.monotonic() - zero_s - messages[-1][0]) > 0.1:
        click.echo(f"the publisher itself ended {behind_s:.1f} s behind", err=True)
    return zero_s


def measure(folder: Path, seconds: float, case: str, parameters: tuple[str, ...]) -> str:
    form, transport = case.split("-")
    topic, kind = ("image", Image) if form == "raw" else ("image/compressed", CompressedImage)
    profile = ROOMY if transport == "large" else {}
    given = (f"map:={folder / 'map.tif'}", f"compressed:={form == 'jpeg'}", *parameters)
    with isolated_peer(folder, ROS_PYTHON_CHECK_FIELDS="0", **profile) as peer:
        peer.start(*(word for parameter in given for word in ("-p", parameter)))
        peer.listen("localizer/odometry", Odometry, raw=True)
        kinds = {"imu": Imu, "height": Range, "camera_info": CameraInfo, topic: kind}
        for name in kinds:
            peer.advertise(name, kinds[name], {"depth": 5})
        peer.wait_for_subscribers()
        used_s = -cpu_s(peer.pid())
        zero_s = play(peer, schedule(folder, seconds, topic, form))
        used_s += cpu_s(peer.pid())
        time.sleep(1)
        heard = zip(peer.heard("odometry"), peer.heard_s("odometry"), strict=False)

    rows = []
    for raw, heard_s in heard:
        pose = deserialize_message(raw, Odometry)
        time_s, at = pose.header.stamp.sec + pose.header.stamp.nanosec / 1e9, pose.pose.pose
        # The map's grid is centred on the raster, as the flight's is.
        error_m = np.hypot(*(FLIGHT.position_m(time_s)[:2] - (at.position.x, at.position.y)))
        if time_s >= START_S + WARM_UP_S:
            rows.append((1000 * (heard_s - zero_s - time_s), error_m))
    late_ms, errors_m = np.array(rows or [(np.nan, np.nan)]).T
    cells = [
        "bgr8" if form == "raw" else "JPEG",
        transport,
        f"{len(rows) / seconds:.1f}",
        "{:.0f} / {:.0f}".format(*np.percentile(late_ms, (50, 95))),
        f"{np.sum(late_ms <= 100) / (seconds * CAMERA_HZ):.0%}",
        f"{1000 * used_s / len(stamps_s(CAMERA_HZ, seconds)):.0f}",
        f"{np.sqrt(np.mean(errors_m**2)):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.option("--seconds", default=15, type=click.IntRange(1), help="Measured, after 3 to warm up.")
@click.option("--only", multiple=True, default=CASES, type=click.Choice(CASES))
@click.option("-p", "parameters", multiple=True, help="A parameter of the node, as NAME:=VALUE.")
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that keeps the rendered flight between runs.",
)
def main(seconds: int, only: tuple[str, ...], parameters: tuple[str, ...], keep: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = keep or Path(temporary)
        render(folder, seconds)
        print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
        print(
            "| Sent as | Transport | Poses a second | Stamp to pose, ms | Frames posed in 100 ms "
            "| CPU a frame, ms | RMSE, m |\n|---|---|---|---|---|---|---|"
        )
        for case in only:
            print(measure(folder, seconds, case, parameters), flush=True)


if __name__ == "__main__":
    main()
