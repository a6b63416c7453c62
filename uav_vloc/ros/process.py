"""What the two executables share. ROS is imported late, so that its absence is one line."""

import ctypes
import logging
import os
import pkgutil
import platform
import signal
import sys
import threading
from importlib.util import find_spec

from uav_vloc.errors import InputError

_NEEDED = ("rclpy", "cv_bridge", "sensor_msgs", "nav_msgs", "diagnostic_msgs", "std_srvs")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MAX_DECODED_PX = 2**26  # a damaged header can claim gigabytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # malloc.h


def run(name: str, builder: str) -> None:
    """Runs a node until a signal. `builder` names what makes its parts, as "module:Class"."""
    started, stop = threading.Event(), threading.Event()

    def on_signal(*_: object) -> None:
        for number in _STOP_SIGNALS:  # Ctrl-C under `ros2 launch` arrives twice
            signal.signal(number, signal.SIG_IGN)
        stop.set()
        if not started.is_set():  # building a map can take minutes
            raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        signal.signal(number, on_signal)
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(_MAX_DECODED_PX))  # read on import
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uav_vloc").setLevel(logging.INFO)
    try:
        if missing := [module for module in _NEEDED if find_spec(module) is None]:
            raise InputError(
                f"{name} needs ROS 2 (cannot import {', '.join(missing)}): "
                "install it and source its setup.bash"
            )
        from uav_vloc.ros.running import running_node

        with running_node(name, pkgutil.resolve_name(builder)) as spin_once:
            _reuse_freed_memory()
            started.set()
            while not stop.is_set():
                spin_once()
    except KeyboardInterrupt:
        pass
    except (InputError, OSError) as error:
        sys.exit("error: " + " ".join(str(error).split()))


def _reuse_freed_memory() -> None:
    """glibc would hand each frame's megabytes back to the kernel, and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
