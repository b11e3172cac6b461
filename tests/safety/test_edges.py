"""A table's edge, ground that only looks like one, and what the operator is told."""

import pytest

from sim_harness.bench import Bench
from sim_harness.campaign import edges
from stochd.config.policy_files import load_policy
from stochd.config.robot_files import load_robot
from stochd.runtime.status import status
from tests.safety.ideal_robot import ideal_robot
from tests.safety.robot import Robot, policy, slope

WALK = (0, "walk")
LOOKOUT = load_robot("stochlite-lookout")


def table(heading_deg=0, start_m=0.4, height_m=0.75):
    return {"kind": "ledge", "height_m": height_m, "start_m": start_m, "heading_deg": heading_deg}


def drive(scenario, velocity, terrain, *events, duration_s=8, **options):
    """How it ended, and the words of its faults and warnings."""
    plan = scenario(duration_s, WALK, (2, velocity), *events, terrain=terrain)
    with Bench(plan, keep_rows=False, engine="mujoco", **options) as bench:
        ending, shown = edges.ending(bench), status(bench.daemon)
    return ending, " ".join(f"{alert['cause']}; {alert['remedy']}" for alert in shown["faults"] + shown["warnings"])


@pytest.mark.parametrize(
    ("velocity", "heading_deg", "side"),
    [
        ([0.1, 0, 0], 0, "ahead"),
        ([0.3, 0, 0], 45, "ahead on the left"),
        *(([-0.1, 0, 0], deg, "behind") for deg in (150, 180)),
    ],
)
def test_it_lies_down_on_the_table_and_names_the_edge(scenario, velocity, heading_deg, side):
    ending, words = drive(scenario, velocity, table(heading_deg))
    assert ending.on_top
    assert ending.alerts == {"edge"}
    assert f"stepped over an edge {side}" in words


def test_it_gets_going_again_only_once_it_is_back_on_the_table():
    robot = ideal_robot("walk")
    robot.gaps_m = (0.7, 0, 0, 0, 0, 0)
    assert robot.wait(2).activity == "holding"
    assert robot.height_m < 0.03
    assert "lift it back" in robot.ask("reset")
    robot.gaps_m = (0,) * 6
    assert robot.wait(1.2).ask("reset") is None
    assert robot.tick("walk").wait(3).activity == "stepping"


@pytest.mark.parametrize("segment", [{"slope_deg": -25}, {"step_m": -0.05}, {"rough_m": 0.04}], ids=str)
def test_a_crest_a_step_and_rough_ground_are_no_edge(scenario, segment):
    terrain = {"start_m": 0.4, "heading_deg": 30, "segment": [segment]}
    assert drive(scenario, [0.4, 0, 0], terrain, duration_s=5)[0].alerts == set()


def test_a_stand_under_the_belly_is_not_taken_for_the_ground():
    robot = ideal_robot("stand")
    robot.gaps_m = (-0.13,) * 6
    assert robot.wait(0.5).tick("walk").wait(1.5).activity == "stepping"


@pytest.mark.parametrize(("step_down_m", "faults"), [(0.05, ["edge"]), (0.12, [])])
def test_the_policy_says_how_deep_a_step_may_be(step_down_m, faults):
    robot = ideal_robot("walk").tick(policy=policy(step_down_m=step_down_m))
    robot.gaps_m = (0.12, 0, 0, 0, 0, 0)
    assert robot.wait(0.3).faults == faults


def test_a_blow_from_the_side_is_named_and_tipping_is_no_drop(scenario):
    push = {"at_s": 3, "do": "push", "force_n": [0, 160, 0]}
    ending, words = drive(scenario, [0.3, 0, 0], slope(9, 0.3), push, duration_s=5)
    assert not ending.alerts & {"drop", "edge", "picked_up", "range_doubted"}
    assert "a blow from the right knocked the robot over" in words


def test_a_fall_without_a_blow_blames_none():
    with Robot() as robot:
        robot.stand().inject("knocked_over").reaches("braked", 1)
        assert "the body tilted past 50°" in [fault["cause"] for fault in robot.status["faults"]]


@pytest.mark.parametrize(
    ("velocity", "heading_deg", "side"), [([0.4, 0, 0], 0, "ahead"), ([-0.3, 0, 0], 130, "behind")]
)
def test_sensors_that_look_outward_stop_it_with_four_feet_on_top(scenario, velocity, heading_deg, side):
    ending, words = drive(scenario, velocity, table(heading_deg, 0.7), robot=LOOKOUT)
    assert ending.on_four_feet
    assert ending.alerts == {"drop"}
    assert f"falls away {side}" in words


def test_with_sensors_that_look_outward_it_still_climbs(scenario):
    with Bench(scenario(8, WALK, (2, [0.3, 0, 0]), terrain=slope(20, 0.5)), robot=LOOKOUT, engine="mujoco") as bench:
        assert bench.run().rig.rows[-1]["z_m"] > 0.5
        assert not bench.daemon.outputs.decision.warnings


def test_the_second_description_differs_only_in_its_sensors():
    assert LOOKOUT.model_copy(update={"name": "stochlite", "ranges": load_robot().ranges}) == load_robot()


@pytest.mark.parametrize(
    ("ground", "number"), [("over a crest, onto 25° down", 9), *(("up 25°, and over the crest", n) for n in (5, 7))]
)
def test_a_crest_met_backward_or_at_an_angle_neither_stops_nor_topples_it(ground, number):
    scenario = edges.draw_harmless(f"9202 {ground} {number}", ground, load_policy().limits)
    with Bench(scenario, keep_rows=False, engine="mujoco") as bench:
        assert edges.ending(bench).alerts == set()


def test_the_policy_for_steps_descends_its_rated_step_and_stays_on_a_table(scenario):
    steps = load_policy("steps")
    for height_m, alerts in ((steps.limits.step_down_m, set()), (0.75, {"edge"})):
        ending, _ = drive(scenario, [0.2, 0, 0], table(height_m=height_m), policy=steps)
        assert ending.alerts == alerts
    assert ending.on_top
