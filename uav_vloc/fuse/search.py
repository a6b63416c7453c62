"""Where to look for a frame: near each track, and on the whole map when that is called for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from uav_vloc.fuse.by_map import Sighting
from uav_vloc.fuse.integrity import Tracks
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.track import Track
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.answer import Match
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.region import Region
from uav_vloc.localize.types import Fix, Frame, Refusal

_AUDIT_S = 5.0  # how long a wrong lock that keeps matching can go unchallenged
_BLIND_AUDIT_S = 20.0  # likewise, if its heading or height is wrong too
_RETRY_S = 1.0
_SLACK_M = 30.0
_WORTH_WIDENING = (Refusal.OFF_MAP, Refusal.AMBIGUOUS, Refusal.SEARCHING, Refusal.TOO_LOW)


@dataclass(frozen=True)
class Found:
    tracks: Tracks  # at the frame's time, with its fix
    fix: Fix  # of the frame on its own


class Search:
    """Use it from one thread at a time."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer = localizer
        self._wide_s = self._blind_s = -math.inf

    def find(
        self, frame: Frame, moment: Moment, tracks: Tracks, start: Region | None
    ) -> Found | Refusal:
        refusal = Refusal.SEARCHING
        for region, like, track in self._plan(moment, tracks, start):
            if region is None:
                self._wide_s = moment.time_s
                self._blind_s = self._blind_s if like else moment.time_s
            found = self._localizer.match(frame, region, like)
            if isinstance(found, Match):
                sighting = Sighting(found)
                if track is None or sighting.agrees_with(track.belief):
                    return Found(tracks.fixed(sighting, moment, unaided=track is None), found.fix)
                found = Refusal.AMBIGUOUS  # only a search of the whole map may start a new track
            if found not in _WORTH_WIDENING and found is not Refusal.UNCERTAIN:
                return found
            if refusal is Refusal.SEARCHING or found is Refusal.UNCERTAIN:
                refusal = found
        return refusal

    def _plan(
        self, moment: Moment, tracks: Tracks, start: Region | None
    ) -> Iterator[tuple[Region | None, Pose | None, Track | None]]:
        """Each search's region, its attitude and height, and the track that chose the region."""
        shown, since_s = tracks.shown, moment.time_s - self._wide_s
        if shown and tracks.disputed:
            at_m = shown.belief.pose.position_m[:2]
            near_start = start and math.dist(at_m, start.east_north_m) < start.radius_m + _SLACK_M
            yield start if near_start else None, shown.above_origin(moment), None
        elif shown and shown.carried and moment.time_s > self._blind_s + _BLIND_AUDIT_S:
            yield None, None, None
        elif shown and shown.carried and since_s > _AUDIT_S:
            yield None, shown.above_origin(moment), None
        for track in filter(None, (tracks.candidate, tracks.trusted)):
            yield track.region, track.above_origin(moment), track
        if start:
            yield start, None, None
        if shown is None or shown.is_doubted(moment) or since_s > _RETRY_S:
            yield None, None, None
