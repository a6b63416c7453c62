"""The flight folder's file names, and writing one."""

import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import cv2

from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.calibration import write_camera
from uav_vloc.recordings.table import writing_table
from uav_vloc.recordings.telemetry import HEIGHT_COLUMNS

FRAMES, CAMERA, TELEMETRY, TRUTH = "frames", "camera.yaml", "telemetry.csv", "truth.csv"
_PARTS = (FRAMES, CAMERA, TELEMETRY, TRUTH)
MARK = ".generated"  # tells a flight that may be replaced from one that was flown
_ANGLES = ("roll_deg", "pitch_deg", "yaw_deg", "tilt_deg")


def write_flight(folder: Path, frames: Iterable[tuple[Frame, tuple[float, float]]]) -> None:
    """Writes frames of one camera, each with its true latitude and longitude.

    It replaces a flight that it wrote before, and leaves the folder's other files alone.
    """
    if not (folder / MARK).exists() and any((folder / name).exists() for name in _PARTS):
        raise InputError(f"{folder}: already holds a flight; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        draft = Path(temporary)
        _write_parts(draft, frames)
        (folder / MARK).touch()
        for name in _PARTS:
            if (folder / name).exists():
                (folder / name).rename(draft / f"old.{name}")
            if (draft / name).exists():
                (draft / name).rename(folder / name)


def _write_parts(folder: Path, frames: Iterable[tuple[Frame, tuple[float, float]]]) -> None:
    (folder / FRAMES).mkdir()
    rows = []
    with writing_table(folder / TRUTH, ("time_s", "lat_deg", "lon_deg")) as write_truth:
        for index, (frame, (lat_deg, lon_deg)) in enumerate(frames):
            if frame.bgr is None:
                raise ValueError(f"frame {index} has no pixels")
            _, jpeg = cv2.imencode(".jpg", frame.bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
            (folder / FRAMES / f"{index:06d}.jpg").write_bytes(jpeg.tobytes())
            if index == 0 and frame.camera:
                write_camera(folder / CAMERA, frame.camera)
            write_truth({"time_s": frame.time_s, "lat_deg": lat_deg, "lon_deg": lon_deg})
            values = asdict(frame.telemetry)
            rows.append(
                {
                    "time_s": "nan" if frame.time_s is None else frame.time_s,  # never all empty
                    HEIGHT_COLUMNS[frame.telemetry.height_datum]: frame.telemetry.height_m,
                    **{name: values[name] for name in _ANGLES},
                }
            )
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with writing_table(folder / TELEMETRY, columns) as write_telemetry:
        for row in rows:
            write_telemetry(row)
