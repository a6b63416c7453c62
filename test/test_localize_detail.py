"""A ploughed field, whose furrows fit everywhere."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix, Frame, Refusal, Telemetry
from uav_vloc.settings import Settings
from uav_vloc.sim.render import Ground

CAMERA = Camera(320, 240, 275.0, 275.0, 159.5, 119.5)


def field(seed):
    rng = np.random.default_rng(seed)
    clods = cv2.GaussianBlur(rng.normal(0, 60, (500, 500)), (0, 0), 1.5)
    furrows = cv2.GaussianBlur(rng.normal(0, 25, (500, 1)), (1, 9), 0.7)
    bgr = np.dstack([120 + furrows + clods] * 3).astype(np.uint8)
    return Ground(LocalGrid(47.0, 8.0), PixelGrid(-125.0, 125.0, 0.5), bgr)


def test_a_field_is_found_by_its_detail_and_no_other_field_is(tmp_path, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path))
    ground = field(0)
    replace(ground, bgr=ground.bgr[:, :400]).write(tmp_path / "map.tif")
    localizer = Localizer.open(tmp_path / "map.tif", Settings(independent=True, threads=1))
    turned = frames.enu_from_optical((0, 0, 0), frames.frd_from_optical(0))
    pose = Pose(CAMERA, np.array([55.0, 20, 65]), turned)  # a quarter of the view is off the map

    def locate(flown):
        bgr = flown.photograph(pose, np.random.default_rng(0))
        return localizer.locate(Frame(bgr, None, CAMERA, Telemetry(0, 0, 0, 0, 65.0)))

    fix = locate(ground)
    assert isinstance(fix, Fix)
    assert ground.grid.to_east_north_m(fix.lat_deg, fix.lon_deg) == pytest.approx((55, 20), abs=1)
    assert locate(field(1)) is Refusal.OFF_MAP
    monkeypatch.setattr(localizer._detail, "suits", lambda _: False)
    assert isinstance(locate(ground), Refusal)
