"""Draws what is random about an episode: its task, its ground and its robot."""

from collections.abc import Mapping
from math import exp, log
from random import Random
from typing import Any, NamedTuple

from sim_harness.physics.build import REPLACES, Build
from sim_harness.physics.engine import EngineName
from sim_harness.physics.terrain import Segment, Terrain
from sim_harness.scenario.schema import PushEvent, Scenario
from sim_harness.training.recipe import Episodes, Recipe, Span, Spread, Task
from stochd.config.robot_files import load_robot
from stochd.model.description import Robot
from stochd.model.layout import Vec3

PUSH_S = 0.2


class Trial(NamedTuple):
    """All of an episode but the policy, so that two policies can meet the very same one."""

    name: str
    rules: Episodes
    weights: Mapping[str, float]  # of the reward's terms
    scenario: Scenario  # of its events, only the drives and the pushes count
    command: Vec3  # until the first drive
    robot: Robot
    engine: EngineName


def draw_trial(recipe: Recipe, seed: str, robot: Robot | None = None) -> Trial:
    random, spread, robot = Random(seed), recipe.spread, robot or load_robot()
    [task] = random.choices(recipe.task, [task.weight for task in recipe.task])
    side, duration_s = random.choice((1, -1)), task.duration_s or recipe.episodes.duration_s
    terrain = _draw_terrain(task, side, random)
    build = Build(
        payload_kg=random.uniform(*task.payload_kg),
        mass_scale=random.uniform(*spread.mass_scale),
        servo_strength=random.uniform(*task.servo_strength),
        servo_speed=random.uniform(*spread.servo_speed),
        imu="mpu6050" if random.random() < spread.mpu_share else "bno055",
        sensor_noise=random.uniform(*spread.sensor_noise),
        knee=recipe.gait.knee,
        **draw_figures(spread, robot, random),
    )
    vx, vy, wz, push_n = (random.uniform(*span) for span in (task.vx_m_s, task.vy_m_s, task.wz_rad_s, task.push_n))
    push = PushEvent(
        do="push", at_s=duration_s * random.uniform(0.25, 0.4), force_n=(0.0, side * push_n, 0.0), for_s=PUSH_S
    )
    scenario = Scenario(
        duration_s=duration_s,
        seed=random.getrandbits(62),
        terrain=terrain,
        robot=build,
        event=(push,) if push_n else (),
    )
    engine = random.choice(recipe.episodes.engines)
    return Trial(task.name, recipe.episodes, recipe.weights, scenario, (vx, side * vy, side * wz), robot, engine)


def draw_figures(spread: Spread, robot: Robot, random: Random) -> dict[str, Any]:
    """The keys of a `Build` that replace the description's servo, battery and feet."""
    whole, figures = random.random() < spread.whole_ranges, {}
    for key, described in REPLACES.items():
        share = random.random()  # drawn in any case, so that one key does not change the others
        span: Span | None = getattr(spread, key) or (robot.range_of(described) if whole else None)
        if span:
            figures[key] = across(key, span, share)
    return figures


def across(key: str, span: Span, share: float) -> float:
    """The value at this share of a figure's range. A stiffness's range is even in its logarithm."""
    lowest, highest = span
    value = lowest * exp(share * log(highest / lowest)) if "stiffness" in key else lowest + share * (highest - lowest)
    return min(value, highest)


def _draw_terrain(task: Task, side: int, random: Random) -> Terrain:
    start_m, heading_deg, friction = (random.uniform(*span) for span in (task.start_m, task.heading_deg, task.friction))
    slope_deg = random.choice(task.slopes_deg) if task.slopes_deg else random.uniform(*task.slope_deg)
    rough_m = random.uniform(*task.rough_m)
    segments = [Segment(slope_deg=slope_deg, rough_m=rough_m)] if slope_deg or rough_m else []
    for spans in task.segment:
        drawn = {name: random.uniform(*span) for name, span in spans if isinstance(span, tuple)}
        segments += [Segment(**drawn)] * spans.repeat
    return Terrain(start_m=start_m, heading_deg=side * heading_deg, friction=friction, segment=tuple(segments))
