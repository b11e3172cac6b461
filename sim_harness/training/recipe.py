"""The recipe file's schema. Its docstrings and descriptions are what `train --show` and the manual say of each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sim_harness.physics.engine import EngineName
from sim_harness.physics.terrain import MAX_SEGMENTS
from sim_harness.training.rewards import Weights
from stochd.config.inputs import columns_of
from stochd.config.policy import CommandLimits, Gait, StrideFeedforward
from stochd.errors import InputError, printable
from stochd.files import find_shipped, read_toml, shipped_names
from stochd.schema import Model, suggestion, validate

SHIPPED = Path(__file__).parent / "recipes"

# Each number of a policy that is searched beside its matrix: how far one unit of search moves it, and its bounds.
NUMBERS = {
    "gait": {
        "frequency_hz": (0.12, 1.5, 4.5),
        "frequency_hz_per_m_s": (0.25, -3.0, 3.0),
        "duty": (0.016, 0.45, 0.8),
        "duty_per_m_s": (0.03, -0.5, 0.5),
        "clearance_m": (0.0035, 0.015, 0.08),
        "clearance_m_per_m_s": (0.006, -0.1, 0.1),
        "height_m": (0.007, 0.15, 0.27),
        "height_m_per_m_s": (0.012, -0.2, 0.2),
        "retraction": (0.15, 0.0, 2.0),
        "liftoff_rate": (0.15, 0.0, 3.0),
        "touchdown_rate": (0.15, 0.0, 3.0),
        "slope_filter_s": (0.04, 0.08, 0.5),
    },
    "feedforward": {
        "forward_gain": (0.03, 0.5, 2.0),
        "forward_gain_per_m_s": (0.06, -1.0, 1.5),
        "backward_gain": (0.08, 0.5, 2.0),
        "sideways_gain": (0.1, 0.5, 2.0),
        "turn_gain": (0.08, 0.5, 2.0),
        "lead_s": (0.012, -0.2, 0.2),
        "uphill_shift": (0.07, 0.0, 2.0),
        "downhill_shift": (0.12, 0.0, 2.0),
        "sideways_shift": (0.15, -1.0, 2.0),
        "crouch_m_per_rad": (0.018, -0.1, 0.25),
    },
}


def _between(lowest: float, highest: float) -> AfterValidator:
    def check(span: tuple[float, float]) -> tuple[float, float]:
        if not lowest <= span[0] <= span[1] <= highest:
            raise ValueError(f"must be [lowest, highest], between {lowest:g} and {highest:g}")
        return span

    return AfterValidator(check)


Span = tuple[float, float]  # drawn uniformly
Slopes = Annotated[tuple[Annotated[float, Field(ge=-45, le=45)], ...], Field(min_length=1, max_length=100)]
Duration = Annotated[float, Field(ge=0.2, le=60)]
_NONE = (0.0, 0.0)


class SegmentSpans(Model):
    """A strip of a task's ground, as in a scenario. Each begins where the last ended, and the final one has no end."""

    length_m: Annotated[Span, _between(0.02, 100)] = Field((1.0, 1.0), description="Its length as on a map.")
    slope_deg: Annotated[Span, _between(-45, 45)] = Field(_NONE, description="A negative slope descends.")
    step_m: Annotated[Span, _between(-1, 1)] = Field(
        _NONE, description="A step up at its beginning. A negative one drops."
    )
    rough_m: Annotated[Span, _between(0, 0.2)] = Field(_NONE, description="The height of the bumps.")
    friction: Annotated[Span, _between(0, 2)] | None = Field(
        None, description="Its own friction, in place of the task's."
    )
    repeat: int = Field(1, ge=1, le=MAX_SEGMENTS, description="How many times one draw is laid, as for stairs.")


class Task(Model):
    """A family of episodes, mirrored left to right half of the time. A pair is [lowest, highest], drawn uniformly.
    For other ground than one ramp, add [[task.segment]] tables, as the `senses` recipe does."""

    name: str = Field(max_length=40, description="Any name.")
    weight: float = Field(1.0, gt=0, le=1000, description="How often it is drawn, relative to the other tasks.")
    duration_s: Duration | None = Field(None, description="Its own length, in place of that in [episodes].")
    slope_deg: Annotated[Span, _between(-45, 45)] = Field(
        _NONE, description="The ramp's slope. A negative one descends."
    )
    slopes_deg: Slopes | None = Field(None, description="A list to draw from, in place of slope_deg.")
    heading_deg: Annotated[Span, _between(-180, 180)] = Field(
        _NONE, description="The terrain's direction, from straight ahead."
    )
    start_m: Annotated[Span, _between(-10, 10)] = Field(
        (0.3, 0.42), description="The level ground before the terrain. If negative, the robot starts on it."
    )
    rough_m: Annotated[Span, _between(0, 0.2)] = Field(_NONE, description="The height of the bumps.")
    friction: Annotated[Span, _between(0, 2)] = Field((0.8, 0.8), description="The friction between foot and ground.")
    vx_m_s: Annotated[Span, _between(-1.5, 1.5)] = Field(_NONE, description="The commanded forward speed.")
    vy_m_s: Annotated[Span, _between(-1.5, 1.5)] = Field(_NONE, description="The commanded speed to the left.")
    wz_rad_s: Annotated[Span, _between(-3, 3)] = Field(_NONE, description="The commanded turn to the left.")
    push_n: Annotated[Span, _between(0, 500)] = Field(_NONE, description="One sideways push, which lasts 0.2 s.")
    payload_kg: Annotated[Span, _between(0, 10)] = Field(_NONE, description="A load on the body.")
    servo_strength: Annotated[Span, _between(0.05, 2)] = Field(
        (1.0, 1.0), description="Scales the servos' torque and speed."
    )
    segment: tuple[SegmentSpans, ...] = Field((), max_length=MAX_SEGMENTS)

    @model_validator(mode="after")
    def _has_one_ground(self) -> Self:
        if self.segment and (self.slopes_deg or any(self.slope_deg) or any(self.rough_m)):
            raise ValueError("slope_deg, slopes_deg and rough_m are a shorthand for one segment; use them or segments")
        if sum(segment.repeat for segment in self.segment) > MAX_SEGMENTS:
            raise ValueError(f"segment: with their repeats, there may be {MAX_SEGMENTS}")
        return self


class Spread(Model):
    """How the robot varies between episodes. A pair is [lowest, highest], and a stiffness is drawn in its logarithm."""

    whole_ranges: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of episodes that draw each servo, battery and foot figure across its range in the "
        "description. The others take the likely values. A pair below replaces both.",
    )
    mass_scale: Annotated[Span, _between(0.5, 2)] = Field((1.0, 1.0), description="Scales the mass of every link.")
    servo_speed: Annotated[Span, _between(0.2, 2)] = Field((1.0, 1.0), description="Scales the unloaded speed.")
    sensor_noise: Annotated[Span, _between(0, 5)] = Field((1.0, 1.0), description="Scales the sensors' noise.")
    mpu_share: float = Field(0.0, ge=0, le=1, description="The share of episodes with an MPU-6050, not a BNO055.")
    servo_stiffness_n_m_rad: Annotated[Span, _between(10, 500)] | None = Field(
        None, description="The servos' stiffness."
    )
    servo_delay_s: Annotated[Span, _between(0, 0.1)] | None = Field(
        None, description="The time from a target to its effect."
    )
    servo_inertia_kg_m2: Annotated[Span, _between(0, 0.3)] | None = Field(
        None, description="The rotor's inertia at the joint."
    )
    servo_friction_n_m: Annotated[Span, _between(0, 1.5)] | None = Field(
        None, description="The gears' constant friction."
    )
    servo_gear_loss: Annotated[Span, _between(0, 0.6)] | None = Field(
        None, description="The friction that grows with the load."
    )
    backlash_deg: Annotated[Span, _between(0, 5)] | None = Field(None, description="The total backlash.")
    battery_v: Annotated[Span, _between(5, 30)] | None = Field(None, description="The voltage at rest.")
    battery_ohm: Annotated[Span, _between(0, 0.5)] | None = Field(None, description="The resistance, with the wiring.")
    battery_ah: Annotated[Span, _between(0.01, 30)] | None = Field(None, description="The battery's capacity.")
    foot_stiffness_n_m: Annotated[Span, _between(1e3, 1e6)] | None = Field(
        None, description="The stiffness of each foot."
    )


class Episodes(Model):
    """What all episodes share. Each begins with the robot standing, and ends early if it stops walking."""

    duration_s: Duration = Field(description="The length of one episode.")
    engines: tuple[EngineName, ...] = Field(
        ("mujoco",),
        min_length=1,
        max_length=20,
        description="Each episode draws one of these. Repeat a name to draw it more often.",
    )
    command: Literal["constant", "ramp"] = Field(
        "constant", description="A `ramp` is zero for a fifth of the episode, and then grows."
    )
    reward: Literal["tracking", "thesis"] = Field(
        "tracking", description="This term has a weight of 1, unless some weight in [reward] is positive."
    )
    slope_from: Literal["ranges", "feet"] = Field("ranges", description="What the slope is estimated from.")
    draw: Literal["direction", "update"] = Field(
        "direction", description="A new episode is drawn for each `direction`, or once for each `update`."
    )


class Search(Model):
    """Augmented Random Search."""

    space: Literal["matrix", "symmetric_with_gait"] = Field(
        description="`matrix` searches every entry of the matrix, and nothing else. `symmetric_with_gait` keeps "
        "left and right alike, and also searches the offsets, the gait and the feed-forward."
    )
    start: Literal["guided", "random", "zero"] = Field(
        "guided", description="The first matrix. [guide] describes the guided one."
    )
    iterations: int = Field(ge=1, le=100_000, description="The number of updates.")
    directions: int = Field(ge=1, le=10_000, description="How many are tried in each update, each with both signs.")
    kept: int = Field(ge=1, description="How many of the best directions make the update.")
    noise: float = Field(gt=0, le=100, description="How far each direction is tried, in units of search.")
    last_noise: Annotated[float, Field(gt=0, le=100)] | None = Field(
        None, description="The noise shrinks to this by the last update."
    )
    step: tuple[float, float] = Field(description="Two numbers: the size of the first update, and of the last.")
    clip_quantile: float = Field(
        1.0,
        ge=0.1,
        le=1,
        description="Differences in return are clipped at this quantile, so that one fall does not decide.",
    )
    average: int = Field(
        1,
        ge=1,
        le=100_000,
        description="The policy is the running average of the search over about this many updates, which evens out "
        "its random wander.",
    )
    match_speeds: bool = Field(
        False,
        description="Before a trained policy is validated, its strides are scaled until it walks forward, backward "
        "and sideways at the commanded speed on level ground.",
    )
    validate_every: int = Field(
        10, ge=1, description="The iterations between scorings on the fixed validation episodes."
    )
    validation_episodes: int = Field(48, ge=1, le=10_000, description="The number of those episodes.")
    bounds: dict[str, Span] = Field(
        default_factory=dict,
        description="Other bounds for numbers of [gait] and [feedforward], such as { duty = [0.75, 0.85] }.",
    )

    @field_validator("bounds")
    @classmethod
    def _name_searched_numbers(cls, bounds: dict[str, Span]) -> dict[str, Span]:
        known = [name for numbers in NUMBERS.values() for name in numbers]
        for name, (lowest, highest) in bounds.items():
            if name not in known:
                raise ValueError(f"'{name[:40]}' is not searched; {suggestion(name, known)}")
            if lowest > highest:
                raise ValueError(f"{name} must be [lowest, highest]")
        return bounds

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kept > self.directions:
            raise ValueError("kept cannot exceed directions")
        if self.match_speeds and self.space == "matrix":
            raise ValueError('match_speeds changes the feed-forward, which space = "matrix" keeps; set it to false')
        if not all(0 < step <= 100 for step in self.step):
            raise ValueError("step must be two numbers above 0, up to 100")
        return self


class Shape(Model):
    """What the policy observes and does."""

    inputs: tuple[str, ...] = Field(
        ("attitude", "slope"),
        min_length=1,
        max_length=100,
        description="What it observes, as whole terms or as single columns.",
    )
    swing_gains: tuple[str, ...] = Field(
        (), max_length=100, description="The inputs whose gains differ between swing and stance."
    )
    clearance: bool = Field(False, description="Whether each foot's clearance is an action.")
    speed_feedback_s: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The result lengthens every step by this × the `shortfall` input, unless it observes that already. "
        "The search runs without it.",
    )

    @field_validator("inputs", "swing_gains")
    @classmethod
    def _are_in_the_table(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        columns_of(names)
        return names

    @model_validator(mode="after")
    def _swing_gains_are_observed(self) -> Self:
        if unseen := [name for name in columns_of(self.swing_gains) if name not in columns_of(self.inputs)]:
            raise ValueError(f"swing_gains: {unseen[0]} is not among the inputs; add it there")
        return self


class Feet(Model):
    """Where the foot paths are centred, from straight below the thighs."""

    forward_m: float = Field(0.0, ge=-0.1, le=0.1, description="Moves all four feet forward.")
    apart_m: float = Field(
        0.0, ge=-0.1, le=0.1, description="Moves the front feet forward, and the back feet backward."
    )
    outward_m: float = Field(0.038, ge=-0.1, le=0.1, description="Moves each foot to its own side.")


class GuideSettings(Model):
    """The hand-tuned actions from which the guided start is fitted."""

    slopes_deg: Slopes = Field((0.0, 5.0, 9.0, 15.0), description="The slopes on which they are played.")
    strut_gain: float = Field(0.34, ge=-3, le=3, description="The feet go downhill by this × height × tan(slope).")
    narrow_m_per_rad: float = Field(0.0, ge=-0.3, le=0.3, description="How far the feet come inward on a climb.")
    heading_m_per_rad: float = Field(
        0.11, ge=-1, le=1, description="Lengthens the steps on the side that lags the heading."
    )
    lean_m_per_rad: float = Field(
        0.0, ge=-1, le=1, description="As the nose rises from the slope, as on a step, the feet go back by this."
    )
    level_m_per_rad: float = Field(
        0.0, ge=-1, le=1, description="The front legs then shorten, and the back ones lengthen."
    )


class Recipe(Model):
    """What to search, where to start, and which tasks to score it on.
    A file that begins with `like = "default"`, or another shipped name, needs only the keys that differ from that
    recipe. If it has tasks, they replace all of that recipe's."""

    version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=40, pattern=r"^\w[\w.-]*$", description="The policy takes this name.")
    policy: Shape = Shape()
    search: Search
    episodes: Episodes
    reward: Weights = Weights()
    guide: GuideSettings = GuideSettings()
    gait: Gait
    feedforward: StrideFeedforward = StrideFeedforward()
    feet: Feet = Feet()
    limits: CommandLimits
    spread: Spread = Spread()
    task: tuple[Task, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _bounds_give_valid_policies(self) -> Self:
        for name, span in self.search.bounds.items():
            part: Model = self.gait if name in NUMBERS["gait"] else self.feedforward
            try:
                for end in span:
                    type(part)(**part.model_dump() | {name: end})
            except ValueError:
                raise ValueError(f"search.bounds: {name} reaches beyond what a policy may have") from None
            if not span[0] <= getattr(part, name) <= span[1]:
                raise ValueError(f"search.bounds: {name} starts at {getattr(part, name):g}, outside these bounds")
        return self

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def weights(self) -> dict[str, float]:
        """Of the reward's terms."""
        chosen = {name: weight for name, weight in self.reward if weight}
        return chosen if any(weight > 0 for weight in chosen.values()) else {self.episodes.reward: 1.0, **chosen}


def load_recipe(source: str | Path) -> Recipe:
    """Load a file, or a shipped recipe by name."""
    path = find_shipped(source, SHIPPED, ".toml", "recipe")
    return validate(Recipe, _document(path), str(path))


def _document(path: Path) -> dict[str, Any]:
    own = read_toml(path)
    like = next((str(own.pop(key)) for key in list(own) if key.lower() == "like"), None)
    if like is None:
        return own
    shipped = shipped_names(SHIPPED, ".toml")
    if like.lower() not in shipped:
        raise InputError(
            printable(f"{path}: like: no shipped recipe is called '{like[:40]}'; {suggestion(like, shipped)}")
        )
    return _overlaid(_document(SHIPPED / f"{like.lower()}.toml"), own)


def _overlaid(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A key keeps the letter case that its writer gave it, so that validation still sees one that is there twice."""
    merged = {key: value for key, value in base.items() if key not in map(str.lower, own)}
    for key, value in own.items():
        under = base.get(key.lower())
        merged[key] = _overlaid(under, value) if isinstance(value, dict) and isinstance(under, dict) else value
    return merged
