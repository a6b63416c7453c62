"""Image messages to BGR arrays. A message that holds no picture raises InputError."""

import re
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.recordings.decode import decoded
from uav_vloc.recordings.messages.sensors import kind_of

_ENCODING = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_CHANNELS = {"bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
_UNNAMED = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC1": "mono16"}
_BGR_FROM = {
    "mono": cv2.COLOR_GRAY2BGR,
    "rgb": cv2.COLOR_RGB2BGR,
    "rgba": cv2.COLOR_RGBA2BGR,
    "bgra": cv2.COLOR_BGRA2BGR,
    # OpenCV names a mosaic by the second row's second and third pixels.
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_BGR_FROM_YUV = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_Recolour = Callable[[NDArray, str], NDArray]  # 8-bit pixels and their order, such as rgb, to BGR


def _with_opencv(pixels: NDArray, order: str) -> NDArray:
    return cv2.cvtColor(pixels, _BGR_FROM[order])


def bgr_from(message: Any, recolour: _Recolour = _with_opencv) -> NDArray:
    """The picture of an Image or a CompressedImage, as (H, W, 3) uint8. bgr8 is not copied."""
    if not len(message.data):
        raise InputError("the message holds no data")
    try:
        pixels, order = (_from_raw if kind_of(message) == "Image" else _from_compressed)(message)
        pixels = _eight_bits(pixels)
        return pixels if order == "bgr" else recolour(pixels, order)
    except (cv2.error, RuntimeError, KeyError) as error:  # as cv_bridge's builds variously raise
        raise InputError(f"cannot be converted: {' '.join(str(error).split())}") from error


def _from_raw(message: Any) -> tuple[NDArray, str]:
    encoding = _UNNAMED.get(message.encoding, message.encoding)
    if encoding in _BGR_FROM_YUV:
        return cv2.cvtColor(_pixels(message, 2, 1), _BGR_FROM_YUV[encoding]), "bgr"
    if not (parts := _ENCODING.fullmatch(encoding)):
        raise InputError(f"encoding {encoding[:40]!r} is not supported")
    order, bits = parts.groups()
    return _pixels(message, _CHANNELS.get(order, 1), int(bits) // 8), order


def _pixels(message: Any, channels: int, sample_bytes: int) -> NDArray:
    """(H, W, channels), without the rows' padding."""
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


def _from_compressed(message: Any) -> tuple[NDArray, str]:
    pixels = decoded(bytes(message.data), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype.kind != "u":
        raise InputError("the data is not a whole JPEG or PNG picture")
    pixels = np.atleast_3d(pixels)
    channels = pixels.shape[2]
    # In "rgb8; jpeg compressed bgr8" the first is the camera's order and the last the stored one.
    original, _, stored = message.format.partition(";")
    if channels == 1:
        parts = _ENCODING.match(original)
        return pixels, parts[1] if parts and "bayer" in parts[1] else "mono"
    return pixels[..., :3], "rgb" if "rgb" in stored else "bgr"


def _eight_bits(pixels: NDArray) -> NDArray:
    if pixels.itemsize > 1:
        # Sensors fill only a part of 16 bits, so stretch what this frame uses.
        dark, bright = map(int, np.percentile(pixels[::7, ::7, :3], (0.1, 99.9)))
        gain = 255 / max(bright - dark, 1)
        pixels = cv2.convertScaleAbs(np.maximum(pixels, dark), alpha=gain, beta=-dark * gain)
    return np.ascontiguousarray(pixels, np.uint8)
