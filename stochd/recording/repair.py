"""Finishes the files that a kill or a power cut left open: cuts off the torn end, and appends the index.

It works in place, so it needs no spare room, and may itself be interrupted.
"""

import contextlib
import os
import struct
from collections import Counter
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, DataEnd, Footer, McapRecord, Schema, Statistics, SummaryOffset
from mcap.writer import MCAP0_MAGIC

from stochd.recording import chunks
from stochd.recording.channels import TYPES
from stochd.recording.folder import claimed, entries

EMPTY_BYTES = 64 * 1024  # a file without one sound chunk is a torn first write if it is no larger


def repair_all(folder: Path) -> None:
    """A file that is being written, or cannot be changed, is left as it is."""
    with contextlib.suppress(OSError):
        for entry in entries(folder):
            with contextlib.suppress(OSError), claimed(entry.path, to_write=True) as file:
                if not chunks.is_finished(file) and not _repair(file) and entry.size <= EMPTY_BYTES:
                    entry.path.unlink()


def _repair(file: BinaryIO) -> bool:
    """False if there is nothing to keep."""
    schemas: list[McapRecord] = []
    channels: list[McapRecord] = []
    indexes: list[ChunkIndex] = []
    counts: Counter[int] = Counter()
    for found in chunks.scan(file):
        if isinstance(found, chunks.Found) and (index := _index(file, found, counts)):
            if not indexes:
                for opcode, body in chunks.records_in(found.records):
                    if opcode == Opcode.SCHEMA:
                        schemas.append(Schema.read(chunks.stream(body)))
                    elif opcode == Opcode.CHANNEL:
                        channels.append(Channel.read(chunks.stream(body)))
            indexes.append(index)
    if not channels:
        return False
    statistics = Statistics(
        attachment_count=0,
        channel_count=len(channels),
        channel_message_counts=counts,
        chunk_count=len(indexes),
        message_count=counts.total(),
        message_end_time=max(index.message_end_time for index in indexes),
        message_start_time=min(index.message_start_time for index in indexes),
        metadata_count=0,
        schema_count=len(schemas),
    )
    groups: dict[Opcode, list[McapRecord]] = {
        Opcode.SCHEMA: schemas,
        Opcode.CHANNEL: channels,
        Opcode.STATISTICS: [statistics],
        Opcode.CHUNK_INDEX: [*indexes],
    }
    end = indexes[-1].chunk_start_offset + indexes[-1].chunk_length + indexes[-1].message_index_length
    file.truncate(end)
    file.seek(end)
    file.write(_summary(end, groups))
    file.flush()
    os.fsync(file.fileno())
    return True


def _index(file: BinaryIO, found: chunks.Found, counts: Counter[int]) -> ChunkIndex | None:
    """Also counts the chunk's messages. None if the indexes of those messages, which follow it, are torn."""
    offsets, own, end = {}, Counter[int](), found.end
    while (record := chunks.record_at(file, end)) and record[0] == Opcode.MESSAGE_INDEX and len(record[1]) > 6:
        channel, length = struct.unpack_from("<HI", record[1])
        if not 0 < channel <= len(TYPES):
            break
        offsets[channel], own[channel], end = end, length // 16, record[2]
    # Walking every chunk's records would take a Pi seconds, and only the last chunk can be torn.
    if record is None or record[0] != Opcode.CHUNK:
        messages = sum(opcode == Opcode.MESSAGE for opcode, _ in chunks.records_in(found.records))
        if messages != own.total():
            return None
    counts.update(own)
    return ChunkIndex(
        chunk_length=found.end - found.start,
        chunk_start_offset=found.start,
        compression=found.chunk.compression,
        compressed_size=len(found.chunk.data),
        message_end_time=found.chunk.message_end_time,
        message_index_length=end - found.end,
        message_index_offsets=offsets,
        message_start_time=found.chunk.message_start_time,
        uncompressed_size=found.chunk.uncompressed_size,
    )


def _summary(start: int, groups: dict[Opcode, list[McapRecord]]) -> bytes:
    builder, offsets = RecordBuilder(), []
    DataEnd(0).write(builder)
    summary_start = start + builder.count
    for opcode, records in groups.items():
        before = builder.count
        for record in records:
            record.write(builder)
        offsets.append(SummaryOffset(opcode, start + before, builder.count - before))
    offsets_start = start + builder.count
    for offset in offsets:
        offset.write(builder)
    Footer(summary_start, offsets_start, summary_crc=0).write(builder)
    return bytes(builder.end()) + MCAP0_MAGIC  # type: ignore[no-untyped-call]
