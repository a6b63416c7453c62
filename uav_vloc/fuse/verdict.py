"""What to say of a frame, given the tracks: `fix`, `coast` or `lost`, and what may be flown on."""

from uav_vloc.fuse.estimate import make_estimate
from uav_vloc.fuse.integrity import GAP_S, Tracks
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.search import Found
from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.localize.answer import sigma_m
from uav_vloc.localize.types import Refusal
from uav_vloc.maps.built import BuiltMap


def verdict(
    tracks: Tracks, moment: Moment, refusal: Refusal | None, found: Found | None, built: BuiltMap
) -> Answer:
    """`refusal` is this frame's or else the last search's; `found` is this frame's own match."""
    shown, trusted = tracks.shown, tracks.trusted
    if shown is None or shown.is_doubted(moment):
        return Answer(
            moment.time_s, State.LOST, refusal or Refusal.SEARCHING, None, None, tracks.resets
        )
    if found and shown.born_s == moment.time_s:
        estimate = Estimate(**vars(found.fix))  # all that a new track knows
    else:
        estimate = make_estimate(shown.belief, moment, built)
    confirmed = None
    if trusted and not tracks.disputed:
        confirmed = estimate if trusted is shown else make_estimate(trusted.belief, moment, built)
        if sigma_m(confirmed.covariance_enu_m2) > moment.settings.max_coast_sigma_m:
            confirmed = None
    if not refusal and shown.carried and moment.time_s - shown.fixed_s <= GAP_S:
        return Answer(moment.time_s, State.FIX, None, estimate, confirmed, tracks.resets)
    reason = refusal or Refusal.SEARCHING
    return Answer(moment.time_s, State.COAST, reason, estimate, confirmed, tracks.resets)
