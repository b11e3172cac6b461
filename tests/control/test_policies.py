"""Policies beyond the thesis's: other inputs, swing gains, clearance, other gaits and layers."""

import random

import numpy as np
import pytest

from stochd.config.inputs import COLUMNS, TERMS
from stochd.config.mirror import mirrored
from stochd.config.policy import CRUISE_M_S, MAX_MULTIPLICATIONS, Policy
from stochd.config.policy_files import load_policy
from stochd.control import Calibration, Config, Controller, load_robot, restore_state
from stochd.control.locomotion.gait import GaitGenerator
from stochd.control.locomotion.policy_check import check_policy
from stochd.control.signals import ImuSample, Inputs, RangeFrame, RangeStatus, ServoReading, Torque
from stochd.errors import InputError, RefusedError
from stochd.model.rotations import from_rpy
from stochd.schema import validate
from tests.control.policies import EVERY_TERM, WALK, document_of, policy_of
from tests.safety.ideal_robot import ideal_robot

ROBOT = load_robot()


def test_layers_give_what_numpy_does_and_each_leg_takes_its_own_matrix():
    policy = policy_of(widths=(13, 30, 11, 5), gain=0.7)
    values = observation = np.random.default_rng(1).normal(size=len(COLUMNS))
    for layer, activation in zip(
        policy.hidden, (np.tanh, lambda x: x.clip(0), lambda x: np.where(x > 0, x, np.exp(x) - 1), lambda x: x)
    ):
        values = activation(np.dot(layer.weights, values) + layer.bias)
    stance = [True, False, False, False]
    expected = np.where(stance * 6, np.dot(policy.matrix, values), np.dot(policy.swing_matrix, values)) + policy.bias
    assert GaitGenerator(policy, ROBOT).feedback(observation.tolist(), stance) == pytest.approx(expected, abs=1e-12)


def test_a_walk_lifts_one_foot_at_a_time_and_an_action_changes_how_high():
    trot = GaitGenerator(policy_of(phases=WALK, duty=0.8, duty_per_m_s=0, clearance_m=0.04), ROBOT)
    params, action = trot.params((0.0, 0.0, 0.0)), [0.0] * 20 + [0.01, 0.0, -0.01, -0.1]
    cycle = [trot.feet(action, tick / 500, params) for tick in range(500)]
    lifts_m = np.array(cycle)[:, :, 2] + params.height_m
    assert (lifts_m > 1e-9).sum(axis=1).max() == 1
    assert lifts_m.max(axis=0) == pytest.approx([0.05, 0.04, 0.03, 0.0], abs=1e-4)
    assert lifts_m.min() >= 0


def observed(front_back=None):
    """What a controller makes of lopsided readings, or of their image in a mirror."""
    draw = random.Random(3).uniform
    flip = {None: np.ones(3), False: np.array([1, -1, 1]), True: np.array([-1, 1, 1])}[front_back]
    turn = flip * flip.prod()  # for rotations
    legs = {None: (0, 1, 2, 3), False: (1, 0, 3, 2), True: (2, 3, 0, 1)}[front_back]
    sensors = {None: (0, 1, 2, 3, 4, 5), False: (0, 5, 4, 3, 2, 1), True: (3, 2, 1, 0, 5, 4)}[front_back]
    controller = Controller(Config(), Calibration(simulated=True), policy_of())
    for tick in range(10):
        gyro, accel, rpy = ([draw(-size, size) for _ in "xyz"] for size in (1, 3, 0.02))
        imu = ImuSample(tick / 100, tuple(turn * gyro), tuple(flip * accel), from_rpy(*turn * rpy), 1)
        ranges_m = [draw(0.19, 0.21) for _ in sensors]
        ranges = RangeFrame(tick / 100, tuple(ranges_m[each] for each in sensors), (RangeStatus.OK,) * 6)
        servos = [
            ServoReading(3 * leg + joint, 0.0, Torque.FREE, sign * draw(-0.3, 0.3), 0.0, draw(0, 2), 30, 30, 12)
            for leg in legs
            for joint, sign in enumerate(turn[[0, 1, 1]])
        ]
        outputs = controller.step(Inputs(tick / 100, imu, ranges, tuple(servos)))
    return dict(zip(COLUMNS, outputs.motion.observed))


@pytest.mark.parametrize("front_back", [False, True])
def test_the_table_says_how_each_sensed_input_mirrors(front_back):
    seen, image = observed(), observed(front_back)
    for name, column in COLUMNS.items():
        if column.term.name not in ("command", "phase", "previous_action", "shortfall") and "yaw" not in name:
            other, sign = column.image(front_back)
            assert seen[name] != 0
            assert image[other] == pytest.approx(sign * seen[name], abs=1e-9)


@pytest.mark.parametrize("inputs", [EVERY_TERM, ["slope", "error_hip_fl", "residual_front", "rate_y"]])
@pytest.mark.parametrize("widths", [(), (7,)])
def test_the_knee_mirror_puts_every_foot_at_its_image(inputs, widths):
    policy, draw = policy_of(inputs, widths, 0.3, phases=WALK, duty=0.8), random.Random(2).uniform
    mirror = mirrored(policy)

    def feet(policy, seen, command, phase):
        trot = GaitGenerator(policy, ROBOT)
        params = trot.params(command)
        feedback = trot.feedback([seen[name] for name in policy.columns], trot.stance(phase, params))
        return trot.feet(trot.action(feedback, command, (0.0, 0.0), params), phase, params)

    for _ in range(10):
        seen, phase = {name: draw(-0.3, 0.3) for name in COLUMNS}, draw(0, 1)
        in_mirror = {COLUMNS[name].image(True)[0]: COLUMNS[name].image(True)[1] * seen[name] for name in seen}
        image = feet(mirror, in_mirror, (-CRUISE_M_S, 0.1, -0.5), phase + 0.25)
        for leg, (x, y, z) in enumerate(feet(policy, seen, (CRUISE_M_S, 0.1, 0.5), phase)):
            assert image[(leg + 2) % 4] == pytest.approx((-x, y, z), abs=1e-9)
    assert mirrored(mirror).model_dump(exclude={"observations"}) == policy.model_dump(exclude={"observations"})
    assert mirrored(mirror).columns == policy.columns


def test_a_walking_policy_sees_its_command_its_phase_and_its_last_outputs():
    robot = ideal_robot("walk")
    robot.drive, policy = (0.2, 0.0, 0.1), policy_of()
    before = robot.tick(policy=policy).wait(1.5).outputs.motion
    seen = dict(zip(COLUMNS, robot.tick().outputs.motion.observation))
    outputs = GaitGenerator(policy, ROBOT).feedback(before.observation, before.stance)
    assert [seen[name] for name in COLUMNS if name.startswith("previous")] == outputs
    assert (seen["command_vx"], seen["command_wz"]) == (0.2, 0.1)
    assert seen["phase_sin_fl"] == pytest.approx(-seen["phase_sin_fr"])
    assert np.hypot(seen["phase_sin_fl"], seen["phase_cos_fl"]) == pytest.approx(1)


def test_a_state_saved_during_a_fade_between_two_layouts_goes_on_exactly():
    robot = ideal_robot("walk").tick(policy=policy_of(widths=(9,))).wait(1.2)
    first = robot.tick(policy=policy_of(["previous_action", "rates"], phases=WALK)).wait(0.3).controller
    second = Controller(first.config, first.calibration, restore_state(first.save()))
    for tick in range(1, 5):
        inputs = Inputs(robot.t_s + tick / 100)
        assert second.step(inputs).targets_rad == first.step(inputs).targets_rad


def test_one_wild_reading_is_clipped():
    controller = Controller(Config(), Calibration(simulated=True), policy_of(["acceleration"]))
    imu = ImuSample(0.0, (0.0, 0.0, 0.0), (1e9, 0.0, 9.81), (1.0, 0.0, 0.0, 0.0), 1)
    assert controller.observe(Inputs(0.0, imu)) == pytest.approx([30, 0, 0])


def test_a_gait_that_only_its_phase_gains_make_too_fast_is_refused():
    document = document_of(["phase"], gain=0)
    check_policy(validate(Policy, document, "test"), ROBOT)
    document["matrix"][8][0] = document["swing_matrix"][8][0] = -50
    with pytest.raises(RefusedError, match="more speed than the servos have"):
        check_policy(validate(Policy, document, "test"), ROBOT)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observations": ["gyro"]}, "observations: no input is called 'gyro'"),
        ({"observations": ["rate"]}, "did you mean 'rates'"),
        ({"observations": ["rates", "rate_x"]}, "rate_x is named twice"),
        ({"observations": ["rates"]}, r"matrix\[0\]: has 83 numbers, and needs 3"),
        ({"bias": [0.0]}, "bias: must hold 24"),
        ({"version": 1}, 'set "version": 2'),
        ({"version": 3}, "upgrade stochd"),
        (document_of(widths=(64, 64)), f"too slow for the robot's tick: .* the limit is {MAX_MULTIPLICATIONS}"),
    ],
)
def test_a_policy_that_does_not_fit_together_is_refused_in_words(change, cause):
    with pytest.raises(InputError, match=cause):
        validate(Policy, document_of() | change, "test")


def test_the_file_keeps_all_of_a_version_2_policy(tmp_path):
    policy = policy_of([term.name.upper() for term in TERMS], (8, 8), phases=WALK)
    (tmp_path / "policy.json").write_text(policy.to_json())
    assert load_policy(tmp_path / "policy.json") == policy
