"""Whether both nodes' memory, work and delay stay level over a long flight at 30 Hz.

python benchmarks/node_endurance.py [--frames 100000] [--every 5000]
"""

import re
import tempfile
from pathlib import Path

import click
import numpy as np
from node_flight import ANSWERS, Flight, flying
from node_latency import cpu_s


def resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def stretch(flight: Flight, frames: int) -> list[str]:
    """Each cell but the first has the localiser's figure and then the tracker's."""
    pids = [flight.pids[node] for node in ("localizer", "tracker")]
    before_s = np.array([cpu_s(pid) for pid in pids])
    rows: dict[str, list] = {name: [] for name in ANSWERS}
    for _ in range(frames):
        for name, answers in flight.send(list(flight.next_messages().items())).items():
            rows[name] += [(delay_s, flight.error_m(name, fix)) for delay_s, fix in answers[-1:]]
        flight.states()
    delays_s, errors_m = zip(*(np.transpose(row) for row in rows.values()), strict=True)
    columns = (
        [f"{resident_mb(pid):.1f}" for pid in pids],
        [f"{1000 * s / frames:.1f}" for s in [cpu_s(pid) for pid in pids] - before_s],
        [f"{1000 * np.percentile(each, 95):.0f}" for each in delays_s],
        [f"{np.sum(each < 10) / frames:.1%}" for each in errors_m],
    )
    return [" / ".join(column) for column in columns]


@click.command(help=__doc__)
@click.option("--frames", default=100_000, type=click.IntRange(1))
@click.option("--every", default=5000, type=click.IntRange(1), help="Frames to a row.")
def main(frames: int, every: int) -> None:
    patient = ("silent_after_s:=60.0", "telemetry_wait_s:=2.0")
    with tempfile.TemporaryDirectory() as folder, flying(Path(folder), 30, *patient) as flight:
        print(
            "Localiser / tracker\n| Frames | Memory, MB | CPU a frame, ms | 95% of delays, ms "
            "| Answers within 10 m |\n|---|---|---|---|---|"
        )
        for done in range(0, frames, every):
            count = min(every, frames - done)
            print(f"| {done + count} | {' | '.join(stretch(flight, count))} |", flush=True)


if __name__ == "__main__":
    main()
