"""What each request on the control socket does. Slow work goes to a thread, so the tick never waits."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from stochd.control.calibration import Calibration
from stochd.control.modes import UNPOWERED
from stochd.control.policy import Policy
from stochd.control.robot import TICK_S
from stochd.control.signals import Request
from stochd.control.steering import clamp_command
from stochd.devices import b3m
from stochd.errors import DeviceError, RefusedError
from stochd.policy_files import check_servo_speed
from stochd.runtime import messages
from stochd.runtime.daemon import Daemon, Drive, log
from stochd.runtime.status import status
from stochd.runtime.store import Store
from stochd.schema import validate

R = TypeVar("R")
SAVE_S = 0.5  # how long a servo takes to write its flash is not published


class Operations:
    def __init__(self, daemon: Daemon, store: Store) -> None:
        self._daemon, self._store = daemon, store
        self._one_at_a_time = asyncio.Lock()  # so that what is stored last is also what is in use

    async def perform(self, message: messages.Message, client: object) -> Any:
        match message:
            case messages.Plain(op="status") | messages.Watch():
                return status(self._daemon)
            case messages.Plain(op="sensors"):
                return self._sensors()
            case messages.Plain(op="calibration"):
                return self._daemon.controller.calibration.model_dump(mode="json")
            case messages.Plain():
                return await self._request(Request(message.op))
            case messages.Drive():
                return self._drive(message, client)
            case messages.LoadPolicy():
                return await self._load_policy(message)
            case messages.SaveCalibration():
                return await self._save_calibration(message)
            case messages.ReadServo():
                return await self._read_servo(message.id, message.address, message.length)
            case messages.RenumberServo():
                return await self._renumber_servo(message.id, message.new_id)

    def client_left(self, client: object) -> None:
        if self._daemon.drive and self._daemon.drive.owner is client:
            self._daemon.drive = None

    async def _request(self, request: Request) -> dict[str, Any]:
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
        velocity = clamp_command((message.vx_m_s, message.vy_m_s, message.wz_rad_s), controller.policy.limits)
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

    async def _save_calibration(self, message: messages.SaveCalibration) -> None:
        async with self._one_at_a_time:
            calibration = await self._off_tick(validate, Calibration, message.calibration, "calibration")
            self._require_unpowered("change the calibration")
            await self._off_tick(self._store.save_calibration, calibration)
            # Were the robot told to stand meanwhile, the new controller would hold that pose and go no further.
            self._daemon.recalibrate(calibration)
            self._daemon.troubles.pop("calibration_damaged", None)
        log.info("saved a new calibration")

    def _sensors(self) -> dict[str, Any]:
        """Before any calibration, which is how `calibrate` needs them."""
        imu, frame, bus = self._daemon.imu.latest, self._daemon.ranges.latest, self._daemon.bus
        return {
            "t_s": self._daemon.clock(),
            "imu": imu and imu._asdict(),
            "imu_errors": self._daemon.imu.errors,
            "ranges": frame and frame._asdict(),
            "missed_range_frames": self._daemon.ranges.missed_frames,
            "bus_round_trip_s": bus.round_trip_s,
            "config": self._daemon.config.model_dump(mode="json"),
        }

    async def _read_servo(self, servo_id: int, address: int, length: int) -> dict[str, Any] | None:
        if self._daemon.controller.supervisor.wants_to_walk:
            raise RefusedError("cannot read registers while walking, as telemetry needs the bus; stand first")
        reply = await self._ask(b3m.read(servo_id, address, length))
        return reply and {"status": reply.status, "data": reply.data.hex()}

    async def _renumber_servo(self, servo_id: int, new_id: int) -> None:
        async with self._one_at_a_time:
            self._require_unpowered("change a servo's id")
            if await self._ask(b3m.read(new_id, b3m.Register.ID, 1)):
                raise RefusedError(f"a servo already has the id {new_id}; unplug it, or choose another id")
            if not await self._ask(b3m.read(servo_id, b3m.Register.ID, 1)):
                raise DeviceError(f"no single servo answers to the id {servo_id}; connect just one, and power it")
            await self._ask(b3m.write({servo_id: bytes([new_id])}, b3m.Register.ID))
            # Whether a new id applies at once or after a restart is not known, so both ids are told.
            for request in (b3m.save([servo_id]), b3m.save([new_id]), b3m.reset([servo_id]), b3m.reset([new_id])):
                await self._ask(request)
                await self._wait(SAVE_S)
            if not await self._ask(b3m.read(new_id, b3m.Register.ID, 1)):
                raise DeviceError(f"the servo does not answer to its new id {new_id}; switch it off and on, and retry")

    def _require_unpowered(self, action: str) -> None:
        if self._daemon.controller.state.modes.activity not in UNPOWERED:
            raise RefusedError(f"cannot {action} while the servos have torque; run `stochctl sit` first")

    async def _ask(self, request: b3m.Request) -> b3m.Reply | None:
        return await asyncio.wrap_future(self._daemon.bus.ask(request))

    async def _wait(self, duration_s: float) -> None:
        """In the daemon's ticks, which lockstep runs faster than the wall clock."""
        until = self._daemon.timing.ticks + round(duration_s / TICK_S)
        while self._daemon.timing.ticks < until:
            await asyncio.sleep(TICK_S / 2)

    async def _off_tick(self, function: Callable[..., R], *args: Any) -> R:
        return await asyncio.wrap_future(self._daemon.background.submit(function, *args))
