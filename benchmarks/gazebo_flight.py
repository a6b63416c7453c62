"""Flies a headless Gazebo camera over ground of one year, and localizer_node on a map of another.

    python benchmarks/gazebo_flight.py RASTER... --height 150 [--python "COMMAND"]

The rasters, or folders of them, show places on two dates. One place is used as it is; of many, 36
are laid side by side. The truth is Gazebo's own GNSS receiver, so an error in the world counts too.
Gazebo and the node each run in a network namespace of their own.
"""

import math
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix, NavSatStatus, Range

from uav_vloc.bench.scene import Scene
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.places import read_places
from uav_vloc.report.score import ELLIPSE_95
from uav_vloc.sim.gazebo import write_world

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "test"))

import ros_messages as make  # noqa: E402
from ros_rig import ISOLATED, isolated_peer  # noqa: E402

MOSAIC_PLACES = 36
START_S = 100.0
YAW_ERROR_DEG, HEIGHT_ERROR, TILT_NOISE_DEG = 3.0, 0.04, 0.5
TOPICS = {"clock": Clock, "imu": Imu, "height": Range, "camera_info": CameraInfo, "image": Image}
LARGE = {"FASTRTPS_DEFAULT_PROFILES_FILE": str(ROOT / "config/fastdds_large_images.xml")}

Shoot = Callable[[NDArray, tuple[float, ...]], dict[str, Any]]


@dataclass(frozen=True)
class Slalom:
    """From west to east across the world's origin, banking into a turn every 12 s."""

    height_m: float
    seconds: float
    speed_m_s = 12.0  # eastward
    swing_m, rate_rad_s = 35.0, math.pi / 12

    def position_m(self, time_s: float) -> NDArray:
        east_m = self.speed_m_s * (time_s - self.seconds / 2)
        north_m = self.swing_m * math.sin(self.rate_rad_s * time_s)
        return np.array([east_m, north_m, self.height_m * (1 + 0.08 * math.sin(time_s / 7))])

    def attitude_deg(self, time_s: float) -> tuple[float, float, float]:
        phase = self.rate_rad_s * time_s
        north_m_s = self.swing_m * self.rate_rad_s * math.cos(phase)
        roll_deg = 12 * math.sin(phase) + 2 * math.sin(2.1 * time_s)
        pitch_deg = -8 + 3 * math.sin(1.3 * time_s)
        return roll_deg, pitch_deg, math.degrees(math.atan2(self.speed_m_s, north_m_s))


def two_dates(rasters: tuple[Path, ...], folder: Path) -> tuple[Path, Path]:
    """The earliest, for the map, and the latest, for the world."""
    places = read_places(rasters)
    if len(places) == 1:
        return places[0].paths[0], places[0].paths[-1]
    scene = Scene.of(places, MOSAIC_PLACES)
    scene.mapped.write(folder / "mapped.tif")
    scene.flown.write(folder / "flown.tif")
    return folder / "mapped.tif", folder / "flown.tif"


@contextmanager
def gazebo_camera(python: str, sdf: Path, width_px: int, rate_hz: int) -> Iterator[Shoot]:
    script = Path(__file__).with_name("gazebo_camera.py")
    command = [*ISOLATED, *shlex.split(python), *map(str, (script, sdf, width_px, rate_hz))]
    # ROS's libraries crash Gazebo's.
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": -1}
    with subprocess.Popen(command, env=environment | {"GZ_IP": "127.0.0.1"}, **pipes) as process:

        def shoot(position_m: NDArray, attitude_deg: tuple[float, ...]) -> dict[str, Any]:
            q = make.quaternion(*attitude_deg)
            try:
                pickle.dump((position_m.tolist(), [q.x, q.y, q.z, q.w]), process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (EOFError, BrokenPipeError):
                raise click.ClickException("Gazebo's side has ended; check --python") from None

        yield shoot


def messages(
    flight: Slalom, time_s: float, shot: dict[str, Any], rng: np.random.Generator
) -> list[tuple[str, Any]]:
    stamp_s, (width_px, height_px), k = START_S + time_s, shot["size_px"], shot["k"]
    errors_deg = (*rng.normal(0, TILT_NOISE_DEG, 2), YAW_ERROR_DEG)
    rgb = np.frombuffer(shot["rgb"], np.uint8).reshape(height_px, width_px, 3)
    sent = (
        Clock(clock=make.header(stamp_s).stamp),
        make.imu(stamp_s, *np.add(flight.attitude_deg(time_s), errors_deg)),
        make.height(stamp_s, flight.position_m(time_s)[2] * (1 + HEIGHT_ERROR)),
        make.camera_info(stamp_s, Camera(width_px, height_px, k[0], k[4], k[2], k[5])),
        make.image(stamp_s, rgb, "rgb8"),
    )
    return list(zip(TOPICS, sent, strict=True))


def fly(flight: Slalom, rate_hz: int, shoot: Shoot, peer: Any) -> tuple[NDArray, float]:
    """Each frame's true latitude and longitude, and the share of real time that was reached.

    Time never runs faster than the wall clock, and never waits for the node.
    """
    rng, truths_deg = np.random.default_rng(0), []
    start_s = due_s = time.monotonic()
    for time_s in np.arange(round(flight.seconds * rate_hz)) / rate_hz:
        shot = shoot(flight.position_m(time_s), flight.attitude_deg(time_s))
        truths_deg.append(shot["lat_lon_deg"])
        time.sleep(max(0, due_s - time.monotonic()))
        due_s = max(due_s, time.monotonic() - 0.01) + 1 / rate_hz
        peer.publish(messages(flight, time_s, shot, rng))
    return np.array(truths_deg), flight.seconds / (time.monotonic() - start_s)


def report(fixes: list[NavSatFix], truths_deg: NDArray, rate_hz: int) -> str:
    rows = {}
    for fix in fixes:
        if fix.status.status >= NavSatStatus.STATUS_FIX:
            stamp = fix.header.stamp
            index = round((stamp.sec + stamp.nanosec / 1e9 - START_S) * rate_hz)
            error_m = offset_east_north_m(tuple(truths_deg[index]), (fix.latitude, fix.longitude))
            covariance_m2 = fix.position_covariance.reshape(3, 3)[:2, :2]
            inside = error_m @ np.linalg.solve(covariance_m2, error_m) <= ELLIPSE_95
            rows[index] = (*error_m, inside, covariance_m2.trace())
    if not rows:
        raise click.ClickException(f"no pose on any of {len(truths_deg)} frames")
    east_m, north_m, inside, variances_m2 = np.array(list(rows.values())).T
    errors_m = np.hypot(east_m, north_m)
    return (
        f"a pose on {len(rows)} of {len(truths_deg)} frames ({len(rows) / len(truths_deg):.1%}), "
        f"the first after {min(rows) / rate_hz:.1f} s\n"
        f"RMSE {np.sqrt(np.mean(errors_m**2)):.2f} m, worst {errors_m.max():.2f} m; "
        f"mean {east_m.mean():.2f} m east, {north_m.mean():.2f} m north\n"
        f"sigma {np.sqrt(variances_m2.mean()):.2f} m; {inside.mean():.1%} inside the 95% ellipse"
    )


@click.command(help=__doc__)
@click.argument("rasters", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--height", required=True, type=click.FloatRange(5, 1000), help="In metres.")
@click.option("--seconds", default=48, type=click.IntRange(1), help="At 12 m/s. Default: 48.")
@click.option("--width", default=640, type=click.IntRange(160), help="Default: 640. PX4's: 1280.")
@click.option("--rate", default=10, type=click.IntRange(1, 30), help="In Hz. Default: 10.")
@click.option("--python", default="python3", help="Runs a Python that has Gazebo's bindings.")
@click.option("-p", "parameters", multiple=True, help="A parameter of the node, as NAME:=VALUE.")
def main(
    rasters: tuple[Path, ...],
    height: float,
    seconds: int,
    width: int,
    rate: int,
    python: str,
    parameters: tuple[str, ...],
) -> None:
    flight = Slalom(height, seconds)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        mapped, flown = two_dates(rasters, folder)
        built = folder / "site.map"  # beforehand, since the rig gives a node only a minute to start
        build = [sys.executable, "-m", "uav_vloc", "map", "build", mapped, "--out", built]
        subprocess.run(build, check=True)
        sdf = write_world([flown], folder, "flight").sdf
        with (
            isolated_peer(folder, ROS_PYTHON_CHECK_FIELDS="0", **LARGE) as peer,
            gazebo_camera(python, sdf, width, rate) as shoot,
        ):
            given = (f"map:={built}", "use_sim_time:=true", *parameters)
            peer.start(*(word for parameter in given for word in ("-p", parameter)))
            shoot(flight.position_m(0), flight.attitude_deg(0))  # the first loads the ground
            for topic, kind in TOPICS.items():
                peer.advertise(topic, kind)
            peer.listen("localizer/fix", NavSatFix)
            peer.wait_for_subscribers()
            truths_deg, pace = fly(flight, rate, shoot, peer)
            time.sleep(1)
            fixes = peer.heard("fix")
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}; ", end="")
    print(f"simulated time ran at {pace:.2f} of real time\n{report(fixes, truths_deg, rate)}")


if __name__ == "__main__":
    main()
