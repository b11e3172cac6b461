"""Runs the daemon in virtual time: the calls of the wall-clock loop and its thread, made in a fixed order."""

import asyncio
import select
from collections.abc import Callable, Set
from functools import partial
from typing import Any

from sim_harness.host_faults import STALL, HostFaults
from stochd.control.robot import TICK_S
from stochd.devices.hardware import Hardware
from stochd.errors import DeviceError
from stochd.runtime.daemon import Daemon
from stochd.runtime.harness_link import ANSWER_S, HarnessLink


class Lockstep:
    """`advance` lets the simulated world run until a given time."""

    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance
        self._t_s, self._ticks = 0.0, 0

    def clock(self) -> float:
        return self._t_s

    def tick(self, daemon: Daemon, host: HostFaults, faults: Set[str]) -> None:
        if STALL in faults:
            daemon.timing.missed += 1
        else:
            host.act(faults)
            daemon.imu.pump()
            service_at_s = daemon.tick(self._t_s)
            while service_at_s is not None and service_at_s < (self._ticks + 1) * TICK_S:
                self._advance_to(service_at_s)
                service_at_s = daemon.service_bus()
        self._ticks += 1
        self._advance_to(self._ticks * TICK_S)

    def _advance_to(self, t_s: float) -> None:
        self._advance(t_s)
        self._t_s = t_s


async def tick_until(tick: Callable[[], None], finished: Callable[[], object]) -> None:
    while not finished():
        tick()
        await asyncio.sleep(0)  # for signals and clients


class _PacedPort:
    """A real port whose bytes are counted, so that the kernel's pace cannot decide what a read returns."""

    def __init__(self, port: Any) -> None:
        self.identity = getattr(port, "identity", None)
        self.written, self.plugged, self.closed = 0, True, False
        self._port, self._arrived = port, b""

    def await_bytes(self, count: int, plugged: bool) -> None:
        self.plugged &= plugged
        total = len(self._arrived) + count
        while self.plugged and len(self._arrived) < total:
            if not select.select([self._port], [], [], ANSWER_S)[0]:
                raise DeviceError("the simulator's bytes did not arrive; start it again")
            self._arrived += self._port.read()

    def read(self) -> bytes:
        if not self.plugged:
            raise OSError("unplugged")
        arrived, self._arrived = self._arrived, b""
        return arrived

    def write(self, data: bytes) -> None:
        if not self.plugged:
            raise OSError("unplugged")
        self._port.write(data)
        self.written += len(data)

    def close(self) -> None:
        self.closed = True
        self._port.close()


class PacedHardware:
    """The harness process's ptys and FIFO, opened by the production drivers, and advanced in step with it."""

    def __init__(self, hardware: Hardware, link: HarnessLink) -> None:
        self.done = False
        self.host_faults: frozenset[str] = frozenset()
        self.hardware = hardware._replace(
            open_bus=partial(self._open, 0, hardware.open_bus),
            open_ranges=partial(self._open, 1, hardware.open_ranges),
            open_pad=partial(self._open, 2, hardware.open_pad),
        )
        self._link = link
        self._ports: list[_PacedPort | None] = [None] * 3

    def advance(self, until_s: float) -> None:
        written = 0
        if bus := self._ports[0]:
            written, bus.written = bus.written, 0
        delivery = self._link.advance(until_s, written)
        counts = (delivery.bus_bytes, delivery.ranges_bytes, delivery.pad_bytes)
        plugged = (delivery.bus_plugged, delivery.ranges_plugged, delivery.pad_plugged)
        for port, count, is_plugged in zip(self._ports, counts, plugged):
            if port is not None and not port.closed:
                port.await_bytes(count, is_plugged)
        self.done, self.host_faults = delivery.done, delivery.host_faults

    def _open(self, index: int, open_port: Callable[[], object]) -> Any:
        self._ports[index] = port = _PacedPort(open_port())
        return port
