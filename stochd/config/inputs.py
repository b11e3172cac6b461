"""The table of all that a policy can observe.

A term is one row of `TERMS`. The controller, the trainer, the recorder, the mirrors and the manual all read that table.
A row takes its values from `Senses`, which holds only what the robot's own sensors and the controller know.
"""

from collections.abc import Callable, Iterable, Sequence
from math import cos, sin, tau
from typing import NamedTuple, Protocol

from stochd.model.layout import LEGS, RANGE_SENSORS
from stochd.schema import suggestion

# Each kind of action, with its sign in a left-right mirror and in a front-back one. The last kind is optional.
ACTION_BLOCKS = {
    "step_length": (1, -1),
    "steer": (-1, -1),
    "x_shift": (1, -1),
    "y_shift": (-1, 1),
    "z_shift": (1, 1),
    "clearance": (1, 1),
}
ACTIONS = tuple(f"{block}_{leg}" for block in ACTION_BLOCKS for leg in LEGS)

# Where a leg or a range sensor lands in a left-right mirror, and in a front-back one.
IMAGES = {
    "": ("", ""),
    "fl": ("fr", "bl"),
    "fr": ("fl", "br"),
    "bl": ("br", "fl"),
    "br": ("bl", "fr"),
    "front": ("front", "back"),
    "front_left": ("front_right", "back_left"),
    "back_left": ("back_right", "front_left"),
    "back": ("back", "front"),
    "back_right": ("back_left", "front_right"),
    "front_right": ("front_left", "back_right"),
}


class Senses(Protocol):
    """What the controller offers on each tick. Vectors are in the body's frame, and joints in `layout.JOINTS` order."""

    def attitudes_rad(self) -> Sequence[float]: ...
    def slope_rad(self) -> Sequence[float]: ...
    def rates_rad_s(self) -> Sequence[float]: ...
    def acceleration_m_s2(self) -> Sequence[float]: ...
    def command(self) -> Sequence[float]: ...
    def leg_phases(self) -> Sequence[float]: ...
    def range_residuals_m(self) -> Sequence[float]: ...
    def goals_rad(self) -> Sequence[float]: ...
    def angles_rad(self) -> Sequence[float]: ...
    def currents_a(self) -> Sequence[float]: ...
    def previous_outputs(self) -> Sequence[float]: ...
    def shortfall_m_s(self) -> Sequence[float]: ...


class Term(NamedTuple):
    """A group of inputs. It has a column for each of its parts at each of its places, and `read` gives them so."""

    name: str
    meaning: str
    unit: str
    usual: float  # its size while walking, by which the trainer scales its search
    bound: float  # it is clipped to this, so that one corrupt reading cannot throw a foot
    parts: dict[str, tuple[int, int]]  # each with its sign in a left-right mirror, and in a front-back one
    places: Sequence[str]
    read: Callable[[Senses], Sequence[float]]


def _by_joint(values: Sequence[float]) -> list[float]:
    return [*values[0::3], *values[1::3], *values[2::3]]


def _waves(phases: Sequence[float]) -> list[float]:
    return [wave(tau * phase) for wave in (sin, cos) for phase in phases]


_BODY = ("",)
_ABOUT_X, _ABOUT_Y, _ABOUT_Z = (-1, 1), (1, -1), (-1, -1)
_ALONG_X, _ALONG_Y, _EVEN = (1, -1), (-1, 1), (1, 1)
_ANGLES = {"roll": _ABOUT_X, "pitch": _ABOUT_Y, "yaw": _ABOUT_Z}

# fmt: off
TERMS = (
    Term("attitude", "Roll, pitch and the heading's error, on this tick and the two before", "rad", 0.1, tau,
         {f"{angle}_{when}": signs for when in ("t-2", "t-1", "t") for angle, signs in _ANGLES.items()}, _BODY,
         lambda senses: senses.attitudes_rad()),
    Term("slope", "The ground's roll and pitch, in the heading frame", "rad", 0.1, tau,
         {"slope_roll": _ABOUT_X, "slope_pitch": _ABOUT_Y}, _BODY,
         lambda senses: senses.slope_rad()),
    Term("rates", "The gyro, less its bias", "rad/s", 1.5, 10.0,
         {"rate_x": _ABOUT_X, "rate_y": _ABOUT_Y, "rate_z": _ABOUT_Z}, _BODY,
         lambda senses: senses.rates_rad_s()),
    Term("acceleration", "The accelerometer, less gravity", "m/s²", 5.0, 30.0,
         {"accel_x": _ALONG_X, "accel_y": _ALONG_Y, "accel_z": _EVEN}, _BODY,
         lambda senses: senses.acceleration_m_s2()),
    Term("command", "The velocity that the gait is given", "m/s, rad/s", 0.3, 3.0,
         {"command_vx": _ALONG_X, "command_vy": _ALONG_Y, "command_wz": _ABOUT_Z}, _BODY,
         lambda senses: senses.command()),
    Term("phase", "Each leg's place in its cycle, which starts as the foot lifts", "1", 0.7, 1.0,
         {"phase_sin": _EVEN, "phase_cos": _EVEN}, LEGS,
         lambda senses: _waves(senses.leg_phases())),
    Term("ranges", "How far the ground at each sensor lies above the slope's plane", "m", 0.012, 0.15,
         {"residual": _EVEN}, RANGE_SENSORS,
         lambda senses: senses.range_residuals_m()),
    Term("tracking_error", "Each servo's goal less its angle, at its latest reading", "rad", 0.1, 1.0,
         {"error_abd": _ABOUT_X, "error_hip": _ABOUT_Y, "error_knee": _ABOUT_Y}, LEGS,
         lambda senses: _by_joint([goal - angle for goal, angle in zip(senses.goals_rad(), senses.angles_rad())])),
    Term("current", "The size of each servo's current, at its latest reading", "A", 1.0, 10.0,
         {"current_abd": _EVEN, "current_hip": _EVEN, "current_knee": _EVEN}, LEGS,
         lambda senses: _by_joint(senses.currents_a())),
    # The front-back mirror turns an action's scale round, and leaves the output itself as it is.
    Term("previous_action", "The last tick's outputs, clipped to their bounds and not yet scaled", "1", 0.3, 10.0,
         {f"previous_{block}": (sign, 1) for block, (sign, _) in ACTION_BLOCKS.items()}, LEGS,
         lambda senses: senses.previous_outputs()),
    Term("shortfall", "The forward command less the odometry's speed, over the last second", "m/s", 0.03, 0.06,
         {"shortfall_vx": _ALONG_X}, _BODY,
         lambda senses: senses.shortfall_m_s()),
)
# fmt: on


class Column(NamedTuple):
    """One input."""

    term: Term
    part: str
    place: str

    @property
    def name(self) -> str:
        return f"{self.part}_{self.place}" if self.place else self.part

    def image(self, front_back: bool) -> tuple[str, int]:
        """The column that it becomes in a mirror, and its sign there."""
        column = Column(self.term, self.part, IMAGES[self.place][front_back])
        return column.name, self.term.parts[self.part][front_back]


_COLUMNS = [Column(term, part, place) for term in TERMS for part in term.parts for place in term.places]
COLUMNS = {column.name: column for column in _COLUMNS}


def columns_of(names: Iterable[str]) -> tuple[str, ...]:
    """Each name is a column, or a term that stands for all of its columns. Raises ValueError for any other."""
    columns: list[str] = []
    for name in map(str.lower, names):
        found = [name] if name in COLUMNS else [key for key, column in COLUMNS.items() if column.term.name == name]
        if not found:
            raise ValueError(f"no input is called '{name[:40]}'; {_advice(name)}")
        if repeated := [column for column in found if column in columns]:
            raise ValueError(f"{repeated[0]} is named twice")
        columns += found
    return tuple(columns)


def _advice(name: str) -> str:
    terms = [term.name for term in TERMS]
    advice = suggestion(name, [*terms, *COLUMNS])
    return advice if advice.endswith("?") else f"choose from {', '.join(terms)}"


THESIS_INPUTS = columns_of(("attitude", "slope"))
THESIS_ACTIONS = ACTIONS[:20]
_KNOWN = columns_of(("command", "phase"))


def known_columns(command: Sequence[float], leg_phases: Sequence[float]) -> dict[str, float]:
    """The inputs that need no sensor, by name."""
    return dict(zip(_KNOWN, (*command, *_waves(leg_phases))))
