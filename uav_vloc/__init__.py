"""Finds a drone on a satellite map, without GNSS. docs/python.md describes the names below."""

from importlib import import_module

__version__ = "0.5.0"

# Each is imported when it is first used, so that the command starts fast. See also __init__.pyi.
_HOMES = {
    "build_map": "api.building",
    "calibrate": "api.calibrating",
    "check": "api.checking",
    "read_settings": "api.config",
    "demo": "api.demonstrating",
    "fetch_map": "api.fetching",
    "follow": "api.following",
    "describe": "api.inputs",
    "read_frames": "api.inputs",
    "locate": "api.locating",
    "match": "api.matching",
    "prepare": "api.preparing",
    "write_report": "api.reporting",
    "write_world": "api.simulating",
    "survey_photos": "api.surveying",
    "InputError": "errors",
    "Finding": "field.finding",
    "Level": "field.finding",
    "Navigator": "fuse.navigator",
    "Answer": "fuse.types",
    "State": "fuse.types",
    "Camera": "geometry.camera",
    "Localizer": "localize.localizer",
    "Fix": "localize.types",
    "Frame": "localize.types",
    "Refusal": "localize.types",
    "Telemetry": "localize.types",
    "Finder": "matching.finder",
    "BagSettings": "recordings.topics",
    "Score": "report.score",
    "Settings": "settings",
    "Box": "track.boxes",
    "GroundTrack": "track.ground_track",
    "Tracker": "track.tracker",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
