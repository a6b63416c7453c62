"""Photos of a made-up level ground, with positions in their EXIF."""

from functools import cache

import cv2
import numpy as np
import rasterio
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from pyproj import Transformer

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.geometry.pose import Pose
from uav_vloc.sim.render import Ground
from uav_vloc.sim.world import draw_world

CAMERA = Camera(400, 300, 323.6, 323.6, 199.5, 149.5)  # 28 mm on film
GROUND_AMSL_M, HEIGHT_M = 420.0, 80.0


@cache
def level_ground():
    """At the edge of a southern UTM zone, whose grid is 2 degrees off north."""
    rng = np.random.default_rng(0)
    grain = cv2.GaussianBlur(rng.normal(0, 90, (1000, 1000)).astype(np.float32), (0, 0), 1.8)
    bgr = (draw_world(1000, 1, 0) + grain[..., None]).clip(1, 254).astype(np.uint8)
    return Ground(LocalGrid(-44.0, 168.1), PixelGrid(-125.0, 125.0, 0.25), bgr)


def photograph(ground, path, east_north_m, attitude_deg, tagged=True, error_m=(0, 0, 0)):
    turned = frames.enu_from_optical(attitude_deg, frames.frd_from_optical(0))
    pose = Pose(CAMERA, np.array([*east_north_m, HEIGHT_M]), turned)
    bgr = ground.photograph(pose, np.random.default_rng(0))
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 28
    if tagged:
        lat_deg, lon_deg = ground.grid.to_lat_lon_deg(*np.add(east_north_m, error_m[:2]))
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "S",
            GPS.GPSLatitude: _sexagesimal(-lat_deg),
            GPS.GPSLongitudeRef: "E",
            GPS.GPSLongitude: _sexagesimal(lon_deg),
            GPS.GPSAltitude: GROUND_AMSL_M + HEIGHT_M + error_m[2],
        }
    Image.fromarray(bgr[..., ::-1]).save(path, exif=exif, quality=92)


def fly(ground, folder, strips_east_m=(-20, 20), **options):
    """Four photos a strip, north and back, with the vehicle rocking."""
    folder.mkdir()
    for strip, east_m in enumerate(strips_east_m):
        for step, north_m in enumerate((-30, -10, 10, 30)[:: (-1) ** strip]):
            attitude_deg = (4 * (-1) ** step, 3 * (-1) ** (step // 2), 180 * strip + 2 * step)
            path = folder / f"{4 * strip + step}.jpg"
            photograph(ground, path, (east_m, north_m), attitude_deg, **options)
    return folder


def ortho_shift_m(ground, ortho, east_m, north_m):
    """How far 32 m of the orthophoto round a point lie from the true ground, and how alike."""
    x, y = np.rint(ground.pixels.to_pixels((east_m, north_m))).astype(int)
    xy = np.dstack(np.meshgrid(np.arange(x - 64, x + 64), np.arange(y - 64, y + 64)))
    east, north = np.moveaxis(ground.pixels.to_east_north_m(xy), -1, 0)
    with rasterio.open(ortho) as file:
        to_file = Transformer.from_crs(ground.grid.proj, file.crs, always_xy=True)
        x_m, y_m = to_file.transform(east, north)
        from_corner_m = np.array([x_m - file.bounds.left, file.bounds.top - y_m])
        columns, rows = np.float32(from_corner_m / file.res[0] - 0.5)
        drawn = cv2.remap(np.dstack(file.read()[::-1]), columns, rows, cv2.INTER_LINEAR)
    around = ground.bgr[y - 104 : y + 104, x - 104 : x + 104]
    _, likeness, _, at = cv2.minMaxLoc(cv2.matchTemplate(around, drawn, cv2.TM_CCOEFF_NORMED))
    return np.hypot(*np.subtract(at, 40)) * ground.pixels.pixel_m, likeness


def _sexagesimal(degrees):
    minutes, seconds = divmod(degrees * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 4))
