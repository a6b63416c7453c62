"""Writing a bag, whole or not at all."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from uav_vloc import __version__
from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.bags.compose import frame_messages, nanoseconds, written_types
from uav_vloc.recordings.bags.files import check_sqlite_path
from uav_vloc.recordings.flight import MARK

START_S = 1_700_000_000  # added to frames' times: to ROS, a stamp of 0 means "latest"
Storage = Literal["sqlite3", "mcap"]


@contextmanager
def writing_bag(
    folder: Path, storage: Storage = "sqlite3", types: Typestore | None = None
) -> Iterator[Callable[[str, Any, float], None]]:
    """Yields write(topic, message, received_s), for messages from `compose`.

    It replaces only a bag that it wrote before. SQLite is what Humble plays with no plug-in.
    """
    folder, store = folder.resolve(), types or written_types()
    if folder.exists() and not (folder / MARK).exists():
        raise InputError(f"{folder}: already exists; name another folder")
    if storage == "sqlite3":
        check_sqlite_path(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as temporary:
        draft = Path(temporary, "new", folder.name)
        # Version 9 words its quality of service in a way that Humble cannot read.
        writer = Writer(draft, version=8, storage_plugin=StoragePlugin[storage.upper()])
        writer.set_custom_data("uav_vloc", __version__)
        connections: dict[str, Any] = {}

        def write(topic: str, message: Any, received_s: float) -> None:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            data = store.serialize_cdr(message, kind)
            writer.write(connections[topic], nanoseconds(received_s), data)

        with writer:
            yield write
        (draft / MARK).touch()
        if folder.exists():
            folder.rename(Path(temporary, "old"))
        draft.rename(folder)


def write_bag(
    folder: Path,
    frames: Iterable[tuple[Frame, tuple[float, float] | None]],
    jpeg: bool = False,
    storage: Storage = "sqlite3",
) -> None:
    """Writes timed frames on the node's default topics, with the true position on /gnss."""
    with writing_bag(folder, storage) as write:
        for frame, lat_lon_deg in frames:
            if frame.time_s is None:
                raise ValueError("a frame has no time")
            stamp_s = START_S + frame.time_s
            for index, (topic, message) in enumerate(
                frame_messages(frame, lat_lon_deg, stamp_s, jpeg)
            ):
                write(topic, message, stamp_s + index * 1e-5)  # a player keeps only this order
