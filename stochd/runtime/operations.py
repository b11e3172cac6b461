"""What each request on the control socket does. Slow work goes to a thread, so the tick never waits."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from stochd.control.calibration import Calibration
from stochd.control.faults import Notice
from stochd.control.modes import UNPOWERED, Activity
from stochd.control.policy import Policy
from stochd.control.robot import TICK_S
from stochd.control.signals import Request
from stochd.control.steering import clamp_command
from stochd.devices import b3m
from stochd.errors import DeviceError, RefusedError
from stochd.policy_files import check_servo_speed
from stochd.runtime import messages
from stochd.runtime.daemon import Daemon, Drive, Tick, log
from stochd.runtime.status import status
from stochd.runtime.store import Store
from stochd.schema import validate

R = TypeVar("R")
SAVE_S = 0.5  # how long a servo takes to write its flash is not published
GO_LIMP = "run `stochctl sit`, or support the robot and switch the servos off and on"
_LOCKED = Notice("calibrating", "`stochctl calibrate` holds the emergency stop", "finish it, or leave it with Ctrl-C")


class Operations:
    def __init__(self, daemon: Daemon, store: Store) -> None:
        self._daemon, self._store = daemon, store
        self._one_at_a_time = asyncio.Lock()  # so that what is stored last is also what is in use
        self._locker: object | None = None
        self._keep_stop = self._unlocking = False
        self._sleepers: list[tuple[int, asyncio.Event]] = []  # each with the tick that wakes it
        daemon.listeners.append(self._after_tick)

    async def perform(self, message: messages.Message, client: object) -> Any:
        match message:
            case messages.Plain(op="status") | messages.Watch():
                return status(self._daemon)
            case messages.Plain(op="sensors"):
                return self._sensors()
            case messages.Plain(op="setup"):
                return self._setup()
            case messages.Plain(op="lock"):
                return self._lock(client)
            case messages.Plain():
                return await self._request(Request(message.op))
            case messages.Drive():
                return self._drive(message, client)
            case messages.LoadPolicy():
                return await self._load_policy(message)
            case messages.SaveCalibration():
                return await self._save_calibration(message, client)
            case messages.ReadServo():
                return await self._read_servo(message.id)
            case messages.RenumberServo():
                return await self._renumber_servo(message.id, message.new_id, client)

    def client_left(self, client: object) -> None:
        if self._daemon.drive and self._daemon.drive.owner is client:
            self._daemon.drive = None
        if self._locker is client:
            self._unlock()

    async def _request(self, request: Request) -> dict[str, Any]:
        if self._locker is not None and request in (Request.STAND, Request.WALK, Request.RESET):
            raise RefusedError(f"cannot {request}: {_LOCKED}")
        if request in (Request.ESTOP, Request.RELEASE):
            self._keep_stop = True  # the operator's own stop outlasts a lock
        if refusal := await asyncio.wrap_future(self._daemon.request(request)):
            raise RefusedError(f"cannot {request}: {refusal}")
        return {"mode": self._daemon.controller.mode}

    def _drive(self, message: messages.Drive, client: object) -> dict[str, Any]:
        daemon, controller = self._daemon, self._daemon.controller
        if not controller.supervisor.wants_to_walk:
            reason = (
                controller.supervisor.obstacle(Request.WALK) or "the robot is not walking; run `stochctl walk` first"
            )
            raise RefusedError(f"cannot drive: {reason}")
        velocity = clamp_command((message.vx_m_s, message.vy_m_s, message.wz_rad_s), controller.limits)
        daemon.drive = Drive(velocity, daemon.clock() + message.for_s, client)
        return {"velocity": velocity}

    async def _load_policy(self, message: messages.LoadPolicy) -> dict[str, Any]:
        async with self._one_at_a_time:
            policy = await self._off_tick(validate, Policy, message.policy, "policy")
            if not (self._store.simulated or message.allow_overspeed):
                await self._off_tick(check_servo_speed, policy)
            if refusal := self._daemon.controller.legs.swap_refusal(policy):
                raise RefusedError(f"cannot load {policy.name}: {refusal}")
            await self._off_tick(self._store.save_policy, policy)
            sha256 = await self._off_tick(lambda: policy.sha256)
            self._daemon.swap_policy(policy)
            await self._wait(TICK_S)  # so that the next status shows it
        log.info("loaded the policy %s (%s)", policy.name, sha256[:12])
        return {"name": policy.name, "sha256": sha256}

    async def _save_calibration(self, message: messages.SaveCalibration, client: object) -> None:
        async with self._one_at_a_time:
            self._require_lock(client, "change the calibration")
            calibration = await self._off_tick(validate, Calibration, message.calibration, "calibration")
            await self._off_tick(self._store.save_calibration, calibration)
            self._daemon.recalibrate(calibration)
            self._daemon.troubles.pop("calibration_damaged", None)
        log.info("saved a new calibration")

    def _sensors(self) -> dict[str, Any]:
        """Before any calibration, which is how `calibrate` needs them."""
        daemon = self._daemon
        imu, frame = daemon.imu.latest, daemon.ranges.latest
        return {
            "imu": imu and imu._asdict(),
            "imu_errors": daemon.imu.errors,
            "ranges": frame and frame._asdict(),
            "bus_problem": daemon.bus.link.problem,
            "bus_round_trip_s": daemon.bus.round_trip_s,
            "obstacle": daemon.controller.supervisor.obstacle(Request.WALK),
        }

    def _setup(self) -> dict[str, Any]:
        controller = self._daemon.controller
        parts = {"config": controller.config, "calibration": controller.calibration, "policy": controller.policy}
        return {name: part.model_dump(mode="json") for name, part in parts.items()}

    def _lock(self, client: object) -> None:
        """Hold the emergency stop for as long as this client stays, since somebody's hands are in the legs."""
        state = self._daemon.controller.state
        if self._locker is client:
            return
        if self._locker is not None:
            raise RefusedError(f"cannot calibrate: {_LOCKED}")
        if state.modes.activity is not Activity.LIMP or state.modes.goal or state.telemetry.any_powered():
            raise RefusedError(f"cannot calibrate while the servos have torque; {GO_LIMP}")
        self._locker, self._keep_stop = client, bool(state.alerts.latched)
        self._daemon.troubles[_LOCKED.name] = _LOCKED
        self._daemon.request(Request.ESTOP)

    def _unlock(self) -> None:
        self._locker, self._unlocking = None, not self._keep_stop
        del self._daemon.troubles[_LOCKED.name]

    def _require_lock(self, client: object, action: str) -> None:
        if self._locker is not client:
            raise RefusedError(f'cannot {action} while the robot could stand up; send "lock" first')

    def _after_tick(self, tick: Tick) -> None:
        if self._locker is not None:
            self._keep_stop |= tick.inputs.pad is not None and Request.ESTOP in tick.inputs.pad.pressed
            self._daemon.request(Request.ESTOP)  # it outranks a reset and a button on the same tick
        elif self._unlocking and list(self._daemon.controller.state.alerts.latched) == ["estop"]:
            self._daemon.request(Request.RESET)
        self._unlocking = False
        while self._sleepers and self._sleepers[0][0] <= self._daemon.timing.ticks:
            self._sleepers.pop(0)[1].set()

    async def _read_servo(self, servo_id: int) -> dict[str, Any] | None:
        # Each unanswered read takes three ticks from the telemetry that guards a standing robot.
        if self._daemon.controller.state.modes.activity not in UNPOWERED:
            raise RefusedError(f"cannot look for servos while they have torque; {GO_LIMP}")
        reply = await self._ask(b3m.read_status(servo_id))
        if reply is None:
            return None
        found = b3m.decode_status(reply)
        return {"angle_deg": found.position_cdeg / 100, "free": found.mode & 0x03 == b3m.RunMode.FREE}

    async def _renumber_servo(self, servo_id: int, new_id: int, client: object) -> None:
        async with self._one_at_a_time:
            self._require_lock(client, "change a servo's id")
            if await self._answers(new_id):
                raise RefusedError(f"a servo already has the id {new_id}; unplug it, or choose another id")
            if not await self._answers(servo_id):
                raise DeviceError(f"no single servo answers to the id {servo_id}; connect just one, and power it")
            await self._ask(b3m.write({servo_id: bytes([new_id])}, b3m.Register.ID))
            # Whether a new id applies at once or after a restart is not known, so both ids are told.
            for command in (b3m.save, b3m.reset):
                await self._ask(command([servo_id]))
                await self._ask(command([new_id]))
                await self._wait(SAVE_S)
            if not await self._answers(new_id):
                raise DeviceError(f"the servo does not answer to its new id {new_id}; switch it off and on, and retry")

    async def _answers(self, servo_id: int) -> bool:
        return bool(await self._read_servo(servo_id) or await self._read_servo(servo_id))

    async def _ask(self, request: b3m.Request) -> b3m.Reply | None:
        return await asyncio.wrap_future(self._daemon.bus.ask(request))

    async def _wait(self, duration_s: float) -> None:
        """In the daemon's ticks, which lockstep runs faster than the wall clock."""
        woken = asyncio.Event()
        self._sleepers.append((self._daemon.timing.ticks + round(duration_s / TICK_S), woken))
        await woken.wait()

    async def _off_tick(self, function: Callable[..., R], *args: Any) -> R:
        return await asyncio.wrap_future(self._daemon.background.submit(function, *args))
