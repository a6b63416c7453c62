"""How long this computer takes over a pose, with matching beside it, as in the node."""

import math
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.field.finding import Finding, Level
from uav_vloc.files import cache_dir
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.settings import Settings
from uav_vloc.sim.render import Ground
from uav_vloc.sim.rigged import Eight, Rig
from uav_vloc.sim.world import PIXEL_M, draw_world

_RATE_HZ, _POSES, _MOST_FRAMES = 15.0, 45, 300
_SIDE_PX = 640
_DRAWN_PX = 480  # then enlarged: drawing a large frame takes longer than locating it
_NETWORK = {"runner", "threads", "features", "weights_dir", "match_interval_s"}


def pose_times_ms(settings: Settings, size_px: tuple[int, int]) -> list[float]:
    """Of each confirmed pose on a short generated flight, whose frames come at their own pace."""
    half_m = _SIDE_PX * PIXEL_M / 2
    ground = Ground(
        LocalGrid(45, 10), PixelGrid(-half_m, half_m, PIXEL_M), draw_world(_SIDE_PX, 1, 0)
    )
    ground.write(map_path := cache_dir("check") / "map.tif")  # so that it is built only once
    lens = Camera.pinhole(*size_px, across_deg=60)
    width_px, height_px = (math.ceil(side * _DRAWN_PX / max(size_px)) for side in size_px)
    small = Camera.pinhole(width_px, height_px, across_deg=60)
    frames = Eight((0, 0), (70, 50), 100).frames(ground, Rig(lens=small, stated=lens), _RATE_HZ)
    plain = Settings(**settings.model_dump(include=_NETWORK))
    navigator = Navigator.open(map_path, plain, background=True)
    times_ms: list[float] = []
    due_s = time.monotonic()
    with closing(navigator):
        for drawn, _ in islice(frames, _MOST_FRAMES):
            assert drawn.bgr is not None
            frame = replace(drawn, bgr=cv2.resize(drawn.bgr, size_px))
            time.sleep(max(0.0, due_s - time.monotonic()))
            start_s = time.monotonic()
            due_s = start_s + 1 / _RATE_HZ
            if navigator.step(frame).confirmed:
                times_ms.append(1000 * (time.monotonic() - start_s))
            if len(times_ms) == _POSES:
                break
    return times_ms


def judge_latency(
    times_ms: list[float], size_px: tuple[int, int], delay_s: float, link: AutopilotSettings
) -> Finding:
    remedy = "send smaller frames, choose the fastest power mode, or stop other programs"
    if len(times_ms) < _POSES:
        found = f"only {len(times_ms)} of {_MOST_FRAMES} generated frames got a confirmed pose"
        return Finding(Level.FAIL, "latency", found, remedy)
    # ArduPilot takes an older pose, carried forward; one within its delay needs no such guess.
    name = "ardupilot_gps_delay_ms" if link.autopilot == "ardupilot" else "px4_delay_max_ms"
    limit_ms, slow_ms = getattr(link, name), float(np.percentile(times_ms, 95))
    found = f"95% of {size_px[0]} x {size_px[1]} frames take under {slow_ms:.0f} ms to a pose"
    if delay_s:
        found += f", after the camera's {1000 * delay_s:.0f} ms"
    found += f"; {name} is {limit_ms}"
    total_ms = slow_ms + 1000 * max(delay_s, 0.0)
    if total_ms < limit_ms / 2:  # the other half is for transport and decoding
        return Finding(Level.OK, "latency", found)
    late = total_ms > limit_ms and link.autopilot == "px4"
    return Finding(
        Level.FAIL if late else Level.WARN, "latency", found, f"{remedy}; or raise {name}"
    )
