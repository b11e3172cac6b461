"""Judges a policy that has just been swapped in, so that a bad one is stopped while the robot is still on its feet."""

from math import cos, degrees, hypot, radians
from operator import sub

from stochd.config.policy import STEP_DOWN_M
from stochd.control.estimation.estimator import Estimate
from stochd.control.signals import Outputs
from stochd.model.rotations import clamp

LURCH_RAD = radians(17)  # from its pose; on even ground a sound gait rocks by 13°, and from 20° a halt may be too late
ASTRIDE_RAD_PER_M, TALLEST_M = 3.0, 0.08  # a policy for taller steps also tilts the body more, astride one
FLAILING_RAD = 1.0  # by which the joints' limits hold a target back; on even ground a sound gait needs half
MOST_STRETCH = 1.6  # in lengths of the leg; a sound gait asks for 1.05, and the lab's policy for 1.5


def find_upset(estimate: Estimate, last: Outputs, step_m: float) -> str | None:
    """What the policy has done to the robot, in words. `step_m` is the step that it is rated for."""
    # Only wide bounds let a policy reach so far. It shows at once, where on a slope the other signs come too late.
    if last.motion.stretch > MOST_STRETCH:
        return "a foot was sent far out of reach"
    asked_rad, targets_rad = last.motion.asked_rad, last.targets_rad
    if asked_rad and targets_rad and max(map(abs, map(sub, asked_rad, targets_rad))) > FLAILING_RAD:
        return "the legs flailed"
    lurch_rad = LURCH_RAD + ASTRIDE_RAD_PER_M * clamp(step_m - STEP_DOWN_M, 0.0, TALLEST_M)
    if estimate.up[2] < cos(lurch_rad + hypot(*last.motion.offset[1:3])) and not estimate.blows.side:
        return f"the body lurched by {degrees(lurch_rad):.0f}°"
    return None
