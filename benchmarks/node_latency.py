"""Time from publishing a frame to hearing its fix, beside Localizer.locate on the same frames.

    python benchmarks/node_latency.py [--frames 30]

It flies the demo's synthetic flight, one frame at a time, over reliable topics in a namespace of
its own. FASTRTPS_DEFAULT_PROFILES_FILE applies to both ends.
"""

import array
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Quaternion
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage, Image, Imu, NavSatFix, NavSatStatus, Range
from std_msgs.msg import Header

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import enu_from_flu
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix, Frame
from uav_vloc.recordings.calibration import write_camera
from uav_vloc.recordings.demo import demo_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.ros.images import image_message
from uav_vloc.settings import Settings

SIZES_PX = ((960, 720), (3840, 2160))
LOST_AFTER_S = 10.0
TELEMETRY_LEAD_S = 0.05  # a camera's frames come later than their telemetry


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


def messages(frame: Frame, compressed: bool) -> tuple[Imu, Range, Image | CompressedImage]:
    header, told = Header(stamp=Time(seconds=1 + frame.time_s).to_msg()), frame.telemetry
    rotation = Rotation.from_matrix(enu_from_flu(told.roll_deg, told.pitch_deg, told.yaw_deg))
    x, y, z, w = rotation.as_quat().tolist()
    if compressed:
        jpeg = array.array("B", cv2.imencode(".jpg", frame.bgr)[1].tobytes())
        image = CompressedImage(header=header, format="jpeg", data=jpeg)
    else:
        image = image_message(frame.bgr, header)
    imu = Imu(header=header, orientation=Quaternion(x=x, y=y, z=z, w=w))
    return imu, Range(header=header, range=float(told.height_m)), image


@contextmanager
def node_process(folder: Path, compressed: bool) -> Iterator[Callable[[Frame], tuple[float, bool]]]:
    """Yields a function that sends a frame, and gives its latency and whether it was fixed."""
    namespace = f"/node_latency_{os.getpid()}"
    command = [sys.executable, "-m", "uav_vloc.ros.localizer_node", "--ros-args"]
    command += ["--log-level", "error", "-r", f"__ns:={namespace}"]
    command += ["-r", "/diagnostics:=diagnostics", "-p", f"compressed:={compressed}"]
    command += ["-p", f"map:={folder / 'map.tif'}", "-p", f"camera_file:={folder / 'sized.yaml'}"]
    peer, fixes = Node("peer", namespace=namespace), {}
    peer.create_subscription(
        NavSatFix, "localizer/fix", lambda fix: fixes.update({str(fix.header.stamp): fix}), 10
    )
    image = (CompressedImage, "image/compressed") if compressed else (Image, "image")
    publishers = [peer.create_publisher(*t, 5) for t in ((Imu, "imu"), (Range, "height"), image)]

    def send(frame: Frame) -> tuple[float, bool]:
        *telemetry, picture = messages(frame, compressed)
        for publisher, message in zip(publishers, telemetry, strict=False):
            publisher.publish(message)
        time.sleep(TELEMETRY_LEAD_S)
        stamp, start_s = str(picture.header.stamp), time.perf_counter()
        publishers[-1].publish(picture)
        while stamp not in fixes and time.perf_counter() < start_s + LOST_AFTER_S:
            rclpy.spin_once(peer, timeout_sec=0.1)
        fixed = stamp in fixes and fixes[stamp].status.status == NavSatStatus.STATUS_FIX
        return time.perf_counter() - start_s, fixed

    with subprocess.Popen(command) as process:
        try:
            while not all(publisher.get_subscription_count() for publisher in publishers):
                if process.poll() is not None:
                    raise click.ClickException("localizer_node did not start")
                time.sleep(0.1)
            yield send
        finally:
            process.terminate()
            peer.destroy_node()


def compare(folder: Path, frames: list[Frame], size_px: tuple[int, int], compressed: bool) -> str:
    """The two take turns frame by frame, so that a change in the machine's load falls on both."""
    localizer = Localizer.open(folder / "map.tif", Settings())
    write_camera(folder / "sized.yaml", resized(frames[0], *size_px).camera)
    rows = []
    with node_process(folder, compressed) as send:
        for frame in (resized(frame, *size_px) for frame in frames):
            start_s = time.perf_counter()
            fixed = isinstance(localizer.locate(frame), Fix)
            rows.append((time.perf_counter() - start_s, fixed, *send(frame)))
    api_s, api_fixed, node_s, node_fixed = np.array(rows[1:]).T  # the first frame warms up
    cells = [f"{size_px[0]} x {size_px[1]}", "JPEG" if compressed else "bgr8"]
    for times_s, fixes in ((api_s, api_fixed), (node_s, node_fixed)):
        median_ms, slow_ms = 1000 * np.percentile(times_s, (50, 95))
        cells += [f"{median_ms:.0f} / {slow_ms:.0f}", f"{fixes.mean():.0%}"]
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.option("--frames", "count", default=30, type=click.IntRange(1))
def main(count: int) -> None:
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init(args=[])
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        demo_flight(folder, count + 1)
        frames = list(open_recording(folder, Settings()).frames())
        print("| Frame | Sent as | `locate`, ms | Fixed | Publish to fix, ms | Fixed |")
        print("|---|---|---|---|---|---|")
        for size_px in SIZES_PX:
            for compressed in (False, True):
                print(compare(folder, frames, size_px, compressed), flush=True)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
