"""The whole robot, through the drivers, on each engine."""

import mujoco
import pytest

from sim_harness.bench import Bench
from sim_harness.physics import world
from stochd.config.robot_files import load_robot
from stochd.model.mjcf import robot_mjcf
from stochd.model.poses import Poses
from tests.control.policies import default_without_feedback

CLIMB = ((0, "walk"), (0, [0.3, 0, 0]))
RAMP = {"kind": "ramp", "start_m": -5, "slope_deg": 20}


def rows_of(scenario, engine, policy=None):
    with Bench(scenario, policy, engine=engine) as bench:
        return bench.run().rig.rows


def test_neither_the_engine_nor_half_the_step_changes_a_climbs_speed(scenario, engine, monkeypatch):
    blind = default_without_feedback()  # the feedback would hide a change

    def climbed_m(engine):
        rows = rows_of(scenario(5.5, *CLIMB, terrain=RAMP), engine, blind)
        return rows[-1]["x_m"] - rows[350]["x_m"]

    usual_m = climbed_m("mujoco")
    monkeypatch.setattr(world, "STEP_S", world.STEP_S / 2)
    assert usual_m > 0.5
    assert climbed_m(engine) == pytest.approx(usual_m, rel=0.05)


def test_the_same_seed_gives_the_same_trace(scenario, engine):
    run = scenario(3, *CLIMB, terrain={"kind": "rough", "start_m": -1})
    assert rows_of(run, engine) == rows_of(run, engine)


def test_hands_knock_it_over_and_put_it_back_and_the_result_names_the_engine(scenario, engine):
    with Bench(scenario(7, {"at_s": 0, "do": "fault", "name": "knocked_over"}), engine=engine) as bench:
        assert "overturned" in bench.run_to(1.5).rig.result()
        bench.rig.hands.put_down()
        bench.run(lambda: not bench.rig.hands.busy)
        assert not bench.rig.done
        assert bench.rig.world.pose().tilt_rad < 0.05
        assert bench.rig.result().endswith(engine)


def test_the_printed_mujoco_model_stands_on_its_own_actuators():
    robot = load_robot()
    model, poses = mujoco.MjModel.from_xml_string(robot_mjcf(robot)), Poses(robot)
    data = mujoco.MjData(model)
    data.ctrl[:], _ = poses.kinematics.solve(poses.standing(poses.stand_m, (0, 0)), -1.0)
    mujoco.mj_step(model, data, 1000)
    assert model.body_mass.sum() == pytest.approx(robot.mass_kg)
    assert data.qpos[2] == pytest.approx(poses.stand_m, abs=0.015)
