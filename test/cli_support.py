"""Runs the command as a user does, and reads what it leaves."""

import csv
import subprocess
import sys

import numpy as np

from uav_vloc.geometry.geodesy import offset_east_north_m


def run(*arguments, python=()):
    command = [sys.executable, *python, "-m", "uav_vloc", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def errors_m(track, truth, lat="lat_deg", lon="lon_deg", states=("fix",)):
    """Infinite where there is no fix."""
    return np.array(
        [
            np.hypot(
                *offset_east_north_m(
                    (float(true[lat]), float(true[lon])),
                    (float(row["lat_deg"]), float(row["lon_deg"])),
                )
            )
            if row["status"] in states
            else np.inf
            for row, true in zip(track, truth, strict=True)
        ]
    )
