import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sim_harness.scenario.schema import Scenario
from stochd.errors import InputError
from tests.control.policies import policy_of

NAME = "sim_harness.training.gym_env:StochLite-v0"
STILL = np.zeros(20)


def test_the_environment_passes_gymnasiums_check():
    with gymnasium.make(NAME, inputs=["rates", "phase"], render_mode=None) as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert env.reset(seed=1)[0].shape == (11,)


def test_the_spaces_follow_the_policy_or_the_inputs_and_never_the_recipe():
    plain, wide = gymnasium.make(NAME, recipe="senses"), gymnasium.make(NAME, policy=policy_of())
    assert plain.observation_space == gymnasium.spaces.Box(-2 * np.pi, 2 * np.pi, (11,), np.float64)
    assert plain.action_space == gymnasium.spaces.Box(-1, 1, (20,), np.float64)
    assert (wide.observation_space.shape, wide.action_space.shape) == ((83,), (24,))


def test_a_scenario_gives_the_ground_and_the_command_and_a_function_gives_the_reward(engine):
    drive = {"at_s": 0.2, "do": "drive", "velocity": (0.3, 0, 0)}
    ramp = Scenario(duration_s=2, terrain={"kind": "ramp", "slope_deg": 10, "start_m": -3}, event=[drive])
    with gymnasium.make(NAME, scenario=ramp, engine=engine, reward=lambda info: info["velocity_m_s"][0]) as env:
        env.reset(seed=1)
        _, rewards, terminated, truncated, infos = zip(*(env.step(STILL) for _ in range(200)))
    assert np.mean(rewards[100:]) == pytest.approx(0.3, abs=0.08)
    assert infos[-1]["slope_rad"][1] == pytest.approx(-np.radians(10), abs=0.01)
    assert not any(terminated)
    assert truncated.index(True) == 199


def test_a_fall_terminates():
    shove = Scenario(duration_s=3, event=[{"at_s": 0, "do": "push", "force_n": (0, 150, 150), "for_s": 0.3}])
    with gymnasium.make(NAME, scenario=shove) as env:
        env.reset(seed=1)
        ends = next(step[2:4] for step in iter(lambda: env.step(STILL), None) if any(step[2:4]))
    assert ends == (True, False)


def test_it_renders_the_robot_as_it_moves():
    with gymnasium.make(NAME, render_mode="rgb_array") as env:
        env.reset(seed=1)
        first = env.render()
        for _ in range(20):
            env.step(STILL)
        assert (first.shape, first.dtype) == ((272, 480, 3), np.uint8)
        assert (env.render() != first).mean() > 0.005


def test_vectorised_environments_share_nothing(engine):
    together, alone = gymnasium.make_vec(NAME, 2, "sync", engine=engine), gymnasium.make(NAME, engine=engine)
    together.reset(seed=[1, 2])
    alone.reset(seed=2)
    for _ in range(20):
        both, one = together.step(np.array([STILL + 0.3, STILL]))[0], alone.step(STILL)[0]
    together.close()
    alone.close()
    assert both[1].tolist() == one.tolist()


def test_it_is_copied_between_episodes_and_refuses_during_one():
    with gymnasium.make(NAME).unwrapped as env, pickle.loads(pickle.dumps(env)) as twin:
        assert twin.reset(seed=3)[0].tolist() == env.reset(seed=3)[0].tolist()
        with pytest.raises(TypeError, match="before reset or after close"):
            copy.deepcopy(env)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": ["gyro"]}, "no input is called 'gyro'"),
        ({"policy": {"matrix": []}}, "policy: give a file"),
        ({"engine": "gazebo"}, "engine"),
        ({"reward": {"traking": 1}}, "did you mean 'tracking'"),
        ({"reward": "progress"}, "give a function"),
        ({"scenario": "rehearsal"}, "miswired"),
        ({"scenario": "faults"}, "its faults strike devices"),
    ],
)
def test_a_bad_option_is_refused_in_words(options, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make(NAME, **options)
