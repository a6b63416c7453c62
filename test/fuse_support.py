"""Flights with no pictures: flow and matches are worked out from the true poses, with noise."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from uav_vloc.fuse.by_map import Sighting
from uav_vloc.fuse.moment import Moment
from uav_vloc.fuse.odometry import Flow
from uav_vloc.fuse.track import Track
from uav_vloc.geometry import frames
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.prior import make_prior
from uav_vloc.localize.solve import Matches, solve
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.settings import Settings
from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.render import CAMERA

SETTINGS = Settings()
RAYS = CAMERA.unproject(np.mgrid[60:960:140, 60:720:150].reshape(2, -1).T.astype(float))
BLANK = np.zeros((720, 960, 3), np.uint8)


@dataclass
class Flight:
    circuit: Circuit
    slope: tuple[float, float] = (0.0, 0.0)  # of the ground, which is at 0 under the origin
    map_error_m: tuple[float, float] = (0.0, 0.0)
    terrain: object = None
    seed: int = 0

    def __post_init__(self):
        self.rng, self._key, self.track = np.random.default_rng(self.seed), None, None

    def forget_key(self):
        self._key = None

    def pose(self, time_s):
        turned = frames.enu_from_optical(
            self.circuit.attitude_deg(time_s), frames.frd_from_optical(0)
        )
        return Pose(CAMERA, self.circuit.position_m(time_s), turned)

    def ground_m(self, pose):
        normal = np.array([-self.slope[0], -self.slope[1], 1])
        heading = RAYS @ pose.grid_from_optical.T
        return pose.position_m - heading * (pose.position_m @ normal / (heading @ normal))[:, None]

    def moment(self, time_s, *, blind=False, **told):
        pose = self.pose(time_s)
        roll_deg, pitch_deg, yaw_deg = self.circuit.attitude_deg(time_s)
        height_m = pose.position_m[2] - pose.position_m[:2] @ self.slope
        noisy_deg = self.rng.normal((roll_deg, pitch_deg), 0.5)
        telemetry = replace(Telemetry(*noisy_deg, yaw_deg + 3, 0, 1.04 * height_m), **told)
        flow = None
        if self._key and not blind:
            rays = pose.to_rays(self.ground_m(self._key))
            rays /= rays[:, 2:]
            rays[:, :2] += self.rng.normal(0, 3e-4, (len(rays), 2))
            flow = Flow(RAYS, rays, 5e-4, 0.2)
        if not blind:
            self._key = pose
        prior = make_prior(Frame(BLANK, time_s, CAMERA, telemetry), SETTINGS, self.terrain)
        return Moment(time_s, prior, telemetry, flow, not blind, not blind, SETTINGS, self.terrain)

    def sighting(self, moment, off_m=(0.0, 0.0)):
        pose = self.pose(moment.time_s)
        points_m = self.ground_m(pose)
        points_m[:, :2] += np.add(self.map_error_m, off_m)
        points_m[:, 2] = moment.terrain_m(points_m[:, :2])
        matches = Matches(RAYS, points_m, np.broadcast_to(np.eye(2) / 1.2, (len(RAYS), 2, 2)))
        solution = solve(matches, pose, pose, moment.prior, 0.2)
        aligned = SimpleNamespace(solution=solution, overlay=SimpleNamespace(matches=matches))
        return Sighting(SimpleNamespace(aligned=aligned, registration_m=1.0))

    def fly(self, times_s, *, matched=True, told=lambda time_s: {}, blind=False):
        for time_s in times_s:
            moment = self.moment(float(time_s), blind=blind, **told(time_s))
            if self.track is None:
                self.track = Track.begun(self.sighting(moment), moment)
                continue
            self.track = self.track.advanced(moment)
            if self.track is None:
                return time_s
            if matched and not blind:
                self.track = self.track.fixed(self.sighting(moment))
        return None

    @property
    def error_m(self):
        belief = self.track.belief
        return belief.pose.position_m[:2] - self.circuit.position_m(belief.time_s)[:2]

    @property
    def sigmas_off(self):
        covariance = self.track.belief.covariance[:2, :2]
        return np.sqrt(self.error_m @ np.linalg.solve(covariance, self.error_m))

    def velocity_m_s(self, time_s):
        return (self.circuit.position_m(time_s + 1e-3) - self.circuit.position_m(time_s)) / 1e-3
