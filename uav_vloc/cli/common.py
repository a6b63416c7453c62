"""What the commands share: the options that fill in Settings, and messages."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from uav_vloc.errors import InputError
from uav_vloc.files import draft_for, read_yaml_mapping

PATH = click.Path(path_type=Path)
PICTURES = (".png", ".jpg", ".jpeg")


def say(message: str) -> None:
    """A line for people. Standard output is kept for results."""
    click.echo(message, err=True)


def check_output(target: Path, suffixes: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work, a file that could not be written or that the command reads."""
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError(f"{target}: name a {' or '.join(suffixes)} file to write")
    config = click.get_current_context().params.get("config")
    for path in filter(None, (*inputs, config)):
        if target.resolve() == path.resolve() or (
            target.exists() and path.exists() and target.samefile(path)
        ):
            raise InputError(f"{target}: is one of the inputs; name another file to write")
    draft_for(target).unlink()


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, --set and --runner, and hands the command a `settings` argument."""

    @click.option("--config", type=PATH, help="A YAML file of settings.")
    @click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="One setting.")
    @click.option("--runner", metavar="auto|cpu|tensorrt", help="What runs the network.")
    @wraps(command)
    def wrapper(
        config: Path | None, pairs: tuple[str, ...], runner: str | None, **rest: Any
    ) -> None:
        from uav_vloc.recordings.topics import BagSettings

        values = read_yaml_mapping(config) if config else {}
        BagSettings.parse(values, str(config))
        for pair in pairs:
            name, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"--set {pair}: write it as NAME=VALUE")
            values[name.strip()] = value.strip()
        if runner:
            values["runner"] = runner
        command(settings=BagSettings.parse(values, "command line"), **rest)

    return wrapper
