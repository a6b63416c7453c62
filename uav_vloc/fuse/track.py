"""One account of where the vehicle is, and how far the map has borne it out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from uav_vloc.fuse.belief import POSE, Belief
from uav_vloc.fuse.by_flow import by_flow
from uav_vloc.fuse.by_map import Sighting
from uav_vloc.fuse.by_telemetry import by_telemetry
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.motion import first_belief, has_velocity, height_agl_m, predicted
from uav_vloc.fuse.mounting import with_mounting_weighed
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.answer import sigma_m
from uav_vloc.localize.region import Region

_SEARCH_SIGMAS = 4.0
_LOWEST_M = 0.3
_LONGEST_STEP_S = 60.0


@dataclass(frozen=True)
class Track:
    raw: Belief  # with the mounting left free
    born_s: float
    fixed_s: float  # the time of the last frame that matched the map
    linked: bool = True  # flow ties the key frame to that one
    followed: bool = True  # and this frame to the key frame
    blinked: bool = False  # some frame since the last fix could not be followed
    suspect: bool = False  # it has been seen to be elsewhere, and only the map can clear it

    @cached_property
    def belief(self) -> Belief:
        return with_mounting_weighed(self.raw)

    @classmethod
    def begun(cls, sighting: Sighting, moment: Moment) -> "Track":
        belief = sighting.applied_to(first_belief(sighting.pose, moment))
        belief = by_flow(belief, moment, math.inf) or belief  # places the key frame
        belief = by_telemetry(belief, moment, math.inf)
        return cls(belief.keyed() if moment.is_key else belief, moment.time_s, moment.time_s)

    def advanced(self, moment: Moment) -> "Track | None":
        """The track at a later frame. None once it is too uncertain to coast on."""
        since_s = moment.time_s - self.raw.time_s
        if since_s > _LONGEST_STEP_S or moment.prior.camera != self.raw.pose.camera:
            return None
        if moment.told is None and moment.prior.level_known and not moment.prior.calibrated:
            return None  # only the telemetry could say how far the view is from the vehicle
        try:
            with np.errstate(all="ignore"):
                raw = predicted(self.raw, moment)
                flown = by_flow(raw, moment, since_s)
                raw = by_telemetry(flown or raw, moment, since_s)
                followed = flown is not None
                linked = self.linked and (followed or not moment.is_key)
                raw = raw.keyed() if moment.is_key else raw
                suspect = self.suspect or (moment.flow is not None and not linked)
                blinked = self.blinked or not followed
                track = Track(raw, self.born_s, self.fixed_s, linked, followed, blinked, suspect)
                usable = (
                    np.isfinite(raw.covariance).all()
                    and height_agl_m(track.belief, moment) > _LOWEST_M
                    and _own_sigma_m(track.belief, moment) <= moment.settings.max_coast_sigma_m
                )
        except np.linalg.LinAlgError:
            return None
        return track if usable else None

    def fixed(self, sighting: Sighting) -> "Track":
        return Track(sighting.applied_to(self.raw), self.born_s, self.raw.time_s)

    @property
    def carried(self) -> bool:
        """Whether the camera has seen all of the way from the last fix to this frame."""
        return self.linked and self.followed

    def is_doubted(self, moment: Moment) -> bool:
        """Whether it may have jumped: neither flow nor the map ties it to the ground in view."""
        adrift = not self.carried and (moment.solid or not has_velocity(self.belief))
        return adrift or self.suspect

    @property
    def at_m(self) -> tuple[float, ...]:
        return tuple(self.belief.pose.position_m[:2])

    def half_views_from(self, point_m: tuple[float, ...], moment: Moment) -> float:
        """A look-alike goes on matching where it was found, until the view moves on."""
        view_m = height_agl_m(self.belief, moment) * moment.view_per_height
        return 2 * math.dist(self.at_m, point_m) / view_m

    @property
    def region(self) -> Region:
        radius_m = _SEARCH_SIGMAS * sigma_m(self.belief.covariance)
        return Region(self.belief.pose.position_m[:2], radius_m, tracked=True)

    def above_origin(self, moment: Moment) -> Pose:
        position_m = np.array([0.0, 0.0, height_agl_m(self.belief, moment)])
        return replace(self.belief.pose, position_m=position_m)


def _own_sigma_m(belief: Belief, moment: Moment) -> float:
    """Where the tilt is a guess, so is the vehicle's place; the ground in view is still known."""
    if moment.prior.calibrated and moment.prior.level_known:
        return sigma_m(belief.covariance)
    under_m = moment.terrain_m(belief.pose.position_m[None, :2])
    jacobian = belief.moving(POSE, belief.hits_m(belief.pose, np.array([[0.0, 0, 1]]), under_m))[0]
    return sigma_m(jacobian @ belief.covariance @ jacobian.T)
