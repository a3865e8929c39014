"""Writes a ROS 2 bag."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from hktrack_ros.media.bags.names import check_new_bag
from hktrack_ros.media.bags.records import known_types

STORAGES = {"mcap": StoragePlugin.MCAP, "sqlite3": StoragePlugin.SQLITE3}
_SINGLE_FILES = {".mcap": "mcap", ".db3": "sqlite3"}


class BagWriter:
    """`x.mcap` and `x.db3` are single files; any other name is a folder with `metadata.yaml`, in `storage`.

    Leaving the `with` block finishes the bag, after an error or Ctrl-C too.
    """

    def __init__(self, path: Path, storage: str = "mcap", compress: bool = False) -> None:
        check_new_bag(path)
        self.path, self._types = path, known_types()
        self._connections: dict[str, Connection] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        self._staging = None  # rosbags writes only folders
        if path.suffix in _SINGLE_FILES:
            self._staging = Path(tempfile.mkdtemp(prefix="unfinished-bag-", dir=path.parent))
        self._writer = Writer(
            self._staging / "bag" if self._staging else path,
            version=8,  # Humble cannot parse the QoS lists of version 9
            storage_plugin=STORAGES[_SINGLE_FILES.get(path.suffix, storage)],
        )
        if compress:  # MCAP only
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()

    def write(self, topic: str, nanoseconds: int, message: Any, message_type: str | None = None) -> None:
        """Write a message built from the typestore, or CDR bytes with their type."""
        message_type = message_type or message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, message_type, typestore=self._types)
        serialised = isinstance(message, bytes | memoryview)
        data = message if serialised else self._types.serialize_cdr(message, message_type)
        self._writer.write(self._connections[topic], nanoseconds, data)

    def close(self) -> None:
        self._writer.close()
        if self._staging:
            (self._staging / "bag" / f"bag{self.path.suffix}").rename(self.path)
            shutil.rmtree(self._staging)

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
