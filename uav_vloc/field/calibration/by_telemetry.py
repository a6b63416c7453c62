"""What the telemetry measures: attitude, height and GNSS, each with the errors that it has."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.calibration.anchors import Anchor
from uav_vloc.field.calibration.by_image import turned, wander_term
from uav_vloc.field.calibration.footage import Footage
from uav_vloc.field.calibration.least_squares import Term
from uav_vloc.field.calibration.unknowns import (
    DELAY,
    GNSS_LAG,
    HEADING,
    HEIGHT,
    MOUNT,
    OFFSET,
    Layout,
)
from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.prior import datums
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

_DRIFT_LASTS_S = 5.0
_YAW_DRIFT_SHARE = 0.4  # of yaw_sigma_deg; the rest is steady
_LONGEST_STEP_S = 0.55  # between frames that the camera's motion can be drawn through
_HEIGHT_NOISE, _UNMAPPED_RELIEF = 0.05, 0.15  # shares of the height
_GNSS_NOISE_M, _GNSS_LAG_S = 2.0, 0.2


def spread(values: NDArray) -> NDArray:
    """A sigma about zero for each column, which a few wild rows do not move."""
    return 1.48 * np.median(np.abs(values), axis=0)


class Attitude:
    """The attitude told at a time is that of the frame stamped one delay later."""

    def __init__(self, footage: Footage, layout: Layout, settings: Settings) -> None:
        self._footage, self._layout = footage, layout
        level = (np.nan_to_num(angles_deg) for angles_deg in footage.attitudes_deg)
        self._enu_from_frd = np.array([frames.enu_from_optical(a, np.eye(3)) for a in level])
        self._mountings_deg, which = np.unique(footage.mountings_deg, axis=0, return_inverse=True)
        self._which = which.ravel()
        self._axes = np.column_stack([footage.level_known] * 2 + [footage.heading_known])
        sigmas_deg = [settings.tilt_sigma_deg] * 2 + [_YAW_DRIFT_SHARE * settings.yaw_sigma_deg]
        steps = np.diff(footage.times_s) / _DRIFT_LASTS_S
        self.drift_term = wander_term(layout.drifts, steps, np.radians(sigmas_deg))
        smooth = np.isin(np.arange(1, len(footage.times_s)), footage.links.frames[:, 1])
        smooth &= np.diff(footage.times_s) < _LONGEST_STEP_S
        self._runs = np.append(0, np.cumsum(~smooth))
        self.timed = bool(smooth.mean() > 0.5)  # else the frames are too far apart for a delay

    def told(self, mount_deg: NDArray, heading_deg: float) -> NDArray:
        """(N, 3, 3): the camera's orientation by the telemetry, so corrected."""
        mountings = np.array([frames.frd_from_optical(*m) for m in self._mountings_deg + mount_deg])
        return frames.yawed_enu(heading_deg) @ self._enu_from_frd @ mountings[self._which]

    def term(self, start: NDArray, state: NDArray, least_noise_deg: float) -> tuple[Term, NDArray]:
        """With the noise that this state leaves; and the spread (3,) of its misfit in degrees."""
        rows, around = self._neighbours(state[DELAY])
        known = self._axes[rows]
        facing = np.exp(-1j * np.angle(start[rows, :2, 0] @ (1, 1j)))  # its drift turns with it

        def misfits_rad(mount: NDArray, others: NDArray, *turns: NDArray) -> NDArray:
            weights = self._weights(rows, around, others[1])
            seen = sum(
                turned(turn, start[frame]) * weight[:, None, None]
                for turn, frame, weight in zip(turns, around.T, weights.T, strict=True)
            )
            error = seen @ self.told(mount, others[0])[rows].swapaxes(1, 2)
            yaw = np.arctan2(error[:, 1, 0] - error[:, 0, 1], error[:, 0, 0] + error[:, 1, 1])
            tilt = facing * (error[:, :2, 2] @ (1, 1j))
            return known * np.column_stack([tilt.real, tilt.imag, yaw])

        blocks = (MOUNT, np.array([HEADING, DELAY]), *self._layout.turns[around.T])
        now_rad = misfits_rad(*(state[block] for block in blocks))
        if len(rows) < 2:
            return Term(misfits_rad, (rows[:0],)), np.zeros(3)
        noise_rad = spread(np.diff(now_rad, axis=0)) / math.sqrt(2)
        per_rad = known / np.maximum(noise_rad, math.radians(least_noise_deg))

        def sigmas(drift: NDArray, *rest: NDArray) -> NDArray:
            return ((misfits_rad(*rest) - drift) * per_rad)[..., None]

        term = Term(sigmas, (self._layout.drifts[rows], *blocks), rows, 0.5)
        return term, np.degrees(spread(now_rad))

    def _neighbours(self, delay_s: float) -> tuple[NDArray, NDArray]:
        """The rows (R,) that can be compared, and the frames (R, K) round each one's moment."""
        times_s, rows = self._footage.times_s, np.flatnonzero(self._axes.any(1))
        if not self.timed:
            return rows, rows[:, None]
        around = np.searchsorted(times_s, times_s[rows] + delay_s)[:, None] + np.arange(-2, 2)
        runs = np.take(self._runs, around, mode="clip")
        whole = (around[:, 0] >= 0) & (around[:, -1] < len(times_s)) & (runs[:, 0] == runs[:, -1])
        return rows[whole], around[whole]

    def _weights(self, rows: NDArray, around: NDArray, delay_s: float) -> NDArray:
        """Lagrange's. Drawing through the noisier telemetry would favour delays between samples."""
        times_s = self._footage.times_s
        to_s = (times_s[rows] + delay_s)[:, None] - times_s[around]
        same = np.eye(around.shape[1], dtype=bool)
        factors = to_s[:, None] / np.where(same, 1, to_s[:, None] - to_s[:, :, None])
        return np.where(same, 1, factors).prod(2)


class Heights:
    """The telemetry's height above ground at each anchor that has one."""

    def __init__(
        self, footage: Footage, anchors: Sequence[Anchor], built: BuiltMap, settings: Settings
    ) -> None:
        self._frames = np.array([anchor.frame for anchor in anchors])
        places_m = np.array([anchor.pose.position_m[:2] for anchor in anchors])
        self._ground_m = on_ground_m(places_m, built.terrain)[:, 2]
        # Of their steady error. Height alone must not overrule a calibration's focal length.
        self._sigma = 1.0 if footage.calibrated else settings.height_sigma_percent / 100
        self.over_takeoff = False  # and the ground is only taken to be level with that
        heights_m = []
        for frame, ground_m in zip(self._frames, self._ground_m, strict=True):
            told = footage.told[frame]
            height_m = told.height_m and datums(settings).convert_m(
                told.height_m, told.height_datum, Datum.GROUND, ground_m if built.terrain else None
            )
            if height_m is None and told.height_datum is Datum.TAKEOFF:
                height_m, self.over_takeoff = told.height_m, True
                self._sigma = max(self._sigma, _UNMAPPED_RELIEF)
            heights_m.append(height_m or 0.0)
        self.known = np.greater(heights_m, 0)
        self._agl_m = np.array(heights_m)[self.known]

    def terms(self, layout: Layout) -> list[Term]:
        def sigmas(up_m: NDArray, error: NDArray) -> NDArray:
            seen_m = up_m[:, 0] - self._ground_m[self.known]
            return ((seen_m * np.exp(error) / self._agl_m - 1) / _HEIGHT_NOISE)[:, None, None]

        error = np.array([HEIGHT])
        return [
            Term(sigmas, (layout.positions[self.known, 2:], error), self._frames[self.known], 1.0),
            Term(lambda error: error[None, None] / self._sigma, (error,), tail=1.0),
        ]


class Gnss:
    """Where GNSS was at each anchor that has it. Its own lag is not the camera's."""

    def __init__(self, footage: Footage, anchors: Sequence[Anchor], built: BuiltMap) -> None:
        places_m = np.column_stack(built.grid.to_east_north_m(*footage.gnss_deg.T))
        places_m[~np.isfinite(places_m)] = np.nan
        rows = np.array([anchor.frame for anchor in anchors])
        self.known = np.isfinite(places_m[rows]).all(1)
        self._frames = rows[self.known]
        self._places_m = places_m[self._frames]
        speeds = np.gradient(places_m, footage.times_s, axis=0)
        self._velocities_m_s = np.nan_to_num(speeds[self._frames])

    def offsets_m(self, positions_m: NDArray) -> NDArray:
        """From the anchors' positions (A, 3)."""
        return self._places_m - positions_m[self.known, :2]

    def terms(self, layout: Layout, state: NDArray) -> list[Term]:
        if not self.known.any():
            return []
        left_m = self.offsets_m(state[layout.positions]) - state[OFFSET]
        noise_m = max(_GNSS_NOISE_M, spread(left_m.ravel()))

        def sigmas(place_m: NDArray, offset_m: NDArray, lag_s: NDArray) -> NDArray:
            told_m = self._places_m + lag_s * self._velocities_m_s
            return ((place_m + offset_m - told_m) / noise_m)[:, None]

        lag = np.array([GNSS_LAG])
        return [
            Term(sigmas, (layout.positions[self.known, :2], OFFSET, lag), self._frames, 1.0),
            Term(lambda lag_s: lag_s[None, None] / _GNSS_LAG_S, (lag,)),
        ]
