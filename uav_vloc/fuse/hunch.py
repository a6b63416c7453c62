"""Evidence along the flown path: matches too weak for a fix, which agree over new ground.

A look-alike goes on matching while it is in view. It does not stay the best place on the whole map,
just where odometry expects it, until all of the ground in view is new.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from uav_vloc.fuse.by_map import Sighting
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.track import Track

_LOOKS = 3  # each half a view farther from the first, so that the last shares no ground with it
_KEPT = 2
_FORGOTTEN_S = 30.0


@dataclass(frozen=True)
class Hunch:
    """A track that nobody is shown."""

    track: Track
    first_m: tuple[float, ...]
    last_m: tuple[float, ...]  # of the looks
    looks: int = 1
    matches: int = 1

    @property
    def borne_out(self) -> bool:
        return self.looks >= _LOOKS


def advanced(hunches: Iterable[Hunch], moment: Moment) -> tuple[Hunch, ...]:
    """Those that odometry still carries."""
    tracks = ((hunch, hunch.track.advanced(moment)) for hunch in hunches)
    return tuple(
        replace(hunch, track=track)
        for hunch, track in tracks
        if track and track.linked and moment.time_s < track.fixed_s + _FORGOTTEN_S
    )


def with_sighting(
    hunches: tuple[Hunch, ...], sighting: Sighting, moment: Moment
) -> tuple[Hunch, ...]:
    """The best first, and always the one that this sighting speaks for."""
    agreeing = next((each for each in hunches if sighting.agrees_with(each.track.belief)), None)
    if agreeing is None:
        track = Track.begun(sighting, moment)
        hunch = Hunch(track, track.at_m, track.at_m)
    else:
        hunch = replace(
            agreeing, track=agreeing.track.fixed(sighting), matches=agreeing.matches + 1
        )
        far, on = (hunch.track.half_views_from(at, moment) for at in (hunch.first_m, hunch.last_m))
        if far > hunch.looks and on > 1 / 2:
            hunch = replace(hunch, last_m=hunch.track.at_m, looks=hunch.looks + 1)
    others = [each for each in hunches if each is not agreeing][: _KEPT - 1]
    return tuple(sorted([hunch, *others], key=lambda each: (-each.looks, -each.matches)))
