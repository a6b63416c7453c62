"""`uav-vloc prepare`."""

from pathlib import Path

import click

from uav_vloc.cli.common import PATH, say
from uav_vloc.errors import InputError


@click.command()
@click.option("--map", "map_path", type=PATH, help="A built map or a raster. Default: the file's.")
@click.option("--config", type=PATH, help="The nodes' ROS parameter file.")
@click.option("--tracker-config", type=PATH, help="The tracker's own parameter file.")
def prepare(map_path: Path | None, config: Path | None, tracker_config: Path | None) -> None:
    """Fetch and build all that the nodes need, so that they start with no network.

    Run it on the vehicle's computer, as the user who runs the nodes. It needs no ROS.
    """
    from uav_vloc.files import cache_dir
    from uav_vloc.localize.localizer import Localizer
    from uav_vloc.recordings.calibration import read_camera
    from uav_vloc.ros.parameters import read_parameter_file, settings_from, without_effect
    from uav_vloc.ros.tracking.parameters import tracker_settings_from
    from uav_vloc.track.tracker import Tracker

    def given(node: str, *files: Path | None) -> dict:
        values: dict = {}
        for file in filter(None, files):
            values |= read_parameter_file(file, node)
        return values | ({"map": str(map_path)} if map_path else {})

    if not given("localizer_node", config).get("map"):
        raise InputError("name a map, with --map or in the --config file")
    localizer = settings_from(given("localizer_node", config))
    tracker = tracker_settings_from(given("tracker_node", config, tracker_config))
    for problem in without_effect(localizer):
        say(f"warning: {problem}")
    for node, settings in (("localizer_node", localizer), ("tracker_node", tracker)):
        if settings.camera_file:
            read_camera(Path(settings.camera_file).expanduser())
        if settings.map:
            say(f"{node}: opening {settings.map}; the first time, this can take minutes")
            opened = Localizer.open(Path(settings.map).expanduser(), settings)
            click.echo(f"{node}: map {settings.map}, runner {opened.extractor.runner.name}")
    runner = Tracker.open(tracker, tracker.network).network.embed.name
    click.echo(f"tracker_node: network {tracker.network}, runner {runner}")
    click.echo(f"ready: keep {cache_dir('')} as it is")
