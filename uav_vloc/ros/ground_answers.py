"""A place on the ground as messages: a clicked pixel's, or a tracked target's."""

import numpy as np
from geometry_msgs.msg import Point, Quaternion, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datums
from uav_vloc.ros.answers import UNKNOWN_VARIANCE, no_fix_message, place_message, six_by_six
from uav_vloc.track.geolocate import GroundPoint

_HEIGHT_VARIANCE_M2 = 3.0**2  # of a terrain model, and of a target that stands on it


def point_fix_message(
    point: GroundPoint | None, datums: Datums, header: Header, unknown_altitude_m: float | None
) -> NavSatFix:
    if point is None:
        return no_fix_message(header)
    covariance = _HEIGHT_VARIANCE_M2 * np.eye(3)
    covariance[:2, :2] = point.covariance_en_m2
    return place_message(point, point.height_amsl_m, covariance, datums, header, unknown_altitude_m)


def point_odometry_message(
    point: GroundPoint, grid: LocalGrid, header: Header, child_frame: str
) -> Odometry:
    """The child frame has the map's axes, since which way a target faces is not known."""
    turn = yawed_enu(-grid.convergence_deg(point.east_m, point.north_m))[:2, :2]
    unknown = UNKNOWN_VARIANCE * np.eye(3)
    message = Odometry(header=header, child_frame_id=child_frame)
    message.pose.pose.position = Point(x=float(point.east_m), y=float(point.north_m))
    message.pose.pose.orientation = Quaternion(w=1.0)
    place, speed = unknown.copy(), unknown.copy()
    place[:2, :2], place[2, 2] = turn @ point.covariance_en_m2 @ turn.T, _HEIGHT_VARIANCE_M2
    if point.velocity_en_m_s is not None and point.velocity_covariance_m2_s2 is not None:
        east, north = (turn @ point.velocity_en_m_s).tolist()
        message.twist.twist.linear = Vector3(x=east, y=north)
        speed[:2, :2] = turn @ point.velocity_covariance_m2_s2 @ turn.T
    message.pose.covariance = six_by_six(place, unknown)
    message.twist.covariance = six_by_six(speed, unknown)
    return message
