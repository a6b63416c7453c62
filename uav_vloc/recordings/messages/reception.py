"""Messages into an Inbox, and its jobs into frames. The node and the bag reader both run this."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.recordings.live.inbox import Inbox, Job
from uav_vloc.recordings.messages import sensors
from uav_vloc.recordings.messages.transforms import Mount, Transforms
from uav_vloc.recordings.topics import TopicSettings


class Reception:
    def __init__(self, settings: TopicSettings) -> None:
        self._settings = settings
        self.transforms = Transforms(settings.max_telemetry_gap_s)
        wanted = {
            "image": True,
            "camera_info": not settings.camera_file,
            "attitude": settings.attitude_source != "none",
            "height": settings.height_source != "none",
        }
        mount = Mount(self.transforms, settings.base_frame, settings.mounting_source == "tf")
        self.inbox = Inbox(
            [name for name in wanted if wanted[name]],
            settings.max_telemetry_gap_s,
            settings.telemetry_wait_s,
            read_camera(Path(settings.camera_file).expanduser()) if settings.camera_file else None,
            None if settings.mounting_source == "parameters" else mount,
            settings.camera_delay_s,
        )

    def hear(self, name: str, message: Any, now_s: float) -> None:
        """`name` is an input's, or tf or tf_static. `now_s` stamps a message that has no stamp."""
        if name in ("tf", "tf_static"):
            self.transforms.add(message, static=name == "tf_static")
            self.inbox.wake()
            return
        stamp_s = sensors.stamp_s(message)
        stamp_s = now_s if stamp_s is None else stamp_s
        try:
            self._add(name, stamp_s, message)
        except InputError as error:
            self.inbox.add_unusable(name, stamp_s, str(error))

    def frame(self, job: Job, bgr: NDArray | None) -> Frame:
        slant = self._settings.height_source == "slant_range"
        telemetry = sensors.made_vertical(job.telemetry) if slant else job.telemetry
        return Frame(bgr, job.stamp_s, job.camera, telemetry)

    def _add(self, name: str, stamp_s: float, message: Any) -> None:
        inbox, settings = self.inbox, self._settings
        match name:
            case "image":
                inbox.add_image(stamp_s, message)
            case "camera_info":
                inbox.add_camera(stamp_s, sensors.camera(message))
            case "attitude":
                roll_deg, pitch_deg, yaw_deg = sensors.attitude_deg(message)
                yaw_deg = (yaw_deg + settings.yaw_offset_deg) % 360
                inbox.add_attitude(stamp_s, roll_deg, pitch_deg, yaw_deg)
            case "height":
                named = settings.height_datum
                datum = sensors.usual_datum(message) if named == "auto" else Datum(named)
                inbox.add_height(stamp_s, sensors.height_m(message), datum)
            case "velocity":
                velocity_m_s, sigma_m_s = sensors.velocity_enu_m_s(message)
                inbox.add_velocity(stamp_s, velocity_m_s, sigma_m_s or settings.velocity_sigma_m_s)
            case "gnss":
                inbox.add_gnss(stamp_s, *sensors.lat_lon_deg(message))
