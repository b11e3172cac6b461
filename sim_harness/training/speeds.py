"""Scales a policy's strides until it walks on level ground at the speed that it is told to.

The search alone leaves each speed several percent off. Its updates are noisy, and a stride that is a little too long
pays on a slope. A turn needs no such help, since the heading is fed back.
"""

from math import hypot
from statistics import median

from sim_harness.training.episode import Episode
from sim_harness.training.recipe import Recipe, Task
from sim_harness.training.space import Array, Space
from sim_harness.training.trials import Trial, draw_trial
from sim_harness.training.workers import Workers
from stochd.config.policy import CRUISE_M_S, Policy
from stochd.model.description import Robot
from stochd.model.layout import TICK_S
from stochd.model.rotations import clamp

ROUNDS, EPISODES = 3, 5
SETTLE_S, MEASURE_S = 1.5, 3.0
LIMIT_SHARE = 0.75  # of its top speed in each direction, at which a policy is matched
MOST_CHANGE = 0.15  # in one round; a robot that is much slower than that needs more than a longer stride


def matched(point: Array, space: Space, recipe: Recipe, robot: Robot, workers: Workers) -> Array:
    """The point, with other gains for walking forward, backward and sideways. One that cannot be measured stays."""
    for gain, trials in _trials(recipe, robot).items():
        for _ in range(ROUNDS):
            policy = space.policy(point)
            results = workers.run(speed_share, [(trial, policy) for trial in trials])
            if shares := [share for share in results if isinstance(share, float)]:
                share = clamp(median(shares), 1 - MOST_CHANGE, 1 + MOST_CHANGE)
                point = space.with_gain(point, gain, getattr(policy.feedforward, gain) / share)
    return point


def speed_share(trial: Trial, policy: Policy) -> float | None:
    """The steady speed along the command, as a share of it. None if the robot stops or is held back."""
    episode, (want_x, want_y, _), shares = Episode(trial, policy), trial.command, []
    for _ in episode.play():
        vx, vy, _ = episode.scorer.velocity_m_s
        shares.append((vx * want_x + vy * want_y) / hypot(want_x, want_y) ** 2)
    if episode.stopped or episode.robot.controller.outputs.motion.held_to_m_s is not None:
        return None
    steady = shares[round(SETTLE_S / TICK_S) :]
    return sum(steady) / len(steady)


def _trials(recipe: Recipe, robot: Robot) -> dict[str, list[Trial]]:
    """For each gain, episodes with the likely servos. A direction in which the policy may not walk has none."""
    limits = recipe.limits
    commands = {
        "forward_gain": ("vx_m_s", min(LIMIT_SHARE * limits.forward_m_s, CRUISE_M_S)),
        "backward_gain": ("vx_m_s", -min(LIMIT_SHARE * limits.backward_m_s, CRUISE_M_S)),
        "sideways_gain": ("vy_m_s", min(LIMIT_SHARE * limits.sideways_m_s, CRUISE_M_S)),
    }
    changes = {
        "spread": recipe.spread.model_copy(update={"whole_ranges": 0.0}),
        "episodes": recipe.episodes.model_copy(update={"command": "constant", "duration_s": SETTLE_S + MEASURE_S}),
    }
    trials = {}
    for gain, (key, speed_m_s) in commands.items():
        if speed_m_s:
            task = Task.model_validate({"name": gain, key: (speed_m_s, speed_m_s)})
            level = recipe.model_copy(update={**changes, "task": (task,)})
            trials[gain] = [draw_trial(level, f"match {index}", robot) for index in range(EPISODES)]
    return trials
