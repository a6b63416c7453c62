"""A gusty flight as a video, and as the files that drones write beside one."""

import math
import struct
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as dialect
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.pose import Pose
from uav_vloc.recordings.results.clip import writing_video
from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.demo import demo_ground

CAMERA = Camera.pinhole(320, 240, 65)
BOOT_S = 500.0  # the autopilot's clock at the flight's time 0
ground = cache(demo_ground)


@dataclass(frozen=True)
class Gusty(Circuit):
    centre_m: tuple[float, float] = (0, 0)
    radii_m: tuple[float, float] = (150, 110)
    height_m: float = 110
    seed: int = 0
    gust_deg: float = 2.0

    @cached_property
    def _gusts_deg(self):
        noise = np.random.default_rng(self.seed).normal(size=(4000, 3))
        smooth = gaussian_filter1d(noise, 4, axis=0)
        return CubicSpline(np.arange(4000) / 10 - 100, self.gust_deg * smooth / smooth.std())

    def attitude_deg(self, time_s):
        return tuple(np.add((0, -3, super().attitude_deg(time_s)[2]), self._gusts_deg(time_s)))

    def lat_lon_deg(self, time_s):
        return ground(1).grid.to_lat_lon_deg(*self.position_m(time_s)[:2])

    def picture(self, time_s, mounting_deg=(0,), stabilised=False, camera=CAMERA):
        roll, pitch, yaw = self.attitude_deg(time_s)
        attitude = (0, 0, yaw) if stabilised else (roll, pitch, yaw)
        view = frames.enu_from_optical(attitude, frames.frd_from_optical(*mounting_deg))
        rng = np.random.default_rng(round(abs(time_s) * 1000))
        return ground(1).photograph(Pose(camera, self.position_m(time_s), view), rng)

    def film(self, path, duration_s, rate_hz, **options):
        with writing_video(path, (CAMERA.width_px, CAMERA.height_px), rate_hz) as write:
            for index in range(round(duration_s * rate_hz)):
                write(self.picture(index / rate_hz, **options))
        return path

    def samples(self, from_s, to_s, rate_hz):
        """Boot microseconds, attitude in degrees, height and place, a little noisy."""
        rng = np.random.default_rng(self.seed)
        for time_s in np.arange(from_s, to_s, 1 / rate_hz):
            attitude_deg = self.attitude_deg(time_s) + rng.normal(0, 0.05, 3)
            stamp_us = round((BOOT_S + time_s) * 1e6)
            yield stamp_us, attitude_deg, self.position_m(time_s)[2], self.lat_lon_deg(time_s)


def wxyz(angles_deg):
    return np.roll(Rotation.from_euler("ZYX", angles_deg[::-1], degrees=True).as_quat(), 1)


def ulog(samples, gimbal_deg=None):
    """It starts on the ground, 400 m above sea level. A gimbal's yaw is from the nose."""
    topics = [
        ("vehicle_attitude", "float[4] q;", "4f"),
        ("vehicle_air_data", "float baro_alt_meter;", "f"),
        ("vehicle_land_detected", "bool landed;", "?"),
        ("sensor_gps", "double latitude_deg;double longitude_deg;uint8_t fix_type;", "ddB"),
        ("gimbal_device_attitude_status", "float[4] q;uint16_t device_flags;", "4fH"),
    ]

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    def data(topic, *values):
        return message(b"D", struct.pack(f"<HQ{topics[topic][2]}", topic, *values))

    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message(b"F", f"{n}:uint64_t timestamp;{f}".encode()) for n, f, _ in topics]
    parts += [message(b"A", struct.pack("<BH", 0, i) + t[0].encode()) for i, t in enumerate(topics)]
    for index, (stamp_us, attitude_deg, height_m, place) in enumerate(samples):
        if index == 0:
            parts += [data(1, stamp_us - 9, 400), data(2, stamp_us - 9, 1), data(2, stamp_us, 0)]
        parts += [data(0, stamp_us, *wxyz(attitude_deg)), data(1, stamp_us, 400 + height_m)]
        parts.append(data(3, stamp_us, *place, 3))
        if gimbal_deg:
            parts.append(data(4, stamp_us, *wxyz(gimbal_deg), 32))
    return b"".join(parts)


def dataflash(samples, gimbal_deg=None):
    kinds = [
        ("ATT", "Qfff", "<Qfff", "TimeUS,Roll,Pitch,Yaw"),
        ("BARO", "QBf", "<QBf", "TimeUS,I,Alt"),
        ("GPS", "QBBIHLL", "<QBBIHii", "TimeUS,I,Status,GMS,GWk,Lat,Lng"),
        ("MNT", "QBfff", "<QBfff", "TimeUS,I,Roll,Pitch,YawB"),
    ]

    def describe(number, name, codes, layout, columns):
        texts = (text.encode() for text in (name, codes, columns))
        return b"\xa3\x95\x80" + struct.pack(
            "BB4s16s64s", number, 3 + struct.calcsize(layout), *texts
        )

    def data(kind, *values):
        return bytes([0xA3, 0x95, kind + 1]) + struct.pack(kinds[kind][2], *values)

    parts = [describe(128, "FMT", "BBnNZ", "BB4s16s64s", "Type,Length,Name,Format,Columns")]
    parts += [describe(index + 1, *kind) for index, kind in enumerate(kinds)]
    for stamp_us, attitude_deg, height_m, place in samples:
        parts += [data(0, stamp_us, *attitude_deg), data(1, stamp_us, 0, height_m)]
        parts.append(data(1, stamp_us + 1, 1, -50))  # a second, broken barometer
        parts.append(data(2, stamp_us, 0, 3, 1, 2400, *(round(each * 1e7) for each in place)))
        if gimbal_deg:
            parts.append(data(3, stamp_us, 0, *gimbal_deg))
    return b"".join(parts)


def tlog(samples, gimbal_deg=None, heard_us=1_800_000_000_000_000):
    """As a radio delivers it: each message up to 0.3 s late."""
    link, rng, parts = dialect.MAVLink(None, 1, 1), np.random.default_rng(0), []
    for stamp_us, attitude_deg, height_m, place in samples:
        ms, (lat, lon) = round(stamp_us / 1000), (round(each * 1e7) for each in place)
        messages = [
            link.attitude_encode(ms, *map(math.radians, attitude_deg), 0, 0, 0),
            link.global_position_int_encode(ms, 0, 0, 0, round(height_m * 1000), 0, 0, 0, 0),
            link.gps_raw_int_encode(stamp_us, 3, lat, lon, 0, 0, 0, 0, 0, 12),
        ]
        if gimbal_deg:
            status = link.gimbal_device_attitude_status_encode
            messages.append(status(0, 0, ms, 32, wxyz(gimbal_deg), 0, 0, 0, 0))
        for each in messages:
            late_us = int(rng.integers(300_000))
            parts.append(struct.pack(">Q", heard_us + stamp_us + late_us) + each.pack(link))
    return b"".join(parts)


WRITERS = {".ulg": ulog, ".bin": dataflash, ".tlog": tlog}


def subtitles(texts, period_s=1.0):
    def clock(index):
        ms = round(index * period_s * 1000)
        return f"00:{ms // 60000:02}:{ms // 1000 % 60:02},{ms % 1000:03}"

    return "".join(
        f"{index + 1}\n{clock(index)} --> {clock(index + 1)}\n{text}\n\n"
        for index, text in enumerate(texts)
    )


@st.composite
def damaged(draw, content):
    """With a few stretches overwritten, lost or added, and perhaps cut off."""
    content = bytearray(content)
    rng = draw(st.randoms(use_true_random=True))
    for _ in range(rng.randint(1, 6)):
        start, size = rng.randrange(len(content)), rng.choice([1, 1, 2, 8])
        junk = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size, b"9" * size])
        content[start : start + rng.choice([size, size, 0, 20])] = junk
    return bytes(content[: rng.choice([None, None, rng.randrange(len(content))])])
