"""Stops, restarts, doubles, reorders and corrupts each input of both nodes, in one flight at 10 Hz.

    python benchmarks/node_faults.py [--only imu] [--fault corrupted] [--frames 20] [--seed 0]

A case fails if a node ends or meets an internal error, if a confirmed pose is over 10 m and 4 sigma
off, or if pose and target are not back within 100 frames. The status is then 1.
"""

import math
import random
import sys
import tempfile
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import click
import numpy as np
from geometry_msgs.msg import Point, PointStamped, PolygonStamped
from node_flight import INPUTS, Flight, flying
from rclpy.serialization import serialize_message
from sensor_msgs.msg import NavSatFix

from uav_vloc.recordings.messages.sensors import stamp_s

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

import ros_messages as make
from ros_rig import BEST_EFFORT, RELIABLE

ORDERS = {
    "tracker/mark": PolygonStamped,
    "localizer/pixel": PointStamped,
    "localizer/start": NavSatFix,
}
FAULTS = ("stopped", "restarted", "doubled", "reordered", "corrupted", "cut")
_FLOATS = (math.nan, math.inf, -math.inf, 0.0, -1.0, 1e-30, 1e30, 1e300)


def leaves(message: Any) -> Iterator[tuple[Any, str]]:
    for name in message.get_fields_and_field_types():
        value = getattr(message, name)
        parts = [v for v in (value if type(value) is list else [value]) if hasattr(v, "SLOT_TYPES")]
        for part in parts:
            yield from leaves(part)
        if not parts:
            yield message, name


def corrupted(message: Any, rng: random.Random) -> Any:
    """One field gets a wild value that its type can hold."""
    message = deepcopy(message)
    owner, name = rng.choice(list(leaves(message)))
    value, kind = getattr(owner, name), owner.get_fields_and_field_types()[name]
    if isinstance(value, float):
        wild = rng.choice([*_FLOATS, -value, 10 * value, value / 10])
        setattr(owner, name, wild if kind == "double" or wild != 1e300 else 1e38)
    elif isinstance(value, bool | str):
        setattr(owner, name, not value if isinstance(value, bool) else rng.choice(["", "é" * 999]))
    elif isinstance(value, int):
        most = int(np.iinfo(kind).max)
        setattr(owner, name, rng.choice([0, 1, most, min(value + 3, most), value // 2]))
    elif name == "data":  # torn, or short
        cut = rng.randrange(len(value))
        setattr(owner, name, value[cut:] + value[: rng.choice([0, cut])])
    elif len(value):
        value[rng.randrange(len(value))] = rng.choice(_FLOATS)
    return message


def spoilt(fault: str, message: Any, held: list, step_s: float, rng: random.Random) -> list:
    """What is sent in place of a message."""
    if fault == "stopped":
        return []
    if fault == "doubled":
        between = deepcopy(message)
        between.header = make.header(stamp_s(message) - step_s / 2)
        return [rng.choice([between, message]), message]
    if fault == "reordered":  # in fours, and now and then further than a clock may jump back
        held.append(message)
        count = len(held) if len(held) >= rng.choice([4, 8]) else 0
        return [held.pop(rng.randrange(len(held))) for _ in range(count)]
    if fault == "corrupted":
        return [corrupted(message, rng)]
    if fault == "cut":  # as a damaged bag would give it to its player
        whole = serialize_message(message)
        return [whole[: rng.randrange(4, min(len(whole), 2 ** rng.randrange(4, 20)))]]
    return [message]


def order(flight: Flight, topic: str, gnss: NavSatFix) -> Any:
    click_px = PointStamped(header=gnss.header, point=Point(x=100.0, y=100.0))
    return {"tracker/mark": flight.mark(), "localizer/pixel": click_px}.get(topic, gnss)


def run(flight: Flight, topic: str, fault: str, frames: int, rng: random.Random) -> tuple:
    """Confirmed poses, the worst one's error, how many were wrong, and frames to recover."""
    held, fixes, true_s = [], [], set()
    for index in range(frames):
        messages = flight.next_messages()
        true_s.add(stamp_s(messages["image"]))
        if fault == "restarted" and index in (0, frames // 2):
            flight.peer.advertise(
                topic, (INPUTS | ORDERS)[topic], RELIABLE if index else BEST_EFFORT
            )
        message = messages.get(topic) or order(flight, topic, messages["gnss"])
        sent = {name: [each] for name, each in messages.items()}
        sent[topic] = spoilt(fault, message, held, flight.step_s, rng)
        heard = flight.send([(name, each) for name in sent for each in sent[name]], 1.0)
        fixes += [fix for _, fix in heard["fix"]]
    states = flight.states()
    errors_m, wrong = [], 0
    for fix in fixes:
        # A frame whose stamp is spoilt shows another place than its stamp says.
        if stamp_s(fix) in true_s and states.get(stamp_s(fix), {}).get("confirmed") == "true":
            errors_m.append(flight.error_m("fix", fix))
            sigma_m = math.sqrt(max(fix.position_covariance[[0, 4]]))
            wrong += not errors_m[-1] < max(10, 4 * sigma_m)
    return len(errors_m), max(errors_m, default=0.0), wrong, flight.settle()


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice([*INPUTS, *ORDERS]))
@click.option("--fault", "faults", multiple=True, default=FAULTS, type=click.Choice(FAULTS))
@click.option("--frames", default=20, type=click.IntRange(2), help="How long each fault lasts.")
@click.option("--seed", default=0)
def main(only: tuple[str, ...], faults: tuple[str, ...], frames: int, seed: int) -> None:
    failed = False
    with tempfile.TemporaryDirectory() as folder, flying(Path(folder), 10) as flight:
        for topic in ORDERS:
            flight.peer.advertise(topic, ORDERS[topic])
        flight.peer.wait_for_subscribers()
        print(
            "| Input | Fault | Confirmed poses | Worst, m | Wrong | Frames to recover | Errors |"
            "\n|---|---|---|---|---|---|---|"
        )
        for topic in only or (*INPUTS, *ORDERS):
            for fault in faults:
                if topic in ORDERS and fault in ("stopped", "restarted"):
                    continue
                seen = len(flight.peer.printed())
                rng = random.Random(f"{seed} {topic} {fault}")
                poses, worst_m, wrong, back = run(flight, topic, fault, frames, rng)
                lines = flight.peer.printed()[seen:].splitlines()
                errors = [line for line in lines if "Error" in line or "internal" in line]
                cells = (topic, fault, poses, f"{worst_m:.1f}", wrong, back or "never", len(errors))
                print(f"| {' | '.join(map(str, cells))} |", flush=True)
                for line in errors:
                    click.echo(line, err=True)
                failed |= bool(wrong or errors or back is None)
    sys.exit(failed)


if __name__ == "__main__":
    main()
