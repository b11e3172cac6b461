"""Whether measuring a harsh robot and refining the default for it pays, for `docs/measuring.md`.

python -m benchmarks.refining FOLDER

The robot has every guess about its servos, battery and feet at the bad end of its range. It sweeps through the daemon,
and `stochctl log fit` and `stochctl train` do the rest. Both policies then walk it, with the fitted description.
"""

import sys
from pathlib import Path
from statistics import median

from benchmarks.identification import swept
from benchmarks.inputs import compare_returns, unseen_trials
from sim_harness.evaluation.case import Outcome, run_case
from sim_harness.evaluation.suite import SUITES
from sim_harness.physics.build import Build
from sim_harness.physics.options import Physics
from sim_harness.training.trials import Trial
from sim_harness.training.workers import Workers
from stochd.cli import stochctl
from stochd.config.policy import Policy
from stochd.config.policy_files import load_policy

HARSH = {
    "servo_inertia_kg_m2": 0.08,
    "servo_friction_n_m": 0.3,
    "servo_gear_loss": 0.3,
    "backlash_deg": 1.0,
    "servo_stiffness_n_m_rad": 40.0,
    "servo_delay_s": 0.03,
    "battery_v": 11.1,
    "battery_ohm": 0.1,
    "foot_stiffness_n_m": 5000.0,
}
SEEDS = range(1000, 1010)


def main(folder: Path) -> None:
    recording = swept(Build.model_validate(HARSH), 1, "mujoco", folder)
    description, run = folder / f"{recording.path.stem}.robot.toml", folder / "run"
    for command in (
        ("log", "fit", recording.path, "-o", folder),
        ("train", "--recipe", "robust-fine", "--start", "default", "--robot", description, "--out", run),
    ):
        if status := stochctl.main(list(map(str, command))):
            sys.exit(status)
    compare(Physics.choose(str(description), "mujoco"), load_policy(run / "policy.json"))


def compare(physics: Physics, refined: Policy) -> None:
    policies = {"default": load_policy(), "refined": refined}
    with Workers() as workers:
        compare_returns(policies.items(), list(map(_harsh, unseen_trials("robust-fine", physics.robot))), workers)
        print("\n| Case | `default` | Refined |\n|---|---|---|")
        for case in SUITES["rated"]:
            jobs = [[(case, policy, seed, HARSH, physics) for seed in SEEDS] for policy in policies.values()]
            print(f"| {case.name} | {' | '.join(_cell(list(workers.run(run_case, each))) for each in jobs)} |")


def _harsh(trial: Trial) -> Trial:
    build = trial.scenario.robot.model_copy(update=HARSH)
    return trial._replace(scenario=trial.scenario.model_copy(update={"robot": build}))


def _cell(outcomes: list[Outcome | Exception]) -> str:
    ran = [outcome for outcome in outcomes if isinstance(outcome, Outcome)]
    speed = median(outcome.speed or 0.0 for outcome in ran)
    return f"{sum(outcome.passed for outcome in ran)}/{len(outcomes)}, {speed:.3f}"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
