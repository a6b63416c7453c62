"""Which track may be flown on. An autopilot resets onto what it is sent, so a new one must wait."""

import math
from dataclasses import dataclass, replace

from uav_vloc.fuse import hunch
from uav_vloc.fuse.by_map import Sighting
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.track import Track

GAP_S = 1.0  # with no fix for longer, the next one needs confirming
_VOTES = 3
_STRAY_S = 3.0  # a candidate that has not matched for this long has lost its votes
_NUDGE_M = 2.0
_JUMP_M = 10.0  # a fix that moves the pose further may be of a look-alike


@dataclass(frozen=True)
class Tracks:
    trusted: Track | None = None
    candidate: Track | None = None
    votes: int = 0  # for the candidate
    voted_at_m: tuple[float, ...] = ()
    resumes: bool = False  # the candidate is the trusted track, with its fixes since a gap
    resets: int = 0
    hunches: tuple[hunch.Hunch, ...] = ()  # while there is no pose to show

    @property
    def shown(self) -> Track | None:
        return self.candidate or self.trusted

    @property
    def settled(self) -> bool:
        return self.trusted is not None and self.candidate is None

    @property
    def disputed(self) -> bool:
        """Whether the map has put the vehicle where the trusted track does not."""
        return self.candidate is not None and not self.resumes

    def advanced(self, moment: Moment) -> "Tracks":
        trusted, candidate = (t and t.advanced(moment) for t in (self.trusted, self.candidate))
        resumes = self.resumes and trusted is not None
        hunches = hunch.advanced(self.hunches, moment)
        tracks = Tracks(
            trusted, candidate, self.votes, self.voted_at_m, resumes, self.resets, hunches
        )
        if candidate is None or moment.time_s < candidate.fixed_s + _STRAY_S:
            return tracks
        return replace(tracks, votes=0, candidate=None if trusted and not resumes else candidate)

    def fixed(self, sighting: Sighting, moment: Moment, *, unaided: bool) -> "Tracks":
        """`unaided` says that no track told the search where to look."""
        candidate, trusted = self.candidate, self.trusted
        if candidate and sighting.agrees_with(candidate.belief):
            tracks = replace(self, candidate=candidate.fixed(sighting), hunches=())
            counts = (
                unaided or self.resumes or candidate.half_views_from(self.voted_at_m, moment) > 1
            )
            return tracks._voted(self.votes + 1) if counts else tracks
        if trusted and sighting.agrees_with(trusted.belief):
            candidate = trusted.fixed(sighting)
            moved_m = math.dist(candidate.at_m, trusted.at_m)
            if moved_m < _JUMP_M:
                since_s = moment.time_s - trusted.fixed_s
                # A slow camera or matcher is no gap, if the fix is where the pose was anyway.
                slow = since_s < _STRAY_S and moved_m < _NUDGE_M and not trusted.blinked
                if trusted.carried and (since_s <= GAP_S or slow):
                    return Tracks(candidate, resets=self.resets)
                return Tracks(trusted, candidate, resumes=True, resets=self.resets)._voted(1)
        else:
            candidate = Track.begun(sighting, moment)
        return self._challenged(candidate, int(unaided))

    def hinted(self, sighting: Sighting, moment: Moment) -> "Tracks":
        """With a match on the whole map that is too weak to be a fix."""
        hunches = hunch.with_sighting(self.hunches, sighting, moment)
        if hunches[0].borne_out:
            return self._challenged(hunches[0].track, 0)
        return replace(self, hunches=hunches)

    def _challenged(self, candidate: Track, votes: int) -> "Tracks":
        trusted = self.trusted
        # Unbroken odometry outweighs one stray fix. Without it, the old track must match again.
        if trusted and not trusted.carried:
            trusted = replace(trusted, suspect=True)
        return Tracks(trusted, candidate, resets=self.resets)._voted(votes)

    def _voted(self, votes: int) -> "Tracks":
        assert self.candidate is not None
        if votes >= _VOTES:
            return Tracks(self.candidate, resets=self.resets + (not self.resumes))
        return replace(self, votes=votes, voted_at_m=self.candidate.at_m)
