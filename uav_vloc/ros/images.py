"""Image messages to BGR arrays and back. A message that holds no picture raises InputError."""

import array
import re

import cv2
import numpy as np
from cv_bridge import CvBridge
from cv_bridge.boost.cv_bridge_boost import cvtColor2
from numpy.typing import NDArray
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from uav_vloc.errors import InputError

_ENCODING = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_CHANNELS = {"bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
_UNNAMED = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC1": "mono16"}
# Which of these cv_bridge knows depends on its release.
_BGR_FROM_YUV = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_BRIDGE = CvBridge()


def bgr_from(message: Image | CompressedImage) -> NDArray:
    """The picture as (H, W, 3) uint8."""
    if not message.data:
        raise InputError("the message holds no data")
    try:
        return _from_raw(message) if isinstance(message, Image) else _from_compressed(message)
    except (cv2.error, RuntimeError, KeyError) as error:  # as cv_bridge's builds variously raise
        raise InputError(f"cannot be converted: {' '.join(str(error).split())}") from error


def image_message(bgr: NDArray, header: Header) -> Image:
    height, width = bgr.shape[:2]
    data = array.array("B", bgr.tobytes())  # rclpy checks anything else byte by byte
    return Image(
        header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
    )


def _from_raw(message: Image) -> NDArray:
    encoding = _UNNAMED.get(message.encoding, message.encoding)
    if encoding in _BGR_FROM_YUV:
        return cv2.cvtColor(_pixels(message, 2, 1), _BGR_FROM_YUV[encoding])
    if not (parts := _ENCODING.fullmatch(encoding)):
        raise InputError(f"encoding {encoding[:40]!r} is not supported")
    order, bits = parts.groups()
    return _to_bgr8(_pixels(message, _CHANNELS.get(order, 1), int(bits) // 8), order)


def _pixels(message: Image, channels: int, sample_bytes: int) -> NDArray:
    """(H, W, channels), without the rows' padding, which not every cv_bridge skips."""
    height, width, step = message.height, message.width, message.step
    row_bytes = width * channels * sample_bytes
    if not 0 < row_bytes <= step or len(message.data) != height * step:
        raise InputError(
            f"{len(message.data)} bytes do not make {width} x {height} pixels of "
            f"{message.encoding} with step {step}"
        )
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row_bytes]
    dtype = f"{'>' if message.is_bigendian else '<'}u{sample_bytes}"
    return np.ascontiguousarray(rows).view(dtype).reshape(height, width, channels)


def _from_compressed(message: CompressedImage) -> NDArray:
    pixels = _BRIDGE.compressed_imgmsg_to_cv2(message)
    if pixels is None or pixels.dtype.kind != "u":
        raise InputError("the data is not a whole JPEG or PNG picture")
    pixels = np.atleast_3d(pixels)
    channels = pixels.shape[2]
    # In "rgb8; jpeg compressed bgr8" the first is the camera's order and the last the stored one.
    original, _, stored = message.format.partition(";")
    if channels == 1:
        parts = _ENCODING.match(original)
        return _to_bgr8(pixels, parts[1] if parts and "bayer" in parts[1] else "mono")
    return _to_bgr8(pixels[..., :3], "rgb" if "rgb" in stored else "bgr")


def _to_bgr8(pixels: NDArray, order: str) -> NDArray:
    if pixels.itemsize > 1:
        # Sensors fill only a part of 16 bits, so stretch what this frame uses.
        dark, bright = map(int, np.percentile(pixels[::7, ::7, :3], (0.1, 99.9)))
        gain = 255 / max(bright - dark, 1)
        pixels = cv2.convertScaleAbs(np.maximum(pixels, dark), alpha=gain, beta=-dark * gain)
    pixels = np.ascontiguousarray(pixels, np.uint8)
    return pixels if order == "bgr" else cvtColor2(pixels, f"{order}8", "bgr8")
