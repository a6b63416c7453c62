"""Findings on a running node's inputs: rate, quality of service, clock and calibration."""

import math
from collections.abc import Iterator

from uav_vloc.field.finding import Finding, Level
from uav_vloc.recordings.live.source import Fault
from uav_vloc.recordings.topics import COMPRESSED_IMAGE, IMAGE
from uav_vloc.ros.observed import Observed, Offer
from uav_vloc.ros.parameters import NodeSettings

_GOOD_HZ = {"image": 5.0, "attitude": 10.0, "height": 2.0, "gimbal": 5.0}
_ONE_MESSAGE_HZ = 0.2  # a rate is a count over 5 s, whose ends can cut one message off
_OPTIONAL = ("velocity", "gnss")
_AHEAD_S, _BEHIND_S = 0.05, 0.5  # of a stamp, against the node's clock
_FIELD_OF_VIEW_DEG = (20, 150)  # across, as if the lens had no distortion
_OFF_CENTRE, _UNSQUARE = 0.15, 0.05


def check_inputs(seen: Observed, settings: NodeSettings) -> Iterator[Finding]:
    last = seen.reports[-1]
    for name in (key.removesuffix(".rate_hz") for key in last if key.endswith(".rate_hz")):
        yield from _Input(name, seen, settings).findings()
    if "camera" in last:
        yield _calibration(*map(float, last["camera"].split()))


class _Input:
    def __init__(self, name: str, seen: Observed, settings: NodeSettings) -> None:
        self._name, self._seen, self._settings = name, seen, settings
        self._last = last = seen.reports[-1]
        self._topic, self._rate_hz = last.get(f"{name}.topic"), float(last[f"{name}.rate_hz"])
        self._offers = [offer for offer in seen.offers if offer.topic == self._topic]

    def findings(self) -> list[Finding]:
        if self._name in self._last["silent"].split(", "):
            return [self._silence()]
        faults = [*self._faults(), *self._quality()]
        if self._name in _GOOD_HZ:
            faults += [*self._rate(), *self._clock()]
        qos = {"reliable" if offer.reliable else "best effort" for offer in self._offers}
        found = [f"{self._rate_hz:g} Hz", *sorted(qos)]
        if self._name in _GOOD_HZ and (lag_s := _lag_s(self._seen, self._name)) is not None:
            found.append(f"stamps delayed by at most {1000 * max(lag_s, 0):.0f} ms")
        return faults or [self._finding(Level.OK, ", ".join(found))]

    def _finding(self, level: Level, found: str, remedy: str = "") -> Finding:
        level = Level.WARN if level is Level.FAIL and self._name in _OPTIONAL else level
        return Finding(
            level, self._name, f"{self._topic}: {found}" if self._topic else found, remedy
        )

    def _silence(self) -> Finding:
        if self._topic is None:
            return self._finding(Level.FAIL, "nothing is heard", "see that its source sends it")
        types = self._settings.types(self._name)
        if self._name == "image":
            types = (COMPRESSED_IMAGE if self._settings.compressed else IMAGE,)
        if any(offer.type in types for offer in self._offers):
            remedy = "see that its driver runs, and Large images in docs/ros.md"
            return self._finding(Level.FAIL, "it has a publisher, but nothing arrives", remedy)
        found = f"it is {self._offers[0].type}" if self._offers else "nobody publishes it"
        remedy = f"publish {' or '.join(kind.rpartition('/')[2] for kind in types)} there"
        if others := sorted({offer.topic for offer in self._seen.offers if offer.type in types}):
            remedy = f"remap it to {' or '.join(others[:4])}"
        return self._finding(Level.FAIL, found, remedy)

    def _faults(self) -> Iterator[Finding]:
        """Those that the node has counted meanwhile, or that still stand."""
        first, last = self._seen.reports[0], self._last
        keys = {fault.value: f"{self._name}.{fault.value}" for fault in Fault}
        counts = {f: int(last.get(key, 0)) - int(first.get(key, 0)) for f, key in keys.items()}
        counted = [f"{count} x {fault}" for fault, count in counts.items() if count]
        problem = last[f"{self._name}.problem"]
        if problem or counted:
            # On the ground, a range finder may be below its range.
            grave = problem and self._name != "height" and not counts[Fault.OUT_OF_ORDER.value]
            found = ", ".join(filter(None, (problem, *counted)))
            yield self._finding(Level.FAIL if grave else Level.WARN, found, "mend its source")

    def _quality(self) -> Iterator[Finding]:
        if len(self._offers) > 1:
            found = f"it has {len(self._offers)} publishers, whose messages get mixed"
            yield self._finding(Level.WARN, found, "give each a topic of its own")
        if self._name == "image" and any(map(_is_lossy, self._offers)):
            sent_hz = float(self._last.get("camera_info.rate_hz", 0))
            if self._rate_hz < 0.9 * sent_hz:
                found = (
                    f"raw frames are sent best effort, and {self._rate_hz:g} of {sent_hz:g} arrive"
                )
                yield self._finding(Level.WARN, found, "see Large images in docs/ros.md")

    def _rate(self) -> Iterator[Finding]:
        most_hz = round(self._rate_hz + _ONE_MESSAGE_HZ, 1)
        if most_hz < (good_hz := _GOOD_HZ[self._name]):
            stale = self._name != "image" and most_hz * self._settings.max_telemetry_gap_s < 1
            found, remedy = f"only {self._rate_hz:g} Hz", f"raise it to {good_hz:g} Hz or more"
            yield self._finding(Level.FAIL if stale else Level.WARN, found, remedy)

    def _clock(self) -> Iterator[Finding]:
        lag_s, frames_lag_s = (_lag_s(self._seen, name) for name in (self._name, "image"))
        if lag_s is None or not self._rate_hz:
            return
        remedy = "stamp it with the node's clock when it is measured; for a bag, set use_sim_time"
        reports = self._seen.reports
        stamps = {report.get(f"{self._name}.stamp_s") for report in reports}
        span_s = float(reports[-1]["time_s"]) - float(reports[0]["time_s"])
        if len(stamps) == 1 and span_s * self._rate_hz > 2:
            yield self._finding(Level.FAIL, f"its stamps stand at {stamps.pop()} s", remedy)
        elif not -_AHEAD_S < lag_s < _BEHIND_S + 1 / self._rate_hz:
            # Inputs that share another clock still give poses, but none that an autopilot takes.
            apart = frames_lag_s is not None and abs(lag_s - frames_lag_s) > _BEHIND_S
            level = Level.FAIL if apart or self._settings.autopilot != "none" else Level.WARN
            found = f"its stamps are {abs(lag_s):.2f} s {'behind' if lag_s > 0 else 'ahead of'}"
            yield self._finding(level, f"{found} the node's clock", remedy)


def _is_lossy(offer: Offer) -> bool:
    return offer.type == IMAGE and not offer.reliable


def _lag_s(seen: Observed, name: str) -> float | None:
    """The least age of its newest stamp: its delay, and a part of its period."""
    stamped = (report for report in seen.reports if report.get(f"{name}.stamp_s"))
    return min((float(r["time_s"]) - float(r[f"{name}.stamp_s"]) for r in stamped), default=None)


def _calibration(
    width_px: float, height_px: float, fx_px: float, fy_px: float, cx_px: float, cy_px: float
) -> Finding:
    across_deg = 2 * math.degrees(math.atan(width_px / 2 / fx_px))
    found = f"{width_px:g} x {height_px:g} px, {across_deg:.0f} degrees across"
    if not _FIELD_OF_VIEW_DEG[0] < across_deg < _FIELD_OF_VIEW_DEG[1]:
        doubt = "which is unlikely"
    elif max(abs(cx_px / width_px - 0.5), abs(cy_px / height_px - 0.5)) > _OFF_CENTRE:
        doubt = f"with its centre at {cx_px:.0f}, {cy_px:.0f}"
    elif abs(fx_px / fy_px - 1) > _UNSQUARE:
        doubt = f"with focal lengths of {fx_px:.0f} and {fy_px:.0f} px"
    else:
        return Finding(Level.OK, "calibration", found)
    remedy = "calibrate at the size that the camera sends"
    return Finding(Level.WARN, "calibration", f"{found}, {doubt}", remedy)
