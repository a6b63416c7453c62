"""A bag's files, topics and messages."""

import logging
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from heapq import merge
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uav_vloc.errors import InputError
from uav_vloc.recordings.bags.files import METADATA, check_sqlite_path, storage_files
from uav_vloc.recordings.bags.px4_layouts import decode_px4
from uav_vloc.recordings.topics import PX4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topic:
    name: str
    type: str  # such as sensor_msgs/msg/Imu
    count: int


class Bag:
    """It stays open for as long as it is referred to: a compressed one is unpacked only once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = storage_files(path)
        whole = (path / METADATA).is_file()
        self.files = (*stored, path / METADATA) if whole else tuple(stored)
        _check(path, stored, whole)
        stack = ExitStack()
        weakref.finalize(self, _close, stack)
        with self._reading():
            self._readers = [stack.enter_context(Reader(p)) for p in ([path] if whole else stored)]
        counts = Counter[tuple[str, str]]()
        for reader in self._readers:
            for connection in reader.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
        self.topics = [Topic(*key, count) for key, count in sorted(counts.items()) if count]
        self._types: dict[str, Typestore] = {}

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[Topic, float, Any]]:
        """In the order recorded, with that time. A message that cannot be decoded is None."""
        by_key = {(topic.name, topic.type): topic for topic in topics}
        streams = [
            reader.messages(connections)
            for reader in self._readers
            if (connections := [c for c in reader.connections if (c.topic, c.msgtype) in by_key])
        ]
        with self._reading():
            for connection, received_ns, data in merge(*streams, key=lambda entry: entry[1]):
                topic = by_key[connection.topic, connection.msgtype]
                yield topic, received_ns / 1e9, self._decoded(connection, data)

    def _decoded(self, connection: Connection, data: bytes) -> Any:
        kind = connection.msgtype
        if kind.startswith(PX4) and not _is_defined(connection):
            return decode_px4(kind.removeprefix(PX4), data)
        if kind not in self._types:
            self._types[kind] = _types_of(connection)
        try:
            return self._types[kind].deserialize_cdr(data, kind)
        except Exception:  # which one depends on where the bytes run out
            return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error}") from error
        except Exception as error:  # rosbags lets those of SQLite, zstd, lz4 and struct through
            mcap = any(".mcap" in file.suffixes for file in self.files)
            tool = "mcap recover" if mcap else "sqlite3 FILE .recover"
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise InputError(
                f"{self.path}: is cut off or damaged ({cause}); `{tool}` may save a part of it"
            ) from error


def _close(readers: ExitStack) -> None:
    with suppress(Exception):  # SQLite objects if a pass was left half way; nothing is lost
        readers.close()


def _check(path: Path, stored: list[Path], whole: bool) -> None:
    for file in stored:
        if file.suffix == ".bag":
            raise InputError(f"{file}: is a ROS 1 bag; `rosbags-convert` makes a ROS 2 bag of it")
        if file.suffix == ".zstd" and not whole:
            raise InputError(f"{file}: name its folder with {METADATA}, or unpack it with unzstd")
        if file.suffix == ".db3":
            check_sqlite_path(file)
    if path.is_dir() and not whole:
        _log.warning("%s: has no %s, so its end may be cut off", path, METADATA)


def _is_defined(connection: Connection) -> bool:
    return connection.msgdef.format == MessageDefinitionFormat.MSG and bool(connection.msgdef.data)


def _types_of(connection: Connection) -> Typestore:
    """The bag's own definition. Bags that hold none come from Humble or earlier."""
    if not _is_defined(connection):
        return get_typestore(Stores.ROS2_HUMBLE)
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
    return types
