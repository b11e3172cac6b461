import numpy as np
import pytest

from stochd.config.policy import Policy
from stochd.config.policy_files import SHIPPED, load_policy
from stochd.config.robot_files import load_robot
from stochd.control.locomotion.policy_check import check_policy
from stochd.errors import RefusedError
from tests.control.policies import policy_of

ROBOT = load_robot()


def scaled(policy, gain):
    return policy.model_copy(update={"matrix": tuple(tuple(gain * each for each in row) for row in policy.matrix)})


def with_longer_steps(*extras_m):
    document = load_policy().model_dump()
    for action, extra_m in zip(document["actions"], extras_m):
        action["offset"] += extra_m
    return Policy.model_validate(document)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.json")), ids=lambda path: path.stem)
def test_each_shipped_policy_passes(path):
    assert check_policy(load_policy(path), ROBOT) is None


def test_a_gentle_network_with_every_input_passes():
    assert check_policy(policy_of(widths=(8,)), ROBOT) is None


@pytest.mark.parametrize("policy", [load_policy(), load_policy("thesis"), policy_of(["rates"], gain=0.2)])
def test_weights_made_for_degrees_are_refused(policy):
    with pytest.raises(RefusedError, match=r"overreacts.*radians.*--allow-overspeed"):
        check_policy(scaled(policy, 57.3), ROBOT)


@pytest.mark.parametrize("extras_m", [(0.04,) * 4, (-0.03,) * 4, (0.04, -0.04, 0.04, -0.04)], ids=str)
def test_a_policy_that_walks_or_spins_on_a_zero_command_is_refused(extras_m):
    with pytest.raises(RefusedError, match="walks on a zero command"):
        check_policy(with_longer_steps(*extras_m), ROBOT)


def test_a_refusal_gives_every_objection(tmp_path):
    np.save(tmp_path / "lab.npy", np.zeros((20, 11)))
    with pytest.raises(RefusedError, match=r"more speed than the servos have.*It also walks on a zero command"):
        check_policy(load_policy(tmp_path / "lab.npy", "lab"), ROBOT)


@pytest.mark.parametrize(
    "term", ["acceleration", "ranges", "tracking_error", "current", "previous_action", "shortfall"]
)
def test_an_overreaction_to_any_other_sense_is_refused(term):
    with pytest.raises(RefusedError, match=f"overreacts: .* of `{term}`"):
        check_policy(policy_of([term], gain=500.0).model_copy(update={"bias": None}), ROBOT)
