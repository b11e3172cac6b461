"""A policy that is swapped in while the robot walks."""

from itertools import product

import numpy as np
import pytest

from sim_harness.bench import Bench
from sim_harness.physics.world import FALLEN_RAD
from sim_harness.scenario.host_faults import hostile
from stochd.config.policy_files import SHIPPED, load_policy
from stochd.config.robot_files import load_robot
from stochd.control.locomotion.gait import GaitGenerator
from stochd.control.supervision.upsets import MOST_STRETCH
from tests.control.test_policy_check import scaled
from tests.safety.ideal_robot import ideal_robot
from tests.safety.robot import Robot, policy


def test_one_that_flails_is_stopped_before_a_fall():
    with Robot() as robot:
        robot.walk().daemon.swap_policy(scaled(policy(), 57.3))
        robot.reaches("holding", 3).wait(1)
        assert robot.faults == ["policy_upset"]
        assert robot.tells("policy_upset", "the legs flailed")
        assert robot.body.tilt_rad < FALLEN_RAD / 2


def test_one_that_overreaches_is_stopped_before_it_has_faded_in_and_the_next_one_is_not_blamed():
    with Robot() as robot:
        robot.walk().daemon.swap_policy(hostile(policy()))
        robot.reaches("holding", 0.5).wait(1)
        assert robot.faults == ["policy_upset"]
        assert robot.tells("policy_upset", "a foot was sent far out of reach")
        assert robot.body.tilt_rad < FALLEN_RAD / 2
        robot.daemon.swap_policy(policy())
        robot.wait(0.1).ask("reset")
        assert robot.wait(2).walk().wait(1).activity == "stepping"


@pytest.mark.parametrize("name", ["default", "steps", "thesis"])
def test_a_policy_with_the_shipped_bounds_cannot_overreach_on_level_ground(name):
    shipped, robot = load_policy(name), load_robot()
    gait, command = GaitGenerator(shipped, robot), (shipped.limits.forward_m_s, 0.0, 0.0)
    params = gait.params(command)
    for corner in product((-9, 9), repeat=len(shipped.actions) // 4):
        action = gait.action(np.repeat(corner, 4).tolist(), command, (0.0, 0.0), params)
        feet = [gait.feet(action, phase / 10, params) for phase in range(10)]
        assert np.linalg.norm(feet, axis=2).max() < MOST_STRETCH * robot.leg.length_m


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.json")), ids=lambda file: file.stem)
def test_a_shipped_policy_is_not_put_on_trial_and_a_changed_copy_is(file):
    shipped = load_policy(file)
    on_trial = [ideal_robot("walk").tick(policy=each).outputs.motion.on_trial for each in (shipped, scaled(shipped, 2))]
    assert on_trial == [False, True], f"put {shipped.sha256[:12]} in `stepping.SHIPPED_SHA256`"


def test_the_robot_may_switch_to_steps_just_before_a_kerb(scenario):
    kerb = {"start_m": 1.0, "segment": [{"step_m": 0.08}]}
    with Bench(scenario(12, (0, "walk"), (0, [0.2, 0, 0]), terrain=kerb), keep_rows=False) as bench:
        bench.run_to(3).daemon.swap_policy(load_policy("steps"))
        assert bench.run().daemon.controller.mode == "walk"
        assert bench.rig.world.pose().position_m[0] > 1.4


def test_a_sound_one_walks_on():
    with Robot() as robot:
        robot.walk().daemon.swap_policy(load_policy("thesis").model_copy(update={"name": "mine"}))
        assert robot.wait(2).activity == "stepping"


@pytest.mark.parametrize(
    ("walked_s", "step_down_m", "faults"), [(2, 0.05, ["policy_upset"]), (10.1, 0.05, []), (2, 0.11, [])]
)
def test_a_lurch_is_blamed_on_a_new_policy_unless_it_is_one_for_tall_steps(walked_s, step_down_m, faults):
    robot = ideal_robot("walk")
    robot.drive = (0.1, 0.0, 0.0)
    assert robot.tick(policy=policy(step_down_m=step_down_m)).wait(walked_s).lurch(21).faults == faults
