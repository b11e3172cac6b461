"""The search itself, on a cheap stand-in for the physics where that is all a test needs."""

import math
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

from sim_harness.evaluation.case import Case, run_case, steady
from sim_harness.physics.options import Physics
from sim_harness.training import ars
from sim_harness.training.recipe import Shape, load_recipe
from sim_harness.training.space import Space, symmetrised
from sim_harness.training.start import plain_policy, reshaped, starting_policy, to_refine
from sim_harness.training.workers import Workers
from stochd.cli import stochctl
from stochd.config.inputs import ACTIONS, THESIS_INPUTS
from stochd.config.policy_files import load_policy
from stochd.config.robot_files import load_robot, robot_toml
from stochd.control.locomotion.gait import GaitGenerator
from stochd.errors import DeviceError, StochdError
from stochd.files import DRAFT_PREFIX, load_json
from tests.control.policies import EVERY_TERM
from tests.training import stand_ins

MUJOCO = Physics.choose(engine="mujoco")
TINY = """name = "tiny"
gait = {frequency_hz = 2.7, duty = 0.6, clearance_m = 0.035, height_m = 0.22}
limits = {forward_m_s = 0.4, backward_m_s = 0.2, sideways_m_s = 0.1, turn_rad_s = 0.5, slope_deg = 20}
episodes = {duration_s = 0.3}
task = [{name = "flat", vx_m_s = [0.3, 0.3]}]
[search]
space = "symmetric_with_gait"
start = "zero"
iterations = 6
directions = 2
kept = 2
noise = 1
step = [1, 1]
validate_every = 2
validation_episodes = 1
"""


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as workers:
        yield workers


def search(workers, play, iterations=4, between=lambda iteration: None):
    recipe = load_recipe("quick")
    checkpoint = ars.begin(recipe, 5, plain_policy(recipe), workers, play)
    for iteration in range(iterations):
        between(iteration)
        checkpoint = ars.iterate(checkpoint, workers, play)
    return checkpoint


def test_the_update_keeps_the_best_directions_and_divides_by_their_deviation():
    returns = np.array([[3.0, 1.0], [0.5, 0.0], [2.0, 6.0], [math.nan, 99.0]])
    assert ars.ascent(np.eye(4), returns, kept=2) == pytest.approx(np.array([2, 0, -4, 0]) / 2 / np.std([3, 1, 2, 6]))
    assert not ars.ascent(np.eye(2), np.ones((2, 2)), kept=2).any()


def test_clipping_keeps_one_fall_from_deciding_the_update():
    returns = np.array([[0.1, -0.1], [0.1, -0.1], [-5.0, 5.0]])
    assert ars.ascent(np.eye(3), returns, kept=3, clip_quantile=0.5) == pytest.approx(np.array([2, 2, -2]) / 3)


def test_an_average_wanders_less_than_the_search_and_is_what_is_kept(workers):
    recipe, play = load_recipe("quick"), stand_ins.prefers_three_hertz
    rules = {"average": 8, "iterations": 32, "directions": 2, "kept": 2, "validate_every": 32, "validation_episodes": 1}
    recipe = recipe.model_copy(update={"search": recipe.search.model_copy(update=rules)})
    steps = [ars.begin(recipe, 5, plain_policy(recipe), workers, stand_ins.hopeless)]
    for _ in range(32):
        steps.append(ars.iterate(steps[-1], workers, play))
    wander, mean_wander = (
        np.abs(np.diff([getattr(s, key) for s in steps[24:]], axis=0)).mean() for key in ("point", "mean_point")
    )
    assert mean_wander < wander / 2
    assert steps[-1].best_point == steps[-1].mean_point != steps[-1].point


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_matching_makes_the_kept_policy_walk_at_the_commanded_speed_and_leaves_the_search_alone(workers, gain):
    def trained(match_speeds):
        recipe = load_recipe("quick")
        changes = {
            "search": recipe.search.model_copy(update={"iterations": 1, "noise": 0.1, "match_speeds": match_speeds}),
            "feedforward": recipe.feedforward.model_copy(update={"backward_gain": gain}),
            "limits": recipe.limits.model_copy(update={"forward_m_s": 0, "backward_m_s": 0.2, "sideways_m_s": 0}),
        }
        recipe = recipe.model_copy(update=changes)
        first = ars.begin(recipe, 5, plain_policy(recipe), workers, stand_ins.hopeless)
        return ars.iterate(first, workers, stand_ins.prefers_three_hertz)

    plain, matched = trained(False), trained(True)
    reverse = Case("reverse", steady, 0.14, 0.16, command=(-0.15, 0, 0))
    passed = [run_case(reverse, each.best_policy(), 1, physics=MUJOCO).passed for each in (plain, matched)]
    assert passed == [False, True]
    assert plain.point == matched.point


def test_a_guided_lean_moves_the_feet_back_and_levels_the_body_only_when_it_is_pitched_from_the_slope():
    recipe = load_recipe("quick")
    guide = recipe.guide.model_copy(update={"slopes_deg": (0,), "strut_gain": 0, "lean_m_per_rad": 0.1})
    recipe = recipe.model_copy(update={"guide": guide.model_copy(update={"level_m_per_rad": 0.05})})
    policy = starting_policy(recipe, 1)

    def moves_m(**seen):
        outputs = np.array(policy.matrix) @ [seen.get(name, 0) for name in policy.columns]
        return {action.name: action.scale * output for action, output in zip(policy.actions, outputs)}

    nose_up = moves_m(pitch_t=-0.2)
    assert [nose_up[name] for name in ("x_shift_fl", "z_shift_fl", "z_shift_br")] == pytest.approx([-0.02, 0.01, -0.01])
    assert moves_m(pitch_t=-0.2, slope_pitch=-0.2)["x_shift_fl"] == pytest.approx(0)


def test_speed_feedback_is_added_to_the_result_once_and_lengthens_only_the_steps(workers):
    recipe = load_recipe("quick")
    recipe = recipe.model_copy(update={"policy": Shape(swing_gains=("slope",), speed_feedback_s=0.5)})
    start = reshaped(plain_policy(recipe), recipe.policy)
    policy = ars.begin(recipe, 5, start, workers, stand_ins.hopeless).best_policy()
    assert policy.columns == (*start.columns, "shortfall_vx")
    for matrix in (policy.matrix, policy.swing_matrix):
        assert [action.scale * row[-1] for action, row in zip(policy.actions, matrix)] == [0.5] * 4 + [0] * 16
    assert ars.begin(recipe, 5, policy, workers, stand_ins.hopeless).best_policy().matrix == policy.matrix


def test_it_climbs_to_an_optimum_and_keeps_the_best_policy(workers):
    checkpoint = search(workers, stand_ins.prefers_three_hertz, iterations=16)
    assert checkpoint.best_policy().gait.frequency_hz == pytest.approx(3, abs=0.05)
    assert stand_ins.prefers_three_hertz(None, checkpoint.best_policy()) == pytest.approx(
        max(row.validation_return for row in checkpoint.curve if row.validation_return is not None), abs=1e-5
    )


@pytest.mark.parametrize("play", [stand_ins.sometimes_raises, stand_ins.sometimes_diverges])
def test_failed_rollouts_are_counted_and_do_not_poison_the_update(workers, play):
    checkpoint = search(workers, play)
    assert sum(row.failed_rollouts for row in checkpoint.curve) > 0
    assert np.isfinite(checkpoint.point).all()
    assert checkpoint.best.iteration == 4


def test_a_search_in_which_everything_fails_says_so(workers):
    with pytest.raises(StochdError, match="every rollout failed"):
        search(workers, stand_ins.always_raises)


def test_a_job_that_kills_its_worker_takes_no_other_with_it():
    with Workers(1) as workers:
        first, killed, last = workers.run(stand_ins.exits_on_two, [(1,), (2,), (3,)])
    assert (first, last) == (1, 3)
    assert isinstance(killed, Exception)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_policy(workers, monkeypatch):
    monkeypatch.setattr("sim_harness.training.workers.CONNECT_S", 60)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as observer:
        victim = next(iter(observer.run(os.getpid).values()))
        with Workers(scheduler=cluster.scheduler_address) as remote:

            def kill_mid_batch(iteration):
                if iteration == 1:
                    observer.run(stand_ins.die_after, victim, 3)

            checkpoint = search(remote, stand_ins.prefers_three_hertz, between=kill_mid_batch)
        assert victim not in observer.run(os.getpid).values()
    assert checkpoint == search(workers, stand_ins.prefers_three_hertz)


def test_a_scheduler_that_accepts_and_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr("sim_harness.training.workers.CONNECT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(DeviceError, match="no answer in"):
        Workers(scheduler=f"tcp://127.0.0.1:{mute.getsockname()[1]}")


@pytest.mark.parametrize(("rows", "cause"), [(10_000_000, "too large"), (200_000, "too many values")])
def test_a_huge_checkpoint_is_refused_before_it_is_parsed(tmp_path, capsys, rows, cause):
    (tmp_path / "checkpoint.json").write_text('{"curve": [' + "{}," * rows + "{}]}")
    assert stochctl.main(["train", "--resume", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().err


def wide_space(kind):
    recipe, shape = load_recipe("robust"), Shape(inputs=EVERY_TERM, swing_gains=["rates"], clearance=True)
    recipe = recipe.model_copy(update={"policy": shape, "search": recipe.search.model_copy(update={"space": kind})})
    policy = reshaped(plain_policy(recipe), shape)
    return Space(recipe, policy), policy


def test_the_symmetric_space_stays_symmetric():
    space, policy = wide_space("symmetric_with_gait")
    moved = space.policy(np.random.default_rng(1).normal(size=space.size))
    for matrix in map(np.array, (moved.matrix, moved.swing_matrix)):
        assert symmetrised(matrix, policy.columns) == pytest.approx(matrix)


@pytest.mark.parametrize("kind", ["matrix", "symmetric_with_gait"])
def test_every_input_and_action_is_searched_and_only_the_named_gains_differ_in_swing(kind):
    space, policy = wide_space(kind)
    moved = space.policy(np.random.default_rng(1).normal(size=space.size))
    still = {name for name, gains in zip(policy.columns, np.transpose(moved.matrix)) if not gains.any()}
    differing = np.array(policy.columns)[np.not_equal(moved.matrix, moved.swing_matrix).any(axis=0)]
    assert still == (set() if kind == "matrix" else {"roll_t-1", "pitch_t-1", "yaw_t-1"})
    assert np.any(moved.matrix, axis=1).tolist() == [True] * 24
    assert differing.tolist() == ["rate_x", "rate_y", "rate_z"]


def test_a_recipes_bounds_hold_a_number_of_the_gait():
    recipe = load_recipe("walk")
    space = Space(recipe, reshaped(plain_policy(recipe), recipe.policy))
    assert space.policy(np.full(space.size, -99.0)).gait.duty == recipe.search.bounds["duty"][0]


def test_refining_with_more_inputs_starts_from_the_same_actions():
    default, robot = load_policy(), load_robot()
    wide = to_refine(default, load_recipe("senses"), robot)
    seen = dict(zip(wide.columns, np.random.default_rng(1).normal(size=len(wide.columns))))
    stance = [True, False, False, True]
    before = GaitGenerator(default, robot).feedback([seen[name] for name in default.columns], stance)
    assert GaitGenerator(wide, robot).feedback(list(seen.values()), stance)[:20] == before
    assert (wide.version, wide.gait) == (2, default.gait)


def test_a_policy_records_the_legs_that_it_was_trained_on(tmp_path, capsys):
    (tmp_path / "tiny.toml").write_text(TINY)
    (tmp_path / "long.toml").write_text(robot_toml(load_robot()).replace("thigh_m = 0.146", "thigh_m = 0.16"))
    options = ["--recipe", tmp_path / "tiny.toml", "--robot", tmp_path / "long.toml", "--out", tmp_path / "run"]
    assert stochctl.main(["train", *map(str, options), "--iterations", "1", "--workers", "1"]) == 0
    assert load_policy(tmp_path / "run/policy.json").legs.thigh_m == 0.16
    assert load_json(ars.Checkpoint, tmp_path / "run/checkpoint.json").robot.leg.thigh_m == 0.16
    assert "iteration 0 of 1: return" in capsys.readouterr().err  # progress, though there is no terminal


def test_the_guided_start_learns_the_struts():
    recipe = load_recipe("quick")
    policy = starting_policy(recipe, seed=1)
    uphill = [-0.2 if "pitch" in name else 0.0 for name in THESIS_INPUTS]
    row = ACTIONS.index("x_shift_fl")
    shift_m = np.dot(policy.matrix[row], uphill) * policy.actions[row].scale
    assert shift_m == pytest.approx(-recipe.guide.strut_gain * recipe.gait.height_m * math.tan(0.2), rel=0.15)


def test_a_refinement_starts_from_the_very_policy_that_it_was_given():
    start = load_policy()
    start = start.model_copy(update={"gait": start.gait.model_copy(update={"height_m": 0.29, "frequency_hz": 1.2})})
    space = Space(load_recipe("quick"), start)
    assert space.policy(np.zeros(space.size)) == start


@pytest.mark.parametrize(("stop", "status"), [("SIGKILL", -signal.SIGKILL), ("SIGINT", 130)])
def test_a_stopped_run_resumes_to_the_same_policy_at_another_worker_count(tmp_path, capsys, stop, status):
    (tmp_path / "tiny.toml").write_text(TINY)
    whole, killed, train = tmp_path / "whole", tmp_path / "killed", ["train", "--recipe", str(tmp_path / "tiny.toml")]
    whole.mkdir()
    (whole / f"{DRAFT_PREFIX}left.json").write_text("{")  # by a kill during the very first save
    assert stochctl.main([*train, "--out", str(whole), "--workers", "1"]) == 0
    script = f"from tests.training.stand_ins import train_until; train_until(3, '{stop}')"
    command = [sys.executable, "-c", script, *train, "--out", killed, "--workers", "1"]
    stopped = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert stopped.returncode == status
    assert "Traceback" not in stopped.stderr
    assert (killed / "curve.png").exists() == (stop == "SIGINT")
    assert len((killed / "curve.csv").read_text().splitlines()) == 5  # the header, the start and three iterations
    assert stochctl.main(["train", "--resume", str(killed), "--workers", "3"]) == 0
    for name in ("policy.json", "curve.csv", "checkpoint.json"):
        assert (killed / name).read_bytes() == (whole / name).read_bytes()
    assert load_policy(whole / "policy.json").provenance["recipe"] == "tiny"
    assert (whole / "curve.png").read_bytes().startswith(b"\x89PNG")

    assert stochctl.main([*train, "--out", str(whole)]) == 1
    assert "is not empty" in capsys.readouterr().err
    (killed / "checkpoint.json").write_text((whole / "checkpoint.json").read_text().replace('"point":[', '"point":[0,'))
    assert stochctl.main(["train", "--resume", str(killed)]) == 1
    assert "mean_point and best_point" in capsys.readouterr().err
