"""The way of a frame: rectify, embed, propose, verify, align, judge, answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import ThreadpoolController

from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.align import Aligned, alignments
from uav_vloc.localize.answer import Match, make_match
from uav_vloc.localize.by_detail import DetailSearch
from uav_vloc.localize.by_place import PlaceProposer
from uav_vloc.localize.hypotheses import Hypothesis, as_seen_from
from uav_vloc.localize.judge import Bar, Evidence, bar_for, hints, judge
from uav_vloc.localize.memory import Memory
from uav_vloc.localize.mirror import mirror_gain
from uav_vloc.localize.prior import Prior, make_prior
from uav_vloc.localize.propose import CorrelationProposer, Embedded, Proposer, Window
from uav_vloc.localize.rectify import Rectifier
from uav_vloc.localize.region import Region
from uav_vloc.localize.screen import (
    detail_contrast,
    screen_angle,
    screen_frame,
    screen_size,
    screen_texture,
)
from uav_vloc.localize.types import Fix, Frame, Refusal
from uav_vloc.localize.verify import verify
from uav_vloc.localize.whole_map import WholeMapQatm
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.maps.cache import open_map
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings

_PROPOSERS: dict[str, Callable[[BuiltMap, Settings], Proposer]] = {
    "correlation": lambda built, _: CorrelationProposer(built),
    "places": PlaceProposer,
    "qatm": WholeMapQatm,
}


class _Found(NamedTuple):
    aligned: Aligned
    weak: bool  # under the bar


class Localizer:
    """Finds frames on one map. Use it from one thread at a time."""

    def __init__(self, built: BuiltMap, extractor: Extractor, settings: Settings) -> None:
        self.map, self.extractor, self._settings = built, extractor, settings
        self._proposer = _PROPOSERS[settings.method](built, settings)
        self._detail = DetailSearch(built)
        self._memory = Memory()
        self._pools = ThreadpoolController()

    @classmethod
    def open(
        cls, map_path: Path | str, settings: Settings | None = None, dem: Path | str | None = None
    ) -> "Localizer":
        """Opens a built map, or a raster by way of the cache."""
        settings = settings or Settings()
        extractor = Extractor.open(settings)
        built = open_map(Path(map_path), extractor, Path(dem) if dem else None)
        offset_m = (settings.map_offset_east_m, settings.map_offset_north_m)
        if any(offset_m):
            built = replace(built, grid=LocalGrid(*built.grid.to_lat_lon_deg(*offset_m)))
        return cls(built, extractor, settings)

    def reset(self) -> None:
        """Forgets earlier frames."""
        self._memory = Memory()

    def locate(self, frame: Frame) -> Fix | Refusal:
        """Finds a frame anywhere on the map."""
        found = self.match(frame)
        return found.fix if isinstance(found, Match) else found

    def match(
        self,
        frame: Frame,
        region: Region | None = None,
        like: Pose | None = None,
        *,
        weak: bool = False,
    ) -> Match | Refusal:
        """Finds a frame, if need be only in a region, or at the height and attitude of `like`.

        With `weak`, a frame that would be refused may get a match that is marked so.
        """
        # On small matrices BLAS's threads only spin, and stall the frame on a shared processor.
        threads = None if self._settings.method == "qatm" else 1
        with self._pools.limit(limits=threads, user_api="blas"):
            return self._match(frame, region, like, weak)

    def _match(
        self, frame: Frame, region: Region | None, like: Pose | None, weak: bool
    ) -> Match | Refusal:
        if refusal := screen_frame(frame):
            return refusal
        assert frame.bgr is not None
        prior = make_prior(frame, self._settings, self.map.terrain)
        rectifier = Rectifier(frame.bgr)
        refusal = screen_angle(prior, self._settings)
        if like is None:
            refusal = refusal or screen_size(prior, self.map)
        if refusal := refusal or screen_texture(detail_contrast(rectifier.thumbnail())):
            return refusal
        if self._settings.independent:
            self.reset()
        memory = self._memory
        refusal = Refusal.TOO_LOW  # if no height that the prior allows can be tried
        searches = (
            [as_seen_from(like, prior, self.map)]
            if like
            else memory.searches(prior, self.map, frame.time_s, bounded=region is not None)
        )
        hint = None
        for hypotheses in filter(None, searches):
            found = self._search(hypotheses, prior, rectifier, region, weak)
            if found is Refusal.MIRRORED:
                return found
            if isinstance(found, _Found):
                if not found.weak:
                    memory.keep(found.aligned, prior)
                    return make_match(
                        found.aligned, prior, frame.telemetry, self.map, self._settings
                    )
                hint, found = found.aligned, Refusal.OFF_MAP
            if refusal is not Refusal.AMBIGUOUS:
                refusal = found
        if hint:
            match = make_match(hint, prior, frame.telemetry, self.map, self._settings)
            if isinstance(match, Match):
                return replace(match, weak=True)
        return Refusal.SEARCHING if memory.pausing and not like else refusal

    def _search(
        self,
        hypotheses: Sequence[Hypothesis],
        prior: Prior,
        rectifier: Rectifier,
        region: Region | None,
        weak: bool,
    ) -> _Found | Refusal:
        views = [self._embed(each, rectifier) for each in hypotheses]
        windows = region.windows(views, self.map) if region else self._proposer.windows(views)
        found = self._judged(windows, prior, rectifier, region, weak=weak)
        unsure = found.weak if isinstance(found, _Found) else found is not Refusal.MIRRORED
        if unsure and windows and not region and self._detail.suits(windows[0]):
            again = self._judged(self._detail.windows(views), prior, rectifier, by_detail=True)
            if isinstance(again, _Found):
                return again
        return found

    def _judged(
        self,
        windows: Sequence[Window],
        prior: Prior,
        rectifier: Rectifier,
        region: Region | None = None,
        *,
        weak: bool = False,
        by_detail: bool = False,
    ) -> _Found | Refusal:
        if not windows or (region and not region.holds(windows[0], self.map)):
            return Refusal.OFF_MAP
        if (verified := verify(windows[0], self.map)) is None:
            return Refusal.OFF_MAP
        bar = self._bar(self.map.levels[windows[0].level], region)
        needed = bar.beyond_doubt() if by_detail else bar  # it was not fitted to such windows
        for aligned in alignments(
            windows[0], verified, prior, rectifier, self.extractor, self.map, keep_fine=by_detail
        ):
            evidence = Evidence.of(windows, verified, aligned, self.map)
            refusal = judge(evidence, needed)
            if aligned.redrawn or not refusal:
                break
        else:
            return Refusal.OFF_MAP
        if refusal and not (weak and hints(evidence, bar)):
            return refusal
        if not (region and region.tracked):
            self._memory.unmirrored |= not judge(evidence, bar.beyond_doubt())
            if (
                not self._memory.unmirrored
                and mirror_gain(windows[0], self.extractor, self.map) > 1
            ):
                return refusal or Refusal.MIRRORED
        return _Found(aligned, weak=bool(refusal))

    def _bar(self, level: Level, region: Region | None) -> Bar:
        """Only earlier fixes take it under a small map's: neither a tiny map nor a user does."""
        bar = bar_for(self._settings.features)
        cells = math.pi * region.reach_cells(level) ** 2 if region else math.inf
        fitted = bar.for_search_of(min(cells, level.imaged_cells))
        lowers = fitted.least_strength < bar.least_strength
        return bar if lowers and not (region and region.tracked) else fitted

    def _embed(self, hypothesis: Hypothesis, rectifier: Rectifier) -> Embedded:
        lattice = self.map.levels[hypothesis.levels[0]].pixels
        view = rectifier.view(hypothesis.pose, lattice, tight=True)
        return Embedded(view, self.extractor.embed(view.bgr, view.valid), hypothesis.levels)
