"""Surveys part of a folder of photos, and locates the rest on that map with no prior.

    python benchmarks/survey_relocate.py PHOTOS OUT [--every 3] [--first 1]

A photo counts as covered if the map holds the ground under its recorded position.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import rasterio
from rasterio.warp import transform

from uav_vloc.cli.main import cli
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.exif import read_photo_tags
from uav_vloc.recordings.photos import list_photos


def call(*arguments: object) -> None:
    cli.main(list(map(str, arguments)), standalone_mode=False)


def linked(photos: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for old in filter(Path.is_symlink, folder.iterdir()):
        old.unlink()
    for photo in photos:
        (folder / photo.name).symlink_to(photo.resolve())
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--every", type=int, default=3, help="hold out one photo in this many")
    parser.add_argument("--first", type=int, default=1, help="starting with this one, from 0")
    given = parser.parse_args()
    photos, out = list_photos(given.photos), given.out
    held = photos[given.first :: given.every]
    ortho, built, track = out / "ortho.tif", out / "site.map", out / "track.csv"
    call("survey", linked([p for p in photos if p not in held], out / "surveyed"), "--out", out)
    call("map", "build", ortho, "--dem", out / "heights.tif", "--out", built)
    call("locate", linked(held, out / "held"), "--map", built, "--out", track, "--independent")

    covered, fixed, distances_m = 0, 0, []
    with rasterio.open(ortho) as raster, track.open() as rows:
        for photo, row in zip(held, csv.DictReader(rows), strict=True):
            recorded = read_photo_tags(photo).lat_lon_deg
            (x,), (y,) = transform("EPSG:4326", raster.crs, [recorded[1]], [recorded[0]])
            on_map = next(raster.sample([(x, y)])).any()
            covered += on_map
            outcome = row["reason"]
            if row["status"] == "fix":
                found = float(row["lat_deg"]), float(row["lon_deg"])
                distances_m.append(np.hypot(*offset_east_north_m(recorded, found)))
                fixed += on_map
                outcome = f"{distances_m[-1]:.1f} m"
            print(photo.name, "covered" if on_map else "off the map", outcome)
    print(f"{len(held)} held out, {covered} covered, {fixed} of those fixed")
    if distances_m:
        print(f"from GNSS: median {np.median(distances_m):.1f} m, most {max(distances_m):.1f} m")


if __name__ == "__main__":
    main()
