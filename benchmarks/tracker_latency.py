"""Whether both nodes keep up with 720p at 30 Hz from another process, and how late they answer.

    python benchmarks/tracker_latency.py [--seconds 15] [--only raw-both]

A flight after a vehicle is rendered first, and played as in node_latency.py. Two seconds in, the
vehicle is marked on a frame that is a second old. Each process's CPU time, by thread, goes to
the standard error.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np
from geometry_msgs.msg import PolygonStamped
from nav_msgs.msg import Odometry
from node_latency import CAMERA_HZ, START_S, WARM_UP_S, play, resized, stamps_s
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, Range

from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.sim.chase import chase
from uav_vloc.sim.demo import demo_ground

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

import ros_messages as make
from ros_rig import ROOMY, TRACKER, isolated_peer, wait_for
from tracker_support import mark

SIZE_PX, HEIGHT_M, LIMIT_MS = (1280, 720), 110.0, 150
SEED = 2  # of a flight whose vehicle stays within the rows that 720p keeps
CASES = ("raw-both", "jpeg-both", "raw-alone")
IMAGES = {"raw": ("image", Image), "jpeg": ("image/compressed", CompressedImage)}
ANSWERS = {
    "localizer/odometry": Odometry,
    "tracker/box": PolygonStamped,
    "tracker/target_odometry": Odometry,
}


def render(folder: Path, seconds: float) -> tuple[list[tuple], dict[str, np.ndarray]]:
    """Every message with its time, and the vehicle's true place on the map by stamp."""
    demo_ground(year=0).write(folder / "map.tif")
    ground, rows, truth_m = demo_ground(year=1), [], {}
    flight = chase(ground, HEIGHT_M, stamps_s(CAMERA_HZ, seconds), (0, 0), SEED)
    for index, chased in enumerate(flight):
        small, large = chased.frame, resized(chased.frame, *SIZE_PX)
        time_s, told = small.time_s, small.telemetry
        truth_m[f"{time_s:.3f}"] = np.array(ground.grid.to_east_north_m(*chased.target_lat_lon_deg))
        for topic, message in (
            ("imu", make.imu(time_s, told.roll_deg, told.pitch_deg, told.yaw_deg)),
            ("height", make.height(time_s, told.height_m)),
            ("camera_info", make.camera_info(time_s, large.camera)),
            ("image/compressed", make.compressed(time_s, large.bgr)),
            ("image", make.image(time_s, large.bgr)),
        ):
            (path := folder / str(len(rows))).write_bytes(serialize_message(message))
            rows.append((time_s, topic, path))
        if index == CAMERA_HZ:
            zoom = large.camera.fx_px / small.camera.fx_px
            box_px = zoom * chased.box_px
            box_px[1] -= (zoom * len(small.bgr) - SIZE_PX[1]) / 2
            rows.append((time_s + 1, "tracker/mark", serialize_message(mark(time_s, box_px))))
    return sorted(rows, key=lambda row: row[0]), truth_m


def threads_cpu_s(pid: int) -> Counter[str]:
    """By name, of which Python gives Linux its own from 3.14."""
    used_s: Counter[str] = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        name = "main" if task.name == str(pid) else (task / "comm").read_text().strip()
        used_s[name.partition(".")[0]] += int((task / "schedstat").read_text().split()[0]) / 1e9
    return used_s


def measure(folder: Path, seconds: float, case: str, rows: list[tuple], truth_m: dict) -> None:
    form, nodes = case.split("-")
    topic, kind = IMAGES[form]
    given = ("-p", f"map:={folder / 'map.tif'}", "-p", f"compressed:={form == 'jpeg'}")
    answers = {name: ANSWERS[name] for name in ANSWERS if nodes == "both" or "tracker" in name}
    with isolated_peer(folder, ROS_PYTHON_CHECK_FIELDS="0", **ROOMY) as peer:
        peer.start(*given, command=TRACKER)
        pids = {"tracker": peer.pid()}
        if nodes == "both":
            pids["localizer"] = peer.start_beside(*given)
        for name in answers:
            peer.listen(name, answers[name], raw=True)
        kinds = {"imu": Imu, "height": Range, "camera_info": CameraInfo, topic: kind}
        for name in (kinds := kinds | {"tracker/mark": PolygonStamped}):
            peer.advertise(name, kinds[name], {"depth": 5})
        peer.wait_for_subscribers()
        wait_for(peer, lambda: peer.subscriber_count(topic) == len(pids), "every node")
        time.sleep(1)
        before_s = {node: threads_cpu_s(pid) for node, pid in pids.items()}
        zero_s = play(peer, [row for row in rows if row[1] in kinds])
        used_s = {node: threads_cpu_s(pid) - before_s[node] for node, pid in pids.items()}
        used_s["publisher"] = Counter(all=peer.play_cpu_s())
        time.sleep(1)
        if "mark taken" not in peer.printed():
            raise click.ClickException(f"the mark was not taken:\n{peer.printed()}")
        heard = {
            name: list(zip(peer.heard(last), peer.heard_s(last), strict=False))
            for name in answers
            for last in [name.rpartition("/")[2]]
        }

    for name in answers:
        late_ms, errors_m = [], []
        for raw, heard_s in heard[name]:
            message = deserialize_message(raw, answers[name])
            time_s = stamp_s(message)
            if time_s < START_S + WARM_UP_S or (
                name == "tracker/box" and not message.polygon.points
            ):
                continue
            late_ms.append(1000 * (heard_s - zero_s - time_s))
            if name == "tracker/target_odometry":
                at = message.pose.pose.position
                errors_m.append(np.hypot(*(truth_m[f"{time_s:.3f}"] - (at.x, at.y))))
        cells = [
            case,
            f"`{name}`",
            f"{len(late_ms) / seconds:.1f}",
            "{:.0f} / {:.0f}".format(*np.percentile(late_ms or [np.nan], (50, 95))),
            f"{np.sum(np.less_equal(late_ms, LIMIT_MS)) / (seconds * CAMERA_HZ):.0%}",
            f"{np.median(errors_m):.1f}" if errors_m else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    for process, threads_s in used_s.items():
        each_ms = {name: 1000 * s / len(truth_m) for name, s in threads_s.most_common()}
        parts = ", ".join(f"{name} {ms:.1f}" for name, ms in each_ms.items() if ms >= 0.05)
        click.echo(f"{case}, {process}: {sum(each_ms.values()):.1f} ms a frame ({parts})", err=True)


@click.command(help=__doc__)
@click.option("--seconds", default=15, type=click.IntRange(1), help="Measured, after 3 to warm up.")
@click.option("--only", multiple=True, default=CASES, type=click.Choice(CASES))
def main(seconds: int, only: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        flight = render(Path(temporary), seconds)
        print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
        print(
            "| Case | Topic | Answers a second | Stamp to answer, ms "
            f"| Frames answered in {LIMIT_MS} ms | Median error, m |"
            "\n|---|---|---|---|---|---|"
        )
        for case in only:
            measure(Path(temporary), seconds, case, *flight)


if __name__ == "__main__":
    main()
