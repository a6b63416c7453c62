"""Options that belong to another mode of their command."""

from collections.abc import Collection

import click
from click.core import ParameterSource

from uav_vloc.errors import InputError


def refuse_options(names: Collection[str], mode: str) -> None:
    """Refuses these parameters if the user gave them: they would be silently ignored."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise InputError(f"{parameter.opts[0]} does not apply to {mode}; leave it out")
