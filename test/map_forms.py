"""One piece of ground, written by GDAL in every form that a user's map may have."""

from functools import cache

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.nets.extractor import Extractor

# Far from the zone's meridian, so that its grid north is 1.5 degrees off true north.
UTM = "EPSG:32611"
WEST_M, NORTH_M, PIXEL_M, SIDE_PX = 255_000.0, 3_800_000.0, 0.5, 320
TRANSFORM = Affine(PIXEL_M, 0, WEST_M, 0, -PIXEL_M, NORTH_M)
HOLE = np.s_[20:70, 230:300]


class PoolingRunner:
    """Stands in for the network where only the map around it is under test."""

    name = "pooling"

    def __init__(self, sign):
        self.sign, self.calls = sign, 0

    def __call__(self, images):
        self.calls += 1
        batch, channels, height, _ = images.shape
        return self.sign * images.reshape(batch, channels, height // 4, 4, -1, 4).mean((3, 5)) / 8


def pooling(sign=1):
    return Extractor(PoolingRunner(sign), f"pooling {sign}")


@cache
def ground(seed=0):
    """(3, H, W) RGB of roofs and soil, never pure black or white."""
    random = np.random.default_rng(seed)
    image = np.full((SIDE_PX, SIDE_PX, 3), 120, np.float32)
    for _ in range(700):
        box = (random.uniform(0, SIDE_PX, 2), random.uniform(3, 24, 2), random.uniform(0, 90))
        colour = random.uniform(50, 200) + random.uniform(-25, 25, 3)
        cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), colour.tolist())
    image = cv2.GaussianBlur(image + random.normal(0, 10, (SIDE_PX, SIDE_PX, 1)), (0, 0), 1)
    return np.clip(image, 10, 245).astype(np.uint8).transpose(2, 0, 1)


def grey(rgb):
    return np.tensordot([0.299, 0.587, 0.114], rgb, 1)


def write(path, bands, transform=TRANSFORM, crs=UTM, **options):
    count, height, width = bands.shape
    shape = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=transform, **shape, **options) as out:
        out.write(bands)
    return path


def ground_pixels(built, level=0):
    """x and y in `ground` of each of a level's pixels, by PROJ alone."""
    pixels, shape = built.levels[level].pixels, built.levels[level].bgra.shape
    east_m, north_m = np.meshgrid(
        pixels.west_m + (np.arange(shape[1]) + 0.5) * pixels.pixel_m,
        pixels.north_m - (np.arange(shape[0]) + 0.5) * pixels.pixel_m,
    )
    to_utm = pyproj.Transformer.from_crs(built.grid.proj, UTM, always_xy=True)
    return utm_to_pixels(*to_utm.transform(east_m, north_m))


def utm_to_pixels(x_m, y_m):
    return np.float32([(x_m - WEST_M) / PIXEL_M - 0.5, (NORTH_M - y_m) / PIXEL_M - 0.5])


def view_from(x_m, y_m, yaw_deg, height_m=60):
    """A level camera over a point in UTM, drawn with none of the package's geometry."""
    camera = Camera.pinhole(320, 240, 60)
    lon_deg, lat_deg = pyproj.Proj(UTM)(x_m, y_m, inverse=True)
    right, down = np.meshgrid(np.arange(320) - 159.5, np.arange(240) - 119.5)
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(
        np.full(right.shape, lon_deg),
        np.full(right.shape, lat_deg),
        yaw_deg + np.degrees(np.arctan2(right, -down)),
        np.hypot(right, down) * height_m / camera.fx_px,
    )
    xy = utm_to_pixels(*pyproj.Proj(UTM)(lon, lat))
    bgr = cv2.remap(cv2.merge(list(ground()[::-1])), *xy, cv2.INTER_CUBIC)
    return Frame(bgr, None, camera, Telemetry(0, 0, yaw_deg + 2, 0, height_m * 1.03))


def misplacement(built, level=0):
    """How far a level's imagery lies from the ground, in metres, and their correlation."""
    x, y = ground_pixels(built, level)
    bgra, pixel_m = built.levels[level].bgra, built.levels[level].pixels.pixel_m
    truth = grey(ground()).astype(np.float32)
    if pixel_m > 1.2 * PIXEL_M:
        truth = cv2.GaussianBlur(truth, (0, 0), 0.3 * pixel_m / PIXEL_M)

    def seen(dx, dy):
        return cv2.remap(truth, x + dx, y + dy, cv2.INTER_LANCZOS4)[used]

    used = (bgra[..., 3] > 0) & (np.minimum(x, y) > 8) & (np.maximum(x, y) < SIDE_PX - 9)
    slopes = [seen(0.5, 0) - seen(-0.5, 0), seen(0, 0.5) - seen(0, -0.5)]
    found = grey(bgra[used][:, 2::-1].T)
    terms = np.column_stack([*slopes, seen(0, 0), np.ones(used.sum())])
    *shift, gain, _ = np.linalg.lstsq(terms, found, rcond=None)[0]
    return np.hypot(*shift) / gain * PIXEL_M, np.corrcoef(found, seen(0, 0))[0, 1]


def geotiff(folder):
    return [write(folder / "map.tif", ground())]


def converted(name, driver, **options):
    def form(folder):
        rasterio.shutil.copy(geotiff(folder)[0], folder / name, driver=driver, **options)
        return [folder / name]

    return form


def warped(crs, name="warped.tif", driver="GTiff", **options):
    def form(folder):
        with (
            rasterio.open(geotiff(folder)[0]) as source,
            WarpedVRT(
                source, crs=crs, resampling=Resampling.cubic, add_alpha=True, tolerance=1e-6
            ) as vrt,
        ):
            rasterio.shutil.copy(vrt, folder / name, driver=driver, **options)
        return [folder / name]

    return form


def with_world_file(name, world_suffix, prj_suffix=".prj"):
    def form(folder):
        path = folder / name
        cv2.imwrite(str(path), ground().transpose(1, 2, 0)[..., ::-1])
        centre_m = (WEST_M + PIXEL_M / 2, NORTH_M - PIXEL_M / 2)  # a world file's convention
        lines = (PIXEL_M, 0, 0, -PIXEL_M, *centre_m)
        path.with_suffix(world_suffix).write_text("".join(f"{line}\r\n" for line in lines))
        path.with_suffix(prj_suffix).write_text(pyproj.CRS(UTM).to_wkt("WKT1_ESRI"))
        return [path]

    return form


def tiles(folder, bands=None, overlap_px=0):
    bands = ground() if bands is None else bands
    return [
        write(
            folder / f"tile_{x}_{y}.tif",
            bands[:, y : y + 170 + overlap_px, x : x + 170 + overlap_px],
            TRANSFORM @ Affine.translation(x, y),
        )
        for x in (0, 170)
        for y in (0, 170)
    ]


def mosaic(folder, names=None):
    """A VRT as gdalbuildvrt writes one. `names` stand in for the tiles' own."""
    members = tiles(folder)
    bands = ""
    for band in (1, 2, 3):
        bands += f'<VRTRasterBand dataType="Byte" band="{band}">'
        for path, name in zip(members, names or [path.name for path in members], strict=True):
            x, y = map(int, path.stem.split("_")[1:])
            size = f'xSize="{min(170, SIDE_PX - x)}" ySize="{min(170, SIDE_PX - y)}"'
            bands += (
                f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
                f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" {size}/>'
                f'<DstRect xOff="{x}" yOff="{y}" {size}/></SimpleSource>'
            )
        bands += "</VRTRasterBand>"
    (folder / "mosaic.vrt").write_text(
        f'<VRTDataset rasterXSize="{SIDE_PX}" rasterYSize="{SIDE_PX}"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{str(TRANSFORM.to_gdal())[1:-1]}</GeoTransform>{bands}</VRTDataset>"
    )
    return [folder / "mosaic.vrt"]


def tiles_in_two_systems(folder):
    half = write(folder / "half.tif", ground()[:, :, :150])
    return [half, *warped("EPSG:3857")(folder)]


def palette(folder):
    """The indices are shuffled, so that they do not pass for grey levels."""
    index_of = np.random.default_rng(0).permutation(256).astype(np.uint8)
    path = write(folder / "map.tif", index_of[grey(ground()).astype(int)][None])
    with rasterio.open(path, "r+") as out:
        out.write_colormap(1, {int(index_of[v]): (v, v, v, 255) for v in range(256)})
    return [path]


def south_up(folder):
    flip = Affine(1, 0, 0, 0, -1, SIDE_PX)
    return [write(folder / "map.tif", ground()[:, ::-1], TRANSFORM @ flip)]


def rotated(folder):
    turn = Affine(0, -1, SIDE_PX, 1, 0, 0)
    return [write(folder / "map.tif", np.rot90(ground(), axes=(1, 2)), TRANSFORM @ turn)]


def finer(folder):
    """Eight centimetres a pixel, as a survey gives."""
    bands = np.stack([cv2.resize(b, (2000, 2000), interpolation=cv2.INTER_CUBIC) for b in ground()])
    return [write(folder / "map.tif", bands, TRANSFORM @ Affine.scale(SIDE_PX / 2000))]


def blue_first(folder):
    path = write(folder / "map.tif", ground()[::-1], photometric="minisblack")
    with rasterio.open(path, "r+") as out:
        out.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    return [path]


def of_bands(change, **options):
    return lambda folder: [write(folder / "map.tif", change(ground()), **options)]


def holed(value, dtype="uint8"):
    bands = ground().astype(dtype)
    bands[(slice(None), *HOLE)] = value
    return bands


def with_alpha(bands):
    return np.concatenate([bands, np.where(holed(0)[:1], 255, 0).astype(np.uint8)])


def with_mask(folder):
    path = geotiff(folder)[0]
    with rasterio.open(path, "r+") as out:
        out.write_mask(holed(0)[0] > 0)
    return [path]


def sixteen_bit(bands):
    return bands.astype(np.uint16) * 11 + 300


WHOLE_FORMS = {
    "geotiff": geotiff,
    "cog": converted("cog.tif", "COG", blocksize=128),
    "jpeg cog": converted("cog.tif", "COG", compress="jpeg", quality=90),
    "vrt": mosaic,
    "warped vrt": warped("EPSG:3857", "warped.vrt", "VRT"),
    "mbtiles": warped("EPSG:3857", "map.mbtiles", "MBTiles", resampling="cubic"),
    "geopackage": converted("map.gpkg", "GPKG", tile_format="png"),
    "jpeg 2000": converted("map.jp2", "JP2OpenJPEG"),
    "png with world file": with_world_file("map.png", ".pgw"),
    "jpeg with world file": with_world_file("MAP.JPG", ".JGW", ".PRJ"),
    "png with aux.xml": converted("map.png", "PNG"),
    "tiles": tiles,
    "overlapping tiles": lambda folder: tiles(folder, overlap_px=30),
    "tiles in two systems": tiles_in_two_systems,
    "degrees": warped("EPSG:4326"),
    "web mercator": warped("EPSG:3857"),
    "feet": warped("EPSG:2229"),
    "south up": south_up,
    "rotated": rotated,
    "finer": finer,
    "palette": palette,
    "grey": of_bands(lambda rgb: grey(rgb).astype(np.uint8)[None]),
    "blue first": blue_first,
    "near infrared": of_bands(lambda rgb: np.concatenate([rgb, ground(1)[:1]])),
    "16-bit": of_bands(sixteen_bit),
    "16-bit tiles": lambda folder: tiles(folder, sixteen_bit(ground())),
    "reflectance": of_bands(lambda rgb: rgb.astype(np.float32) / 600),
}
HOLED_FORMS = {
    "alpha": of_bands(with_alpha),
    "grey with alpha": of_bands(
        lambda rgb: with_alpha(grey(rgb).astype(np.uint8)[None]), alpha="yes"
    ),
    "mask": with_mask,
    "nodata 0": of_bands(lambda _: holed(0), nodata=0),
    "nodata 7": of_bands(lambda _: holed(7), nodata=7),
    "16-bit nodata": of_bands(lambda _: holed(-9999, "int16"), nodata=-9999),
    "nan": of_bands(lambda _: holed(np.nan, "float32")),
    "undeclared black": of_bands(lambda _: holed(0)),
}
FORMS = WHOLE_FORMS | HOLED_FORMS
