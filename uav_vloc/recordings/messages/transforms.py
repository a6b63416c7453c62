"""What /tf and /tf_static have said, without tf2_ros."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.errors import InputError
from uav_vloc.geometry.frames import ros_mounting, turned_toward
from uav_vloc.localize.types import JUMP_S
from uav_vloc.recordings.live.history import KEEP_S
from uav_vloc.recordings.messages import sensors
from uav_vloc.recordings.timeline import Samples, blend

MAX_FRAMES = 1000  # past this, the moving frame that was heard longest ago is forgotten


@dataclass
class _Link:
    parent: str
    static: bool
    poses: Samples[Any]  # as they came; only the few that are looked up become matrices
    last_s: float = -math.inf


class Transforms:
    """A moving transform is interpolated, or held for up to `max_gap_s`. Thread-safe."""

    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_s = max_gap_s
        self._links: dict[str, _Link] = {}  # by child
        self._lock = threading.Lock()

    def add(self, message: Any, static: bool) -> None:
        """Takes a TFMessage. Like tf2, it passes over a transform that is not a rigid motion."""
        for stamped in message.transforms:
            shift = stamped.transform.translation
            try:
                xyzw = sensors.quaternion_xyzw(stamped.transform.rotation)
            except InputError:
                continue
            if math.isfinite(shift.x + shift.y + shift.z):
                stamp_s = 0.0 if static else sensors.stamp_s(stamped) or 0.0
                names = _name(stamped.header.frame_id), _name(stamped.child_frame_id)
                with self._lock:
                    self._add(*names, static, stamp_s, (shift.x, shift.y, shift.z, *xyzw))

    def lookup(self, parent: str, child: str, stamp_s: float) -> NDArray | None:
        """The 4 x 4 `parent_from_child`, or None if nothing joins the two near that time."""
        with self._lock:
            if (chains := self._chains(parent, child)) is None:
                return None
            root_from = [np.eye(4), np.eye(4)]
            for side, chain in enumerate(chains):
                for link in chain:
                    if (pose := link.poses.at(0.0 if link.static else stamp_s)) is None:
                        return None
                    root_from[side] = _matrix(pose) @ root_from[side]
        return np.linalg.solve(root_from[0], root_from[1])

    def newest_s(self, parent: str, child: str) -> float:
        """How far every link between the two has come: inf if static, -inf if there are none."""
        with self._lock:
            if (chains := self._chains(parent, child)) is None:
                return -math.inf
            moving = (link for chain in chains for link in chain if not link.static)
            return min((link.poses.newest_s() for link in moving), default=math.inf)

    def _add(self, parent: str, child: str, static: bool, stamp_s: float, pose: Any) -> None:
        link = self._links.pop(child, None)
        same = link and (link.parent, link.static) == (parent, static)
        if not (link and same) or stamp_s < link.last_s - JUMP_S:
            link = _Link(parent, static, Samples(self._max_gap_s, KEEP_S, _between))
        link.poses.add(stamp_s, pose)
        link.last_s = stamp_s
        self._links[child] = link
        if len(self._links) > MAX_FRAMES:
            del self._links[min(self._links, key=lambda name: self._links[name].static)]

    def _chains(self, first: str, second: str) -> tuple[list[_Link], list[_Link]] | None:
        """The links from each frame up to their nearest common ancestor."""
        up, down = self._ancestors(_name(first)), self._ancestors(_name(second))
        common = next((name for name in up if name in down), None)
        if common is None:
            return None
        up, down = up[: up.index(common)], down[: down.index(common)]
        return [self._links[name] for name in up], [self._links[name] for name in down]

    def _ancestors(self, name: str) -> list[str]:
        names = [name]
        while (link := self._links.get(names[-1])) and link.parent not in names:  # it may loop
            names.append(link.parent)
        return names


@dataclass(frozen=True)
class Mount:
    """The camera on the vehicle: from the vehicle's frame to the frame that an image names."""

    transforms: Transforms
    base_frame: str
    optical: bool

    def has_reached(self, image: Any, stamp_s: float) -> bool:
        return self.transforms.newest_s(self.base_frame, image.header.frame_id) >= stamp_s

    def frd_from_optical(self, image: Any, stamp_s: float) -> NDArray:
        frame = image.header.frame_id
        if (base_from_camera := self.transforms.lookup(self.base_frame, frame, stamp_s)) is None:
            raise InputError(f"tf has nothing from {self.base_frame!r} to {frame[:80]!r} in time")
        return ros_mounting(base_from_camera[:3, :3], self.optical)


def _name(frame_id: str) -> str:
    return frame_id.lstrip("/")  # as tf2 does


def _matrix(pose: Any) -> NDArray:
    """Of x, y, z and a quaternion, unless it is a matrix already."""
    if not isinstance(pose, tuple):
        return pose
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix


def _between(start: Any, end: Any, share: float) -> NDArray:
    start, end = _matrix(start), _matrix(end)
    matrix = blend(start, end, share)
    matrix[:3, :3] = turned_toward(start[:3, :3], end[:3, :3], share)
    return matrix
