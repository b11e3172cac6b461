"""The daemon's end of the simulator's socket, which carries I2C calls, reports and lockstep.

Each message is one line of JSON: an array that starts with its kind. No ground truth ever comes back.
"""

import errno
import json
import os
import select
import socket
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from stochd.errors import DeviceError, printable

MAX_MESSAGE_BYTES = 1 << 20
ANSWER_S = 60.0  # only a harness that has hung takes this long

Message = list[Any]


class Report(NamedTuple):
    """What the daemon believes, for the trace and the virtual operator."""

    ready: bool
    mode: str
    slope_rad: tuple[float, float]  # roll, pitch
    limits: tuple[float, float, float, float]  # at full deflection: forward, backward, sideways, turn
    command: tuple[float, float, float] = (0.0, 0.0, 0.0)  # vx, vy, wz


class Delivery(NamedTuple):
    """One step of lockstep: how many bytes the harness wrote to each device, and the state that it left."""

    bus_bytes: int
    ranges_bytes: int
    pad_bytes: int
    bus_plugged: bool
    ranges_plugged: bool
    pad_plugged: bool
    done: bool
    host_faults: frozenset[str]


class Channel:
    """Messages over a stream socket. Only `call` waits. A peer that has gone raises OSError."""

    def __init__(self, stream: socket.socket) -> None:
        stream.setblocking(False)
        self._stream, self._unsent, self._unread = stream, b"", b""

    def fileno(self) -> int:
        return self._stream.fileno()

    def close(self) -> None:
        self._stream.close()

    def send(self, *message: object) -> None:
        self._unsent += json.dumps(message).encode() + b"\n"
        if not self._flush() and len(self._unsent) > MAX_MESSAGE_BYTES:
            raise OSError(errno.ENOBUFS, "the peer does not read")

    def offer(self, *message: object) -> None:
        """Send, unless the peer is so far behind that it would have to queue."""
        if self._flush():
            self.send(*message)

    def receive(self) -> list[Message]:
        try:
            data = self._stream.recv(1 << 16)
        except BlockingIOError:
            return []
        if not data or len(self._unread) > MAX_MESSAGE_BYTES:
            raise OSError(errno.ECONNRESET, os.strerror(errno.ECONNRESET))
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [json.loads(line) for line in lines]

    def call(self, *message: object) -> Message:
        self.send(*message)
        answers: deque[Message] = deque(maxlen=1)
        while not answers:
            if not any(select.select([self], [] if self._flush() else [self], [], ANSWER_S)):
                raise OSError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
            answers.extend(self.receive())
        return answers[0]

    def _flush(self) -> bool:
        if self._unsent:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[self._stream.send(self._unsent) :]
        return not self._unsent


def _connect(path: str | os.PathLike[str]) -> Channel:
    stream = socket.socket(socket.AF_UNIX)
    try:
        stream.settimeout(ANSWER_S)
        stream.connect(os.fspath(path))
    except OSError:
        stream.close()
        raise
    return Channel(stream)


class HarnessI2c:
    """Stands in for `smbus2.SMBus`, and like it raises OSError, from the constructor too."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._channel = _connect(path)

    def read_byte_data(self, i2c_addr: int, register: int) -> int:
        return self.read_i2c_block_data(i2c_addr, register, 1)[0]

    def write_byte_data(self, i2c_addr: int, register: int, value: int) -> None:
        self.write_i2c_block_data(i2c_addr, register, [value])

    def read_i2c_block_data(self, i2c_addr: int, register: int, length: int) -> list[int]:
        return list(self._transfer("read", i2c_addr, register, length))

    def write_i2c_block_data(self, i2c_addr: int, register: int, data: Sequence[int]) -> None:
        self._transfer("write", i2c_addr, register, list(data))

    def close(self) -> None:
        self._channel.close()

    def _transfer(self, *message: object) -> Any:
        kind, value = self._channel.call(*message)
        if kind == "errno":
            raise OSError(value, os.strerror(value))
        if kind == "refused":
            raise ValueError(value)
        return value


class HarnessLink:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self._channel = _connect(path)
        except OSError as error:
            cause = f"no simulator answers at {path}: {error.strerror or error}"
            raise DeviceError(printable(f"{cause}; start `python -m sim_harness`, and use its config")) from None
        self._host_faults: frozenset[str] = frozenset()

    def report(self, report: Report) -> None:
        """Call on every tick. It never blocks or raises."""
        with suppress(OSError):
            self._channel.offer("report", *report)

    def opened_ranges(self) -> None:
        """Call on opening the Nano's port: a pty has no DTR line to reset it."""
        with suppress(OSError):
            self._channel.send("opened_ranges")

    def host_faults(self) -> frozenset[str]:
        """Against the wall clock, the faults that the daemon's side must act out now. It never blocks or raises."""
        with suppress(OSError):
            for _, names in self._channel.receive():
                self._host_faults = frozenset(names)
        return self._host_faults

    def advance(self, until_s: float, bus_bytes: int) -> Delivery:
        """In lockstep: hand over the bytes written to the bus since the last call, then let time pass."""
        try:
            kind, *answer = self._channel.call("advance", until_s, bus_bytes)
        except OSError as error:
            raise DeviceError(f"the simulator stopped answering: {error.strerror}; start it again") from None
        if kind != "delivery":
            raise DeviceError(f"the simulator cannot advance: {answer[0]}")
        return Delivery._make((*answer[:-1], frozenset(answer[-1])))

    def close(self) -> None:
        self._channel.close()
