"""What the commands share: the options that fill in Settings, and messages."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.errors import InputError
from uav_vloc.files import check_target

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

PATH = click.Path(path_type=Path)
OUT_HELP = "A row a frame; or .geojson, .gpx or .kml. Repeat it for several."


def say(message: str) -> None:
    """A line for people. Standard output is kept for results."""
    click.echo(message, err=True)


def config_file() -> Path | None:
    return click.get_current_context().params.get("config")


def check_output(target: Path, suffixes: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """The --config file is an input too."""
    check_target(target, suffixes, (*inputs, config_file()))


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
        click.option("--log-offset", "log_offset_s", type=float, metavar="SECONDS", help=offset),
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
    from uav_vloc.api.config import layered

    return layered(config, typed, "command line")
