"""The map in grey, as the OccupancyGrid that RViz and its like can lay under a track."""

import array
import math

import cv2
import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from uav_vloc.maps.built import BuiltMap
from uav_vloc.ros.outputs import LATCHED

_LONGEST_PX = 2048


class MapPicture:
    """It is made for the first subscriber, so a vehicle that nobody watches pays nothing."""

    def __init__(self, node: Node, built: BuiltMap, map_frame: str) -> None:
        self._built, self._map_frame, self._sent = built, map_frame, False
        self._publisher = node.create_publisher(OccupancyGrid, "localizer/map", LATCHED)

    def poll(self) -> None:
        if not self._sent and self._publisher.get_subscription_count():
            self._sent = True
            self._publisher.publish(grid_message(self._built, self._map_frame))


def grid_message(built: BuiltMap, map_frame: str) -> OccupancyGrid:
    """0 is white, 100 black and -1 a hole. Rows run from the south."""
    small = (level for level in built.levels if max(level.bgra.shape[:2]) <= _LONGEST_PX)
    level = next(small, built.levels[-1])
    skip = math.ceil(max(level.bgra.shape[:2]) / _LONGEST_PX)
    bgra = np.ascontiguousarray(level.bgra[skip // 2 :: skip, skip // 2 :: skip][::-1])
    grey = cv2.cvtColor(bgra, cv2.COLOR_BGRA2GRAY)
    dark = cv2.convertScaleAbs(grey, alpha=-100 / 255, beta=100).view(np.int8)
    dark[bgra[..., 3] == 0] = -1

    message = OccupancyGrid(data=array.array("b", dark.tobytes()))
    message.header.frame_id = map_frame
    info, pixels = message.info, level.pixels.coarser(skip)
    info.height, info.width = dark.shape
    info.resolution = float(pixels.pixel_m)
    info.origin.position.x = float(pixels.west_m)
    info.origin.position.y = float(pixels.north_m - info.height * pixels.pixel_m)
    return message
