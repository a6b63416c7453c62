"""A picture of an object and an image in, the object's box out."""

from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import PICTURES, AnyPath, check_target
from uav_vloc.maps.raster import pixel_lat_lon_deg
from uav_vloc.matching.finder import METHODS, Finder, draw_heat
from uav_vloc.recordings.pictures import read_picture
from uav_vloc.settings import Settings


def match(
    template: AnyPath,
    image: AnyPath,
    *,
    method: str = "sized",
    heatmap: AnyPath | None = None,
    settings: Settings | None = None,
) -> dict[str, float]:
    """Finds a picture of an object in an image. Returns what `uav-vloc match` prints."""
    template, image = Path(template), Path(image)
    if method.lower() not in METHODS:
        raise InputError(f"--method {method}: is not one of {', '.join(METHODS)}")
    if heatmap:
        check_target(Path(heatmap), PICTURES, (template, image))
    template_bgr, image_bgr = read_picture(template), read_picture(image)
    try:
        found = Finder(settings or Settings()).find(template_bgr, image_bgr, method.lower())
    except InputError as error:
        raise InputError(f"{template} in {image}: {error}") from error
    x, y, w, h = found.x, found.y, found.w, found.h
    result = {"x": x, "y": y, "w": w, "h": h, "score": float(f"{found.score:.4g}")}
    if place := pixel_lat_lon_deg(image, x + (w - 1) / 2, y + (h - 1) / 2):
        result |= {"lat_deg": round(place[0], 8), "lon_deg": round(place[1], 8)}
    if heatmap:
        from uav_vloc.report.picture import write_picture

        write_picture(Path(heatmap), draw_heat(image_bgr, found))
    return result
