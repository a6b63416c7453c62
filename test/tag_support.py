"""Photos tagged as a drone tags them."""

import io

from PIL import Image
from PIL.ExifTags import GPS, IFD


def dji(**values):
    attributes = " ".join(f'd:{name}="{value}"' for name, value in values.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><Description '
        f'xmlns:d="http://www.dji.com/drone-dji/1.0/" {attributes}/></x:xmpmeta>'
    ).encode()


def jpeg(bgr, exif=(), xmp=b"", place=None):
    tags, file = Image.Exif(), io.BytesIO()
    if exif:
        tags[IFD.Exif] = dict(exif)
    if place:
        lat, lon = ((abs(v) // 1, abs(v) * 60 // 1 % 60, abs(v) * 60 % 1 * 60) for v in place)
        tags[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[place[0] < 0],
            GPS.GPSLatitude: lat,
            GPS.GPSLongitudeRef: "EW"[place[1] < 0],
            GPS.GPSLongitude: lon,
        }
    Image.fromarray(bgr[..., ::-1]).save(file, "JPEG", quality=90, exif=tags, xmp=xmp)
    return file.getvalue()
