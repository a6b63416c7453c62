"""When a video was taken, in its log's time: the camera's turning, as each of them saw it."""

import logging
import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve, find_peaks
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.matching.flow import corners, fit_homography, follow, small_grey
from uav_vloc.recordings.logs.logged import Logged, Turns
from uav_vloc.recordings.video import Video
from uav_vloc.settings import Settings

_STEP_S = 0.04
_BAND_S = (0.1, 0.8)  # Gaussian widths. Faster is vibration; slower, flight looks like turning
_STILL_RAD_S = 0.01
_LONGEST_GAP_S = 1.1
_FIRST_TRY_S = 40.0  # of video; each further try reads twice as much
_LEAST_SHARED_S = 6.0  # of turning
_LEAST_FIT, _LEAST_LEAD = 0.75, 1.5
_GUESSED_FOCAL_WIDTHS = 0.8
_ADVICE = "give the log's time at the first frame with --log-offset"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Turning:
    """Rates about three axes, every _STEP_S from time 0. They are zero where unknown."""

    rates: NDArray  # (N, 3) rad/s
    known: NDArray  # (N,)

    @classmethod
    def of(cls, times_s: NDArray, steps_rad: NDArray) -> "Turning":
        """From rotation vectors between each time and the next; NaN where one is unknown."""
        good = np.isfinite(steps_rad).all(1) & (np.diff(times_s) < _LONGEST_GAP_S)
        sums = np.cumsum(np.column_stack([np.where(good[:, None], steps_rad, 0), ~good]), 0)
        edges_s = np.arange(0, times_s[-1], _STEP_S)
        *rates, lost = (np.diff(np.interp(edges_s, times_s, [0, *each])) for each in sums.T)
        known = ((lost == 0) & (edges_s[:-1] >= times_s[0]))[:, None].astype(float)
        fast, slow = (
            _smoothed(np.transpose(rates) * known, width_s) / (_smoothed(known, width_s) + 1e-9)
            for width_s in _BAND_S
        )
        return cls((fast - slow) * known / _STEP_S, known[:, 0])

    @property
    def levelled(self) -> NDArray:
        """Of about unit size wherever it moves, so that one sharp turn does not decide."""
        power = _smoothed((self.rates**2).sum(1, keepdims=True), 1.0)
        return self.rates / np.sqrt(power + _STILL_RAD_S**2)


def find_offset_s(clip: Video, camera: Camera | None, logged: Logged, settings: Settings) -> float:
    """The log's time at the first frame. It reads only as much of the video as that takes."""
    mounting = frames.frd_from_optical(
        settings.tilt_deg, settings.mount_yaw_deg, settings.mount_roll_deg
    )
    if logged.gimbal:
        mounting = frames.GIMBAL_FROM_OPTICAL
    told = logged_turning(logged.gimbal or logged.body)
    pictures = tqdm(clip, "aligning the log", clip.count, False, disable=None)
    doubt = InputError(f"the video is too short to align with it; {_ADVICE}")
    for seen in seen_turning(pictures, camera):
        try:
            offset_s = match_turning(seen, told)
        except InputError as error:
            doubt = error
        else:
            check_mounting(seen, told, offset_s, mounting)
            return offset_s
    raise doubt


def logged_turning(turns: Turns) -> Turning:
    if len(turns) < 2 or turns.times_s[-1] < 1:
        raise InputError(f"is too short to align with the video; {_ADVICE}")
    rotations = Rotation.from_quat(turns.values)
    return Turning.of(turns.times_s, (rotations[:-1].inv() * rotations[1:]).as_rotvec())


def match_turning(seen: Turning, told: Turning) -> float:
    """The offset at which they agree, however the camera is mounted, if no other comes near."""
    video, log = seen.levelled, told.levelled
    for name, each in (("video", video), ("log", log)):
        if (each**2).sum() * _STEP_S < _LEAST_SHARED_S:
            raise InputError(f"the {name} shows too little turning to align the two; {_ADVICE}")
    fits, scores = _agreement(video, seen.known, log, told.known)
    # Played backwards, the video shows how well such motion agrees by chance.
    _, by_chance = _agreement(video[::-1], seen.known[::-1], log, told.known)
    best = int(scores.argmax())
    if fits[best] < _LEAST_FIT:
        raise InputError(
            "its turning is nowhere the video's: it is another flight's, they share too little "
            f"motion, or the camera is stabilised and the log does not say how; else {_ADVICE}"
        )
    rivals = scores[np.setdiff1d(find_peaks(scores)[0], [best])]
    if scores[best] < _LEAST_LEAD * max(rivals.max(initial=0), by_chance.max()):
        raise InputError(f"its turning fits the video's at more than one time; {_ADVICE}")
    before, peak, after = np.pad(fits, 1)[best : best + 3]
    between = np.clip((before - after) / min(before - 2 * peak + after, -1e-12) / 2, -1, 1)
    return float(best + between - (len(video) - 1)) * _STEP_S


def _agreement(
    video: NDArray, video_known: NDArray, log: NDArray, log_known: NDArray
) -> tuple[NDArray, NDArray]:
    """At each offset, the correlation under the best rotation, and its weight as evidence."""

    def slid(of_log: NDArray, of_video: NDArray) -> NDArray:
        return fftconvolve(of_log, of_video[::-1], axes=0)

    products = slid(log[:, :, None], video[:, None, :])
    singular = np.linalg.svd(products, compute_uv=False)
    singular[:, 2] *= np.sign(np.linalg.det(products))
    powers = np.maximum(
        [slid(log_known, (video**2).sum(1)), slid((log**2).sum(1), video_known)], 1e-6
    )
    shared_s = powers.min(0) * _STEP_S
    fits = singular.sum(1) / np.sqrt(powers.prod(0)) * (shared_s > _LEAST_SHARED_S / 2)
    scores = np.arctanh(0.99 * fits.clip(0, 1)) * np.sqrt(shared_s)
    return fits * (shared_s > _LEAST_SHARED_S), scores


def check_mounting(seen: Turning, told: Turning, offset_s: float, mounting: NDArray) -> None:
    """A log that is in step with the video may still not say where the camera looks."""
    index = np.arange(len(seen.known)) + round(offset_s / _STEP_S)
    within = (index >= 0) & (index < len(told.known))
    both = (seen.known[within] * told.known[index[within]])[:, None]
    video, log = seen.rates[within] * both, told.rates[index[within]] * both
    turn = Rotation.align_vectors(log, video)[0].as_matrix()
    swaying = math.sqrt((log @ turn)[:, :2].var(0).sum())
    if swaying > 2 * _STILL_RAD_S and math.sqrt(video[:, :2].var(0).sum()) < swaying / 4:
        raise InputError(
            "the vehicle sways and the video does not: the camera is stabilised, and the log does "
            "not say where it looks; name the video alone, without the log"
        )
    if (log * (video @ mounting.T)).sum() < 0.9 * (log * (video @ turn.T)).sum():
        _log.warning(
            "the camera is not mounted as assumed: its motion suggests tilt_deg=%.0f, "
            "mount_yaw_deg=%.0f, mount_roll_deg=%.0f",
            *frames.mounting_deg(turn),
        )


def seen_turning(
    pictures: Iterable[tuple[NDArray | None, float]], camera: Camera | None
) -> Iterator[Turning]:
    """Ever more of the video."""
    focal_widths = camera.fx_px / camera.width_px if camera else _GUESSED_FOCAL_WIDTHS
    times_s, steps_rad, last, due_s = array("d"), array("d"), None, _FIRST_TRY_S

    def so_far() -> Turning:
        return Turning.of(np.array(times_s), np.array(steps_rad).reshape(-1, 3))

    for bgr, time_s in pictures:
        if bgr is None or (times_s and time_s - times_s[-1] < 0.75 * _STEP_S):
            continue
        grey = small_grey(bgr)
        if last is not None:
            steps_rad.extend(_step_rad(last, grey, focal_widths))
        last = grey
        times_s.append(time_s)
        if time_s > due_s and len(times_s) > 1:
            due_s = 2 * time_s
            yield so_far()
    if len(times_s) > 1 and times_s[-1] > 1:
        yield so_far()


def _step_rad(first: NDArray, second: NDArray, focal_widths: float) -> tuple[float, float, float]:
    """The camera's turn about its optical axes, were all the motion at the centre a turn."""
    first_xy = corners(first)
    fit = fit_homography(first_xy, follow(first, first_xy, second, np.eye(3)), 1.5)
    if fit is None:
        return math.nan, math.nan, math.nan
    height, width = first.shape
    focal_px = focal_widths * width
    to_px = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])
    moved = np.linalg.solve(to_px, fit[0] @ to_px)
    moved /= moved[2, 2]
    spin_rad = math.atan2(moved[0, 1] - moved[1, 0], moved[0, 0] + moved[1, 1])
    return moved[1, 2], -moved[0, 2], spin_rad


def _smoothed(rows: NDArray, width_s: float) -> NDArray:
    return gaussian_filter1d(rows, width_s / _STEP_S, axis=0, mode="constant")
