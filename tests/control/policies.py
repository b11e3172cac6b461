"""Version 2 policies in which no two numbers are alike, so that a wrong sign, leg or column cannot hide."""

import random

from sim_harness.training.recipe import Shape
from sim_harness.training.start import reshaped
from stochd.config.inputs import ACTIONS, TERMS, columns_of
from stochd.config.policy import Policy
from stochd.config.policy_files import load_policy
from stochd.schema import validate

EVERY_TERM = [term.name for term in TERMS]
WALK = [0.5, 0.0, 0.75, 0.25]


def document_of(inputs=EVERY_TERM, widths=(), gain=0.02):
    """It has swing gains, a bias and clearance as an action, and with the usual `gain` it still walks."""
    draw, document = random.Random(1).uniform, load_policy().model_dump(mode="json")

    def matrix(rows, columns):
        return [[draw(-gain, gain) for _ in range(columns)] for _ in range(rows)]

    sizes, activations = [len(columns_of(inputs)), *widths], ("tanh", "relu", "elu", "identity")
    document["hidden"] = [
        {"weights": matrix(rows, columns), "bias": matrix(1, rows)[0], "activation": activation}
        for columns, rows, activation in zip(sizes, widths, activations)
    ]
    document["actions"] += [{"name": name, "scale": 0.02} for name in ACTIONS[20:]]
    last = {"matrix": matrix(24, sizes[-1]), "swing_matrix": matrix(24, sizes[-1]), "bias": matrix(1, 24)[0]}
    return document | last | {"version": 2, "name": "wide", "observations": list(inputs)}


def policy_of(inputs=EVERY_TERM, widths=(), gain=0.02, **gait):
    document = document_of(inputs, widths, gain)
    document["gait"] |= gait
    return validate(Policy, document, "test")


def default_without_feedback():
    return reshaped(load_policy(), Shape(inputs=("attitude", "slope", "command")))
