"""Opens the flight log that the parameters ask for."""

from contextlib import ExitStack, closing
from pathlib import Path

from uav_vloc.recordings.results.flight_log import FlightLog, Kind
from uav_vloc.ros.parameters import NodeSettings


def open_log(settings: NodeSettings, kind: Kind, stack: ExitStack) -> FlightLog | None:
    if not settings.flight_log_dir:
        return None
    folder = Path(settings.flight_log_dir).expanduser()
    map_path = Path(settings.map).expanduser() if settings.map else None
    return stack.enter_context(closing(FlightLog(folder, kind, map_path, settings.flight_log_mb)))
