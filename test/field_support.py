"""A small generated world, and the commands called in this process."""

import functools

from uav_vloc.cli.main import main
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.sim.render import Ground
from uav_vloc.sim.world import PIXEL_M, draw_world

GRID = LocalGrid(45.0, 10.0)


@functools.cache
def ground(year):
    """320 m a side, about the grid's origin."""
    return Ground(GRID, PixelGrid(-160, 160, PIXEL_M), draw_world(640, 1, year))


def command(capsys, *arguments):
    """Its exit status, its findings by subject, and its messages."""
    try:
        main(list(map(str, arguments)))
    except SystemExit as done:
        status = done.code
    out, err = capsys.readouterr()
    found = {}
    for line in out.splitlines():
        subject = line[6:].partition(":")[0]
        found[subject] = f"{found[subject]}\n{line}" if subject in found else line
    return status, found, err
