"""A bag's files, topics and messages."""

import logging
import shutil
import sys
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uav_vloc.errors import InputError
from uav_vloc.recordings.bags.files import METADATA, files_to_read
from uav_vloc.recordings.bags.px4_layouts import decode_px4
from uav_vloc.recordings.topics import PX4

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topic:
    name: str
    type: str  # such as sensor_msgs/msg/Imu
    count: int


class Bag:
    """It stays open for as long as it is referred to: a compressed one is unpacked only once.

    Each file is read by itself. Given the folder, rosbags would pass over any topic whose quality
    of service reads differently in metadata.yaml, and one cut-off file would cost all the others.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = files_to_read(path)
        self.files = (*stored, stored[0].with_name(METADATA))
        stack = ExitStack()
        weakref.finalize(self, _close, stack)
        self._readers: dict[Path, Reader] = {}
        faults = []
        for file in stored:
            try:
                with _reading(file):
                    self._readers[file] = stack.enter_context(Reader(_unpacked(file, stack)))
            except InputError as error:
                faults.append(error)
        if not self._readers:
            raise faults[0]
        for fault in faults:
            _log.warning("%s. The bag's other files are read", fault)
        counts = Counter[tuple[str, str]]()
        for reader in self._readers.values():
            for connection in reader.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
        self.topics = [Topic(*key, count) for key, count in sorted(counts.items()) if count]

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[Topic, float, Any]]:
        """In the order recorded, with that time. A message that cannot be decoded is None."""
        by_key = {(topic.name, topic.type): topic for topic in topics}
        streams = [
            self._stream(file, connections)
            for file, reader in self._readers.items()
            if (connections := [c for c in reader.connections if (c.topic, c.msgtype) in by_key])
        ]
        for connection, received_ns, message in merge(*streams, key=lambda entry: entry[1]):
            if connection:
                yield by_key[connection.topic, connection.msgtype], received_ns / 1e9, message

    def _stream(
        self, file: Path, connections: list[Connection]
    ) -> Iterator[tuple[Connection | None, int, Any]]:
        reader = self._readers[file]
        yield None, reader.start_time, None  # so that nothing of it is held before its turn
        with _reading(file):
            for connection, received_ns, data in reader.messages(connections):
                yield connection, received_ns, _decoded(connection, data)


def _decoded(connection: Connection, data: bytes) -> Any:
    kind = connection.msgtype
    is_msg = connection.msgdef.format == MessageDefinitionFormat.MSG
    definition = connection.msgdef.data if is_msg else ""
    undefined_px4 = kind.startswith(PX4) and not definition
    types = None if undefined_px4 else _types_of(kind, definition)
    try:
        if data.startswith(_ZSTD_MAGIC):  # CDR starts with 0
            data = zstd.decompress(data)
        if types is None:
            return decode_px4(kind.removeprefix(PX4), data)
        return types.deserialize_cdr(data, kind)
    except Exception:  # which one depends on where the bytes run out
        return None


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error}") from error
    except Exception as error:  # rosbags lets those of SQLite, zstd, lz4 and struct through
        tool = "mcap recover" if ".mcap" in file.suffixes else "sqlite3 FILE .recover"
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"{file}: is cut off or damaged ({cause}); `{tool}` may save a part of it"
        ) from error


def _unpacked(file: Path, stack: ExitStack) -> Path:
    if file.suffix != ".zstd":
        return file
    plain = Path(stack.enter_context(TemporaryDirectory()), "bag" + file.suffixes[-2])
    with zstd.open(file) as source, plain.open("wb") as target:
        shutil.copyfileobj(source, target)
    return plain


def _close(readers: ExitStack) -> None:
    with suppress(Exception):  # SQLite objects if a pass was left half way; nothing is lost
        readers.close()


@lru_cache(maxsize=64)
def _types_of(kind: str, definition: str) -> Typestore:
    """The bag's own definition. Bags that hold none come from Humble or earlier."""
    if not definition:
        return get_typestore(Stores.ROS2_HUMBLE)
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(definition, kind))
    return types
