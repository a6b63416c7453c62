"""What the commands share: the options that fill in Settings, and messages."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from uav_vloc.errors import InputError

PATH = click.Path(path_type=Path)


def say(message: str) -> None:
    """A line for people. Standard output is kept for results."""
    click.echo(message, err=True)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, --set and --runner, and hands the command a `settings` argument."""

    @click.option("--config", type=PATH, help="A YAML file of settings.")
    @click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="One setting.")
    @click.option("--runner", metavar="auto|cpu|tensorrt", help="What runs the network.")
    @wraps(command)
    def wrapper(
        config: Path | None, pairs: tuple[str, ...], runner: str | None, **rest: Any
    ) -> None:
        from uav_vloc.files import read_yaml_mapping
        from uav_vloc.settings import Settings

        values = read_yaml_mapping(config) if config else {}
        Settings.parse(values, str(config))
        for pair in pairs:
            name, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"--set {pair}: write it as NAME=VALUE")
            values[name.strip()] = value.strip()
        if runner:
            values["runner"] = runner
        command(settings=Settings.parse(values, "command line"), **rest)

    return wrapper
