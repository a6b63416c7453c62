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
_AUDITED_CELLS = 2_000_000  # 12 km² at 0.6 m; a larger map is audited less often, in proportion
_RETRY_S = 1.0
_SLACK_M = 30.0
_WORTH_WIDENING = (Refusal.OFF_MAP, Refusal.AMBIGUOUS, Refusal.SEARCHING, Refusal.TOO_LOW)


@dataclass(frozen=True)
class Found:
    tracks: Tracks  # at the frame's time, with its fix
    fix: Fix  # of the frame on its own
    refusal: Refusal | None = None  # if that is only a hunch


class Search:
    """Use it from one thread at a time."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer = localizer
        self._wide_s = self._blind_s = -math.inf
        cells = math.prod(localizer.map.levels[0].descriptors.shape[:2])
        self._patience = max(1.0, cells / _AUDITED_CELLS)

    def find(
        self, frame: Frame, moment: Moment, tracks: Tracks, start: Region | None
    ) -> Found | Refusal:
        refusal = Refusal.SEARCHING
        lost = tracks.shown is None or tracks.shown.is_doubted(moment)
        for region, like, track in self._plan(moment, tracks, start, lost=lost):
            if region is None:
                self._wide_s = moment.time_s
                self._blind_s = self._blind_s if like else moment.time_s
            found = self._localizer.match(frame, region, like, weak=lost and not (region or like))
            if isinstance(found, Match):
                sighting = Sighting(found)
                if found.weak:
                    hinted = tracks.hinted(sighting, moment)
                    hidden = hinted.candidate is tracks.candidate
                    return Found(hinted, found.fix, Refusal.OFF_MAP if hidden else None)
                if track is None or sighting.agrees_with(track.belief):
                    return Found(tracks.fixed(sighting, moment, unaided=track is None), found.fix)
                found = Refusal.AMBIGUOUS  # only a search of the whole map may start a new track
            if found not in _WORTH_WIDENING and found is not Refusal.UNCERTAIN:
                return found
            if refusal is Refusal.SEARCHING or found is Refusal.UNCERTAIN:
                refusal = found
        return refusal

    def _plan(
        self, moment: Moment, tracks: Tracks, start: Region | None, *, lost: bool
    ) -> Iterator[tuple[Region | None, Pose | None, Track | None]]:
        """Each search's region, its attitude and height, and the track that chose the region."""
        shown = tracks.shown
        since_s, blind_since_s = (
            (moment.time_s - then_s) / self._patience for then_s in (self._wide_s, self._blind_s)
        )
        if shown and tracks.disputed:
            near_start = start and (
                math.dist(shown.at_m, start.east_north_m) < start.radius_m + _SLACK_M
            )
            yield start if near_start else None, shown.above_origin(moment), None
        elif shown and shown.carried and not lost and blind_since_s > _BLIND_AUDIT_S:
            yield None, None, None
        elif shown and shown.carried and since_s > _AUDIT_S:
            yield None, shown.above_origin(moment), None
        for track in filter(None, (tracks.candidate, tracks.trusted)):
            yield track.region, track.above_origin(moment), track
        if start:
            yield start, None, None
        if lost or (since_s > _RETRY_S and self._blind_s != moment.time_s):
            yield None, None, None
