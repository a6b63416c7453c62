"""Which of a bag's topics feeds each input."""

import re
from collections.abc import Sequence

from uav_vloc.errors import InputError
from uav_vloc.recordings import topics as kinds
from uav_vloc.recordings.bags.bag import Topic
from uav_vloc.recordings.topics import BagSettings

_OWN = re.compile(r"(^|/)(localizer|tracker)/")  # what these nodes published is no evidence
_LOCAL_POSE = r"^/(pose|odometry)$|/local_position/pose$"
_LOCAL_ODOMETRY = r"/local_position/odom$"
# Best first: a pattern of the name, and the type if that matters. Poses and velocities need a
# known name, because a bag also holds setpoints, and a simulator's the truth.
_RANKS: dict[str, Sequence[tuple[str, str]]] = {
    "image": (
        (r"^/image(/compressed)?$", ""),
        (r"^(?!.*(depth|rect))", ""),
        (r"^(?!.*depth)", ""),
    ),
    "camera_info": ((r"", ""),),
    "attitude": (
        (r"^/imu$", ""),
        (r"/imu/data$", kinds.IMU),
        (r"", kinds.PX4_ATTITUDE),
        (_LOCAL_POSE, ""),
        (_LOCAL_ODOMETRY, ""),
        (r"(?<!raw)$", kinds.IMU),
    ),
    "height": (
        (r"^/height$", ""),
        (r"", kinds.PX4_LOCAL),
        (r"/rel_alt$", kinds.FLOAT64),
        (r"", kinds.RANGE),
        (_LOCAL_POSE, ""),
        (_LOCAL_ODOMETRY, ""),
    ),
    "velocity": (
        (r"^/velocity$", ""),
        (r"", kinds.PX4_LOCAL),
        (r"/local_position/velocity_local$", ""),
    ),
    "gnss": (
        (r"^/gnss$", ""),
        (r"/global_position/raw/fix$", ""),
        (r"", kinds.PX4_GNSS),
        (r"(?<!/global_position/global)$", kinds.NAVSATFIX),
    ),
    "gimbal": ((r"", kinds.PX4_GIMBAL),),
}
# An autopilot's estimate is GNSS's only if the node was not there to feed it.
_FUSED = ((r"", kinds.NAVSATFIX),)


def choose_topics(topics: Sequence[Topic], settings: BagSettings) -> dict[str, Topic]:
    """By the input's name. One that the bag does not have is left out."""
    others = [t for t in topics if not (_OWN.search(t.name) or "/fmu/in/" in t.name)]
    chosen: dict[str, Topic] = {}
    for name, ranks in _RANKS.items():
        types = settings.bag_types(name)
        fitting = [topic for topic in others if topic.type in types]
        named = getattr(settings, f"{name}_topic")
        if named == "none" or not (types or named):
            found = []
        elif named:
            found = _named(name, named, fitting)
        elif name == "image":
            found = _without_twins(_best(fitting, ranks), settings.compressed)
        elif name == "camera_info":
            images = [topic for topic in others if topic.type in settings.bag_types("image")]
            taken = [info for image in images for info in _beside(image, fitting)]
            found = _beside(chosen["image"], fitting) or [t for t in fitting if t not in taken]
        elif name == "gnss" and len(others) == len(topics):
            found = _best(fitting, (*ranks, *_FUSED))
        else:
            found = _best(fitting, ranks)
            if not found and settings.source(name) != "auto":
                found = fitting  # the user has named the type
        if len(found) > 1:
            raise InputError(f"choose with --set {name}_topic=NAME among {_listed(found)}")
        if found:
            chosen[name] = found[0]
        elif name == "image":
            raise InputError(f"has no camera images; its topics are {_listed(topics)}")
    if "height" in chosen and chosen["height"].type == kinds.PX4_LOCAL:
        arming = [topic for topic in others if topic.type == kinds.PX4_ARMING]
        if found := _beside(chosen["height"], arming):  # it tells where take-off was
            chosen["arming"] = found[0]
    if settings.mounting_source != "parameters":
        chosen.pop("gimbal", None)
        chosen |= _tf_topics(topics)
    return chosen


def _named(name: str, named: str, fitting: Sequence[Topic]) -> list[Topic]:
    if found := [topic for topic in fitting if topic.name.strip("/") == named.strip("/")]:
        return found[:1]
    raise InputError(f"{name}_topic: {named} is not among those that fit: {_listed(fitting)}")


def _best(fitting: Sequence[Topic], ranks: Sequence[tuple[str, str]]) -> list[Topic]:
    for pattern, kind in ranks:
        found = [t for t in fitting if re.search(pattern, t.name, re.I) and kind in ("", t.type)]
        if found:
            return found
    return []


def _without_twins(images: Sequence[Topic], compressed: bool) -> list[Topic]:
    """Of a topic and its /compressed form, only one."""
    ordered = sorted(images, key=lambda t: (t.type == kinds.COMPRESSED_IMAGE) == compressed)
    return list({topic.name.removesuffix("/compressed"): topic for topic in ordered}.values())


def _beside(first: Topic, topics: Sequence[Topic]) -> list[Topic]:
    namespace = first.name.removesuffix("/compressed").rpartition("/")[0]
    return [topic for topic in topics if topic.name.rpartition("/")[0] == namespace]


def _tf_topics(topics: Sequence[Topic]) -> dict[str, Topic]:
    chosen = {}
    for name in ("tf", "tf_static"):
        fitting = [topic for topic in topics if topic.type == kinds.TF]
        found = _best(fitting, ((f"^/{name}$", ""), (f"/{name}$", "")))
        if len(found) > 1:
            raise InputError(f"has the tf of several vehicles: {_listed(found)}")
        if found:
            chosen[name] = found[0]
    if not chosen:
        raise InputError("has no /tf or /tf_static, which mounting_source asks for")
    return chosen


def _listed(topics: Sequence[Topic], most: int = 20) -> str:
    names = [f"{topic.name} ({topic.type.rpartition('/')[2]})" for topic in topics]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more or "none"
