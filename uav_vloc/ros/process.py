"""What the two executables share. ROS is imported late, so that its absence is one line."""

import ctypes
import gc
import logging
import os
import pkgutil
import platform
import sys
from importlib.util import find_spec

from uav_vloc.errors import InputError
from uav_vloc.ros.stop import Stop

_NEEDED = ("rclpy", "cv_bridge", "sensor_msgs", "nav_msgs", "diagnostic_msgs", "std_srvs")
_MAX_DECODED_PX = 2**26  # a damaged header can claim gigabytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # malloc.h


def run(name: str, builder: str) -> None:
    """Runs a node until a signal. `builder` names what makes its parts, as "module:Class"."""
    stop = Stop()
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(_MAX_DECODED_PX))  # read on import
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uav_vloc").setLevel(logging.INFO)
    try:
        if missing := [module for module in _NEEDED if find_spec(module) is None]:
            raise InputError(
                f"{name} needs ROS 2 (cannot import {', '.join(missing)}): "
                "install it and source its setup.bash"
            )
        # Modules stay. Searching them for garbage would slow the start, a frame and the exit.
        gc.disable()
        from uav_vloc.ros.running import running_node

        build = pkgutil.resolve_name(builder)
        gc.freeze()
        gc.enable()
        with running_node(name, build) as turn:
            _reuse_freed_memory()
            stop.interrupts = False
            while not stop.asked:
                turn()
    except (KeyboardInterrupt, Exception) as error:
        if stop.asked and stop.interrupts:  # an import may pass the interrupt on as any error
            return
        if isinstance(error, InputError | OSError):
            sys.exit("error: " + " ".join(str(error).split()))
        raise


def _reuse_freed_memory() -> None:
    """glibc would hand each frame's megabytes back to the kernel, and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
