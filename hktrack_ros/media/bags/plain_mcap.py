"""Reads an uncompressed MCAP file's wanted messages and nothing else.

rosbags copies every message of a chunk three times, wanted or not, which for raw images rivals the tracker's step.
"""

from __future__ import annotations

import heapq
import os
import struct
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from hktrack_ros.media.bags.salvage import MCAP_MESSAGE

_RECORD, _MESSAGE = struct.Struct("<BQ"), struct.Struct("<HIQQ")  # opcode, length; channel, number, two times
_CHECKSUM, _FIRST_RECORD = _RECORD.size + 24, _RECORD.size + 40  # offsets into an uncompressed chunk


def is_plain(file: Path, chunks: Sequence[Any]) -> bool:
    """Whether rosbags' index lists chunks with no compression to undo and no checksum to check."""
    if not chunks or any(chunk.compression for chunk in chunks):
        return False
    with file.open("rb", buffering=0) as opened:
        return not any(_read(opened.fileno(), chunks[0].chunk_start_offset + _CHECKSUM, 4))


def plain_messages(file: Path, chunks: Sequence[Any], channels: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
    """Channel, time of recording and data, in the order of those times."""
    with file.open("rb", buffering=0) as opened:
        wanted = [chunk for chunk in chunks if any(chunk.channel_count.get(channel) for channel in channels)]
        places = heapq.merge(*(_places(opened.fileno(), chunk, channels) for chunk in wanted))
        for nanoseconds, offset, size, channel in places:
            if offset:
                yield channel, nanoseconds, _read(opened.fileno(), offset, size)


def _places(file: int, chunk: Any, channels: Collection[int]) -> Iterator[tuple[int, int, int, int]]:
    yield chunk.message_start_time, 0, 0, 0  # so that the merge reads a chunk only when its time has come
    offset, places = chunk.chunk_start_offset + _FIRST_RECORD, []
    end = offset + chunk.uncompressed_size
    while offset < end:
        head = _read(file, offset, _RECORD.size + _MESSAGE.size)
        opcode, length = _RECORD.unpack_from(head)
        channel, _, nanoseconds, _ = _MESSAGE.unpack_from(head, _RECORD.size)
        data, offset = offset + len(head), offset + _RECORD.size + length
        if opcode == 0 or offset > end or (opcode == MCAP_MESSAGE and data > offset):
            raise ValueError("a record does not fit its chunk")
        if opcode == MCAP_MESSAGE and channel in channels:
            places.append((nanoseconds, data, offset - data, channel))
    yield from sorted(places)


def _read(file: int, offset: int, size: int) -> bytes:
    if len(data := os.pread(file, size, offset)) < size:
        raise EOFError("it ends in the middle of a record")
    return data
