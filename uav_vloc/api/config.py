"""Settings from a file, which may be a vehicle's ROS parameter file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uav_vloc.files import AnyPath, read_yaml_mapping
from uav_vloc.recordings.topics import BagSettings
from uav_vloc.settings import Settings


def read_settings(config: AnyPath) -> Settings:
    """The settings in a file that `--config` takes, such as the one that `calibrate` writes."""
    return layered(Path(config), {}, "")


def layered(config: Path | None, changes: Mapping[str, Any], changes_from: str) -> Settings:
    """A file's settings, with some changed."""
    filed, for_topics = read_yaml_mapping(config) if config else {}, set()
    if config and has_nodes(filed):
        from uav_vloc.ros.parameters import NodeSettings, read_parameter_file

        node = NodeSettings.parse(read_parameter_file(config), str(config))
        filed = node.model_dump(include=set(BagSettings.model_fields), exclude_defaults=True)
        # A vehicle's file also describes its topics, which is no mistake where there is no bag.
        for_topics = filed.keys() - Settings.model_fields.keys() - changes.keys()
    BagSettings.parse(filed, str(config))
    settings = BagSettings.parse({**filed, **changes}, changes_from)
    return BagSettings.model_construct(settings.model_fields_set - for_topics, **dict(settings))


def has_nodes(tree: dict[str, Any]) -> bool:
    return any(isinstance(value, dict) for value in tree.values())
