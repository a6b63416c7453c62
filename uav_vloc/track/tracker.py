"""Keeps a marked target in its box, says when it is lost, and finds it again."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.localize.types import JUMP_S, Frame
from uav_vloc.settings import Settings
from uav_vloc.track.bars import Bars
from uav_vloc.track.boxes import Box
from uav_vloc.track.looks import Looks, Sighting
from uav_vloc.track.motion import CameraMotion, Course, carried
from uav_vloc.track.network import Network
from uav_vloc.track.search import Search
from uav_vloc.track.tuning import Tuning
from uav_vloc.track.types import Loss, Target

SMALLEST_PX = 4
CLOCK_JUMP_S = (-JUMP_S, 10.0)  # a step outside this range ends the track
_UNTIMED_STEP_S = 0.1
_GAIN = 0.02  # in score
_DOUBTFUL_FRAMES = 2  # in a row, before the search begins


class Tracker:
    """For one thread. To catch up on a late mark, mark the old frame and step through the rest."""

    def __init__(self, network: Network, tuning: Tuning | None = None) -> None:
        self.network, self._tuning = network, tuning or Tuning()
        self.clear()

    @classmethod
    def open(cls, settings: Settings | None = None, network: str = "light") -> "Tracker":
        return cls(Network.open(network, settings or Settings()))

    def clear(self) -> None:
        self._track: _Track | Loss = Loss.NOT_MARKED

    def mark(self, frame: Frame, box: Box) -> Target:
        """Starts a new track. A refusal is an InputError, and leaves the present track alone."""
        if frame.bgr is None:
            raise InputError("the box is on a frame that cannot be read")
        box = checked_box(box, frame.bgr)
        self._track = _Track(self.network, frame.bgr, box, self._tuning)
        self._shape, self._time_s = frame.bgr.shape, _time_of(frame)
        return Target(box, 1.0)

    def step(self, frame: Frame) -> Target:
        if isinstance(self._track, Loss):
            return Target(None, loss=self._track)
        if frame.bgr is None:
            return Target(None, loss=Loss.UNREADABLE_FRAME)
        elapsed_s = _time_of(frame) - self._time_s
        if math.isnan(elapsed_s) or elapsed_s == 0:  # photos' times are whole seconds, if any
            elapsed_s = _UNTIMED_STEP_S
        if frame.bgr.shape != self._shape:
            self._track = Loss.IMAGE_SIZE_CHANGED
        elif not CLOCK_JUMP_S[0] <= elapsed_s <= CLOCK_JUMP_S[1]:
            self._track = Loss.CLOCK_JUMPED
        elif elapsed_s < 0:
            return Target(None, loss=Loss.OUT_OF_ORDER)
        else:
            self._time_s = _time_of(frame)
            return self._track.step(frame.bgr, elapsed_s)
        return Target(None, loss=self._track)


def checked_box(box: Box, bgr: NDArray) -> Box:
    """The part of a marked box that lies in the image."""
    named = "box " + ",".join(f"{value:g}" for value in box)
    if not (np.isfinite(box).all() and min(box.w, box.h) >= SMALLEST_PX):
        raise InputError(f"{named}: should be finite, and {SMALLEST_PX} px a side or more")
    height_px, width_px = bgr.shape[:2]
    box = box.within(width_px, height_px)
    if min(box.w, box.h) < SMALLEST_PX:
        raise InputError(f"{named}: lies outside the {width_px} x {height_px} image")
    return box


def _time_of(frame: Frame) -> float:
    return math.nan if frame.time_s is None else frame.time_s


class _Track:
    def __init__(self, network: Network, bgr: NDArray, box: Box, tuning: Tuning) -> None:
        self._tuning = tuning
        self._camera = CameraMotion(bgr)
        self._course = Course(box.centre_px, box.size_px, tuning)
        self._looks = Looks(network, bgr, box, tuning)
        self._unlearned_s, self._doubtful = 0.0, 0
        self._bars = Bars(tuning)
        self._search: Search | None = None  # while it is lost
        self._candidate: Sighting | None = None  # seen on the last frame, but not taken

    def step(self, bgr: NDArray, elapsed_s: float) -> Target:
        homography = self._camera.step(bgr)
        self._course.advance(homography, elapsed_s)
        self._unlearned_s += elapsed_s
        if self._search is None:
            return self._follow(bgr)
        if homography is not None:
            self._search.carry(homography)
            if self._candidate:
                centre_px = carried(self._candidate.centre_px, homography)
                self._candidate = replace(self._candidate, centre_px=centre_px)
        return self._find(bgr, self._search)

    def _follow(self, bgr: NDArray) -> Target:
        course, tuning = self._course, self._tuning
        sighting = self._looks.sight(bgr, _into(bgr, course.centre_px), course.size_px)
        if tuning.glimpse <= sighting.score < tuning.learn and self._away(sighting) > 1:
            # Near the crop's rim a target scores less than it should.
            sighting = self._looks.sight(bgr, _into(bgr, sighting.centre_px), course.size_px)
        # Most frames are clear enough to spare the comparison of colours.
        score, bars = sighting.score, self._bars
        if score >= bars.learn or score >= bars.keep(self._looks.likeness(bgr, sighting)):
            return self._take(bgr, sighting)
        self._doubtful += 1
        box = Box.around(course.centre_px, course.size_px).within(*bgr.shape[1::-1])
        if self._doubtful > _DOUBTFUL_FRAMES or min(box.w, box.h) < 1:
            self._search, course.size_px = Search(), course.steady_size_px
        return Target(None, score, Loss.NOT_SEEN)

    def _find(self, bgr: NDArray, search: Search) -> Target:
        """Where it should be, one good look takes it back. Elsewhere it takes two, and better."""
        course, tuning, looks = self._course, self._tuning, self._looks
        candidate, self._candidate = self._candidate, None
        if candidate:
            elsewhere = candidate.centre_px, _fitted(candidate.size_px, bgr)
        else:
            elsewhere = search.next_place(bgr, looks, course)
        sightings = [
            looks.sight(bgr, _into(bgr, centre_px), size_px)
            for centre_px, size_px in ((course.centre_px, course.size_px), elsewhere)
        ]
        for sighting in sorted(sightings, key=lambda each: -each.score):
            if sighting.score < tuning.keep:
                break
            away, likeness = self._away(sighting), looks.likeness(bgr, sighting)
            bar = self._bars.retake(away, likeness)
            before = candidate if sighting is sightings[1] else None
            trusted = before is not None or away < tuning.near_sizes
            if trusted and sighting.score >= bar and likeness >= tuning.colour:
                self._search = self._candidate = None
                self._unlearned_s = tuning.lesson_s - tuning.settle_s
                if before:
                    course.size_px = elsewhere[1]
                return self._take(bgr, sighting)
            # Each look centres and sizes the next, for as long as that makes it likelier.
            rising = not before or sighting.score > before.score + _GAIN
            if rising and (sighting is sightings[1] or sighting.score >= bar):
                self._candidate = self._candidate or sighting
        return Target(None, max(each.score for each in sightings), Loss.NOT_SEEN)

    def _away(self, sighting: Sighting) -> float:
        """From where it was expected, in the target's sizes."""
        offset_px = sighting.centre_px - self._course.centre_px
        return float(np.linalg.norm(offset_px)) / self._course.scale_px

    def _take(self, bgr: NDArray, sighting: Sighting) -> Target:
        course, bars, score = self._course, self._bars, sighting.score
        teaches = score >= bars.learn and self._unlearned_s >= self._tuning.lesson_s
        size_px = self._looks.size_px(sighting, course.size_px, bars.trust(score))
        bars.note(score, course.unseen_s)
        course.correct(_into(bgr, sighting.centre_px), _fitted(size_px, bgr))
        box, self._doubtful = Box.around(course.centre_px, course.size_px), 0
        if teaches:
            self._looks.learn(bgr, sighting, course.size_px)
            self._unlearned_s = 0.0
        return Target(box.within(*bgr.shape[1::-1]), score)


def _fitted(size_px: NDArray, bgr: NDArray) -> NDArray:
    return np.clip(size_px, SMALLEST_PX, bgr.shape[1::-1])


def _into(bgr: NDArray, point_px: NDArray) -> NDArray:
    """The image's nearest point: a target that left it comes back over its edge."""
    return np.clip(point_px, 0, bgr.shape[1::-1])
