"""Between the unknowns and the settings that they stand for."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.field.calibration import unknowns as at
from uav_vloc.field.calibration.footage import Footage
from uav_vloc.field.calibration.problem import Problem
from uav_vloc.field.calibration.result import FOCAL, Measure
from uav_vloc.geometry.frames import wrap_deg
from uav_vloc.settings import Settings

_ROUGH_YAW_DEG = 3.0  # one sigma; no worse than a compass
_LEAST_FOCAL_PERCENT = 0.5  # one sigma: relief, and a lens that is not quite the model's


class Readout:
    def __init__(self, footage: Footage, settings: Settings, convergence_deg: float) -> None:
        self._footage, self._settings = footage, settings
        tilt = "tilt_deg" if footage.told[0].tilt_deg is None else "tilt_offset_deg"
        _, yaw_deg, roll_deg = footage.mountings_deg[0].tolist()
        # A name's unknown, its value when that is 0, and the value that it was given.
        self._names = {
            tilt: (at.TILT, getattr(settings, tilt), getattr(settings, tilt)),
            "mount_yaw_deg": (at.YAW, yaw_deg, yaw_deg),
            "mount_roll_deg": (at.ROLL, roll_deg, roll_deg),
            "yaw_offset_deg": (at.HEADING, convergence_deg, settings.yaw_offset_deg),
            "camera_delay_s": (at.DELAY, 0.0, settings.camera_delay_s),
            "map_offset_east_m": (at.EAST, 0.0, settings.map_offset_east_m),
            "map_offset_north_m": (at.NORTH, 0.0, settings.map_offset_north_m),
        }

    def measures(self, problem: Problem, gnss_sigma_m: float) -> dict[str, Measure]:
        sigmas = self._sigmas(problem, gnss_sigma_m)
        measures = {
            name: Measure(name, given, self._value(name, problem), float(sigmas[index]))
            for name, (index, _, given) in self._names.items()
        }
        percent = 100 * math.exp(problem.state[at.ZOOM])
        sigma = math.hypot(percent * sigmas[at.ZOOM], _LEAST_FOCAL_PERCENT)
        return measures | {FOCAL: Measure(FOCAL, 100.0, percent, sigma)}

    def together(self, problem: Problem, measures: dict[str, Measure]) -> dict[str, Measure]:
        """Those taken, fitted again with the rest as they were given.

        But for the map's offset: it would take up a wrong tilt, on this flight's heading alone.
        """
        heading, yaw = measures["yaw_offset_deg"], measures["mount_yaw_deg"]
        if self._footage.heading_known.any():  # their sum is known, however it is shared
            shared = max(heading.sigma, yaw.sigma) < _ROUGH_YAW_DEG
            taken = [
                m for m in (heading, yaw) if shared or self._names[m.name][0] == problem.blamed
            ]
            measures = measures | {m.name: replace(m, taken=True) for m in taken}
        for name, (index, zero, given) in self._names.items():
            if not measures[name].taken and index not in at.OFFSET:
                problem.hold(index, given - zero)
        problem.solve()
        fitted = {name: self._value(name, problem) for name in self._names}
        fitted[FOCAL] = 100 * math.exp(problem.state[at.ZOOM])
        return {
            name: replace(m, value=fitted[name]) if m.taken and m.kind.unit != "m" else m
            for name, m in measures.items()
        }

    def _value(self, name: str, problem: Problem) -> float:
        index, zero, _ = self._names[name]
        value = float(problem.state[index] + zero)
        return wrap_deg(value) if name.endswith("_deg") else value

    def _sigmas(self, problem: Problem, gnss_sigma_m: float) -> NDArray:
        footage = self._footage
        sigmas = problem.solve().sigmas(at.SHARED, len(footage.told))
        sigmas[at.OFFSET] = np.hypot(sigmas[at.OFFSET], gnss_sigma_m)
        if not problem.sway:
            doubt_deg = self._settings.yaw_sigma_deg
            sigmas[problem.blamed] = math.hypot(sigmas[problem.blamed], doubt_deg)
            sigmas[problem.spared] = math.inf
        if not (problem.gnss and problem.gnss.known.any()):
            sigmas[at.OFFSET] = math.inf
        if not footage.level_known.any():
            sigmas[[at.TILT, at.ROLL]] = math.inf
        if not (footage.heading_known.any() or problem.sway):
            sigmas[problem.blamed] = math.inf
        return sigmas
