"""A bag as a stream of frames, with its GNSS to score them by."""

import logging
import math
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.bags.bag import Bag
from uav_vloc.recordings.bags.choose import choose_topics
from uav_vloc.recordings.bags.replay import Replay
from uav_vloc.recordings.messages.images import bgr_from
from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.recordings.quiet import quiet_decoders
from uav_vloc.recordings.topics import BagSettings

_FIRST_FRAMES = 30  # one of them must be readable
_log = logging.getLogger(__name__)


class BagFlight:
    def __init__(self, path: Path, settings: BagSettings) -> None:
        self._bag, self._settings = Bag(path), settings
        try:
            self.chosen = choose_topics(self._bag.topics, settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        self.files, self.count = self._bag.files, self.chosen["image"].count
        self.first_bgr = self._first_bgr()
        self._check_stamps()
        self._places_deg = array("d")  # latitude and longitude of each frame so far

    def frames(self) -> Iterator[Frame]:
        replay = Replay(self._bag, self.chosen, self._settings)
        index, damaged = -1, 0
        for index, (job, place) in enumerate(replay.jobs()):
            self._places_deg[2 * index : 2 * index + 2] = array("d", place or (math.nan,) * 2)
            try:
                bgr = _pixels(job.message)
            except InputError as error:
                bgr, damaged = None, damaged + 1
                if damaged == 1:
                    _log.warning("%s: frame %d is the first damaged: %s", self._path, index, error)
            yield replay.frame(job, bgr)
        if index + 1 < self.count:
            _log.warning("%s: is damaged: %d of %d frames found", self._path, index + 1, self.count)
        for name, source in replay.inbox.sources().items():
            if source.faults:
                counts = ", ".join(f"{n} {fault}" for fault, n in sorted(source.faults.items()))
                last = f" ({source.problem})" if source.problem else ""
                _log.warning("%s: %s: %s%s", self._path, name, counts, last)

    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        """Where GNSS was at a frame that has been read. By index, since a bag's time may loop."""
        lat_deg, lon_deg = self._places_deg[2 * frame_index : 2 * frame_index + 2]
        return None if math.isnan(lat_deg) else (lat_deg, lon_deg)

    def describe(self) -> str:
        names = dict.fromkeys(("image", "camera_info", "attitude", "height"), "none")
        names |= {name: topic.name for name, topic in self.chosen.items()}
        return "topics: " + ", ".join(f"{name} {topic}" for name, topic in names.items())

    @property
    def _path(self) -> Path:
        return self._bag.path

    def _check_stamps(self) -> None:
        """Without stamps nothing can be paired, and the blame would fall on the other inputs."""
        for topic in filter(None, map(self.chosen.get, ("image", "attitude"))):
            first = islice(self._bag.messages([topic]), 2)
            if [stamp_s(message) for _, _, message in first] == [0, 0]:
                raise InputError(f"{self._path}: {topic.name}: its header stamps are zero")

    def _first_bgr(self) -> NDArray:
        topic, cause = self.chosen["image"], "it has no messages"
        for _, _, message in islice(self._bag.messages([topic]), _FIRST_FRAMES):
            try:
                return _pixels(message)
            except InputError as error:
                cause = str(error)
        raise InputError(f"{self._path}: {topic.name} starts with no readable frame: {cause}")


def _pixels(message: Any) -> NDArray:
    if message is None:
        raise InputError("the message cannot be decoded")
    with quiet_decoders():
        return bgr_from(message)
