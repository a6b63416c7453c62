"""Where input comes from, in the node and in a bag alike."""

from typing import Literal

from pydantic import Field

from uav_vloc.settings import Settings

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, IMU = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/Imu"
RANGE, NAVSATFIX = "sensor_msgs/msg/Range", "sensor_msgs/msg/NavSatFix"
POSE, ODOMETRY = "geometry_msgs/msg/PoseStamped", "nav_msgs/msg/Odometry"
FLOAT64, TWIST = "std_msgs/msg/Float64", "geometry_msgs/msg/TwistStamped"
TF = "tf2_msgs/msg/TFMessage"
PX4 = "px4_msgs/msg/"
PX4_ATTITUDE, PX4_LOCAL = f"{PX4}VehicleAttitude", f"{PX4}VehicleLocalPosition"
PX4_GNSS, PX4_GIMBAL = f"{PX4}SensorGps", f"{PX4}GimbalDeviceAttitudeStatus"
PX4_ARMING = f"{PX4}VehicleControlMode"
_TYPES = {  # the usual one first
    "image": (IMAGE, COMPRESSED_IMAGE),
    "camera_info": (CAMERA_INFO,),
    "attitude": (IMU, POSE, ODOMETRY),
    "height": (RANGE, FLOAT64, NAVSATFIX, POSE, ODOMETRY),
    "velocity": (TWIST, "geometry_msgs/msg/TwistWithCovarianceStamped", ODOMETRY),
    "gnss": (NAVSATFIX,),
    "gimbal": (),
}
_PX4_TYPES = {
    "attitude": (PX4_ATTITUDE,),
    "height": (PX4_LOCAL,),
    "velocity": (PX4_LOCAL,),
    "gnss": (PX4_GNSS,),
    "gimbal": (PX4_GIMBAL,),
}
_NAMED_TYPES = {
    "imu": IMU,
    "pose": POSE,
    "odometry": ODOMETRY,
    "range": RANGE,
    "slant_range": RANGE,
    "float64": FLOAT64,
    "navsatfix": NAVSATFIX,
}


class TopicSettings(Settings):
    # true: read CompressedImage from image/compressed, not Image from image.
    compressed: bool = False
    # A camera_calibration YAML file, to use in place of the camera_info topic.
    camera_file: str = ""
    # auto: the topic `imu`, as whichever of Imu, PoseStamped and Odometry its publisher sends.
    # imu, pose or odometry: that type, on the topic of that name. The orientation is of a
    # forward-left-up body in east-north-up. autopilot: from the autopilot's link. none: unknown.
    attitude_source: Literal["auto", "imu", "pose", "odometry", "autopilot", "none"] = "auto"
    # What the topic `height` carries. auto: whichever of these types its publisher sends. range
    # (Range, vertical), slant_range (Range, along the body's down axis), float64, navsatfix, pose
    # or odometry (their z). autopilot: from the autopilot's link. none: unknown.
    height_source: Literal[
        "auto",
        "range",
        "slant_range",
        "float64",
        "navsatfix",
        "pose",
        "odometry",
        "autopilot",
        "none",
    ] = "auto"
    # What the topic's height is measured from. auto is ground for a range, ellipsoid for a
    # NavSatFix and takeoff for the others.
    height_datum: Literal["auto", "ground", "takeoff", "sea_level", "ellipsoid"] = "auto"
    # parameters: mount_yaw_deg, tilt_deg and mount_roll_deg, or a gimbal once one reports.
    # tf: from base_frame to the image's frame_id, which is an optical frame (z along the view).
    # tf_link: the same for a frame_id with x along the view and z up, as Gazebo's camera_link is.
    mounting_source: Literal["parameters", "tf", "tf_link"] = "parameters"
    # The vehicle's forward-left-up frame.
    base_frame: str = Field(default="base_link", min_length=1)
    # How long a frame waits for attitude, height and camera_info that arrive after it.
    telemetry_wait_s: float = Field(default=0.1, ge=0, le=2)
    # Standard deviation of the topic `velocity`, where its messages state none.
    velocity_sigma_m_s: float = Field(default=0.5, gt=0, le=100)

    def source(self, name: str) -> str:
        return {"attitude": self.attitude_source, "height": self.height_source}.get(name, "auto")

    def types(self, name: str) -> tuple[str, ...]:
        """The message types that an input may have; none if it does not come from a topic."""
        source = self.source(name)
        if source == "auto":
            return () if name == "camera_info" and self.camera_file else _TYPES[name]
        return (_NAMED_TYPES[source],) if source in _NAMED_TYPES else ()


class BagSettings(TopicSettings):
    """A bag's topics. Empty: it is looked for. none: go without."""

    image_topic: str = ""
    camera_info_topic: str = ""
    attitude_topic: str = ""
    height_topic: str = ""
    velocity_topic: str = ""
    gnss_topic: str = ""
    gimbal_topic: str = ""

    def bag_types(self, name: str) -> tuple[str, ...]:
        """In a bag, PX4's messages are topics like any other."""
        px4 = _PX4_TYPES.get(name, ()) if self.source(name) in ("auto", "autopilot") else ()
        return self.types(name) + px4
