"""The whole flight as one problem in least squares."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.field.calibration import unknowns as at
from uav_vloc.field.calibration.anchors import MOST_ANCHORS, Anchor
from uav_vloc.field.calibration.by_image import flow_term, map_term, slope_terms, turned
from uav_vloc.field.calibration.by_telemetry import Attitude, Gnss, Heights
from uav_vloc.field.calibration.footage import Footage
from uav_vloc.field.calibration.least_squares import Linearised, Term
from uav_vloc.field.calibration.sway import line_up
from uav_vloc.geometry import frames
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

_MOST_STEPS = 20
# For each shared unknown up to the lens: its longest step, and a step too small to matter.
_LONGEST = np.array([20, 20, 20, 20, 0.1, 0.25, 0.1])
_SETTLED = np.array([0.02, 0.02, 0.02, 0.02, 0.0005, 0.001, 0.001])
_LOOSE = np.array([30, 180, 30, 180, 0.3, 0.35, 0.2])  # what each is known to before any flight
# With no sway, the images' own noise would pass for some if the attitude were believed closely.
_CLEAR_SWAY, _LEAST_NOISE_DEG, _LEAST_NOISE_STILL_DEG = 0.7, 0.1, 0.5
_LEVEL_RAD = math.radians(10.0)  # a vehicle whose roll and pitch are not told


class Problem:
    def __init__(self, footage: Footage, settings: Settings) -> None:
        self._footage, self._settings = footage, settings
        self._layout = layout = at.Layout(
            len(footage.told), len(footage.links.frames), MOST_ANCHORS
        )
        self._attitude = Attitude(footage, layout, settings)
        self.state, self.held = np.zeros(layout.size), np.zeros(layout.size, bool)
        self.misfit_deg = np.zeros(3)  # of the attitude, in two tilts and the heading
        self.heights: Heights | None = None
        self.gnss: Gnss | None = None
        # Only sway tells a camera that is turned from a heading that is wrong. Else one takes both.
        self.blamed, self.spared = (at.YAW, at.HEADING)[:: -1 if footage.gimballed else 1]
        self._first_guess()
        self._fixed = [flow_term(footage, layout, self._start), *slope_terms(footage, layout)]

    @property
    def orientations(self) -> NDArray:
        """(N, 3, 3), of the camera on the grid."""
        return turned(self.state[self._layout.turns], self._start)

    def anchor(self, anchors: Sequence[Anchor], built: BuiltMap) -> None:
        """Turns the flight onto the map, and adds all that the map makes measurable."""
        footage, state, layout = self._footage, self.state, self._layout
        turns_rad = np.unwrap([anchor.turn_rad for anchor in anchors])
        each_rad = np.interp(np.arange(len(footage.told)), [a.frame for a in anchors], turns_rad)
        turning = Rotation.from_rotvec(np.outer(each_rad, (0, 0, 1))).as_matrix()
        self._start, state[layout.turns] = turning @ self.orientations, 0
        moved = turning[footage.links.frames[:, 0]] @ state[layout.moves][..., None]
        state[layout.moves] = moved[..., 0]
        layout.positions = layout.positions[: len(anchors)]
        state[layout.positions] = [anchor.pose.position_m for anchor in anchors]
        turn_deg = -np.angle(np.exp(1j * turns_rad).sum(), deg=True)
        state[at.HEADING if self.sway else self.blamed] += turn_deg * footage.heading_known.any()
        self.held[self.blamed], self.held[self.spared] = False, not self.sway
        self.heights = Heights(footage, anchors, built, self._settings)
        self.gnss = Gnss(footage, anchors, built)
        if self.gnss.known.any():
            state[at.OFFSET] = np.median(self.gnss.offsets_m(state[layout.positions]), axis=0)
        self._fixed = [
            flow_term(footage, layout, self._start),
            map_term(footage, layout, self._start, anchors, built.terrain is not None),
            *slope_terms(footage, layout),
            *self.heights.terms(layout),
        ]

    def hold(self, unknown: int, value: float) -> None:
        self.state[unknown], self.held[unknown] = value, True

    def solve(self) -> Linearised:
        for _ in range(_MOST_STEPS):
            linearised = Linearised(self._terms(), self.state, self.held)
            step = linearised.step()
            sizes = np.abs(step[: len(_LONGEST)])
            self.state += step / max(1.0, (sizes / _LONGEST).max())
            if (sizes < _SETTLED).all():
                break
        return linearised

    def _terms(self) -> list[Term]:
        layout, clear = self._layout, self.sway and self.sway.likeness > _CLEAR_SWAY
        least_deg = _LEAST_NOISE_DEG if clear else _LEAST_NOISE_STILL_DEG
        attitude, self.misfit_deg = self._attitude.term(self._start, self.state, least_deg)
        untold = layout.turns[~self._footage.level_known, :2]
        return [
            *self._fixed,
            attitude,
            self._attitude.drift_term,
            Term(lambda values: (values / _LOOSE)[None, None], (np.arange(len(_LOOSE)),)),
            Term(lambda turns: turns[:, None] / _LEVEL_RAD, (untold,)),
            *(self.gnss.terms(layout, self.state) if self.gnss else ()),
        ]

    def _first_guess(self) -> None:
        footage, state = self._footage, self.state
        state[at.HEADING] = self._settings.yaw_offset_deg
        self.sway = sway = line_up(footage, self._attitude.told(state[at.MOUNT], 0.0))
        if sway:
            given_deg = np.median(footage.mountings_deg, axis=0)
            rolled = frames.frd_from_optical(*given_deg) @ frames.yawed_enu(
                -math.degrees(sway.turn_rad)
            )
            state[at.MOUNT] = frames.wrap_deg(frames.mounting_deg(rolled) - given_deg)
            state[at.DELAY] = sway.delay_s * self._attitude.timed
        self.held[[at.YAW, at.HEADING, at.K1]] = not sway, True, footage.calibrated
        told = self._attitude.told(state[at.MOUNT], state[at.HEADING])
        exposed = np.searchsorted(footage.times_s, footage.times_s - state[at.DELAY] - 0.04)
        self._start = np.take(told, exposed, axis=0, mode="clip")
        if not footage.heading_known.any():
            self._start = turned(np.outer(_headings_rad(footage), (0, 0, 1)), self._start)


def _headings_rad(footage: Footage) -> NDArray:
    """Anticlockwise from the first frame's, by how the image turns."""
    points = footage.links.pixels @ (1, 1j)
    points -= points.mean(2, keepdims=True)
    twists_rad = np.angle((points[:, 1] * points[:, 0].conj()).sum(1))
    headings_rad = np.zeros(len(footage.told))
    for (first, second), twist_rad in zip(footage.links.frames, twists_rad, strict=True):
        headings_rad[second:] = headings_rad[first] + twist_rad
    return headings_rad
