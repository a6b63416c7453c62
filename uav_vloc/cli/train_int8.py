"""`uav-vloc train int8`."""

from pathlib import Path

import click

from uav_vloc.cli.common import PATH, check_output, say

_SAMPLES = 16


@click.command()
@click.argument("rasters", metavar="RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--from", "start", default="thin", metavar="thin|FILE.onnx", help="The descriptor.")
@click.option("--out", required=True, type=PATH, metavar="FILE.onnx", help="The graph to write.")
def int8(rasters: tuple[Path, ...], start: str, out: Path) -> None:
    """Round a descriptor to 8-bit integers, which an x86 processor runs faster."""
    import numpy as np

    from uav_vloc.files import replacing
    from uav_vloc.nets.int8 import quantised
    from uav_vloc.nets.weights import descriptor_graph
    from uav_vloc.recordings.places import read_places
    from uav_vloc.settings import Settings
    from uav_vloc.train.augment import make_pair
    from uav_vloc.train.split import split

    graph = descriptor_graph(Settings(features=start))
    check_output(out, (".onnx",), (*rasters, graph))
    places, _ = split(read_places(rasters))
    rng = np.random.default_rng(0)
    chosen = (places[index % len(places)].dates_bgra for index in range(_SAMPLES))
    pairs = (make_pair([bgra[..., :3].copy() for bgra in dates], 0, rng) for dates in chosen)
    with replacing(out) as draft:
        draft.write_bytes(quantised(graph, (pair.map_input for pair in pairs)))
    say(f"{out}: use it with --set features={out}")
