"""How long the localiser takes from its start to a fix on a built map, and to end on SIGINT.

    python benchmarks/node_start.py [--runs 3]

Frames come at 10 Hz from another process, with attitude and height, and no starting point.
"""

import signal
import tempfile
import time
from pathlib import Path

import click
from diagnostic_msgs.msg import DiagnosticArray
from node_flight import INPUTS, Flight
from node_latency import cpu_s
from ros_rig import ROOMY, isolated_peer

from uav_vloc.maps.build import build_map
from uav_vloc.nets.extractor import Extractor
from uav_vloc.settings import Settings
from uav_vloc.sim.demo import demo_ground

RATE_HZ, PATIENCE_S = 10, 120.0
STAGES = {
    "First answer": lambda state: True,
    "First fix": lambda state: state["message"] == "fix",
    "Confirmed": lambda state: state["confirmed"] == "true",
}


def run(flight: Flight, built: Path) -> list[str]:
    peer, cells = flight.peer, {}
    started_s = time.monotonic()
    peer.start("-p", f"map:={built}")
    peer.listen("localizer/state", DiagnosticArray)
    while len(cells) < len(STAGES):
        if (took_s := time.monotonic() - started_s) > PATIENCE_S:
            raise click.ClickException(f"no pose was confirmed:\n{peer.printed()}")
        states = flight.states().values()
        for name in STAGES.keys() - cells.keys():
            if any(map(STAGES[name], states)):
                cells[name] = f"{took_s:.1f} ({cpu_s(peer.pid()):.1f})"
        peer.publish(list(flight.next_messages().items()))
        time.sleep(1 / RATE_HZ)
    signalled_s = time.monotonic()
    peer.finish(signal.SIGINT)
    return [*(cells[name] for name in STAGES), f"{time.monotonic() - signalled_s:.1f}"]


@click.command(help=__doc__)
@click.option("--runs", default=3, type=click.IntRange(1))
def main(runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        raster, built = Path(name) / "map.tif", Path(name) / "site.map"
        demo_ground(year=0).write(raster)
        build_map([raster], built, Extractor.open(Settings()))
        flight = Flight(None, {}, RATE_HZ)
        print("Seconds from the start (and of the node's CPU)")
        print(f"| {' | '.join(STAGES)} | SIGINT to exit |\n|---|---|---|---|")
        for _ in range(runs):
            with isolated_peer(Path(name), ROS_PYTHON_CHECK_FIELDS="0", **ROOMY) as flight.peer:
                for topic, kind in INPUTS.items():
                    flight.peer.advertise(topic, kind)
                print(f"| {' | '.join(run(flight, built))} |", flush=True)


if __name__ == "__main__":
    main()
