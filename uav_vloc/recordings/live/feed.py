"""An autopilot's telemetry into an Inbox, whichever autopilot it is."""

import math
from collections.abc import Collection, Sequence

from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.geometry.frames import ned_from_frd, roll_pitch_yaw_deg
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import JUMP_S
from uav_vloc.recordings.live.inbox import Inbox
from uav_vloc.recordings.readings import is_measured, is_place, is_unit, yaw_is_from_north

INPUTS = ("attitude", "height", "range", "velocity", "gimbal", "gnss")  # range: as the height
_RANGE_GAP_S = 0.3  # a range finder that is silent for longer has dropped out
_RANGE_STEADY_S = 3.0  # and must then last this long to take over again


class Feed:
    """Passes on the `wanted` ones of INPUTS. Call it from one thread."""

    def __init__(
        self, inbox: Inbox, wanted: Collection[str] = INPUTS, yaw_offset_deg: float = 0.0
    ) -> None:
        self._inbox, self._wanted = inbox, wanted
        self._true_from_told = ned_from_frd(0.0, 0.0, yaw_offset_deg)
        self._range_s: float | None = None  # when the range finder last had a reading
        self._steady_s = -math.inf  # and from when it will be believed
        self._gimbal_id: int | None = None

    def attitude(self, stamp_s: float, ned_from_body: NDArray | None) -> None:
        if "attitude" not in self._wanted:
            return
        if ned_from_body is None:
            self._inbox.add_unusable("attitude", stamp_s, "it is not a rotation")
        else:
            angles_deg = roll_pitch_yaw_deg(self._true_from_told @ ned_from_body)
            self._inbox.add_attitude(stamp_s, *angles_deg)

    def range(self, stamp_s: float, height_agl_m: float) -> None:
        """A valid reading, made vertical."""
        if not ("height" in self._wanted and "range" in self._wanted):
            return
        if not 0 < height_agl_m < math.inf:
            return
        if self._range_s is not None and abs(stamp_s - self._range_s) > _RANGE_GAP_S:
            went_back = stamp_s < self._range_s - JUMP_S
            self._steady_s = -math.inf if went_back else stamp_s + _RANGE_STEADY_S
        self._range_s = stamp_s
        if self._ranging(stamp_s):
            self._inbox.add_height(stamp_s, height_agl_m, Datum.GROUND)

    def barometer(self, stamp_s: float, above_takeoff_m: float) -> None:
        """NaN is unknown. Give the same moment's range first."""
        if "height" in self._wanted and not self._ranging(stamp_s):
            self._inbox.add_height(stamp_s, above_takeoff_m, Datum.TAKEOFF)

    def velocity(self, stamp_s: float, ned_m_s: Sequence[float], sigma_m_s: float) -> None:
        if "velocity" in self._wanted:
            north, east, down = self._true_from_told @ ned_m_s
            self._inbox.add_velocity(stamp_s, (east, north, -down), sigma_m_s)

    def gimbal(self, stamp_s: float, wxyz: Sequence[float], flags: int, device_id: int) -> None:
        """Of several gimbals, the first that was heard."""
        if "gimbal" not in self._wanted or self._gimbal_id not in (None, device_id):
            return
        self._gimbal_id = device_id
        if (turn := rotation(wxyz)) is None:
            self._inbox.add_unusable("gimbal", stamp_s, "it is not a rotation")
        elif yaw_is_from_north(flags):
            self._inbox.add_gimbal(stamp_s, self._true_from_told @ turn, yaw_from_north=True)
        else:
            self._inbox.add_gimbal(stamp_s, turn, yaw_from_north=False)

    def gnss(self, stamp_s: float, fix_type: int, lat_deg: float, lon_deg: float) -> None:
        """A receiver's own fix, never the autopilot's estimate: that may rest on our positions."""
        if "gnss" in self._wanted and is_measured(fix_type) and is_place(lat_deg, lon_deg):
            self._inbox.add_gnss(stamp_s, lat_deg, lon_deg)

    def _ranging(self, stamp_s: float) -> bool:
        last_s = self._range_s
        return (
            last_s is not None
            and last_s >= self._steady_s
            and abs(stamp_s - last_s) <= _RANGE_GAP_S
        )


def rotation(wxyz: Sequence[float]) -> NDArray | None:
    """The matrix of a quaternion in PX4's and MAVLink's order. None unless it is a unit one."""
    w, x, y, z = map(float, wxyz)
    if not is_unit(math.hypot(w, x, y, z)):
        return None
    return Rotation.from_quat((x, y, z, w)).as_matrix()
