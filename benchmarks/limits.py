"""Passes each stated limit of size, and checks that the command refuses quickly and says why.

python benchmarks/limits.py

Each command may take 2 GB and 60 s. The large inputs are sparse or blank, so they need little disk.
"""

import os
import resource
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from uav_vloc.recordings.results.track import COLUMNS

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from log_support import ulog

_MOST_BYTES, _MOST_S = 2 * 2**30, 60
_LOCATE, _BUILD = "--map small.tif --out track.csv", "--out out.map"
_FETCH = "--source http://127.0.0.1:9/{z}/{x}/{y}.png --dry-run --out out.tif"
_ROUTE = "check --map small.tif --mission"
# Each command, and words of its refusal.
CASES = {
    f"map build pixels.tif {_BUILD}": "1,200,000,000 pixels",
    f"map build extent.tif {_BUILD}": "200 km",
    f"map build source.tif --resolution 10 {_BUILD}": "20,000,000,000 pixels",
    f"map fetch --centre 47,8 --radius 150000 {_FETCH}": "100,000",
    f"map fetch --centre 47,8 --radius 30000 --zoom 18 {_FETCH}": "1,200,000,000 pixels",
    "sim world world.tif --out world": "268,435,456 pixels",
    "sim world wide.tif --out world": "20 km",
    "match noise.png picture.tif": "25,000,000 pixels",
    "match dot.png large.png --method fused": "1.7 GB",
    "match fine.png large.png --method qatm": "5,000,000,000",
    f"locate frames {_LOCATE}": "178 megapixels",
    f"locate table {_LOCATE}": "64 MB",
    f"locate noise.png --set features=graph.onnx {_LOCATE}": "256 MB",
    "locate noise.png --set method=qatm --map qatm.tif --out track.csv": "16,000,000",
    "track noise.png --box 9,9,20,20 --network net.safetensors --out target.csv": "64 MB",
    "info size.ulg": "2 GB",
    "info time.ulg": "6 hours",
    "survey photos --out site": "2,000",
    "report rows.csv --out report.html": "1,000,000 rows",
    f"{_ROUTE} size.plan": "64 MB",
    f"{_ROUTE} items.waypoints": "65,535",
    f"{_ROUTE} long.waypoints": "1000 km",
}


def raster(name: str, side_px: int, pixel_m: float, corner: np.ndarray | None = None) -> None:
    place = {"crs": "EPSG:32632", "transform": from_origin(424e3, 5206e3, pixel_m, pixel_m)}
    layout = {"tiled": True, "sparse_ok": True, "bigtiff": "yes"}
    with rasterio.open(
        name, "w", "GTiff", side_px, side_px, 3, dtype="uint8", **place, **layout
    ) as out:
        if corner is not None:
            out.write(corner.transpose(2, 0, 1), window=((0, len(corner)),) * 2)


def sparse(name: str, size_bytes: int) -> None:
    Path(name).write_text("{")
    os.truncate(name, size_bytes)


def black_png(name: str, side_px: int) -> None:
    """Row by row, since the whole would not fit in the memory that a command is given."""
    packer, row = zlib.compressobj(1), bytes(1 + side_px)
    pixels = b"".join(packer.compress(row) for _ in range(side_px)) + packer.flush()
    chunks = (b"IHDR" + struct.pack(">IIB4x", side_px, side_px, 8), b"IDAT" + pixels, b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def waypoints(name: str, latitudes_deg: list[float]) -> None:
    lines = (f"{i}\t0\t3\t16\t0\t0\t0\t0\t{lat}\t8\t80\t1\n" for i, lat in enumerate(latitudes_deg))
    Path(name).write_text("QGC WPL 110\n" + "".join(lines))


def write_inputs() -> None:
    noise = np.random.default_rng(0).integers(1, 255, (256, 256, 3), np.uint8)
    for name, side_px, pixel_m in (
        ("pixels", 35_000, 1), ("extent", 2100, 100), ("source", 145_000, 0.3),
        ("world", 17_000, 1), ("wide", 2100, 10), ("picture", 5100, 1),
    ):  # fmt: skip
        raster(f"{name}.tif", side_px, pixel_m)
    raster("small.tif", 256, 1, noise)
    raster("qatm.tif", 4100, 1, noise)
    large = cv2.resize(noise, (4800, 4800))
    for name, side_px in (("noise", 256), ("dot", 12), ("fine", 4000), ("large", 4800)):
        cv2.imwrite(f"{name}.png", large[:side_px, :side_px])
    for folder in ("frames", "table", "photos"):
        Path(folder).mkdir()
    black_png("frames/0.png", 30_000)
    cv2.imwrite("table/0.png", noise)
    for name in ("table/telemetry.csv", "net.safetensors", "size.plan"):
        sparse(name, 2**26 + 1)
    sparse("graph.onnx", 2**28 + 1)
    sparse("size.ulg", 2**31 + 1)
    times_s = (100, 101, 100 + 6 * 3600, 101 + 6 * 3600)
    Path("time.ulg").write_bytes(ulog([(10**6 * s, np.zeros(3), 50, (1, 2)) for s in times_s]))
    for number in range(2001):
        Path(f"photos/{number}.jpg").touch()
    Path("rows.csv").write_text(",".join(COLUMNS) + "\n" + "0,,lost,off_map,,,,,,,,\n" * 1_000_001)
    waypoints("items.waypoints", [47] * 70_000)
    waypoints("long.waypoints", [47, 48] * 6)


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES,) * 2)


def refuses(command: str, words: str) -> bool:
    program = ["timeout", str(_MOST_S), sys.executable, "-m", "uav_vloc", *command.split()]
    before_s = sum(os.times()[2:4])
    done = subprocess.run(program, capture_output=True, text=True, preexec_fn=capped, check=False)
    said = done.stderr.strip()
    good = done.returncode == 1 and words in said and "Traceback" not in said
    print(f"{'ok' if good else 'FAILED'}  {sum(os.times()[2:4]) - before_s:4.1f} s  {said}")
    return good


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["UAV_VLOC_CACHE"] = f"{folder}/cache"
        write_inputs()
        failed = [command for command, words in CASES.items() if not refuses(command, words)]
    sys.exit("\n".join(failed) or 0)


if __name__ == "__main__":
    main()
