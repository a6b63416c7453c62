import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from fuse_support import RAYS, Flight
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_vloc.fuse.belief import GROUND, HEIGHT_ERROR, POSE, SIZE, VELOCITY, YAW_ERROR
from uav_vloc.fuse.integrity import Tracks
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.answer import sigma_m
from uav_vloc.maps.terrain import Terrain
from uav_vloc.sim.circuit import Circuit

CIRCUIT = Circuit((0, 0), (150, 120), 150)


def seconds(start_s, end_s, rate_hz=5):
    return np.arange(start_s * rate_hz, end_s * rate_hz) / rate_hz


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_the_ground_in_view_moves_with_the_state_as_its_jacobian_says(seed):
    flight = Flight(CIRCUIT)
    flight.fly([0])
    rng = np.random.default_rng(seed)
    belief = flight.track.belief.moved(rng.normal(0, 0.08, SIZE))
    terrain_m, step = rng.normal(0, 5, len(RAYS)), rng.normal(0, 1e-6, SIZE)
    before_m, after_m = (b.hits_m(b.pose, RAYS, terrain_m) for b in (belief, belief.moved(step)))
    expected_m = belief.moving(POSE, before_m) @ step
    assert (after_m - before_m)[:, :2] == pytest.approx(expected_m, abs=1e-7)


def test_learns_the_velocity_and_the_steady_errors_of_heading_and_height():
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 10))
    mean = flight.track.belief.mean
    assert math.degrees(mean[YAW_ERROR]) == pytest.approx(-3, abs=0.3)
    assert math.exp(mean[HEIGHT_ERROR]) == pytest.approx(1.04, abs=0.005)
    assert mean[VELOCITY][:2] == pytest.approx(flight.velocity_m_s(9.8)[:2], abs=0.5)
    assert np.hypot(*flight.error_m) < 0.7


def test_seeing_the_same_ground_again_does_not_shrink_the_covariance():
    flight = Flight(replace(CIRCUIT, speed_m_s=0), map_error_m=(1.0, -0.8))
    flight.fly(seconds(0, 2))
    early_m = sigma_m(flight.track.belief.covariance)
    flight.fly(seconds(2, 30))
    assert sigma_m(flight.track.belief.covariance) > 0.75 * early_m
    assert flight.sigmas_off < 2


@pytest.mark.parametrize("rate_hz", [5, 30])
def test_odometry_alone_drifts_less_than_one_percent_and_knows_it(rate_hz):
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 2, rate_hz))
    flight.fly(seconds(2, 22 if rate_hz == 5 else 8, rate_hz), matched=False)
    assert np.hypot(*flight.error_m) < 2
    assert flight.sigmas_off < 2.5


@dataclass(frozen=True)
class Landing(Circuit):
    def position_m(self, time_s):
        return np.array([0.0, 0.0, self.height_m * math.exp(-max(0, time_s - 30) / 6)])


def test_a_hover_and_a_landing_on_odometry_alone_stay_put():
    flight = Flight(Landing((0, 0), (100, 100), 100, speed_m_s=0))
    flight.fly(seconds(0, 2))
    assert flight.fly(seconds(2, 55), matched=False) is None  # down to 1.6 m
    assert np.hypot(*flight.error_m) < 2.5
    assert flight.sigmas_off < 1.5
    assert np.hypot(*flight.track.belief.mean[GROUND][1:]) < 0.05


def test_a_hillside_that_the_map_does_not_know_of_is_not_taken_for_a_tilt():
    flight = Flight(CIRCUIT, slope=(0.1, -0.06))
    flight.fly(seconds(0, 12))
    assert flight.track.belief.mean[GROUND][1:] == pytest.approx((0.1, -0.06), abs=0.015)
    assert np.hypot(*flight.error_m) < 1.5  # as a tilt, it would be 17 m


def bent_by(circuit, roll_deg):
    return lambda time_s: {"roll_deg": circuit.attitude_deg(time_s)[0] + roll_deg}


def test_a_turn_reveals_a_bent_mount():
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 16, 2.5), told=bent_by(CIRCUIT, 3))
    assert np.hypot(*flight.error_m) < 1.5  # unnoticed, it would be 8 m


def test_before_a_turn_the_covariance_admits_a_plainly_bent_mount():
    straight = Circuit((-5000, 0), (5000, 5000), 100)
    flight = Flight(straight)
    flight.fly(seconds(0, 3), told=bent_by(straight, 8))
    assert flight.sigmas_off < 2


def test_flies_on_a_barometer_over_terrain():
    east_m = (np.arange(100) + 0.5) * 10 - 500
    terrain = Terrain(PixelGrid(-500, 500, 10), np.tile(0.2 * east_m, (100, 1)).astype("f"))
    flight = Flight(CIRCUIT, slope=(0.2, 0), terrain=terrain)

    def told(time_s):
        return {"height_m": CIRCUIT.position_m(time_s)[2] - 37, "height_datum": Datum.TAKEOFF}

    flight.fly(seconds(0, 8), told=told)
    flight.fly(seconds(8, 16), told=told, matched=False)
    assert flight.track.belief.mean[HEIGHT_ERROR] == pytest.approx(-37, abs=1.5)
    assert np.hypot(*flight.error_m) < 2


def test_a_compass_reset_does_not_turn_the_path():
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 4))
    flight.fly(
        seconds(4, 14), matched=False, told=lambda t: {"yaw_deg": CIRCUIT.attitude_deg(t)[2] + 25}
    )
    assert np.hypot(*flight.error_m) < 2  # turned by 22 degrees, it would be 38 m


def test_coasting_blind_ends_at_the_stated_uncertainty():
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 3))
    flight.fly(seconds(3, 8), blind=True)
    assert 10 < sigma_m(flight.track.belief.covariance) < 15
    assert flight.sigmas_off < 2
    assert flight.fly(seconds(8, 12), blind=True) == pytest.approx(8.4, abs=0.5)


def test_the_autopilots_velocity_carries_a_turn_in_cloud_though_it_is_off():
    flight = Flight(replace(CIRCUIT, radii_m=(40, 40)))

    def told(time_s):
        return {"velocity_enu_m_s": tuple(flight.velocity_m_s(time_s) + np.array([1.0, -0.7, 0]))}

    flight.fly(seconds(0, 4), told=told)
    assert flight.fly(seconds(4, 12), told=told, blind=True) is None
    assert np.hypot(*flight.error_m) < 5  # a straight line would be 70 m off
    assert flight.sigmas_off < 2


def test_an_autopilot_that_drifts_as_it_says_it_may_does_not_make_the_coast_overconfident():
    flight = Flight(CIRCUIT)

    def told(time_s):
        drift_m_s = np.array([8 + 0.4 * max(0, time_s - 4), 0, 0])
        velocity = tuple(flight.velocity_m_s(time_s) + drift_m_s)
        return {"velocity_enu_m_s": velocity, "velocity_sigma_m_s": 3.0}

    flight.fly(seconds(0, 4), told=told)
    flight.fly(seconds(4, 10), told=told, blind=True)
    assert flight.sigmas_off < 2


def test_flow_that_no_vehicle_could_have_flown_is_not_believed():
    flight = Flight(CIRCUIT)
    flight.fly(seconds(0, 3))
    moment = flight.moment(3.0)
    cloud = replace(moment.flow, rays=moment.flow.rays + np.array([0.1, 0, 0]))
    flight.track = flight.track.advanced(replace(moment, flow=cloud))
    assert not flight.track.carried
    assert np.hypot(*flight.error_m) < 2


class Vote:
    """Tracks through a flight, a frame at a time."""

    def __init__(self):
        self.flight, self.tracks, self._time_s = Flight(CIRCUIT), Tracks(), 0.0

    def __call__(self, frames=1, off_m=(0, 0), *, unaided=True, blind=False, matched=True):
        for _ in range(frames):
            self._time_s += 0.2
            moment = self.flight.moment(self._time_s, blind=blind)
            self.tracks = self.tracks.advanced(moment)
            if matched and not blind:
                sighting = self.flight.sighting(moment, off_m)
                self.tracks = self.tracks.fixed(sighting, moment, unaided=unaided)
        return self.tracks

    def hint(self, frames, off_m=(0, 0)):
        """A weak match on every fifth frame. Returns how many frames showed no track."""
        hidden = 0
        for index in range(frames):
            self._time_s += 0.2
            moment = self.flight.moment(self._time_s)
            self.tracks = self.tracks.advanced(moment)
            if index % 5 == 0 and not self.tracks.shown:
                self.tracks = self.tracks.hinted(self.flight.sighting(moment, off_m), moment)
            hidden += self.tracks.shown is None
        return hidden


def view_frames():
    """How many frames it takes the circuit to cross one view."""
    return 5 * CIRCUIT.height_m / CIRCUIT.speed_m_s


def test_weak_matches_that_agree_show_a_track_only_once_the_ground_is_new():
    vote = Vote()
    assert view_frames() < vote.hint(round(2 * view_frames())) < 1.5 * view_frames()
    assert not vote.tracks.trusted
    vote.flight.track = vote.tracks.shown
    assert np.hypot(*vote.flight.error_m) < 3


def test_weak_matches_of_one_look_alike_after_another_show_nothing():
    vote = Vote()
    for off_m in ((0, 0), (60, 0), (0, 90)):
        vote.hint(round(0.8 * view_frames()), off_m)
    assert not vote.tracks.shown
    assert len(vote.tracks.hunches) == 2


def test_weak_matches_are_forgotten_when_odometry_breaks():
    vote = Vote()
    vote.hint(10)
    assert vote.tracks.hunches
    vote(2, blind=True)
    vote.flight.forget_key()
    assert not vote(matched=False).hunches


def test_a_first_fix_is_shown_at_once_and_trusted_on_the_third():
    vote = Vote()
    assert vote().shown
    assert not vote().trusted
    assert vote().trusted
    assert vote.tracks.resets == 1


def test_matches_that_the_track_itself_led_to_confirm_it_only_over_new_ground():
    vote = Vote()
    vote()
    assert not vote(30, unaided=False).trusted
    assert vote(60, unaided=False).trusted


def test_one_stray_fix_disputes_the_track_but_never_moves_it():
    vote = Vote()
    vote(5)
    assert vote(off_m=(60, 0)).disputed
    vote.flight.track = vote().trusted
    assert not vote.tracks.candidate
    assert vote.tracks.resets == 1
    assert np.hypot(*vote.flight.error_m) < 2


def test_a_wrong_lock_gives_way_and_counts_as_a_reset():
    vote = Vote()
    vote(5, off_m=(60, 0))
    assert vote(2).disputed
    vote.flight.track = vote().trusted
    assert vote.tracks.resets == 2
    assert np.hypot(*vote.flight.error_m) < 2.5


def test_the_first_fix_after_a_gap_waits_while_the_trusted_track_coasts_on():
    vote = Vote()
    fixed_s = vote(5).trusted.fixed_s
    vote(10, blind=True)
    assert vote(2, unaided=False).trusted.fixed_s == fixed_s
    assert not vote.tracks.disputed
    assert vote(unaided=False).trusted.fixed_s > fixed_s
    assert vote.tracks.resets == 1


def test_a_fix_after_a_gap_that_moves_the_pose_far_is_a_jump():
    vote = Vote()
    vote(5)
    vote(20, blind=True)
    assert vote(5, off_m=(35, 0), unaided=False).disputed
    assert vote(3, off_m=(35, 0)).resets == 2


def test_a_track_that_the_map_has_disproved_does_not_come_back_in_cloud():
    vote = Vote()
    vote(5)
    vote(blind=True)
    vote.flight.forget_key()
    vote(off_m=(500, 0))
    tracks = vote(6, blind=True)
    assert tracks.shown is tracks.trusted
    assert tracks.trusted.suspect


def test_a_stray_fix_that_never_matches_again_is_dropped():
    vote = Vote()
    vote(5)
    vote(off_m=(300, 0))
    tracks = vote(20, matched=False)
    assert tracks.candidate is None
    assert not tracks.trusted.suspect


def test_fixes_that_come_slowly_need_no_confirming():
    vote = Vote()
    vote(5)
    vote(7, matched=False)
    assert vote(unaided=False).settled
