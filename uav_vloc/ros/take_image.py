"""Takes an image from its subscription while other threads run.

rclpy would hold the GIL and copy it three times, which for 1080p costs a quarter of a frame's
period. So this calls rcl's public C function itself, and reads the pixels where they land.
"""

import ctypes
import struct
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription
from std_msgs.msg import Header

_RCL = ctypes.CDLL(rclpy_implementation.__file__)  # which finds the rcl that rclpy is linked to


class Image(NamedTuple):
    """As ROS's, whose `data` would have to be a copy."""

    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: memoryview


class CompressedImage(NamedTuple):
    header: Header
    format: str
    data: memoryview


# From the stamp on, in struct's letters. s is a string and y is bytes, each after its length.
LAYOUTS = {"Image": (Image, "iIsIIsBIy"), "CompressedImage": (CompressedImage, "iIssy")}


class _Allocator(ctypes.Structure):  # rcutils_allocator_t
    _fields_ = (("functions_and_state", ctypes.c_void_p * 5),)


class _Array(ctypes.Structure):  # rcl_serialized_message_t
    _fields_ = (
        ("address", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", _Allocator),
    )


_RCL.rcutils_get_default_allocator.restype = _Allocator


class _Serialised:
    """Owns memory that rcl allocates, for as long as an array looks into it."""

    def __init__(self) -> None:
        self.array = _Array(allocator=_RCL.rcutils_get_default_allocator())
        self._free = partial(_RCL.rcutils_uint8_array_fini, ctypes.byref(self.array))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        address, length = self.array.address, self.array.length
        return {"version": 3, "typestr": "|u1", "shape": (length,), "data": (address, False)}

    def __del__(self) -> None:
        self._free()


def take_image(subscription: Subscription, name: str) -> Image | CompressedImage | None:
    """`name` is its type's. None if there is none, or if it is cut off before its pixels."""
    taken = _Serialised()
    handle = ctypes.c_void_p(subscription.handle.pointer)
    failed = _RCL.rcl_take_serialized_message(handle, ctypes.byref(taken.array), None, None)
    if failed or not taken.array.length:
        return None
    return image_from_cdr(np.asarray(taken).data, name)


def image_from_cdr(cdr: memoryview, name: str) -> Image | CompressedImage | None:
    kind, letters = LAYOUTS[name]
    order, at, values = "<" if cdr[1:2] == b"\1" else ">", 4, []
    for letter in letters:
        number = struct.Struct(order + ("I" if letter in "sy" else letter))
        at += -at % number.size
        if at + number.size > len(cdr):
            return None
        (value,) = number.unpack_from(cdr, at)
        at += number.size
        if letter in "sy":
            content, at = cdr[at : at + value], at + value
            value = content if letter == "y" else str(content, errors="replace").rstrip("\0")
        values.append(value)
    sec, nanosec, frame_id, *rest = values
    return kind(Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame_id), *rest)
