"""A config file under the settings that were named, as a command and as the nodes see it."""

from pathlib import Path
from typing import Any

from uav_vloc.api.config import has_nodes, layered
from uav_vloc.files import read_yaml_mapping
from uav_vloc.ros.parameters import NodeSettings, read_parameter_file
from uav_vloc.settings import Settings


class Vehicle:
    def __init__(self, config: Path | None, settings: Settings | None) -> None:
        named = settings.model_dump(exclude_unset=True) if settings else {}
        self.settings, self._config = layered(config, named, "settings"), config
        tree = read_yaml_mapping(config) if config else {}
        self.sections = tree if has_nodes(tree) else {}  # of a ROS parameter file
        filed = self.filed("localizer_node")
        self.changes = {  # to what those give the localiser
            name: value
            for name, value in self.settings
            if name in NodeSettings.model_fields
            and value != filed.get(name, NodeSettings.model_fields[name].default)
        }
        self.localizer = NodeSettings.parse(filed | self.changes, "parameters")

    def filed(self, node: str) -> dict[str, Any]:
        return read_parameter_file(self._config, node) if self._config and self.sections else {}
