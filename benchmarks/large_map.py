"""Makes a large raster round a small real one, to measure building and searching on.

    python benchmarks/large_map.py KEPT OTHERS --km2 100 --out large.tif

KEPT is a raster, or a folder of places, which is laid out as `uav-vloc bench` does. It stays whole
at its own coordinates, off the centre. Half of the rest is generated countryside. The other half
is the places in the folder OTHERS, mirrored or not, turned, rescaled and recoloured, each many
times over. Those that KEPT shows are left out.
"""

import argparse
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.windows import Window

from uav_vloc.bench.scene import Scene
from uav_vloc.files import replacing
from uav_vloc.maps.disk import windows
from uav_vloc.maps.plan import Source
from uav_vloc.maps.raster import read_bgra
from uav_vloc.recordings.places import Place, read_places
from uav_vloc.sim.world import draw_world

BENCH_PLACES = 36
SPARED = 40  # so many of a scene's first places `elsewhere` stay off the map too
_BLOCK_PX, _PATCH_PX = 1024, 256
_KEPT_AT = np.array([0.3, 0.65])  # the share of the padding to its left and above it


def lay_out(folder: Path, raster: Path) -> list[Place]:
    """Writes the benchmark's mosaic. Gives the places that must not be in the padding."""
    places = read_places([folder])
    scene = Scene.of(places, BENCH_PLACES)
    scene.mapped.write(raster)
    shown = [scene.flown.bgr[y : y + h, x : x + w] for x, y, w, h in scene.boxes_px]
    shown += scene.elsewhere[:SPARED]
    return [place for place in places if any(_shows(bgr, place) for bgr in shown)]


def _shows(bgr: NDArray, place: Place) -> bool:
    bgra = place.dates_bgra[-1][::8, ::8]
    imaged, sample = bgra[..., 3] > 0, bgr[::8, ::8]
    return sample.shape[:2] == imaged.shape and np.array_equal(sample[imaged], bgra[imaged, :3])


def whole(raster: Path) -> Place:
    source = Source.open(raster, None)
    outline_deg = source.place.outline_lon_lat_deg()
    return Place((raster,), (), source.pixel_m, (*outline_deg.min(0), *outline_deg.max(0)))


def pad(kept: Path, others: list[Place], area_km2: float, out: Path) -> None:
    bgra, pixel_m = read_bgra(kept), Source.open(kept, None).pixel_m
    size_px = np.array(bgra.shape[1::-1])
    side_px = max(round(math.sqrt(area_km2) * 1000 / pixel_m), *size_px.tolist())
    left, top = ((side_px - size_px) * _KEPT_AT).astype(int).tolist()
    with rasterio.open(kept) as source:
        where = {"crs": source.crs, "transform": source.transform @ Affine.translation(-left, -top)}
    layout = {"width": side_px, "height": side_px, "count": 3, "dtype": "uint8", "tiled": True}
    rng = np.random.default_rng(0)
    with replacing(out) as draft, rasterio.open(draft, "w+", "GTiff", **layout, **where) as file:
        for index, (rows, columns) in enumerate(windows(file.shape, _BLOCK_PX)):
            if (rows.start + columns.start) // _BLOCK_PX % 2:
                block = draw_world(_BLOCK_PX, seed=1000 + index, year=0)
            else:
                across = range(_BLOCK_PX // _PATCH_PX)
                block = np.vstack(
                    [np.hstack([_patch(others, pixel_m, rng) for _ in across]) for _ in across]
                )
            block = block[: rows.stop - rows.start, : columns.stop - columns.start]
            file.write(block.transpose(2, 0, 1)[::-1], window=Window.from_slices(rows, columns))
        window = Window(left, top, *size_px)
        rgb = np.where(bgra[..., 3], bgra.transpose(2, 0, 1)[2::-1], file.read(window=window))
        file.write(rgb, window=window)


def _patch(places: list[Place], pixel_m: float, rng: np.random.Generator) -> NDArray:
    place = places[rng.integers(len(places))]
    bgra = place.dates_bgra[rng.integers(len(place.dates_bgra))]
    step_px = pixel_m / place.pixel_m * math.exp(rng.uniform(-0.3, 0.2))
    angle = rng.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = step_px * turn * (rng.choice([-1, 1]), 1)
    centre_px = rng.uniform(0.4, 0.6, 2) * bgra.shape[1::-1]
    patch = cv2.warpAffine(
        bgra,
        np.column_stack([linear, centre_px - linear.sum(1) * _PATCH_PX / 2]),
        (_PATCH_PX, _PATCH_PX),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    curves = np.linspace(0, 1, 256)[:, None, None] ** rng.uniform(0.8, 1.25) * 255
    table = np.clip(curves * rng.uniform(0.85, 1.1, 3), 1, 254).astype(np.uint8)
    return cv2.LUT(cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR), table)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kept", type=Path)
    parser.add_argument("others", type=Path)
    parser.add_argument("--km2", type=float, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.kept.is_dir():
            raster = Path(scratch) / "kept.tif"
            barred = lay_out(options.kept, raster)
        else:
            raster, barred = options.kept, [whole(options.kept)]
        others = [p for p in read_places([options.others]) if not any(map(p.may_overlap, barred))]
        if not others:
            parser.error(f"{options.others}: holds no places but those of {options.kept}")
        pad(raster, others, options.km2, options.out)
    print(f"{options.out}: padded from {len(others)} places; {len(barred)} were barred")


if __name__ == "__main__":
    main()
