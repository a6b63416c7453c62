"""A pose for every frame: odometry and the filter at once, and map matches as they come."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.fuse.integrity import GAP_S, Tracks
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.search import Found, Search
from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.fuse.verdict import verdict
from uav_vloc.fuse.watch import Watch
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.region import Region
from uav_vloc.localize.types import JUMP_S, Frame, Refusal
from uav_vloc.settings import Settings

_START_SIGMAS = 3.0
_REPLAY_STEP_S = 0.2
_LATEST_S = 20.0  # a match that takes longer is of no use
_SETTLING_S = 0.2  # between the fixes that confirm one another
_POLL_S = 0.002


@dataclass
class _Pending:
    """A search under way, and the frames that its fix will have to be carried through."""

    future: "Future[Found | Refusal]"
    time_s: float
    since: list[Moment] = field(default_factory=list)


@dataclass
class _Flight:
    """All that a reset forgets."""

    watch: Watch
    search: Search
    tracks: Tracks
    start: Region | None
    time_s: float = -math.inf
    refusal: Refusal | None = Refusal.SEARCHING  # how the last search ended
    pending: _Pending | None = None
    new: bool = True  # the localiser still remembers another flight


class Navigator:
    """Call `step` from one thread. `reset` and `start_at` may come from any."""

    def __init__(
        self, localizer: Localizer, settings: Settings, *, background: bool = False
    ) -> None:
        """With `background`, matching has its own thread. Without, each run gives the same."""
        self.localizer, self._settings = localizer, settings
        self._matcher = ThreadPoolExecutor(1, "match") if background else None
        self._lock = threading.Lock()
        self._restarts: list[Region | None] = []
        self._flight = self._new_flight(None, 0)

    @classmethod
    def open(
        cls, map_path: Path | str, settings: Settings | None = None, *, background: bool = False
    ) -> "Navigator":
        settings = settings or Settings()
        return cls(Localizer.open(map_path, settings), settings, background=background)

    def reset(self) -> None:
        """Forgets the pose and any starting point, from the next frame on."""
        with self._lock:
            self._restarts = [None]

    def start_at(self, lat_deg: float, lon_deg: float, sigma_m: float) -> None:
        """Resets, and until a pose is confirmed looks here before it looks everywhere."""
        centre_m = np.array(self.localizer.map.grid.to_east_north_m(lat_deg, lon_deg))
        if not (np.isfinite(centre_m).all() and 0 <= sigma_m < math.inf):
            raise InputError(f"{lat_deg}, {lon_deg} within {sigma_m} m is no place near the map")
        with self._lock:
            self._restarts = [Region(centre_m, _START_SIGMAS * sigma_m)]

    def close(self) -> None:
        if self._matcher:
            self._matcher.shutdown(cancel_futures=True)

    def step(self, frame: Frame, hurried: Callable[[], bool] | None = None) -> Answer:
        """In the background, a frame with no pose waits for its match until `hurried()`."""
        time_s = frame.time_s
        if self._settings.independent or time_s is None or not math.isfinite(time_s):
            return self._alone(frame)
        flight = self._flight_at(time_s)
        trusted = flight.tracks.trusted
        if self._matcher and (time_s < flight.time_s or (time_s == flight.time_s and trusted)):
            return Answer(
                time_s, State.LOST, Refusal.OUT_OF_ORDER, None, None, flight.tracks.resets
            )
        if time_s <= flight.time_s:
            return self._alone(frame)
        step_s, flight.time_s = time_s - flight.time_s, time_s
        moment, screened = flight.watch.see(frame, time_s)
        if moment is None:
            return Answer(time_s, State.LOST, screened, None, None, flight.tracks.resets)
        self._collect(flight)
        self._advance(flight, moment)
        found = None
        if not screened:
            found = self._match(flight, frame, moment, step_s, hurried or (lambda: True))
        return verdict(flight.tracks, moment, screened or flight.refusal, found, self.localizer.map)

    def _alone(self, frame: Frame) -> Answer:
        """For a frame that has no place in time."""
        found = self._submit(lambda: self.localizer.locate(frame)).result()
        if isinstance(found, Refusal):
            return Answer(frame.time_s, State.LOST, found, None)
        return Answer(frame.time_s, State.FIX, None, Estimate(**vars(found)))

    def _flight_at(self, time_s: float) -> _Flight:
        with self._lock:
            restarts, self._restarts = self._restarts, []
        if time_s < self._flight.time_s - JUMP_S:
            restarts.insert(0, None)
        if restarts:
            if self._flight.pending:
                self._flight.pending.future.cancel()
            self._flight = self._new_flight(restarts[-1], self._flight.tracks.resets)
        return self._flight

    def _new_flight(self, start: Region | None, resets: int) -> _Flight:
        watch = Watch(self._settings, self.localizer.map.terrain)
        return _Flight(watch, Search(self.localizer), Tracks(resets=resets), start)

    def _advance(self, flight: _Flight, moment: Moment) -> None:
        flight.tracks = flight.tracks.advanced(moment)
        if pending := flight.pending:
            since = pending.since
            # Flow is measured from the key frame, so the frames between two can be passed over.
            before_s = since[-2].time_s if len(since) > 1 else pending.time_s
            if since and not since[-1].is_key and since[-1].time_s < before_s + _REPLAY_STEP_S:
                since.pop()
            if moment.time_s < pending.time_s + _LATEST_S:
                since.append(moment)

    def _match(
        self,
        flight: _Flight,
        frame: Frame,
        moment: Moment,
        step_s: float,
        hurried: Callable[[], bool],
    ) -> Found | None:
        """Starts a search if one is due, and returns its result if that comes in time."""
        shown = flight.tracks.shown
        age_s = moment.time_s - shown.fixed_s if shown and shown.carried else math.inf
        # A pose must not be held up. With none, or no camera rate to keep, the match is worth more.
        waits = shown is None or shown.is_doubted(moment) or step_s > GAP_S
        patience = hurried if waits else None
        self._collect(flight, patience)
        interval_s = self._settings.match_interval_s if flight.tracks.settled else _SETTLING_S
        if flight.pending or (age_s < 0.95 * interval_s and not flight.refusal):
            return None
        tracks, new, flight.new = flight.tracks, flight.new, False

        def search() -> Found | Refusal:
            if new:
                self.localizer.reset()
            return flight.search.find(frame, moment, tracks, flight.start)

        flight.pending = _Pending(self._submit(search), moment.time_s)
        return self._collect(flight, patience)

    def _collect(self, flight: _Flight, hurried: Callable[[], bool] | None = None) -> Found | None:
        """Applies a finished search at its frame's time, and carries it to the last frame's."""
        if (pending := flight.pending) is None:
            return None
        while not pending.future.done():
            if hurried is None or hurried():
                return None
            wait([pending.future], _POLL_S)
        flight.pending = None
        found = pending.future.result()
        if isinstance(found, Refusal):
            flight.refusal = found
            return None
        if flight.time_s >= pending.time_s + _LATEST_S:
            return None
        flight.tracks, flight.refusal = found.tracks, found.refusal
        for moment in pending.since:
            flight.tracks = flight.tracks.advanced(moment)
        if flight.tracks.trusted:
            flight.start = None
        return found

    def _submit(self, work: Callable) -> Future:
        if self._matcher:
            return self._matcher.submit(work)
        done: Future = Future()
        done.set_result(work())
        return done
