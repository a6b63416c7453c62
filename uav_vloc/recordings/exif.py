"""What a photo's EXIF and XMP say of where, when and how it was taken. Any of it may be wrong."""

import math
import warnings
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import GIMBAL_FROM_OPTICAL, frd_from_optical, ned_from_frd
from uav_vloc.recordings.lens import Size, focal_from_35mm_px, stated_camera
from uav_vloc.recordings.readings import is_place

Angles = tuple[float, float, float]  # roll, pitch and yaw against north and the horizon
_Tags = dict[Any, Any]

_NAMESPACES = {
    "http://www.dji.com/drone-dji/1.0/": "dji",
    "http://ns.sensefly.com/sensefly/1.0/": "sensefly",
    "http://ns.sensefly.com/Camera/1.0/": "camera",
    "http://pix4d.com/camera/1.0/": "camera",
    "http://pix4d.com/camera/1.0": "camera",
}
_GIMBAL = ("dji:GimbalRollDegree", "dji:GimbalPitchDegree", "dji:GimbalYawDegree")
_BODIES = (
    ("dji:FlightRollDegree", "dji:FlightPitchDegree", "dji:FlightYawDegree"),
    ("sensefly:RollAngle", "sensefly:PitchAngle", "sensefly:Heading"),
    ("camera:Roll", "camera:Pitch", "camera:Yaw"),
)
_MM_PER_UNIT = {2.0: 25.4, 3.0: 10.0, 4.0: 1.0, 5.0: 0.001}


@dataclass(frozen=True)
class PhotoTags:
    """None where a photo does not say. All of it describes the pixels as they are stored."""

    size_px: Size | None = None  # None if the file cannot be read
    camera_name: str = ""  # make and model
    time: datetime | None = None  # on the camera's clock, whose zone is unknown
    lat_lon_deg: tuple[float, float] | None = None
    altitude_m: float | None = None  # above sea level or the ellipsoid, and often tens of m off
    height_takeoff_m: float | None = None
    gimbal_deg: Angles | None = None  # pitch -90 looks straight down
    body_deg: Angles | None = None
    fixed_down: bool = False  # the camera is fixed to the body, the image's top toward the nose
    camera: Camera | None = None
    lens_source: str = ""  # the tag that `camera` comes from. Only DewarpData holds distortion
    orientation: int | None = None  # EXIF's code for how a viewer turns the picture

    @property
    def ned_from_optical(self) -> NDArray | None:
        if self.gimbal_deg:
            return ned_from_frd(*self.gimbal_deg) @ GIMBAL_FROM_OPTICAL
        if self.body_deg and self.fixed_down:
            return ned_from_frd(*self.body_deg) @ frd_from_optical(0.0)
        return None


def read_photo_tags(path: Path) -> PhotoTags:
    """Decodes no pixels, and never raises: what is damaged counts as absent."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path) as image:
                size_px, packet = image.size, image.info.get("xmp")
                top = Image.Image.getexif(image)  # a PNG's own method decodes it
                tags: _Tags = {**top, **top.get_ifd(IFD.Exif)}
                gps = dict(top.get_ifd(IFD.GPSInfo))
    except Exception:  # Pillow's parsers raise whatever a damaged file leads them to
        return PhotoTags()
    tags |= _xmp(packet)
    camera, lens_source = _camera(tags, size_px)
    make, model = (str(tags.get(tag, "")).strip("\0 ") for tag in (Base.Make, Base.Model))
    bodies = [_angles(tags, names) for names in _BODIES]
    gimbal_deg = _angles(tags, _GIMBAL)
    orientation = tags.get(Base.Orientation)
    return PhotoTags(
        size_px=size_px,
        camera_name=model if model.startswith(make) else f"{make} {model}".strip(),
        time=_time(tags),
        lat_lon_deg=_lat_lon_deg(gps, tags),
        altitude_m=_altitude_m(gps, tags),
        height_takeoff_m=_number(tags, "dji:RelativeAltitude", "sensefly:Height"),
        gimbal_deg=gimbal_deg if gimbal_deg and any(gimbal_deg) else None,  # some write zeros
        body_deg=next(filter(None, bodies), None),
        fixed_down=bodies[0] is None and gimbal_deg is None and any(bodies),
        camera=camera,
        lens_source=lens_source,
        orientation=orientation if orientation in range(1, 9) else None,
    )


def _place_deg(lat_deg: float | None, lon_deg: float | None) -> tuple[float, float] | None:
    if lat_deg is None or lon_deg is None or not is_place(lat_deg, lon_deg):
        return None
    return lat_deg, lon_deg


def _xmp(packet: bytes | str | None) -> _Tags:
    """The makers' values, whether attributes or elements, by names such as "dji:DewarpFlag"."""
    try:
        packet = packet.encode() if isinstance(packet, str) else bytes(packet or b"")
        root = ElementTree.fromstring(packet.strip(b"\0 \r\n"))
    except (ElementTree.ParseError, ValueError, LookupError, TypeError):
        return {}
    values = {}
    for element in root.iter():
        for name, value in ((element.tag, element.text), *element.attrib.items()):
            namespace, _, local = name.lstrip("{").partition("}")
            if namespace in _NAMESPACES:
                values[f"{_NAMESPACES[namespace]}:{local}"] = value
    return values


def _float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ArithmeticError):
        return math.nan


def _number(tags: _Tags, *names: object) -> float | None:
    """The first of these tags that holds one."""
    return next((value for name in names if abs(value := _float(tags.get(name))) < 1e7), None)


def _angles(tags: _Tags, names: tuple[str, str, str]) -> Angles | None:
    roll_deg, pitch_deg, yaw_deg = angles = [_float(tags.get(name)) for name in names]
    return (roll_deg, pitch_deg, yaw_deg) if all(abs(each) <= 360 for each in angles) else None


def _time(tags: _Tags) -> datetime | None:
    try:
        time = datetime.strptime(str(tags.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    fraction = _float("0." + str(tags.get(Base.SubsecTimeOriginal, "")).strip("\0 "))
    return time + timedelta(seconds=fraction if 0 < fraction < 0.9999 else 0)


def _lat_lon_deg(gps: _Tags, tags: _Tags) -> tuple[float, float] | None:
    return _place_deg(
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), {"N": 1, "S": -1}),
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), {"E": 1, "W": -1}),
    ) or _place_deg(
        _number(tags, "dji:GpsLatitude", "sensefly:Latitude"),
        _number(tags, "dji:GpsLongitude", "dji:GpsLongtitude", "sensefly:Longitude"),
    )


def _degrees(parts: Any, letter: Any, signs: dict[str, int]) -> float | None:
    sign = signs.get(str(letter).strip("\0 ").upper())
    if sign is None or not isinstance(parts, tuple) or len(parts) != 3:
        return None
    return sign * sum(_float(part) / 60**power for power, part in enumerate(parts))


def _altitude_m(gps: _Tags, tags: _Tags) -> float | None:
    altitude_m = _number(gps, GPS.GPSAltitude)
    if altitude_m is None:
        return _number(tags, "dji:AbsoluteAltitude", "sensefly:AltitudeWGS84")
    return -altitude_m if gps.get(GPS.GPSAltitudeRef) in (1, b"\1") else altitude_m


def _camera(tags: _Tags, size_px: Size) -> tuple[Camera | None, str]:
    if (_number(tags, Base.DigitalZoomRatio) or 1) > 1.01:
        return None, ""  # makers differ on whether their focal lengths include it
    # An editor that shrinks a photo may leave any tag that counts pixels as it was.
    tagged_px = max(_number(tags, tag) or 0 for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    shrunk = max(size_px) / tagged_px if tagged_px else 1.0
    film_px = focal_from_35mm_px(size_px, _number(tags, Base.FocalLengthIn35mmFilm) or 0)
    factory, source = _factory_camera(tags, size_px, shrunk)
    if factory and (not film_px or 0.85 < factory.fx_px / film_px < 1.15):
        return factory, source
    if camera := stated_camera(size_px, (film_px, film_px)):
        return camera, "FocalLengthIn35mmFilm"
    unit_mm = _MM_PER_UNIT.get(_number(tags, Base.FocalPlaneResolutionUnit) or 2.0, math.nan)
    plane_px = _float(tags.get(Base.FocalLength)) * _float(tags.get(Base.FocalPlaneXResolution))
    camera = stated_camera(size_px, (plane_px / unit_mm * shrunk,) * 2)
    return camera, "FocalPlaneXResolution" if camera else ""


def _factory_camera(tags: _Tags, size_px: Size, shrunk: float) -> tuple[Camera | None, str]:
    """DJI's calibration counts the whole sensor's pixels, half of which lie before its centre."""
    half_x, half_y = (_number(tags, f"dji:CalibratedOpticalCenter{axis}") for axis in "XY")
    if half_x and half_y:
        shrunk = max(size_px[0] / half_x, size_px[1] / half_y) / 2
    values = [_float(each) for each in str(tags.get("dji:DewarpData")).split(";")[-1].split(",")]
    if len(values) == 9 and _number(tags, "dji:DewarpFlag") != 1:  # 1: it is already undistorted
        fx, fy, cx, cy = (value * shrunk for value in values[:4])
        return stated_camera(size_px, (fx, fy), (cx, cy), values[4:], focal_sigma=0), "DewarpData"
    focal_px = _float(tags.get("dji:CalibratedFocalLength")) * shrunk
    return stated_camera(size_px, (focal_px, focal_px)), "CalibratedFocalLength"
