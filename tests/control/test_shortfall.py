"""The `shortfall` input: it helps a slow robot, and a wrong odometry can do little through it."""

from math import cos, inf

import pytest

from sim_harness.bench import Bench
from sim_harness.evaluation.case import run_case
from sim_harness.evaluation.suite import slope
from sim_harness.physics.options import Physics
from stochd.config.inputs import COLUMNS
from stochd.config.policy_files import load_policy
from stochd.config.settings import Config, MotionSettings
from stochd.control.estimation.odometry import Reckoning
from stochd.control.estimation.shortfall import Shortfall
from stochd.control.signals import Odometry
from tests.control.policies import default_without_feedback
from tests.safety.robot import Robot


def settled(command_m_s, vx_m_s, pitch_rad=0.0, held=False, top_m_s=inf, round_s=0.06, **keys):
    shortfall, reckoning = Shortfall(), Reckoning(Odometry(vx_m_s=vx_m_s), **keys)
    for _ in range(800):
        shortfall.update(command_m_s, top_m_s, held, reckoning, pitch_rad, round_s)
    return shortfall


@pytest.mark.parametrize(
    ("command_m_s", "vx_m_s", "expected_m_s"),
    [(0.3, 0.28, 0.02), (0.3, 0.32, -0.02), (-0.2, -0.19, -0.01), (0.3, 0.0, 0.045), (0.2, 5.0, -0.03), (0.0, 1.0, 0)],
)
def test_it_is_the_missing_speed_up_to_a_small_share_of_the_command(command_m_s, vx_m_s, expected_m_s):
    assert settled(command_m_s, vx_m_s).m_s == pytest.approx(expected_m_s, abs=1e-4)


@pytest.mark.parametrize(("front_back", "way"), [(False, 1), (True, -1)])
def test_it_mirrors_as_the_table_says(front_back, way):
    _, sign = COLUMNS["shortfall_vx"].image(front_back)
    assert settled(way * 0.3, way * 0.28, way * -0.1).m_s == sign * settled(0.3, 0.28, -0.1).m_s != 0


@pytest.mark.parametrize(
    ("command_m_s", "vx_m_s", "expected_m_s"), [(0.4, 0, 0), (-0.4, 0, 0), (0.36, 0, 0.016), (0.4, 0.45, -0.05)]
)
def test_near_the_top_speed_it_asks_for_no_more_than_is_left(command_m_s, vx_m_s, expected_m_s):
    assert settled(command_m_s, vx_m_s, top_m_s=0.4).m_s == pytest.approx(expected_m_s, abs=1e-4)


@pytest.mark.parametrize("command_m_s", [0.3, 0.36, 0.4])
def test_an_odometry_that_reads_zero_does_not_take_the_robot_past_the_top_speed(monkeypatch, command_m_s):
    monkeypatch.setattr("stochd.control.estimation.odometry.Odometry", lambda *_: Odometry())
    with Robot(config=Config(motion=MotionSettings(top_speed_m_s=0.4))) as robot:
        assert robot.walk(command_m_s).wait(1).speed_m_s(3) == pytest.approx(0.4, rel=0.06)


def test_a_robot_that_keeps_its_speed_along_a_slope_has_none():
    assert settled(0.3, 0.3 * cos(0.4), -0.4).m_s == pytest.approx(0)


def test_it_ends_as_soon_as_the_command_does():
    shortfall = settled(0.3, 0.1)
    shortfall.update(0.0, inf, False, Reckoning(), 0.0, 0.06)
    assert shortfall.m_s == 0


def test_a_robot_that_the_governor_holds_back_has_none():
    assert settled(0.5, 0.3, held=True).m_s == 0


def test_an_odometry_that_no_foot_has_corrected_for_a_while_gives_none():
    assert settled(0.3, 0.0, clock_s=2.0).m_s == 0


def test_at_full_stick_the_governor_holds_the_robot_back_and_it_fades(scenario):
    with Bench(scenario(20, (0, "walk"), (0, [0.9, 0, 0]), robot={"servo_speed": 0.7}), keep_rows=False) as bench:
        motion = bench.run_to(8).daemon.outputs.motion
    assert motion.held_to_m_s < 0.8
    assert dict(zip(COLUMNS, motion.observed))["shortfall_vx"] == pytest.approx(0, abs=0.001)


def test_feet_that_slip_count_as_a_tenth_whatever_the_odometry_says():
    assert settled(0.3, 0.0, slipping=True).m_s == pytest.approx(0.03, abs=1e-4)


@pytest.mark.parametrize("slipping", [False, True])
def test_a_slow_round_of_the_servos_gives_none_whatever_the_odometry_says(slipping):
    assert settled(0.3, 0.0, round_s=0.2, slipping=slipping).m_s == 0


def test_a_slow_bus_that_blinds_the_odometry_does_not_speed_the_robot_up():
    with Robot(robot={"usb_latency_s": 0.016}) as robot:
        assert robot.walk(0.3).wait(1.3).speed_m_s(3) == pytest.approx(0.3, rel=0.1)


def test_with_it_the_default_climbs_faster_on_servos_that_chatter():
    chattering = {"servo_stiffness_n_m_rad": 250, "servo_inertia_kg_m2": 0.012, "backlash_deg": 1.0}
    policies = load_policy(), default_without_feedback()
    physics = Physics.choose(engine="mujoco")
    fed_back, blind = (run_case(slope(20), policy, 1, chattering, physics).speed for policy in policies)
    assert fed_back > 1.05 * blind
