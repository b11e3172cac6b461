"""What the servos' readings add up to. One corrupt or missing reading never counts for anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite

from stochd.config.settings import SafetySettings
from stochd.control.estimation.battery_gauge import BatteryGauge, Pack
from stochd.control.signals import ServoReading, Torque
from stochd.model.layout import JOINTS, TICK_S

BUS_SILENT_S = 0.3
SERVO_SILENT_S = 0.6
# On a slow bus a round of the servos takes longer, so a servo is silent only once it has also missed its turns.
SERVO_SILENT_ROUNDS = 5
LONGEST_ROUND_S = 2.5
BOARD_MARGIN_C = 10.0  # a servo's board cuts out at 80 °C, sooner than its motor
COOLING_C = 5.0  # a level clears only this far below where it began
JAM_ERROR_RAD = 0.1
JAM_TRAVEL_RAD = 0.015  # from one reading to the next
JAM_READINGS = 4
JAM_FORGETTING = 0.05  # of a reading, so that a stuck joint's easy stance does not excuse its swing
_POWERED = Torque.POWERED
_MAY_BE_POWERED = [_POWERED, Torque.TRIPPED]


@dataclass(slots=True)
class ServoTrack:
    reading: ServoReading | None = None
    heard_at_s: float = 0.0
    heard_in_round: int = 0
    heat_c: float = 0.0
    strained_readings: float = 0.0  # far from its goal, since it last moved


@dataclass(slots=True)
class ServoHealth:
    clock_s: float = 0.0  # counts ticks, so that a stalled loop does not age the servos
    servos: list[ServoTrack] = field(default_factory=lambda: [ServoTrack() for _ in JOINTS])
    heard_at_s: float = -BUS_SILENT_S
    back_at_s: float = 0.0  # when the bus last began to answer
    rounds: int = 0
    round_began_at_s: float = 0.0
    round_s: float = 0.0  # how long it last took to ask every servo
    latest_joint: int = 0
    silent: list[int] = field(default_factory=lambda: list(range(len(JOINTS))))
    went_limp: list[int] = field(default_factory=list)  # on this tick
    jammed: list[int] = field(default_factory=list)
    hottest: int = 0
    heat_level: int = 0  # 0 to 3: fine, warn, slow, sit
    battery: BatteryGauge = field(default_factory=BatteryGauge)

    @property
    def bus_silent(self) -> bool:
        return self.clock_s - self.heard_at_s > BUS_SILENT_S

    @property
    def bus_returning(self) -> bool:
        """Some servos have not had their turn since the bus began to answer."""
        return bool(self.silent) and self.clock_s - self.back_at_s < SERVO_SILENT_S

    def angles_rad(self) -> list[float]:
        return [servo.reading.angle_rad if servo.reading else 0.0 for servo in self.servos]

    def goals_rad(self) -> list[float]:
        return [servo.reading.goal_rad if servo.reading else 0.0 for servo in self.servos]

    def any_powered(self) -> bool:
        """A tripped servo may be. A silent one's last reading stands only while the whole bus is in doubt."""
        dead = () if self.bus_silent or self.bus_returning else self.silent
        for joint, servo in enumerate(self.servos):
            if servo.reading and servo.reading.torque in _MAY_BE_POWERED and joint not in dead:
                return True
        return False

    def not_yet(self, torque: Torque, within_s: float) -> list[int]:
        """The answering servos that have not reported this torque within the last so many seconds."""
        return [
            joint
            for joint, servo in enumerate(self.servos)
            if joint not in self.silent
            and not (servo.reading and servo.reading.torque is torque and self.clock_s - servo.heard_at_s < within_s)
        ]

    def update(self, readings: Sequence[ServoReading], safety: SafetySettings, pack: Pack) -> None:
        self.clock_s += TICK_S
        self.went_limp.clear()
        for reading in readings:
            if isfinite(sum(reading)):
                self._note_answer(reading.joint)
                self._take(reading)
                self.battery.take(reading, pack)
        since_s = self.clock_s - SERVO_SILENT_S
        for joint, servo in enumerate(self.servos):
            if servo.heard_at_s < since_s and joint not in self.silent and self._missed_its_turns(servo):
                self.silent = sorted([*self.silent, joint])
        heat_c, motor_c = self.servos[self.hottest].heat_c, safety.motor_c
        if self.heat_level < 3 and heat_c >= motor_c[self.heat_level]:
            self.heat_level += 1
        elif self.heat_level and heat_c < motor_c[self.heat_level - 1] - COOLING_C:
            self.heat_level -= 1
        if not self.bus_silent:
            self.battery.judge(safety.battery_v)

    def _missed_its_turns(self, servo: ServoTrack) -> bool:
        passed_over = self.rounds - servo.heard_in_round >= SERVO_SILENT_ROUNDS
        return passed_over or self.bus_silent or self.clock_s - servo.heard_at_s > LONGEST_ROUND_S

    def _note_answer(self, joint: int) -> None:
        if self.bus_silent:
            self.back_at_s = self.clock_s
        if joint in self.silent:
            self.silent = [each for each in self.silent if each != joint]
        if joint < self.latest_joint:
            self.rounds += 1
            self.round_s, self.round_began_at_s = self.clock_s - self.round_began_at_s, self.clock_s
        self.latest_joint, self.heard_at_s = joint, self.clock_s
        self.servos[joint].heard_at_s, self.servos[joint].heard_in_round = self.clock_s, self.rounds

    def _take(self, reading: ServoReading) -> None:
        joint, servo = reading.joint, self.servos[reading.joint]
        previous, servo.reading = servo.reading or reading, reading
        powered = reading.torque is _POWERED
        if not powered and previous.torque is _POWERED:
            self.went_limp.append(joint)
        servo.heat_c = max(
            min(reading.motor_c, previous.motor_c), min(reading.board_c, previous.board_c) + BOARD_MARGIN_C
        )
        if servo.heat_c > self.servos[self.hottest].heat_c:
            self.hottest = joint

        if not powered or abs(reading.angle_rad - previous.angle_rad) > JAM_TRAVEL_RAD:
            servo.strained_readings = 0.0
        elif abs(reading.goal_rad - reading.angle_rad) > JAM_ERROR_RAD:
            servo.strained_readings = min(servo.strained_readings + 1, JAM_READINGS)
        elif abs(reading.goal_rad - previous.goal_rad) < JAM_TRAVEL_RAD:
            servo.strained_readings = max(servo.strained_readings - JAM_FORGETTING, 0.0)  # at rest at its goal
        if (servo.strained_readings >= JAM_READINGS) != (joint in self.jammed):
            self.jammed = sorted({*self.jammed} ^ {joint})
