"""From replay.launch.py's arguments to those of the node and of `ros2 bag play`, with no ROS."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import Field

from uav_vloc.errors import InputError
from uav_vloc.recordings.bags.bag import Bag, Topic
from uav_vloc.recordings.bags.choose import choose_topics
from uav_vloc.recordings.topics import COMPRESSED_IMAGE, BagSettings
from uav_vloc.ros.parameters import read_parameter_file

# Under its recorded names, a bag would reach a live node too, or a driver that feeds an autopilot.
PREFIX = "/replay"
_PLAYER = (
    *("--delay", "2"),  # for the node to find its publishers
    *("--read-ahead-queue-size", "200"),  # 1000 raw frames would take gigabytes
    "--disable-keyboard-controls",
)


class _Replay(BagSettings):
    rate: float = Field(default=1.0, ge=0.01, le=100)
    autopilot_velocity: bool = True
    autopilot_send: bool = False


def plan_replay(given: Mapping[str, str]) -> dict[str, Any]:
    """`node`: launch arguments; `player`: a command; `topics`: a line for the user."""
    given = {name: value for name, value in given.items() if value}
    if "bag" not in given:
        raise InputError("name the bag to play, as in bag:=FOLDER")
    filed = read_parameter_file(Path(given["params_file"])) if "params_file" in given else {}
    # A vehicle's own parameter file names its autopilot. That is no request to send it a bag.
    values = {**filed, "autopilot_send": False, **given}
    ours = {name: value for name, value in values.items() if name in _Replay.model_fields}
    settings = _Replay.parse(ours, "arguments")
    path = Path(given["bag"]).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{path}: no such bag")
    topics = Bag(path).topics
    try:
        chosen = choose_topics(topics, settings)
    except InputError as error:
        advice = re.sub(r"--set (\w+)=", r"\1:=", str(error))
        raise InputError(f"{path}: {advice}") from None

    played = {topic.name: _played_as(name, topic) for name, topic in chosen.items()}
    # A simulation's stamps follow its own clock, not the recorder's.
    own_clock = any(topic.name == "/clock" for topic in topics)
    player = ["ros2", "bag", "play", str(path), "--rate", f"{settings.rate:g}", *_PLAYER]
    player += ["--topics", *played, *(["/clock"] if own_clock else ["--clock", "40"])]
    player += ["--remap", *(f"{name}:={new}" for name, new in played.items())]
    link = _link(chosen, settings, values.get("autopilot", "none"))
    return {
        "node": {**given, **_inputs(chosen, settings), **link, "use_sim_time": "true"},
        "player": player,
        "topics": "topics: " + ", ".join(f"{name} {topic.name}" for name, topic in chosen.items()),
    }


def _played_as(name: str, topic: Topic) -> str:
    full = "/" + topic.name.lstrip("/")
    if name.startswith("tf"):
        return f"/{name}"
    if topic.type == COMPRESSED_IMAGE:
        return PREFIX + full.removesuffix("/compressed") + "/compressed"
    return PREFIX + full


def _is_px4(topic: Topic | None) -> bool:
    return topic is not None and topic.type.startswith("px4_msgs/")


def _inputs(chosen: dict[str, Topic], settings: _Replay) -> dict[str, str]:
    sources = {name: _source(name, chosen.get(name), settings) for name in ("attitude", "height")}
    arguments = {f"{name}_source": source for name, source in sources.items()}
    arguments["compressed"] = str(chosen["image"].type == COMPRESSED_IMAGE).lower()
    for name, topic in chosen.items():
        if not (_is_px4(topic) or name.startswith("tf")):
            heard_as = sources[name] if name == "attitude" else name
            arguments[heard_as] = _played_as(name, topic).removesuffix("/compressed")
    return arguments


def _source(name: str, topic: Topic | None, settings: _Replay) -> str:
    """Never auto, which would mean the autopilot's link once there is one."""
    if topic is None:
        return "none"
    if _is_px4(topic):
        return "autopilot"
    field = f"{name}_source"
    return next(
        source
        for source in (settings.source(name), *get_args(_Replay.model_fields[field].annotation))
        if settings.model_copy(update={field: source}).types(name) == (topic.type,)
    )


def _link(chosen: dict[str, Topic], settings: _Replay, named: str) -> dict[str, str]:
    """PX4's recorded telemetry comes in through the link to PX4, which then only listens."""
    send = settings.autopilot_send
    velocity = settings.autopilot_velocity and _is_px4(chosen.get("velocity"))
    link = {"autopilot_send": str(send).lower(), "autopilot_velocity": str(velocity).lower()}
    if px4 := next(filter(_is_px4, chosen.values()), None):
        if send:
            raise InputError(
                f"autopilot_send: the link is taken by the bag's own PX4 telemetry, {px4.name}"
            )
        return link | {"autopilot": "px4", "px4_namespace": PREFIX + px4.name.partition("/fmu/")[0]}
    if send and named == "none":
        raise InputError("autopilot_send: name the autopilot too, as in autopilot:=px4")
    return link | {"autopilot": named if send else "none"}
