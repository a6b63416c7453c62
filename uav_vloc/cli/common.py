"""What the commands share: the options that fill in Settings, and messages."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.errors import InputError
from uav_vloc.files import check_target, read_yaml_mapping

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

PATH = click.Path(path_type=Path)
OUT_HELP = "A row a frame; or .geojson, .gpx or .kml. Repeat it for several."


class Between(click.FloatRange):
    """click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            raise InputError(f"{param.opts[0] if param else 'an option'}: takes a number, not NaN")
        return number


def say(message: str) -> None:
    """A line for people. Standard output is kept for results."""
    click.echo(message, err=True)


def check_output(target: Path, suffixes: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """The --config file is an input too."""
    check_target(target, suffixes, (*inputs, click.get_current_context().params.get("config")))


def numbers(option: str, text: str, form: str, unit: str) -> list[float]:
    """An option's value, which has as many numbers as its `form`, such as LAT,LON."""
    try:
        values = [float(each) for each in text.split(",")]
    except ValueError:
        values = []
    if len(values) != len(form.split(",")):
        raise InputError(f"{option} {text}: write it as {form} {unit}")
    return values


def recording_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --camera, --log and --log-offset."""
    offset = "The log's time at the first frame. Default: found from the motion."
    for option in (
        click.option("--log-offset", type=float, metavar="SECONDS", help=offset),
        click.option(
            "--log", type=PATH, metavar="FILE", help="A video's .srt, .ulg, .bin or .tlog."
        ),
        click.option("--camera", type=PATH, metavar="camera.yaml", help="A ROS calibration."),
    ):
        command = option(command)
    return command


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, --set and --runner, and hands the command a `settings` argument."""

    @click.option("--config", type=PATH, help="YAML settings, or a ROS parameter file.")
    @click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="One setting.")
    @click.option("--runner", metavar="auto|cpu|tensorrt", help="What runs the network.")
    @wraps(command)
    def wrapper(
        config: Path | None, pairs: tuple[str, ...], runner: str | None, **rest: Any
    ) -> None:
        values = {}
        for pair in pairs:
            name, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"--set {pair}: write it as NAME=VALUE")
            values[name.strip()] = value.strip()
        if runner:
            values["runner"] = runner
        command(settings=read_settings(config, values), **rest)

    return wrapper


def read_settings(config: Path | None, typed: dict[str, str]) -> "Settings":
    """A config file's settings, under those that were typed."""
    from uav_vloc.recordings.topics import BagSettings
    from uav_vloc.settings import Settings

    filed, for_topics = read_yaml_mapping(config) if config else {}, set()
    if config and any(isinstance(value, dict) for value in filed.values()):
        from uav_vloc.ros.parameters import NodeSettings, read_parameter_file

        node = NodeSettings.parse(read_parameter_file(config), str(config))
        filed = node.model_dump(include=set(BagSettings.model_fields), exclude_defaults=True)
        # A vehicle's file also describes its topics, which is no mistake where there is no bag.
        for_topics = filed.keys() - Settings.model_fields.keys() - typed.keys()
    BagSettings.parse(filed, str(config))
    settings = BagSettings.parse(filed | typed, "command line")
    return BagSettings.model_construct(settings.model_fields_set - for_topics, **dict(settings))
