"""The node's settings for its autopilot link."""

from typing import Literal

from pydantic import BaseModel, Field


class AutopilotSettings(BaseModel):
    # Nothing is sent to an autopilot until one is named. See docs/autopilots.md.
    autopilot: Literal["none", "px4", "ardupilot"] = "none"
    # false: take the autopilot's telemetry but send it no position, as on a first flight.
    autopilot_send: bool = True
    # Take the autopilot's velocity, which carries the pose while the camera sees nothing.
    autopilot_velocity: bool = True
    # Take the attitude of its gimbal, if one reports. false if the camera is not on that gimbal.
    autopilot_gimbal: bool = True
    # auto: the range finder while it is steady, else the barometer. barometer: never the former.
    autopilot_height: Literal["auto", "barometer"] = "auto"

    # What stands before /fmu in PX4's topics, such as px4_1 for a second vehicle.
    px4_namespace: str = Field(default="", pattern=r"^(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?$")
    # global_position: aux_global_position. visual_odometry: metres on the map, with velocity.
    px4_output: Literal["global_position", "visual_odometry"] = "global_position"
    # Must equal EKF2_AGP0_ID (PX4 1.18).
    px4_source_id: int = Field(default=1, ge=1, le=255)
    # Must not exceed EKF2_DELAY_MAX. Older poses are counted and not sent.
    px4_delay_max_ms: int = Field(default=200, ge=50, le=1000)

    # ArduPilot's link: a serial device (/dev/ttyTHS1), udpin:HOST:PORT, udpout:HOST:PORT or
    # tcp:HOST:PORT. It has no default.
    mavlink_address: str = ""
    # Of a serial link. Must equal SERIALn_BAUD.
    mavlink_baud: int = Field(default=921600, ge=57600, le=12_000_000)
    # The vehicle's MAVLink system id. 0: the first ArduPilot heard, for a link to one vehicle.
    mavlink_system_id: int = Field(default=0, ge=0, le=255)
    # Which of ArduPilot's receivers this is: 1 for GPS1_TYPE = 14, 2 for GPS2_TYPE = 14.
    ardupilot_gps: int = Field(default=2, ge=1, le=2)
    # Must equal that receiver's GPSn_DELAY_MS. Each position sent is this old.
    ardupilot_gps_delay_ms: int = Field(default=200, ge=1, le=250)
    # The count claimed. EKF3 wants 6; more than real GNSS has would displace it.
    ardupilot_satellites: int = Field(default=6, ge=6, le=40)
