import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest

from uav_vloc.errors import InputError
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.fuse.types import State
from uav_vloc.fuse.watch import Watch
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Refusal, Telemetry
from uav_vloc.matching.flow import corners, fit_homography, follow, small_grey
from uav_vloc.settings import Settings
from uav_vloc.sim import blank
from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.demo import demo_ground

SETTINGS = Settings(threads=1)
CIRCUIT = Circuit((-200, -150), (90, 70), 110)


@pytest.fixture(scope="module")
def ground():
    return demo_ground(year=1)


@pytest.fixture(scope="module")
def localizer(flight):
    return Localizer.open(flight / "map.tif", SETTINGS)


@pytest.fixture(scope="module")
def frames(ground):
    """Two seconds at 10 Hz."""
    return list(CIRCUIT.frames(ground, np.arange(20) / 10))


def error_m(estimate, truth):
    return np.hypot(*offset_east_north_m(truth, (estimate.lat_deg, estimate.lon_deg)))


def fly(navigator, frames):
    return [navigator.step(frame) for frame, _ in frames]


def test_flow_finds_a_known_shift_turn_and_change_of_exposure(frames):
    first = small_grey(frames[0][0].bgr)
    moved = np.vstack([cv2.getRotationMatrix2D((240, 180), 3, 1.02), [0, 0, 1]])
    moved[:2, 2] += (21.3, -14.6)
    second = cv2.convertScaleAbs(
        cv2.warpPerspective(first, moved, (480, 360), borderMode=1), None, 0.7
    )
    xy = corners(first)
    homography, fits = fit_homography(xy, follow(first, xy, second, np.eye(3)), 1.5)
    middle = np.array([[[240.0, 180.0]]])
    assert fits.sum() > 40
    expected = cv2.perspectiveTransform(middle, moved)
    assert cv2.perspectiveTransform(middle, homography) == pytest.approx(expected, abs=0.2)


def test_every_frame_gets_a_pose_and_the_same_one_each_time(localizer, frames):
    answers, again = (fly(Navigator(localizer, SETTINGS), frames[:8]) for _ in range(2))
    assert [a.state for a in answers] == [State.FIX] * 8
    assert [a.confirmed is not None for a in answers] == [False] * 4 + [True] * 4
    assert max(error_m(a.estimate, f[1]) for a, f in zip(answers, frames, strict=False)) < 4
    assert answers[0].estimate.velocity_enu_m_s is None
    true_m_s = (CIRCUIT.position_m(0.75) - CIRCUIT.position_m(0.65)) * 10
    assert answers[-1].estimate.velocity_enu_m_s[:2] == pytest.approx(true_m_s[:2], abs=1)
    assert [a.estimate.lat_deg for a in answers] == [a.estimate.lat_deg for a in again]


def test_coasts_through_cloud_and_finds_itself_after_a_jump(localizer, ground):
    circuit = replace(CIRCUIT, cloud_s=(1.0, 4.0), jump_s=5.0, jump_m=(330, 380))
    frames = list(circuit.frames(ground, np.arange(30) / 5))
    answers = fly(Navigator(localizer, SETTINGS), frames)
    assert {a.state for a in answers[5:20]} == {State.COAST}
    assert all(a.confirmed for a in answers[2:25])
    assert answers[20].state is answers[25].state is State.FIX
    assert [(bool(a.confirmed), a.resets) for a in answers[24:28]] == [
        *[(True, 1), (False, 1), (False, 1), (True, 2)]
    ]
    for answer, (_, truth) in zip(answers, frames, strict=True):
        assert error_m(answer.estimate, truth) < (4 if answer.state is State.FIX else 10)
        assert answer.confirmed is None or error_m(answer.confirmed, truth) < 10


def test_a_jump_off_the_map_is_lost_and_does_not_coast(localizer, frames):
    navigator = Navigator(localizer, SETTINGS)
    fly(navigator, frames[:6])
    elsewhere = [(replace(f, bgr=cv2.flip(f.bgr, 1)), truth) for f, truth in frames[6:10]]
    assert {(a.state, a.confirmed) for a in fly(navigator, elsewhere)} == {(State.LOST, None)}
    clouded = replace(frames[10][0], bgr=np.full_like(frames[10][0].bgr, 220))
    assert navigator.step(clouded).state is State.LOST


def test_coasts_over_waves(localizer, frames):
    navigator, rng = Navigator(localizer, SETTINGS), np.random.default_rng(1)
    fly(navigator, frames[:6])
    waves = [(replace(f, bgr=blank.water(rng)), truth) for f, truth in frames[6:14]]
    last = fly(navigator, waves)[-1]
    assert last.state is State.COAST
    assert error_m(last.confirmed, frames[13][1]) < 4


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"telemetry": Telemetry(stale=True)}, Refusal.STALE_TELEMETRY),
        ({"telemetry": Telemetry(np.nan, 0, 0, 0, np.inf)}, Refusal.STALE_TELEMETRY),
        ({"telemetry": Telemetry(mount_roll_deg=np.inf)}, Refusal.STALE_TELEMETRY),
        ({"telemetry": Telemetry(0, 0, 0, 90, 110)}, Refusal.TOO_OBLIQUE),
        ({"bgr": None}, Refusal.UNREADABLE_FRAME),
    ],
)
def test_faulty_input_coasts_under_its_name_and_the_pose_keeps_moving(
    localizer, frames, change, reason
):
    navigator = Navigator(localizer, SETTINGS)
    fly(navigator, frames[:4])
    answers = fly(navigator, [(replace(f, **change), truth) for f, truth in frames[4:14]])
    assert {(a.state, a.reason) for a in answers} == {(State.COAST, reason)}
    assert error_m(answers[-1].estimate, frames[13][1]) < 4  # it has flown 9 m
    assert navigator.step(frames[14][0]).state is State.FIX


def test_a_frozen_camera_does_not_hold_the_vehicle_still(localizer, frames):
    navigator = Navigator(localizer, SETTINGS)
    fly(navigator, frames[:6])
    last = fly(navigator, [(replace(f, bgr=frames[5][0].bgr), None) for f, _ in frames[6:]])[-1]
    assert (last.state, last.reason) == (State.COAST, Refusal.FROZEN_CAMERA)
    assert error_m(last.confirmed, frames[-1][1]) < 4  # it has flown 12 m


def test_a_camera_that_stands_still_is_not_frozen(localizer, frames):
    still = [(replace(frames[0][0], time_s=index / 5), None) for index in range(3)]
    last = fly(Navigator(localizer, SETTINGS), still)[-1]
    assert last.state is State.FIX
    assert last.confirmed


def test_a_blocked_range_finder_does_not_stop_the_matching(localizer, frames):
    navigator = Navigator(localizer, SETTINGS)
    fly(navigator, frames[:6])
    low = [(replace(f, telemetry=replace(f.telemetry, height_m=2)), t) for f, t in frames[6:10]]
    last = fly(navigator, low)[-1]
    assert last.state is State.FIX
    assert last.estimate.height_agl_m == pytest.approx(110, abs=3)


def test_a_late_fix_is_applied_at_its_frames_time(localizer, frames, monkeypatch):
    release, match = threading.Event(), localizer.match
    monkeypatch.setattr(localizer, "match", lambda *a, **k: release.wait() and match(*a, **k))
    navigator = Navigator(localizer, SETTINGS, background=True)
    try:
        assert {a.reason for a in fly(navigator, frames[:19])} == {Refusal.SEARCHING}
    finally:
        release.set()
    answer = navigator.step(frames[19][0], hurried=lambda: False)
    assert navigator.step(frames[18][0]).reason is Refusal.OUT_OF_ORDER
    navigator.close()
    assert error_m(answer.estimate, frames[19][1]) < 4  # the first frame's place is 17 m back
    assert answer.estimate.velocity_enu_m_s is not None


def test_a_reset_and_a_clock_that_jumps_back_start_afresh(localizer, frames):
    navigator = Navigator(localizer, SETTINGS)
    assert fly(navigator, frames[6:11:2])[-1].confirmed
    looped = fly(navigator, frames[:5:2])
    assert [(a.state, bool(a.confirmed), a.resets) for a in looped[::2]] == [
        *[(State.FIX, False, 1), (State.FIX, True, 2)]
    ]
    navigator.reset()
    assert navigator.step(frames[6][0]).confirmed is None


def test_frames_with_no_time_stand_alone_and_reach_no_autopilot(localizer, frames):
    answers = fly(Navigator(localizer, SETTINGS), [(replace(frames[0][0], time_s=None), None)] * 3)
    assert {(a.state, a.confirmed) for a in answers} == {(State.FIX, None)}


def test_a_starting_point_chooses_between_twins_and_a_wrong_one_misleads_nobody(
    localizer, frames, tmp_path
):
    mapped = demo_ground(year=0)
    left, top = mapped.pixels.to_pixels(CIRCUIT.position_m(0)[:2]).astype(int) - 200
    part = mapped.bgr[top : top + 400, left : left + 400]
    twins = replace(mapped, pixels=mapped.pixels.shifted(left, top), bgr=np.hstack([part, part]))
    twins.write(tmp_path / "twins.tif")
    navigator = Navigator.open(tmp_path / "twins.tif", SETTINGS)
    assert navigator.step(frames[0][0]).reason is Refusal.AMBIGUOUS
    navigator.start_at(*frames[0][1], 20)
    assert error_m(fly(navigator, frames[1:6])[-1].confirmed, frames[5][1]) < 4

    navigator = Navigator(localizer, SETTINGS)
    for lat_deg, lon_deg in ((frames[0][1][0] + 0.003, frames[0][1][1]), (10.0, 8.0)):
        navigator.start_at(lat_deg, lon_deg, 20)
        assert error_m(fly(navigator, frames[:5:2])[-1].confirmed, frames[4][1]) < 4
    with pytest.raises(InputError, match="no place near the map"):
        navigator.start_at(np.nan, 0, 20)


@pytest.mark.parametrize("bgr", [None, np.zeros((90, 120, 3), np.uint8)])
def test_a_frame_that_cannot_be_used_still_gives_its_telemetry(frames, bgr):
    watch, (first, _), (later, _) = Watch(SETTINGS, None), frames[0], frames[9]
    watch.see(first, 0.0)
    moment, refusal = watch.see(replace(later, bgr=bgr), 0.9)
    assert refusal in (Refusal.UNREADABLE_FRAME, Refusal.CALIBRATION_MISMATCH)
    assert moment.told == later.telemetry
    assert moment.prior.attitude_deg[2] == later.telemetry.yaw_deg
    assert moment.flow is None
