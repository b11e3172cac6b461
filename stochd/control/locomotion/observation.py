"""What a policy observes: the `Senses` that the table of inputs reads, and the choice of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

from stochd.config.inputs import ACTIONS, COLUMNS, TERMS, THESIS_INPUTS
from stochd.config.policy import Policy
from stochd.control.estimation.estimator import Estimate
from stochd.control.estimation.ranges import STALE_S
from stochd.control.locomotion.posing import unposed_rpy_rad
from stochd.control.signals import STILL, USUAL, BodyOffset
from stochd.model.description import GRAVITY_M_S2, Robot
from stochd.model.layout import RANGE_SENSORS, Vec3
from stochd.model.rotations import inverse, rotate

_PLACES = {name: index for index, name in enumerate(COLUMNS)}
_UNREAD = [nan] * (len(COLUMNS) - len(THESIS_INPUTS))  # shared, so that equal outputs compare as equal


@dataclass(slots=True)
class Memory:
    """What one policy has seen and done before this tick."""

    attitudes_rad: list[float] = field(default_factory=lambda: [0.0] * 9)
    outputs: list[float] = field(default_factory=list)  # before they are clipped; none until it steps


class Observer:
    """Reads only the terms that its policy names."""

    def __init__(self, policy: Policy, robot: Robot, estimate: Estimate, memory: Memory) -> None:
        self._estimate, self._memory = estimate, memory
        self._mounts = [(index, each.position_m, each.direction) for index, each in robot.range_sensors.items()]
        self._offsets, self._bounds = policy.gait.phases, [action.bounds for action in policy.actions]
        self._command, self._phase = STILL, 0.0
        columns = policy.columns
        self._places = None if columns == THESIS_INPUTS else [_PLACES[name] for name in columns]
        names = {COLUMNS[name].term.name for name in columns if name not in THESIS_INPUTS}
        self._terms = [(term, _PLACES[_first_column(term.name)]) for term in TERMS if term.name in names]
        self.table = [0.0] * len(THESIS_INPUTS) + _UNREAD  # every column, or NaN where its term was not read
        self.observation: list[float] = [0.0] * len(columns)

    def observe(self, yaw_error_rad: float, command: Vec3, phase: float, offset: BodyOffset = USUAL) -> None:
        attitude, memory = self._estimate.attitude, self._memory
        roll_rad, pitch_rad, _ = (
            attitude.rpy_rad if offset == USUAL else unposed_rpy_rad(attitude.body_to_world, offset)
        )
        memory.attitudes_rad = [*memory.attitudes_rad[3:], roll_rad, pitch_rad, yaw_error_rad]
        # The thesis's inputs lead the table. They are always read, since every recording shows them.
        self.observation = [*memory.attitudes_rad, *self._estimate.slope.rad]
        self.table = table = self.observation + _UNREAD
        if self._places is not None:
            self._command, self._phase = command, phase
            for term, start in self._terms:
                bound = term.bound
                values = [-bound if value < -bound else bound if value > bound else value for value in term.read(self)]
                table[start : start + len(values)] = values
            self.observation = [table[at] for at in self._places]

    def attitudes_rad(self) -> Sequence[float]:
        return self._memory.attitudes_rad

    def slope_rad(self) -> Sequence[float]:
        return self._estimate.slope.rad

    def rates_rad_s(self) -> Sequence[float]:
        return self._estimate.attitude.rates_rad_s if self._estimate.imu_is_fresh else STILL

    def acceleration_m_s2(self) -> Sequence[float]:
        attitude = self._estimate.attitude
        if not self._estimate.imu_is_fresh:
            return STILL
        x, y, z = rotate(inverse(attitude.body_to_chip), attitude.accel_m_s2)
        up_x, up_y, up_z = rotate(inverse(attitude.body_to_world), (0.0, 0.0, GRAVITY_M_S2))
        return x - up_x, y - up_y, z - up_z

    def command(self) -> Sequence[float]:
        return self._command

    def leg_phases(self) -> Sequence[float]:
        return [(self._phase + offset) % 1.0 for offset in self._offsets]

    def range_residuals_m(self) -> Sequence[float]:
        """The plane has the estimated slope, and passes through the points' mean. A sensor in doubt gives 0."""
        estimate, ranges = self._estimate, self._estimate.ranges
        up_x, up_y, up_z = rotate(inverse(estimate.attitude.body_to_world), estimate.slope.normal)
        heights_m: dict[int, float] = {}
        for index, (x, y, z), (dx, dy, dz) in self._mounts:
            sensor = ranges.sensors[index]
            if ranges.clock_s - sensor.believed_at_s < STALE_S:
                range_m = sensor.range_m
                heights_m[index] = up_x * (x + dx * range_m) + up_y * (y + dy * range_m) + up_z * (z + dz * range_m)
        mean_m = sum(heights_m.values()) / max(len(heights_m), 1)
        return [heights_m.get(index, mean_m) - mean_m for index in range(len(RANGE_SENSORS))]

    def goals_rad(self) -> Sequence[float]:
        return self._estimate.servos.goals_rad()

    def angles_rad(self) -> Sequence[float]:
        return self._estimate.servos.angles_rad()

    def currents_a(self) -> Sequence[float]:
        return [abs(servo.reading.current_a) if servo.reading else 0.0 for servo in self._estimate.servos.servos]

    def previous_outputs(self) -> Sequence[float]:
        # An output that is not a number counts as its upper bound, or it would feed itself for ever.
        clipped = [
            low if value < low else value if value < high else high
            for value, (low, high) in zip(self._memory.outputs, self._bounds)
        ]
        return clipped + [0.0] * (len(ACTIONS) - len(clipped))

    def shortfall_m_s(self) -> Sequence[float]:
        return (self._estimate.shortfall.m_s,)


def _first_column(term: str) -> str:
    return next(name for name, column in COLUMNS.items() if column.term.name == term)
