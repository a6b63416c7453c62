"""The tracker's topics. A box goes out at once, and its place with its pose."""

from geometry_msgs.msg import Point32, Polygon, PolygonStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Float32, Header

from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.localize.prior import datums
from uav_vloc.localize.types import Fix
from uav_vloc.ros.answers import fix_message
from uav_vloc.ros.ground_answers import point_fix_message, point_odometry_message
from uav_vloc.ros.outputs import publish_if_heard, publish_origin
from uav_vloc.ros.tracking.parameters import TrackerSettings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Target

_DEPTH = 30  # places come in a burst when the localiser has been held up


class TrackerOutputs:
    def __init__(self, node: Node, settings: TrackerSettings, grid: LocalGrid | None) -> None:
        self._settings, self._grid, self._datums = settings, grid, datums(settings)
        self._box = node.create_publisher(PolygonStamped, "tracker/box", _DEPTH)
        self._score = node.create_publisher(Float32, "tracker/score", _DEPTH)
        self._target = node.create_publisher(NavSatFix, "tracker/target_fix", _DEPTH)
        self._odometry = node.create_publisher(Odometry, "tracker/target_odometry", _DEPTH)
        self._vehicle = node.create_publisher(NavSatFix, "tracker/vehicle_fix", _DEPTH)
        if grid:
            publish_origin(node, "tracker/origin", grid, settings.map_frame)

    def publish_box(self, target: Target, header: Header) -> None:
        publish_if_heard(self._score, Float32, data=float(target.score))
        publish_if_heard(self._box, _box_message, target.box, header)

    def publish_place(self, point: GroundPoint | None, fix: Fix | None, image: Header) -> None:
        settings, stamp = self._settings, image.stamp
        altitude_m, child = settings.unknown_altitude_m, settings.target_frame
        header = Header(stamp=stamp, frame_id=settings.base_frame)
        publish_if_heard(self._vehicle, fix_message, fix, self._datums, header, altitude_m)
        if point and self._grid:
            header = Header(stamp=stamp, frame_id=settings.map_frame)
            publish_if_heard(
                self._odometry, point_odometry_message, point, self._grid, header, child
            )
        header = Header(stamp=stamp, frame_id=child)
        publish_if_heard(self._target, point_fix_message, point, self._datums, header, altitude_m)


def _box_message(box: Box | None, header: Header) -> PolygonStamped:
    corners = [(box.x, box.y), (box.x + box.w, box.y + box.h)] if box else []
    points = [Point32(x=float(x), y=float(y)) for x, y in corners]
    return PolygonStamped(header=header, polygon=Polygon(points=points))
