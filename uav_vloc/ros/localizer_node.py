"""The `localizer_node` executable. ROS is imported late, so that its absence is one line."""

import logging
import os
import signal
import sys
import threading
from importlib.util import find_spec

from uav_vloc.errors import InputError

_NEEDED = ("rclpy", "cv_bridge", "sensor_msgs", "nav_msgs", "diagnostic_msgs", "std_srvs")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MAX_DECODED_PX = 2**26  # a damaged header can claim gigabytes


def main() -> None:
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
        if missing := [name for name in _NEEDED if find_spec(name) is None]:
            raise InputError(
                f"localizer_node needs ROS 2 (cannot import {', '.join(missing)}): "
                "install it and source its setup.bash"
            )
        from uav_vloc.ros.node import running_node

        with running_node() as spin_once:
            started.set()
            while not stop.is_set():
                spin_once()
    except KeyboardInterrupt:
        pass
    except (InputError, OSError) as error:
        sys.exit("error: " + " ".join(str(error).split()))


if __name__ == "__main__":
    main()
