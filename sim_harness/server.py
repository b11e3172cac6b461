"""Offers a rig's devices to another process, against the wall clock or in lockstep."""

import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from math import isfinite
from pathlib import Path

from pydantic import TypeAdapter

from sim_harness.emulators.endpoint import next_multiple_s
from sim_harness.ports import EventPort, SerialPort
from sim_harness.rig import Rig
from stochd.control.robot import TICK_S
from stochd.control.signals import Mode
from stochd.runtime.harness_link import Channel, Message, Report

MOST_BEHIND_S = 1.0  # a longer stall, such as a laptop's sleep, is not made up for
EARLY_S = 0.003  # a reply due this soon goes at once: sleeping until then would risk a far longer wait for the CPU
IDLE_S = 0.05
BUS_BYTES_S = 10.0  # for bytes that are already in the pty
MOST_ADVANCE_S = 60.0
MOST_CLIENTS = 32
_REPORT = TypeAdapter(Report)


class Server:
    def __init__(self, rig: Rig, folder: Path, lockstep: bool, on_advance: Callable[[], None]) -> None:
        """`on_advance` runs whenever time has passed, before any client hears of it."""
        self._rig, self._lockstep, self._on_advance = rig, lockstep, on_advance
        self._bus, ranges = SerialPort(folder / "servos", rig.bus), SerialPort(folder / "ranges", rig.ranges)
        self._ports = (self._bus, ranges, EventPort(folder / "gamepad", rig.pad))
        self._listener = socket.create_server(str(folder / "socket"), family=socket.AF_UNIX)
        self.overrides = {
            "simulator": str(folder / "socket"),
            **dict(zip(("bus.port", "ranges.port", "gamepad.device"), (str(port.path) for port in self._ports))),
        }
        self.clients: list[Channel] = []
        self._told: dict[Channel, set[str]] = {}  # the host faults that each reporting client knows of
        self._blocked: list[tuple[Channel, int | None]] = []  # I2C callers, each with the errno that awaits it
        self._origin_s = time.monotonic() - rig.t_s

    def close(self) -> None:
        self._listener.close()
        for client in self.clients:
            client.close()
        for port in self._ports:
            port.close()

    def serve(self) -> None:
        """Sleep until there is something to do, and do it. Returns within a fraction of a second."""
        watched: list[socket.socket | Channel | int] = [self._listener, *self.clients]
        watched += [] if self._lockstep else self._bus.descriptors[:1]
        ready, _, _ = select.select(watched, [], [], IDLE_S if self._lockstep else self._sleep_s())
        if not self._lockstep:
            self._follow_clock()
        if self._listener in ready:
            self.clients.append(Channel(self._listener.accept()[0]))
            if len(self.clients) > MOST_CLIENTS:
                self.clients.pop().close()
        for client in [client for client in self.clients if client in ready]:
            try:
                for message in client.receive():
                    self._answer(client, message)
            except (OSError, ValueError, TypeError, RecursionError):  # it has gone, or speaks something else
                self.clients.remove(client)
                self._told.pop(client, None)
                client.close()

    def _sleep_s(self) -> float:
        due_s = min(next_multiple_s(self._rig.t_s, TICK_S), *(port.endpoint.next_arrival_s for port in self._ports))
        return max(due_s - (time.monotonic() - self._origin_s), 0.0)

    def _follow_clock(self) -> None:
        rig, now_s = self._rig, time.monotonic()
        self._origin_s = max(self._origin_s, now_s - rig.t_s - MOST_BEHIND_S)
        # It catches up a tick at a time, and answers the bus before each.
        until_s = min(now_s - self._origin_s, rig.t_s + TICK_S)
        if data := self._bus.take():
            self._write_bus(data, until_s)
            self._bus.deliver(until_s + EARLY_S)
        rig.advance(until_s)
        self._on_advance()
        for port in self._ports:
            port.deliver()
        while self._blocked and rig.t_s >= rig.imu.blocked_until_s:
            client, code = self._blocked.pop()
            with suppress(OSError):
                client.send("errno", code)

    def _write_bus(self, data: bytes, at_s: float = 0.0) -> None:
        if data:
            self._rig.bus.baud = self._bus.baud or self._rig.scenario.robot.servo_baud
            self._rig.bus.write(data, at_s)

    def _answer(self, client: Channel, message: Message) -> None:
        rig = self._rig
        match message:
            case ["report", *fields]:
                report = _REPORT.validate_python(fields)
                rig.report(report._replace(mode=Mode(report.mode)))
                if not self._lockstep and self._told.get(client, set()) != rig.host_faults:
                    self._told[client] = set(rig.host_faults)
                    client.send("host_faults", sorted(rig.host_faults))
            case ["advance", int() | float() as until_s, int(bus_bytes)]:
                client.send(*self._advance(until_s, bus_bytes))
            case ["read", int(address), int(register), int(length)]:
                self._transfer(client, lambda: rig.imu.read_i2c_block_data(address, register, length))
            case ["write", int(address), int(register), list(data)]:
                self._transfer(client, lambda: rig.imu.write_i2c_block_data(address, register, data))
            case ["opened_ranges"]:
                rig.ranges.opened()
            case _:
                raise ValueError("unknown message")

    def _transfer(self, client: Channel, call: Callable[[], object]) -> None:
        try:
            answer = "ok", call()
        except ValueError as error:
            answer = "refused", str(error)
        except OSError as error:
            if not self._lockstep and self._rig.t_s < self._rig.imu.blocked_until_s:
                self._blocked.append((client, error.errno))
                return
            answer = "errno", error.errno
        client.send(*answer)

    def _advance(self, until_s: float, bus_bytes: int) -> Message:
        rig, written = self._rig, b""
        if not self._lockstep:
            return ["refused", "it runs against the wall clock; start it with --lockstep"]
        if not isfinite(until_s) or until_s > rig.t_s + MOST_ADVANCE_S:
            return ["refused", f"a step may be at most {MOST_ADVANCE_S:g} s long"]
        while rig.bus.plugged and len(written) < bus_bytes:
            if not (data := self._bus.take(min(bus_bytes - len(written), 1 << 16), BUS_BYTES_S)):
                return ["refused", f"only {len(written)} of {bus_bytes} bytes came; check bus.port in the config"]
            written += data
        self._write_bus(written)
        rig.advance(until_s)
        self._on_advance()
        counts = [port.deliver() for port in self._ports]
        plugged = [port.endpoint.plugged for port in self._ports]
        return ["delivery", *counts, *plugged, rig.done, sorted(rig.host_faults)]
