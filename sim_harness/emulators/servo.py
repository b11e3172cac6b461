"""One Kondo B3M: its registers, flash and protections, in front of one joint of the servo model."""

import struct
from collections.abc import Callable
from math import inf, radians
from typing import NamedTuple

from sim_harness.emulators.endpoint import Clock
from sim_harness.physics.servos import ENCODER_STEP_RAD, ServoModel
from stochd.control.signals import Torque

BOOT_S = 0.1  # assumed
COUNT_RAD = radians(0.01)

ID, BAUD, LIMITS, PWM_CEILING, OPTIONS, MODE, TRAJECTORY, GOAL = 0x00, 0x01, 0x05, 0x1B, 0x27, 0x28, 0x29, 0x2A
POSITION, VELOCITY, MOVE_TIME, HEALTH, ENCODER, PRESET, MODEL = 0x2C, 0x32, 0x36, 0x44, 0x50, 0x5C, 0xA2
SUMMARY, SYSTEM_ERRORS, MOTOR_ERRORS, UART_ERRORS, COMMAND_ERRORS = range(0x9D, 0xA2)
BAD_SUM, BAD_COUNT, BAD_LENGTH, BAD_ADDRESS, BAD_COMMAND = (1 << bit for bit in range(5))
LOCK, OVER_CURRENT = 0x02, 0x04  # among the motor's errors
CLONE, REVERSE = 0x40, 0x80
MAP_SIZE = 0x100

_WRITABLE = frozenset(
    [*range(POSITION), 0x30, 0x31, MOVE_TIME, MOVE_TIME + 1, 0x3C, 0x3D, 0x4E, 0x4F, *range(PRESET, MODEL)]
)
_SAVED = (slice(ID, MODE), slice(TRAJECTORY, GOAL), slice(PRESET, SUMMARY))
# From LIMITS: the range, the centre, three limits each with its output, lock detection, and the voltage range.
_SETTINGS = struct.Struct("<3hhBhBHB3B2H")
_I16 = struct.Struct("<h")

# The share of the way at each share of the time. The 4-1-4 polynomial is approximated by the cubic.
_PROFILES: dict[int, Callable[[float], float]] = {
    1: lambda x: x,
    3: lambda x: x * x * (3 - 2 * x),
    4: lambda x: x * x * (3 - 2 * x),
    5: lambda x: x**3 * (10 - 15 * x + 6 * x * x),
}


class Wiring(NamedTuple):
    """The servo's own angle is `zero_rad + sign * joint angle`."""

    id: int
    sign: int = 1
    zero_rad: float = 0.0


class TimedMove(NamedTuple):
    start_s: float
    duration_s: float
    from_rad: float
    to_rad: float
    profile: Callable[[float], float]


def _factory_map(servo_id: int, baud: int) -> bytearray:
    memory = bytearray(MAP_SIZE)
    struct.pack_into("<BI", memory, ID, servo_id, baud)
    # The current limit is not published; this one lies above the stall current.
    _SETTINGS.pack_into(memory, LIMITS, -32000, 32000, 0, 8000, 0, 10000, 0, 6000, 0, 0, 50, 100, 5500, 18000)
    struct.pack_into("<BH", memory, PWM_CEILING, 100, 15)
    memory[0x22:0x24], memory[MODE] = (100, 100), 0x02
    for address, gains in ((0x5E, (42000, 400, 1000)), (0x6E, (20000, 200, 8000)), (0x7E, (5, 0, 70))):
        struct.pack_into("<3I", memory, address, *gains)
    memory[MODEL : MODEL + 8] = b"A\x00\x07\x0b\x00\x00CS"
    return memory


def _i16(value: float) -> int:
    return -32768 if value < -32768 else 32767 if value > 32767 else round(value)


class Servo:
    def __init__(self, clock: Clock, model: ServoModel, joint: int, wiring: Wiring, baud: int) -> None:
        self.joint, self.wiring = joint, wiring
        self.faults: set[str] = set()
        self.connected = True  # its cable carries both the power and the bus
        self.move: TimedMove | None = None
        self.restart_at_s = inf
        self._clock, self._model = clock, model
        self._flash = _factory_map(wiring.id, baud)
        self._aimed_at_s = self._checked_a = 0.0
        self.restart()
        self._booted_s = 0.0  # the robot was switched on before the run

    @property
    def listening(self) -> bool:
        return self.connected and "servo_silent" not in self.faults and self._clock.t_s >= self._booted_s

    def restart(self) -> None:
        """It comes back limp, with its saved settings and a goal of zero."""
        self.ram, self._tripped = bytearray(self._flash), False
        self.baud = int.from_bytes(self.ram[BAUD:LIMITS], "little")
        self.replies = not self.ram[OPTIONS] & CLONE
        self._direction = -1 if self.ram[OPTIONS] & REVERSE else 1
        self._booted_s, self.restart_at_s = self._clock.t_s + BOOT_S, inf
        self._apply_settings()
        self.aim(0, 0, self._clock.t_s)
        self._apply_mode()

    def connect(self, connected: bool) -> None:
        if connected != self.connected:
            self.connected = connected
            self.restart()

    def save(self) -> None:
        for part in _SAVED:
            self._flash[part] = self.ram[part]

    def load(self) -> None:
        for part in _SAVED:
            self.ram[part] = self._flash[part]
        self._apply_settings()

    def flag(self, register: int, bits: int) -> None:
        self.ram[register] |= bits
        self.ram[SUMMARY] |= 1 << (register - SYSTEM_ERRORS)

    def trip(self) -> None:
        """As after a moment of over-current, in the worst case: the power stays cut until the flag is cleared."""
        self.flag(MOTOR_ERRORS, OVER_CURRENT)
        self._tripped = True

    def status(self, option: int) -> int:
        """The register that a frame's OPTION selects, from before any clearing that it asks for."""
        selected = self.ram[SUMMARY + (option & 7)] if option & 7 <= 4 else 0
        if option & 0x80:
            self.ram[SUMMARY:MODEL], self._tripped = bytes(MODEL - SUMMARY), False
        return selected

    def read(self, address: int, length: int, t_s: float = 0.0) -> bytes:
        if address < PRESET and address + length > POSITION:
            self._measure(t_s)
        return bytes(self.ram[address : address + length])

    def write(self, address: int, data: bytes, t_s: float) -> None:
        written = range(address, address + len(data))
        if not _WRITABLE.issuperset(written):
            self.flag(COMMAND_ERRORS, BAD_ADDRESS)
            return
        self.ram[address : written.stop] = data
        if address < MODE:
            self._apply_settings()
        if GOAL in written or GOAL + 1 in written:
            self.aim(_I16.unpack_from(self.ram, GOAL)[0], 0, t_s)
        if MODE in written:
            self._apply_mode()

    def aim(self, counts: int, time_ms: int, t_s: float) -> None:
        """Take a new goal in any mode: an unpowered servo keeps it, and leaps there when the torque returns."""
        _I16.pack_into(self.ram, GOAL, counts)
        counts = self._lowest if counts < self._lowest else self._highest if counts > self._highest else counts
        goal_rad = self._rad_at_zero + self._rad_per_count * counts
        self._aimed_at_s = t_s
        if time_ms and (profile := _PROFILES.get(self.ram[TRAJECTORY])):
            struct.pack_into("<H", self.ram, MOVE_TIME, time_ms)
            if self.move:
                self.follow_move(t_s)
            self.move = TimedMove(t_s, time_ms / 1000, self._model.goals_rad[self.joint], goal_rad, profile)
        else:
            self.move = None
            self._model.set_goal(self.joint, goal_rad, t_s)

    def follow_move(self, t_s: float) -> None:
        if (move := self.move) and t_s > move.start_s:
            share = min((t_s - move.start_s) / move.duration_s, 1.0)
            self._model.set_goal(self.joint, move.from_rad + (move.to_rad - move.from_rad) * move.profile(share), t_s)
            if share == 1.0:
                self.move = None

    def protect(self) -> None:
        """A protection limits the power while its cause lasts, and leaves the mode as it was. Its flag latches."""
        model, joint, ram = self._model, self.joint, self.ram
        board, board_share, motor, motor_share, current, current_share, *_, lock_share, low_mv, high_mv = (
            self._protections
        )
        share = min(ram[PWM_CEILING], 100)
        # A motor that reverses draws up to twice its stall current for a moment. The manual gives no delay, so it is
        # assumed to trip only when two checks in a row find too much. `trip` stands in for a less tolerant servo.
        earlier_a, self._checked_a = self._checked_a, model.current_a(joint)
        overloaded = min(earlier_a, self._checked_a) * 1000 >= current
        for tripped, register, bit, allowed in (
            (not low_mv <= model.supply_v * 1000 <= high_mv, SYSTEM_ERRORS, 0x08, 0),
            (model.board_c(joint) * 100 >= board, SYSTEM_ERRORS, 0x10, board_share),
            (model.motor_c[joint] * 100 >= motor, MOTOR_ERRORS, 0x01, motor_share),
            (overloaded or self._tripped, MOTOR_ERRORS, OVER_CURRENT, current_share),
            ("servo_flag" in self.faults, MOTOR_ERRORS, LOCK, lock_share),
        ):
            if tripped:
                self.flag(register, bit)
                share = min(share, allowed)
        model.output[joint] = share / 100

    def _apply_settings(self) -> None:
        self._lowest, self._highest, centre, *self._protections = _SETTINGS.unpack_from(self.ram, LIMITS)
        sign = self.wiring.sign
        self._rad_per_count = sign * self._direction * COUNT_RAD
        self._rad_at_zero = sign * (centre * COUNT_RAD - self.wiring.zero_rad)

    def _apply_mode(self) -> None:
        # Velocity and current control are not modelled: they brake.
        mode = self.ram[MODE] & 0x0F
        torque = Torque.POWERED if mode == 0 else Torque.BRAKED if mode & 3 in (0, 3) else Torque.FREE
        self._model.set_torque(self.joint, torque)

    def _measure(self, t_s: float) -> None:
        model, joint, ram, now_s = self._model, self.joint, self.ram, self._clock.t_s
        angle_rad = model.encoder_rad(joint, t_s)
        position = _i16((angle_rad - self._rad_at_zero) / self._rad_per_count)
        speed = _i16(model.speeds_rad_s[joint] / self._rad_per_count)
        struct.pack_into("<2h", ram, POSITION, position, position)
        struct.pack_into("<2h", ram, VELOCITY, speed, speed)
        since_ms = min(max(round((now_s - self._aimed_at_s) * 1000), 0), 0xFFFF)
        struct.pack_into("<2H", ram, MOVE_TIME + 2, since_ms, int(now_s - self._booted_s) & 0xFFFF)
        board, motor, current = model.board_c(joint) * 100, model.motor_c[joint] * 100, model.current_a(joint) * 1000
        struct.pack_into("<3hH", ram, HEALTH, _i16(board), _i16(motor), _i16(current), round(model.supply_v * 1000))
        steps = round((self.wiring.zero_rad + self.wiring.sign * angle_rad) / ENCODER_STEP_RAD)
        struct.pack_into("<Hi", ram, ENCODER, steps % 4096, steps)
