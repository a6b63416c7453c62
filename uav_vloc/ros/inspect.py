"""`uav-vloc check` on the running system. The node's own diagnostics say what reaches it."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from uav_vloc.field.finding import Finding, Level
from uav_vloc.ros.inspect_inputs import check_inputs
from uav_vloc.ros.observed import Observed
from uav_vloc.ros.parameters import NodeSettings, parsed, read_parameter_file, without_effect

_SET_UP_REASONS = {  # on the ground, the others are to be expected
    "calibration_mismatch": "calibrate at the size that the camera sends",
    "unreadable_frame": "send an encoding that docs/ros.md lists",
    "internal_error": "report it, with the node's log",
}


def inspect_running(config: Path | None, seconds: float) -> list[Finding]:
    """`config` is the ROS parameter file that the node should be running with."""
    filed = parsed(NodeSettings, read_parameter_file(config)) if config else None
    if find_spec("rclpy") is None:
        return [Finding(Level.FAIL, "ros", "rclpy cannot be imported", "source ROS's setup.bash")]
    from uav_vloc.ros.observe import observe

    if not (nodes := observe(seconds)):
        remedy = "start it as for the flight, wait for `ready`, and use its ROS_DOMAIN_ID here"
        return [Finding(Level.FAIL, "node", "no localizer_node reports on /diagnostics", remedy)]
    return [finding for seen in nodes for finding in check_node(seen, filed)]


def check_node(seen: Observed, filed: NodeSettings | None = None) -> Iterator[Finding]:
    last = seen.reports[-1]
    if not seen.parameters:
        yield Finding(Level.FAIL, "node", f"{seen.name} does not give its parameters", "restart it")
        return
    settings = parsed(NodeSettings, seen.parameters)
    reason = last["reason"]
    if reason in _SET_UP_REASONS:
        yield Finding(
            Level.FAIL, "node", f"{seen.name}: {last['message']}", _SET_UP_REASONS[reason]
        )
    elif last["problems"]:
        yield Finding(Level.WARN, "node", f"{seen.name}: {last['problems']}", "see docs/ros.md")
    else:
        state = f"{last['state']} ({reason})" if reason else last["state"]
        yield Finding(Level.OK, "node", f"{seen.name} runs on {last['runner']}: {state}")
    for problem in without_effect(settings):
        yield Finding(Level.WARN, "parameters", problem, "set that, or take this one out")
    for name in sorted(filed.model_fields_set) if filed else ():
        running, written = getattr(settings, name), getattr(filed, name)
        # A default in the file is there to be overridden, as `map` is by a launch argument.
        if written not in (running, NodeSettings.model_fields[name].default):
            found = f"{name} is {running!r} in the node, and {written!r} in the file"
            yield Finding(Level.WARN, "parameters", found, "restart the node with that file")
    yield from check_inputs(seen, settings)
    if settings.autopilot != "none":
        yield _link(last, settings)
    if settings.autopilot == "px4":
        found = "PX4's parameters cannot be read over uXRCE-DDS"
        yield Finding(Level.WARN, "autopilot", found, "compare them with config/px4_*.params")
    elif settings.autopilot == "ardupilot":
        yield from _ardupilot_parameters(last, settings)


def _link(last: dict[str, str], settings: NodeSettings) -> Finding:
    found = f"the link to {settings.autopilot} is {last['autopilot_link']}"
    if last["autopilot_link"] != "connected":
        return Finding(Level.FAIL, "autopilot", found, "see Diagnostics in docs/autopilots.md")
    if not settings.autopilot_send:
        found += ", but is sent no position"
        return Finding(Level.WARN, "autopilot", found, "keep GNSS, or set autopilot_send")
    return Finding(Level.OK, "autopilot", found)


def _ardupilot_parameters(last: dict[str, str], settings: NodeSettings) -> Iterator[Finding]:
    from uav_vloc.autopilot.ardupilot_parameters import wanted  # pymavlink takes a second

    unread = []
    for names, values, otherwise, vital in wanted(settings):
        name = next((name for name in names if f"autopilot_{name}" in last), None)
        if name is None:
            unread.append(names[0])
        elif float(value := last[f"autopilot_{name}"]) in values:
            yield Finding(Level.OK, "autopilot", f"{name} is {value}")
        else:
            level = Level.FAIL if vital and settings.autopilot_send else Level.WARN
            found = f"{name} is {value}, so {otherwise}"
            yield Finding(level, "autopilot", found, f"set it to {values[0]} and reboot")
    if unread:
        found = f"not read: {', '.join(unread)}"
        yield Finding(Level.WARN, "autopilot", found, "check again, with the vehicle disarmed")
