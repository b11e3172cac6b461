"""Runs the daemon against the wall clock, on absolute deadlines."""

import asyncio
import selectors
import threading
import time
from collections.abc import Callable

from stochd.control.robot import TICK_S
from stochd.devices.imu import Imu
from stochd.runtime.daemon import Daemon

IMU_MARGIN_S = 0.0005  # a read aims to end this long before the tick that uses it


def new_event_loop() -> asyncio.AbstractEventLoop:
    # The default selector, epoll, rounds its timeout up to a whole millisecond.
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


def next_deadline(deadline_s: float, now_s: float) -> tuple[float, int]:
    """The deadline after this one that still lies ahead, and how many were passed over to reach it."""
    missed = max(int((now_s - deadline_s) / TICK_S), 0)
    return deadline_s + (missed + 1) * TICK_S, missed


async def run_on_wall_clock(daemon: Daemon, finished: Callable[[], bool]) -> None:
    """Tick until `finished`. Timers call back directly, which costs half of what a sleeping task does."""
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[None] = loop.create_future()
    bus_timer: asyncio.TimerHandle | None = None
    deadline_s = loop.time() + TICK_S

    def guarded(step: Callable[[], None]) -> None:
        if not ended.done():
            try:
                step()
            except Exception as error:
                ended.set_exception(error)

    def wake_bus_at(at_s: float | None) -> None:
        nonlocal bus_timer
        bus_timer = None if at_s is None else loop.call_at(at_s, guarded, service_bus)

    def service_bus() -> None:
        wake_bus_at(daemon.service_bus())

    def tick() -> None:
        nonlocal deadline_s
        if bus_timer is not None:
            bus_timer.cancel()
        # After a stall the missed ticks are dropped, never run in a burst.
        following_s, missed_before = next_deadline(deadline_s, loop.time())
        wake_bus_at(daemon.tick(following_s - TICK_S))
        deadline_s, missed_after = next_deadline(following_s - TICK_S, loop.time())
        daemon.timing.missed += missed_before + missed_after
        loop.call_at(deadline_s, guarded, tick)
        if finished():
            ended.set_result(None)

    loop.call_at(deadline_s, guarded, tick)
    stop = threading.Event()
    threading.Thread(target=_pump_imu, args=(daemon.imu, deadline_s, stop), name="imu", daemon=True).start()
    try:
        await ended
    finally:
        stop.set()


def _pump_imu(imu: Imu, deadline_s: float, stop: threading.Event) -> None:
    """Read just before each tick, so that the sample is as young as it can be."""
    usual_s = 0.0
    while not stop.is_set():
        started_s = time.monotonic()
        imu.pump()
        now_s = time.monotonic()
        usual_s += 0.05 * (min(now_s - started_s, TICK_S / 2) - usual_s)
        lead_s = 1.2 * usual_s + IMU_MARGIN_S
        deadline_s, _ = next_deadline(deadline_s, now_s + lead_s)
        time.sleep(deadline_s - lead_s - now_s)
