"""Image messages to BGR arrays and back. A message that holds no picture raises InputError."""

import array
from typing import Any

from cv_bridge.boost.cv_bridge_boost import cvtColor2
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uav_vloc.recordings.messages import images


def bgr_from(message: Any) -> NDArray:
    """cv_bridge turns the colours. Its releases differ on the rest: padded rows, YUV, 16 bits."""
    return images.bgr_from(message, lambda pixels, order: cvtColor2(pixels, f"{order}8", "bgr8"))


def image_message(bgr: NDArray, header: Header) -> Image:
    height, width = bgr.shape[:2]
    data = array.array("B", bgr.tobytes())  # rclpy checks anything else byte by byte
    return Image(
        header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
    )
