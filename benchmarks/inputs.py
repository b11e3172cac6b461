"""What each group of inputs adds to a policy, or how several policies compare, for `docs/policies.md`.

python -m benchmarks.inputs RECIPE POLICY [POLICY ...]

All play the same episodes of the recipe, which training never draws. One policy alone plays them again with each
group's gains at zero.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from math import sqrt
from statistics import fmean, stdev

import numpy as np

from sim_harness.training.episode import rollout
from sim_harness.training.recipe import load_recipe
from sim_harness.training.space import as_rows
from sim_harness.training.trials import Trial, draw_trial
from sim_harness.training.workers import Workers
from stochd.config.inputs import COLUMNS
from stochd.config.policy import Policy
from stochd.config.policy_files import load_policy
from stochd.model.description import Robot

EPISODES = 300
# The gains act on the body's tilt from the slope, so one of those two terms is of no use without the other.
TOGETHER = {"attitude": "attitude and slope", "slope": "attitude and slope"}


def knocked_out(policy: Policy) -> Iterator[tuple[str, Policy]]:
    terms = [COLUMNS[column].term.name for column in policy.columns]
    groups = [TOGETHER.get(term, term) for term in terms]
    for group in dict.fromkeys(groups):
        kept = np.array(groups) != group
        matrices = {key: as_rows(kept * rows) for key in ("matrix", "swing_matrix") if (rows := getattr(policy, key))}
        yield f"without {group}", policy.model_copy(update=matrices)
    if policy.swing_matrix:
        yield "with the gains of stance in swing too", policy.model_copy(update={"swing_matrix": None})


def unseen_trials(name: str, robot: Robot | None = None) -> list[Trial]:
    recipe = load_recipe(name)
    return [draw_trial(recipe, f"unseen {index}", robot) for index in range(EPISODES)]


def compare_returns(policies: Iterable[tuple[str, Policy]], trials: Sequence[Trial], workers: Workers) -> None:
    print("| Policy | Return | Against the first, ± its standard error |\n|---|--:|--:|")
    first = None
    for label, policy in policies:
        results = workers.run(rollout, [(trial, policy) for trial in trials])
        returns = [0.0 if isinstance(each, Exception) else each for each in results]
        first = first or returns
        gains = [ours - theirs for ours, theirs in zip(returns, first)]
        error = stdev(gains) / sqrt(len(trials))
        print(f"| {label} | {fmean(returns):.3f} | {fmean(gains):+.3f} ± {error:.3f} |", flush=True)


def main(name: str, *sources: str) -> None:
    policies = [(source, load_policy(source)) for source in sources]
    if len(policies) == 1:
        policies += knocked_out(policies[0][1])
    with Workers() as workers:
        compare_returns(policies, unseen_trials(name), workers)


if __name__ == "__main__":
    main(*sys.argv[1:])
