"""The gait in progress: its phase, which legs are in stance, and the fade from one policy to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot

from stochd.config.inputs import THESIS_ACTIONS
from stochd.config.policy import Policy
from stochd.control.estimation.estimator import Estimate
from stochd.control.locomotion.gait import GaitGenerator
from stochd.control.locomotion.moves import blend, ease
from stochd.control.locomotion.observation import Memory, Observer
from stochd.control.locomotion.posing import Posing, posed
from stochd.control.signals import USUAL
from stochd.errors import RefusedError
from stochd.model.description import Robot
from stochd.model.kinematics import Kinematics
from stochd.model.layout import LEGS, TICK_S, Vec3

SWAP_S = 1.0
TRIAL_S = 10.0  # of stepping without a break, after which a new policy is trusted
# The shipped policies need no trial, and on the ground that they are rated for they would fail one.
SHIPPED_SHA256 = {"7ce7728736c0", "492c0f810401", "4821b5528719"}
OUTLINE = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)  # in shares of the swing; the stance needs only its middle
PLANTED_WINDOW = 0.1  # in cycles; it opens at mid-stance, since the servos lag their targets


@dataclass(slots=True)
class Stride:
    policy: Policy
    outgoing: Policy | None = None  # fading out after a swap
    queued: Policy | None = None  # waiting for that fade to end
    damage: str | None = None  # why the stored policy could not be read; `policy` then only stands and sits
    swap_s: float = 0.0
    trial_s: float = 0.0  # what is left of it
    stretch: float = 0.0  # meanwhile, how far from its hip the policy itself wants a foot, in lengths of the leg
    phase: float = 0.0
    memory: Memory = field(default_factory=Memory)
    outgoing_memory: Memory = field(default_factory=Memory)
    action: list[float] = field(default_factory=lambda: [0.0] * len(THESIS_ACTIONS))
    stance: list[bool] = field(default_factory=lambda: [True] * len(LEGS))
    planted: list[int] = field(default_factory=list)  # the legs that are in the middle of their stance
    ground_z_m: list[float] = field(default_factory=lambda: [0.0] * len(LEGS))  # each foot's height there
    posing: Posing = field(default_factory=Posing)

    def replace_policy(self, policy: Policy) -> None:
        """At once, with no fade. This is for replay, before a controller runs."""
        if policy.gait.knee != self.policy.gait.knee:
            raise RefusedError(f"its knees point {self.policy.gait.knee}; give such a policy")
        self.policy, self.outgoing, self.queued = policy, None, None


class Stepper:
    def __init__(self, robot: Robot, estimate: Estimate, stride: Stride) -> None:
        self._robot, self._estimate, self._stride = robot, estimate, stride
        self._hips_m = Kinematics(robot.leg).hips_m
        self._gait, self.observer = self._lay_out(stride.policy, stride.memory)
        self._outgoing = self._lay_out(stride.outgoing, stride.outgoing_memory) if stride.outgoing else None

    def offer(self, policy: Policy) -> None:
        self._stride.queued, self._stride.damage = policy, None

    def swap(self, stepping: bool) -> None:
        """The queued policy takes over, with a fade if the robot is stepping."""
        stride = self._stride
        assert stride.queued is not None
        stride.outgoing = stride.policy if stepping else None
        stride.policy, stride.queued, stride.swap_s = stride.queued, None, 0.0
        stride.trial_s = 0.0 if stride.policy.sha256[:12] in SHIPPED_SHA256 else TRIAL_S
        stride.outgoing_memory, stride.memory = stride.memory, Memory(stride.memory.attitudes_rad)
        self._outgoing = self._gait, self.observer
        self._gait, self.observer = self._lay_out(stride.policy, stride.memory)

    def start(self, feet: Sequence[Vec3]) -> None:
        self._stride.phase, self._stride.ground_z_m = 0.0, [z for _, _, z in feet]

    def stop(self) -> None:
        self._stride.trial_s = TRIAL_S if self._stride.trial_s else 0.0
        self._stride.outgoing, self._stride.memory.outputs = None, []

    def observe(self, yaw_error_rad: float, command: Vec3) -> None:
        stride = self._stride
        self.observer.observe(yaw_error_rad, command, stride.phase, stride.posing.offset)
        if stride.outgoing and self._outgoing:
            self._outgoing[1].observe(yaw_error_rad, command, stride.phase, stride.posing.offset)

    def feet(self, command: Vec3, slope_rad: Sequence[float], feedback: Sequence[float] | None) -> list[Vec3]:
        """Where the policy puts the feet on this tick."""
        stride, gait = self._stride, self._gait
        params = gait.params(command)
        stride.stance = gait.stance(stride.phase, params)
        outputs = gait.feedback(self.observer.observation, stride.stance) if feedback is None else list(feedback)
        stride.memory.outputs, stride.action = outputs, gait.action(outputs, command, slope_rad, params)
        feet = gait.feet(stride.action, stride.phase, params)
        if stride.trial_s:
            stride.stretch = max(hypot(x, y, z) for x, y, z in feet) / self._robot.leg.length_m
        if stride.outgoing is None or self._outgoing is None:
            return self._posed(feet)
        gait, observer = self._outgoing
        params = gait.params(command)
        stride.outgoing_memory.outputs = gait.feedback(observer.observation, gait.stance(stride.phase, params))
        action = gait.action(stride.outgoing_memory.outputs, command, slope_rad, params)
        stride.swap_s += TICK_S
        if stride.swap_s >= SWAP_S:
            stride.outgoing = None
        return self._posed(blend(gait.feet(action, stride.phase, params), feet, ease(stride.swap_s / SWAP_S)))

    def height_m(self, command: Vec3) -> float:
        """Of the hips, as the gait plans it."""
        return self._gait.params(command).height_m

    def outline(self, command: Vec3, slope_rad: Sequence[float]) -> tuple[float, list[list[Vec3]]]:
        """The frequency, and a few points round the feet's paths, if the policy kept its outputs at this command."""
        gait, params = self._gait, self._gait.params(command)
        action = gait.action(
            self._stride.memory.outputs or [0.0] * len(gait.policy.actions), command, slope_rad, params
        )
        phases = [*(done * (1 - params.duty) for done in OUTLINE), 1 - params.duty / 2]
        return params.frequency_hz, [self._posed(gait.feet(action, phase, params, in_step=True)) for phase in phases]

    def advance(self, command: Vec3, feet: Sequence[Vec3]) -> None:
        """Note which of these feet are surely on the ground, and move the phase on."""
        stride, params = self._stride, self._gait.params(command)
        stride.planted = []
        for leg, offset in enumerate(self._gait.phases):
            if (stride.phase + offset + params.duty / 2) % 1.0 < PLANTED_WINDOW:
                stride.planted.append(leg)
                stride.ground_z_m[leg] = feet[leg][2]
        stride.trial_s = max(stride.trial_s - TICK_S, 0.0)
        stride.phase = (stride.phase + params.frequency_hz * TICK_S) % 1.0

    def landed(self, feet: Sequence[Vec3]) -> list[Vec3]:
        """Each foot straight down from where it is, less the twist that would leave the robot rocking."""
        signs, ground_z_m = (1, -1, -1, 1), self._stride.ground_z_m
        twist_m = sum(sign * z for sign, z in zip(signs, ground_z_m)) / 4
        return [(x, y, z - sign * twist_m) for (x, y, _), z, sign in zip(feet, ground_z_m, signs)]

    def _posed(self, feet: list[Vec3]) -> list[Vec3]:
        offset = self._stride.posing.offset
        return feet if offset == USUAL else posed(feet, offset, self._hips_m)

    def _lay_out(self, policy: Policy, memory: Memory) -> tuple[GaitGenerator, Observer]:
        return GaitGenerator(policy, self._robot), Observer(policy, self._robot, self._estimate, memory)
