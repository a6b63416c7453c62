"""A second pass over a recording: some of its frames on the map, whatever heading it tells."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.calibration.footage import Footage
from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.align import Aligned
from uav_vloc.localize.answer import Match
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Frame, Refusal, Telemetry

MOST_ANCHORS = 40
# For the localiser: the pose is wanted however unsure, and each frame is searched as it is told.
SEARCH_SETTINGS = {"independent": True, "max_sigma_m": 1e6, "max_off_nadir_deg": 70.0}
_WIDE_EVERY = 5  # frames, while wide searches fail: each takes seconds


@dataclass(frozen=True)
class Anchor:
    frame: int
    aligned: Aligned
    turn_rad: float  # anticlockwise, from the orientation that was expected

    @property
    def pose(self) -> Pose:
        return self.aligned.solution.pose


def find_anchors(
    flight: Iterable[Frame],
    footage: Footage,
    localizer: Localizer,
    camera: Camera,
    expected: NDArray,
) -> tuple[list[Anchor], Counter[Refusal]]:
    """`expected` (N, 3, 3) is the camera's orientation, whose heading may be anything."""
    chosen = np.linspace(0, len(expected) - 1, MOST_ANCHORS).round().astype(int)
    rows = {int(footage.indices[row]): int(row) for row in chosen}
    anchors: list[Anchor] = []
    refusals: Counter[Refusal] = Counter()
    pause = 0
    for index, frame in zip(range(max(rows) + 1), flight, strict=False):
        if (row := rows.get(index)) is None:
            continue
        sure = len(anchors) > 2 and footage.heading_known[row]
        last = anchors[-1] if anchors else None
        for attempt, told in enumerate(_tries(footage, row, expected[row], last)):
            if attempt and (pause or sure):
                pause = max(pause - 1, 0)
                break
            found = localizer.match(Frame(frame.bgr, None, camera, told))
            if isinstance(found, Match):
                pose = found.aligned.solution.pose
                turn_rad = pose.turn_from_rad(replace(pose, grid_from_optical=expected[row]))
                anchors.append(Anchor(row, found.aligned, turn_rad))
                break
        else:
            pause = _WIDE_EVERY - 1
        if isinstance(found, Refusal):
            refusals[found] += 1
    return anchors, refusals


def _tries(
    footage: Footage, row: int, expected: NDArray, last: Anchor | None
) -> Iterator[Telemetry]:
    """As the last anchor had it, or else the usual faults; then any heading; then any height."""
    # The whole orientation stands as the mounting of a level vehicle, which only the heading turns.
    tilt_deg, yaw_deg, roll_deg = frames.mounting_deg(frames.ENU_FROM_NED.T @ expected)
    given = footage.told[row]
    told = Telemetry(
        0.0, 0.0, 0.0, tilt_deg, given.height_m, given.height_datum, False, yaw_deg, roll_deg
    )
    if last:
        then_m = footage.told[last.frame].height_m
        climb_m = 0.0 if then_m is None or given.height_m is None else given.height_m - then_m
        yield replace(
            told,
            yaw_deg=-np.degrees(last.turn_rad),
            height_m=last.aligned.height_agl_m + climb_m,
            height_datum=Datum.GROUND,
        )
    else:
        yield told
        if given.height_m is not None and given.height_datum in (Datum.GROUND, Datum.TAKEOFF):
            for quarter_deg in (90.0, 180.0, 270.0):
                yield replace(told, yaw_deg=quarter_deg, height_datum=Datum.GROUND)
    if given.height_m is not None:
        yield replace(told, yaw_deg=None)
    yield replace(told, yaw_deg=None, height_m=None)
