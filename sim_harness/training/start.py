"""Where a search begins: with no feedback, at random, from hand-tuned actions, or from a policy to refine."""

from collections.abc import Sequence
from math import tan
from typing import Any

import numpy as np

from sim_harness.physics.build import Build
from sim_harness.physics.terrain import Terrain
from sim_harness.scenario.schema import Scenario
from sim_harness.training.episode import Episode
from sim_harness.training.recipe import Recipe, Shape
from sim_harness.training.space import SIZES, Array, as_rows, symmetrised
from sim_harness.training.trials import Trial
from stochd.config.inputs import ACTIONS, THESIS_ACTIONS, THESIS_INPUTS, columns_of
from stochd.config.policy import Action, LegLengths, Policy, StrideFeedforward
from stochd.config.robot_files import load_robot
from stochd.errors import InputError
from stochd.model.description import Robot
from stochd.model.layout import FORE, SIDE

HEADINGS_DEG = (0.0, 90.0)
SPEED_M_S = 0.25
DURATION_S = 2.0
RIDGE = 1e-5  # the three samples of an angle are nearly equal, and would take huge opposite weights
RANDOM_START_SPREAD = 0.5


def starting_policy(recipe: Recipe, seed: int, robot: Robot | None = None) -> Policy:
    """The gains of any input beyond the thesis's start at zero."""
    policy = plain_policy(recipe, robot)
    if recipe.search.start == "random":
        matrix = np.random.default_rng([seed, 2]).normal(0, RANDOM_START_SPREAD, np.shape(policy.matrix))
        # A symmetric search could never undo a lopsided start.
        matrix = matrix if recipe.search.space == "matrix" else symmetrised(matrix, THESIS_INPUTS)
        policy = policy.model_copy(update={"matrix": as_rows(matrix)})
    elif recipe.search.start == "guided":
        policy = policy.model_copy(update={"matrix": as_rows(_guided_matrix(recipe, policy, seed, robot))})
    return reshaped(policy, recipe.policy)


def plain_policy(recipe: Recipe, robot: Robot | None = None) -> Policy:
    """The recipe's gait and offsets, with the thesis's inputs and actions and no feedback."""
    feet = recipe.feet
    offsets = [0.0] * 8 + [feet.forward_m + feet.apart_m * fore for fore in FORE]
    offsets += [feet.outward_m * side for side in SIDE] + [0.0] * 4
    return _policy(
        name=recipe.name,
        robot="stochlite",
        legs=_legs(robot or load_robot()),
        rate_hz=100,
        observations=THESIS_INPUTS,
        actions=tuple(map(_action, THESIS_ACTIONS, offsets)),
        matrix=((0.0,) * len(THESIS_INPUTS),) * len(THESIS_ACTIONS),
        feedforward=recipe.feedforward,
        gait=recipe.gait,
        limits=recipe.limits,
    )


def to_refine(policy: Policy, recipe: Recipe, robot: Robot) -> Policy:
    """It keeps all that it has, gains what the recipe adds, and takes the recipe's limits."""
    if policy.hidden:
        raise InputError(f"cannot refine {policy.name}: this search is for linear policies, and that is a network")
    if not isinstance(policy.feedforward, StrideFeedforward) or policy.gait.knee != recipe.gait.knee:
        raise InputError(f"cannot refine {policy.name}: its kind of offsets or its knees are not the recipe's")
    added = [name for name in columns_of(recipe.policy.inputs) if name not in policy.columns]
    policy = reshaped(policy, recipe.policy.model_copy(update={"inputs": (*policy.observations, *added)}))
    # The controller scales a policy's height to other legs, so the search starts from what that gives.
    ratio, gait = robot.leg.length_m / (policy.legs.thigh_m + policy.legs.shank_m), policy.gait
    height = {"height_m": min(max(gait.height_m * ratio, 0.12), 0.3), "height_m_per_m_s": gait.height_m_per_m_s * ratio}
    changes = {"limits": recipe.limits, "provenance": policy.provenance or {"name": policy.name}}
    return policy.model_copy(update={**changes, "legs": _legs(robot), "gait": gait.model_copy(update=height)})


def reshaped(policy: Policy, shape: Shape) -> Policy:
    """A linear policy with these inputs. It keeps its gains on those that it had, and the new ones are zero."""
    columns = columns_of(shape.inputs)
    actions = (*policy.actions, *map(_action, ACTIONS[len(policy.actions) :] if shape.clearance else ()))

    def moved(matrix: Sequence[Sequence[float]]) -> tuple[tuple[float, ...], ...]:
        rows = [dict(zip(policy.columns, row)) for row in matrix] + [{}] * (len(actions) - len(matrix))
        return tuple(tuple(row.get(name, 0.0) for name in columns) for row in rows)

    swing_matrix = policy.swing_matrix or (policy.matrix if shape.swing_gains else None)
    changes = {
        "observations": THESIS_INPUTS if columns == THESIS_INPUTS else shape.inputs,
        "actions": actions,
        "matrix": moved(policy.matrix),
        "swing_matrix": swing_matrix and moved(swing_matrix),
        "bias": policy.bias and (*policy.bias, 0.0, 0.0, 0.0, 0.0)[: len(actions)],
    }
    return _policy(**dict(policy) | changes)


def with_speed_feedback(policy: Policy, gain_s: float) -> Policy:
    """It also observes its shortfall, and lengthens every step by that times this gain. It is added only once."""
    if not gain_s or "shortfall_vx" in policy.columns:
        return policy
    steps = [gain_s / each.scale if each.scale and "step_length" in each.name else 0.0 for each in policy.actions]
    matrices = {
        key: as_rows(np.column_stack([rows, steps]))
        for key in ("matrix", "swing_matrix")
        if (rows := getattr(policy, key))
    }
    return _policy(**dict(policy) | matrices | {"observations": (*policy.observations, "shortfall")})


def _policy(**keys: Any) -> Policy:
    """It has version 1 if it can, so that earlier releases read it too."""
    policy = Policy(**keys | {"version": 2})
    return policy if policy.beyond_version_1 else policy.model_copy(update={"version": 1})


def _legs(robot: Robot) -> LegLengths:
    return LegLengths(thigh_m=robot.leg.thigh_m, shank_m=robot.leg.shank_m)


def _action(name: str, offset: float = 0.0) -> Action:
    return Action(name=name, scale=SIZES[name.rpartition("_")[0]].scale, offset=offset)


def _guided_matrix(recipe: Recipe, policy: Policy, seed: int, robot: Robot | None) -> Array:
    """Play hand-tuned actions on slopes, then fit the matrix to them by least squares."""
    rules, engine = recipe.episodes.model_copy(update={"command": "constant"}), recipe.episodes.engines[0]
    observations, actions = [], []
    for slope_deg in recipe.guide.slopes_deg:
        for heading_deg in HEADINGS_DEG:
            terrain = Terrain(kind="ramp", start_m=-5.0, slope_deg=slope_deg, heading_deg=heading_deg)
            scenario = Scenario(duration_s=DURATION_S, seed=seed, terrain=terrain, robot=Build(knee=recipe.gait.knee))
            trial = Trial("guide", rules, {}, scenario, (SPEED_M_S, 0.0, 0.0), robot or load_robot(), engine)
            episode = Episode(trial, policy)
            slope_rad = episode.robot.world.ground.slope_rad(0.0, 0.0, 0.0)
            while episode.taken < episode.steps and not episode.stopped:
                observations.append(episode.observation)
                actions.append(_strut(recipe, policy, slope_rad, episode.observation[THESIS_INPUTS.index("yaw_t")]))
                episode.step(actions[-1])
            episode.close()
    seen, played = np.reshape(observations, (-1, len(THESIS_INPUTS))), np.reshape(actions, (-1, len(THESIS_ACTIONS)))
    damping = RIDGE * max(len(seen), 1) * np.eye(len(THESIS_INPUTS))
    fitted = symmetrised(np.linalg.solve(seen.T @ seen + damping, seen.T @ played).T, THESIS_INPUTS)
    return fitted + _astride(recipe, policy)


def _astride(recipe: Recipe, policy: Policy) -> Array:
    """Gains for a body that is pitched over level ground, as it is astride a step. No slope shows these to the fit."""
    guide, nose_down = recipe.guide, [(name == "pitch_t") - (name == "slope_pitch") for name in THESIS_INPUTS]
    moves_m = [0.0] * 8 + [guide.lean_m_per_rad] * 4 + [0.0] * 4 + [-guide.level_m_per_rad * fore for fore in FORE]
    return np.outer([move_m / action.scale for move_m, action in zip(moves_m, policy.actions)], nose_down)


def _strut(recipe: Recipe, policy: Policy, slope_rad: tuple[float, float], yaw_error_rad: float) -> list[float]:
    """The legs as telescopic struts that lean with the slope, and a longer step on the side that lags."""
    reach_m = recipe.guide.strut_gain * recipe.gait.height_m
    narrow_m = recipe.guide.narrow_m_per_rad * slope_rad[1]
    steps_m = [side * recipe.guide.heading_m_per_rad * yaw_error_rad for side in SIDE]
    shifts_m = [reach_m * tan(slope_rad[1])] * 4 + [side * narrow_m - reach_m * tan(slope_rad[0]) for side in SIDE]
    return [value / action.scale for value, action in zip(steps_m + [0.0] * 4 + shifts_m + [0.0] * 4, policy.actions)]
