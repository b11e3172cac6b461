"""Augmented Random Search (Mania, Guy and Recht, 2018), as a step from one checkpoint to the next.

Every random draw is seeded by the run's seed and the iteration. So a checkpoint needs no generator's state,
and neither the number of workers nor the order in which they finish can change the result.
"""

import functools
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sim_harness.training.episode import rollout
from sim_harness.training.recipe import Recipe
from sim_harness.training.space import Array, Space
from sim_harness.training.speeds import matched
from sim_harness.training.start import with_speed_feedback
from sim_harness.training.trials import Trial, draw_trial
from sim_harness.training.workers import Workers
from stochd import __version__
from stochd.config.inputs import columns_of
from stochd.config.policy import Policy
from stochd.config.robot_files import load_robot
from stochd.errors import StochdError, printable
from stochd.model.description import Robot
from stochd.schema import Model

Rollout = Callable[[Trial, Policy], float]


class Progress(Model):
    """A row of the learning curve. Returns are mean rewards for a step."""

    iteration: int
    episodes: int
    training_return: float | None  # of the perturbed policies
    validation_return: float | None  # of the policy itself, always on the same episodes
    failed_rollouts: int


class Checkpoint(Model):
    version: Literal[1] = 1
    recipe: Recipe
    robot: Robot = Field(default_factory=load_robot)  # older runs were of StochLite
    seed: int = Field(ge=0)
    start: Policy
    point: tuple[float, ...] = Field(fail_fast=True)
    mean_point: tuple[float, ...] = Field((), fail_fast=True)  # the running average, if the recipe asks for one
    best_point: tuple[float, ...] = Field(fail_fast=True)
    curve: tuple[Progress, ...] = Field(min_length=1, fail_fast=True)

    @model_validator(mode="after")
    def _fits_its_space(self) -> Self:
        if self.start.hidden or not set(columns_of(self.recipe.policy.inputs)) <= set(self.start.columns):
            raise ValueError("start: must be a linear policy with the recipe's inputs")
        if {len(self.point), len(self.best_point), len(self.mean_point or self.point)} != {self.space.size}:
            raise ValueError(f"point, mean_point and best_point: must each hold {self.space.size} numbers")
        if self.curve[0].validation_return is None:
            raise ValueError("curve[0].validation_return: missing")
        return self

    @property
    def space(self) -> Space:
        return _space(self.recipe, self.start)

    @property
    def iteration(self) -> int:
        return self.curve[-1].iteration

    @property
    def best(self) -> Progress:
        return max(self.curve, key=lambda row: -np.inf if row.validation_return is None else row.validation_return)

    def best_policy(self) -> Policy:
        earlier = dict(self.start.provenance)
        ancestors = earlier.pop("refines", [])
        provenance = {
            "recipe": self.recipe.name,
            "seed": self.seed,
            "stochd": __version__,
            "start": "policy" if earlier else self.recipe.search.start,
            "iteration": self.best.iteration,
            "validation_return": self.best.validation_return,
            "refines": [earlier, *(ancestors if isinstance(ancestors, list) else [])] if earlier else [],
        }
        policy = with_speed_feedback(self.space.policy(np.array(self.best_point)), self.recipe.policy.speed_feedback_s)
        return policy.model_copy(update={"name": self.recipe.name, "provenance": provenance})


@functools.lru_cache(maxsize=1)
def _space(recipe: Recipe, start: Policy) -> Space:
    return Space(recipe, start)


def begin(
    recipe: Recipe, seed: int, start: Policy, workers: Workers, play: Rollout = rollout, robot: Robot | None = None
) -> Checkpoint:
    origin, robot = (0.0,) * _space(recipe, start).size, robot or load_robot()
    score, failed = _validate(recipe, robot, start, workers, play)
    row = Progress(iteration=0, episodes=0, training_return=None, validation_return=score, failed_rollouts=failed)
    return Checkpoint(recipe=recipe, robot=robot, seed=seed, start=start, point=origin, best_point=origin, curve=(row,))


def iterate(checkpoint: Checkpoint, workers: Workers, play: Rollout = rollout) -> Checkpoint:
    recipe, space, iteration = checkpoint.recipe, checkpoint.space, checkpoint.iteration + 1
    search, point = recipe.search, np.array(checkpoint.point)
    directions = np.random.default_rng([checkpoint.seed, 1, iteration]).standard_normal((search.directions, space.size))
    own_trials = recipe.episodes.draw == "direction"
    done = min((iteration - 1) / max(search.iterations - 1, 1), 1.0)
    noise, step = _between(search.noise, search.last_noise or search.noise, done), _between(*search.step, done)
    jobs = []
    for index, direction in enumerate(directions):
        trial = draw_trial(
            recipe, f"train {checkpoint.seed} {iteration} {index if own_trials else 0}", checkpoint.robot
        )
        jobs += [(trial, space.policy(point + sign * noise * direction)) for sign in (1, -1)]
    returns = _play(workers, play, jobs).reshape(-1, 2)
    # Each pair is measured from its own mean, or the directions that drew easy episodes would rank first.
    ranked = returns - returns.mean(axis=1, keepdims=True) if own_trials else returns
    point = point + step * ascent(directions, ranked, search.kept, search.clip_quantile)
    # A quarter of the run so far at most, so that the start is soon forgotten.
    weight = 1 / max(min(search.average, iteration / 4), 1)
    mean = (1 - weight) * np.array(checkpoint.mean_point or checkpoint.point) + weight * point

    candidate, score, failed = mean, None, int(np.isnan(returns).sum())
    if iteration % search.validate_every == 0 or iteration == search.iterations:
        if search.match_speeds:
            candidate = matched(mean, space, recipe, checkpoint.robot, workers)
        score, also_failed = _validate(recipe, checkpoint.robot, space.policy(candidate), workers, play)
        failed += also_failed
    row = Progress(
        iteration=iteration,
        episodes=checkpoint.curve[-1].episodes + len(jobs),
        training_return=round(float(np.nanmean(returns)), 5),
        validation_return=score,
        failed_rollouts=failed,
    )
    points = {"point": tuple(point.tolist()), "mean_point": tuple(mean.tolist()) if search.average > 1 else ()}
    after = checkpoint.model_copy(update={**points, "curve": (*checkpoint.curve, row)})
    return after.model_copy(update={"best_point": tuple(candidate.tolist())}) if after.best is row else after


def _between(first: float, last: float, done: float) -> float:
    return float(first * (last / first) ** done)


def ascent(directions: Array, returns: Array, kept: int, clip_quantile: float = 1.0) -> Array:
    """The update for a unit step, from each direction's two returns. A pair with a NaN has no say."""
    whole = np.flatnonzero(np.isfinite(returns).all(axis=1))
    if len(whole) and clip_quantile < 1:
        means, halves = returns.mean(axis=1, keepdims=True), (returns[:, :1] - returns[:, 1:]) / 2
        most = np.quantile(np.abs(halves[whole]), clip_quantile)
        returns = means + halves.clip(-most, most) * (1, -1)
    best = whole[np.argsort(-returns[whole].max(axis=1), kind="stable")[:kept]]
    if not len(best) or not (deviation := returns[best].std()):
        return np.zeros(directions.shape[1])
    gains = returns[best, 0] - returns[best, 1]
    return np.asarray((gains[:, None] * directions[best]).mean(axis=0) / deviation)


def _validate(recipe: Recipe, robot: Robot, policy: Policy, workers: Workers, play: Rollout) -> tuple[float, int]:
    count = recipe.search.validation_episodes
    jobs = [(draw_trial(recipe, f"validate {index}", robot), policy) for index in range(count)]
    returns = _play(workers, play, jobs)
    # A failed rollout counts as the worst, so that failing cannot make a policy the best.
    return round(fmean(np.nan_to_num(returns, nan=-1.0)), 5), int(np.isnan(returns).sum())


def _play(workers: Workers, play: Rollout, jobs: Sequence[tuple[Trial, Policy]]) -> Array:
    results = list(workers.run(play, jobs))
    returns = np.array([np.nan if isinstance(result, Exception) else result for result in results])
    returns[~np.isfinite(returns)] = np.nan
    if np.isnan(returns).all():
        raise StochdError(printable(f"every rollout failed, the first with {results[0]!r}; check the workers"))
    return returns
