"""Kills each command at each of its writes, and checks that no earlier result is spoilt.

python benchmarks/kills.py [--photos FOLDER]

A command runs once to leave its results. It is then killed as it is about to put each file in its
place, with half of that file written. Every result must be as it was, or wholly new. At last it
runs through, over all that the kills left behind. With a few overlapping photos, so does `survey`.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from signal import SIGKILL
from urllib.parse import quote

import click

from uav_vloc.recordings.demo import demo_chase, demo_flight

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from tile_server import CENTRE_DEG, KEY, TileServer

_KILLED = """
import os, signal, sys
from uav_vloc.cli.main import main

def watch(event, paths, left=[int(sys.argv[1])]):
    if event == "os.rename" and "__pycache__" not in str(paths[0]):
        left[0] -= 1
        if not left[0]:
            os.truncate(paths[0], os.path.getsize(paths[0]) // 2)
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
main(sys.argv[2:])
"""
_MAP = "--map flight/map.tif"


def commands(server: TileServer, box_px: list[float], photos: Path | None) -> list[str]:
    tiles = f"{server.root}/xyz/{{z}}/{{x}}/{{y}}?token={quote(KEY, safe='')}"
    box = ",".join(map(str, box_px))
    return [
        "map fetch --centre {},{} --radius 60 --zoom 17".format(*CENTRE_DEG)
        + f" --source {tiles} --out out/site.tif",
        "map build flight/map.tif --out out/site.map",
        f"locate flight {_MAP} --out out/track.csv --out out/track.kml --picture out/track.png",
        f"track chase --box {box} --out out/target.csv --video out/target.mp4",
        f"report out/track.csv {_MAP} --out out/report.html",
        "match flight/frames/000000.jpg flight/map.tif --method ncc --heatmap out/heat.png",
        "sim world flight/map.tif --out out/world",
        *([f"survey {photos} --side 800 --out out/survey"] if photos else []),
    ]


def results() -> dict[Path, tuple[int, bytes]]:
    """Each file's inode and content, but for drafts, which are hidden."""
    shown = (path for path in Path("out").rglob("*") if "/." not in str(path) and path.is_file())
    return {p: (p.stat().st_ino, hashlib.sha256(p.read_bytes()).digest()) for p in shown}


def run(command: str, kill_at: int) -> int:
    program = [sys.executable, "-c", _KILLED, str(kill_at), *command.split()]
    with tempfile.TemporaryDirectory() as cache:  # so that the cache's writes are among them
        environment = os.environ | {"UAV_VLOC_CACHE": cache}
        done = subprocess.run(program, env=environment, capture_output=True, text=True, check=False)
    if done.returncode not in (0, -SIGKILL):
        raise SystemExit(f"{command}: {done.stderr}")
    return done.returncode


def kills_outlived(command: str) -> int:
    run(command, 0)
    kills, before = 0, results()
    while run(command, kills + 1):
        kills, after = kills + 1, results()
        for path, (inode, content) in before.items():
            # Another inode came by a rename that the kill let pass, and so is whole.
            if path not in after or (after[path][0] == inode and after[path][1] != content):
                raise SystemExit(f"{command}: kill {kills} spoilt {path}")
        before = after
    return kills


@click.command(help=__doc__)
@click.option("--photos", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def main(photos: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder, TileServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.chdir(folder)
        demo_flight(Path("flight"), 5)
        for command in commands(server, demo_chase(Path("chase")), photos):
            print(f"{kills_outlived(command):3} kills: {command[:70]}", flush=True)


if __name__ == "__main__":
    main()
