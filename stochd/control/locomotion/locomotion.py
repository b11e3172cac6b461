"""Turns the supervisor's decision into twelve joint targets. Every target passes the limits here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from stochd.config.calibration import Calibration, joint_ranges
from stochd.config.policy import Policy
from stochd.config.settings import Config
from stochd.control.estimation.estimator import Estimate
from stochd.control.locomotion.edge_reflex import FOLD_S, EdgeReflex, Reaching
from stochd.control.locomotion.governor import Governing, Governor
from stochd.control.locomotion.limits import JointLimits, Workspace
from stochd.control.locomotion.moves import Move, blend
from stochd.control.locomotion.navigator import Course, Navigator
from stochd.control.locomotion.posing import Poser
from stochd.control.locomotion.slope_barrier import SlopeBarrier
from stochd.control.locomotion.steering import Steering, clamp_command
from stochd.control.locomotion.stepping import Stepper, Stride
from stochd.control.signals import (
    POSABLE,
    STILL,
    TROTTING,
    UNPOWERED,
    Activity,
    Decision,
    Effect,
    Inputs,
    Limit,
    Motion,
    Outputs,
    Power,
    Request,
    Sensed,
)
from stochd.model.description import Robot
from stochd.model.kinematics import KNEE_SIGN
from stochd.model.layout import Vec3
from stochd.model.poses import Poses
from stochd.model.sweep import ENTER_S, Sweep

FADE_IN_S = 0.4
SETTLE_S = 0.18
SLOW_SHARE = 0.6
_WORKSPACE, _REACH = int(Limit.WORKSPACE), int(Limit.REACH)
_POWER = {Activity.ENGAGING: Power.ENGAGE, Activity.RELEASING: Power.RELEASE, Activity.BRAKED: Power.BRAKE}
_STEPPING, _WALK, _KEEP = Activity.STEPPING, Request.WALK, Power.KEEP
_ALL_LEGS, _ALL_DOWN = (0, 1, 2, 3), (True,) * 4


@dataclass(slots=True)
class LocomotionState:
    stride: Stride
    steering: Steering = field(default_factory=Steering)
    barrier: SlopeBarrier = field(default_factory=SlopeBarrier)
    reaching: Reaching = field(default_factory=Reaching)
    governing: Governing = field(default_factory=Governing)
    course: Course = field(default_factory=Course)
    held_back: bool = False  # by the governor, on this tick
    activity: Activity = Activity.LIMP  # the one that is being carried out
    targets_rad: list[float] | None = None  # as last sent; None while the controller commands no pose
    asked_rad: list[float] | None = None  # before the joint limits
    limits: int = 0  # the `Limit` flags of this tick
    move: Move | None = None
    skipped: tuple[int, ...] = ()  # silent servos
    pinned: list[tuple[int, float]] = field(default_factory=list)  # jammed joints, each with the angle where it stuck


class Locomotion:
    def __init__(
        self,
        config: Config,
        calibration: Calibration,
        robot: Robot,
        poses: Poses,
        estimate: Estimate,
        state: LocomotionState,
    ) -> None:
        self._config, self._robot, self._poses, self._estimate, self._state = config, robot, poses, estimate, state
        self._top_speed_m_s = config.motion.speed_limit_m_s(calibration.simulated)
        self._stepper, self._workspace = Stepper(robot, estimate, state.stride), Workspace(robot, poses)
        self._sweep, self._joint_ranges = Sweep(robot, poses), joint_ranges(config, calibration, robot)
        self._reflex = EdgeReflex(poses, estimate, state.reaching)
        self._governor = Governor(robot, poses, self._stepper, config.joints.top_speed_rad_s(robot), state.governing)
        self._navigator, self._poser = Navigator(state.course), Poser(robot, poses, estimate.slope, state.stride.posing)
        self._fit_to_policy()

    @property
    def newest_policy(self) -> Policy:
        return self._state.stride.queued or self.policy

    def swap_refusal(self, policy: Policy) -> str | None:
        knee = policy.gait.knee
        if knee != self.policy.gait.knee and self._state.activity not in UNPOWERED:
            return f"its knees point {knee}, and the legs bear weight; sit first, then run `stochctl calibrate knees`"
        return None

    def plan(self, inputs: Inputs, decision: Decision) -> Sequence[float]:
        """Take up the decision and the command. Returns what the policy observes."""
        state, stride, estimate = self._state, self._state.stride, self._estimate
        if inputs.policy is not None:
            self._stepper.offer(inputs.policy)
        if stride.queued and not stride.outgoing and not self.swap_refusal(stride.queued):
            self._stepper.swap(state.activity in TROTTING)
            self._fit_to_policy()
        for activity in decision.entered:
            self._begin(activity)
        for effect in decision.effects:
            self._apply(effect)
        self._take_orders(inputs, decision)
        steering, yaw_rad = state.steering, estimate.attitude.rpy_rad[2]
        state.held_back = False
        if state.activity in TROTTING:
            state.barrier.update(steering.command, estimate.slope, self.command_limits.slope_deg)
            stepping = state.activity is _STEPPING
            steering.approach(self._wanted(inputs, decision) if stepping else STILL, self._config.motion)
            if estimate.edges.hints:
                steering.command = self._reflex.flinched(steering.command)
            self._poser.walk(self._stepper.height_m(steering.command))
        else:
            steering.restart(yaw_rad)
            if (
                state.activity is Activity.STANDING
                and state.asked_rad
                and not (stride.posing.settled or decision.faults)
            ):
                ranges_rad = self._joint_ranges[self.policy.gait.knee]
                state.asked_rad = self._poser.stand(state.asked_rad, self._knee_sign, ranges_rad)
        yaw_error_rad = steering.yaw_error_rad(yaw_rad, estimate.imu_is_fresh)
        self._stepper.observe(yaw_error_rad, steering.command)
        return self._stepper.observer.observation

    def move(self, feedback: Sequence[float] | None) -> None:
        """Move the targets on by one tick."""
        state = self._state
        state.limits = 0
        if state.targets_rad is None or state.asked_rad is None:
            return
        if state.activity in TROTTING:
            state.asked_rad = self._step(feedback)
        elif state.move is not None:
            state.asked_rad = state.move.angles_rad(state.move.advance(), self._poses.kinematics, self._knee_sign)
            if state.activity is Activity.SWEEPING:  # its clock is that of the move into its pose, which runs on
                offsets_rad = self._sweep.offsets_rad(state.move.elapsed_s - ENTER_S)
                state.asked_rad = [angle + offset for angle, offset in zip(state.asked_rad, offsets_rad)]
        elif state.asked_rad == state.targets_rad and not state.pinned:
            return  # frozen targets stay as they are, even a little outside the limits
        for joint, angle_rad in state.pinned:
            state.asked_rad = [*state.asked_rad[:joint], angle_rad, *state.asked_rad[joint + 1 :]]
        state.targets_rad, flags = self._limits.apply(state.asked_rad, state.targets_rad)
        state.limits |= flags

    def outputs(self, sensed: Sensed, decision: Decision) -> Outputs:
        state, stride, move = self._state, self._state.stride, self._state.move
        stepping = state.activity in TROTTING
        motion = Motion(
            state.steering.command,
            self._stepper.observer.observation,
            self._stepper.observer.table,
            stride.action,
            state.asked_rad,
            state.limits,
            stride.stance if stepping else _ALL_DOWN,
            stride.planted if stepping else _ALL_LEGS,
            move.duration_s - move.elapsed_s if move else -inf,
            state.barrier.barred,
            state.governing.top_m_s if state.held_back else None,
            stride.trial_s > 0,
            stride.stretch,
            stride.damage,
            state.course.progress,
            stride.posing.progress,
            stride.posing.offset,
            stride.posing.usual_m + stride.posing.offset.lift_m,
        )
        return Outputs(_POWER.get(state.activity, _KEEP), state.targets_rad, state.skipped, sensed, decision, motion)

    def _fit_to_policy(self) -> None:
        self.policy = policy = self._state.stride.policy
        self._knee_sign = KNEE_SIGN[policy.gait.knee]
        self._limits = JointLimits(self._config.joints, self._robot, self._poses, self._joint_ranges[policy.gait.knee])
        speeds = {name: min(value, self._top_speed_m_s) for name, value in policy.limits if name.endswith("_m_s")}
        self.command_limits = policy.limits.model_copy(update=speeds)

    def _begin(self, activity: Activity) -> None:
        state, servos = self._state, self._estimate.servos
        steps_on, state.activity = activity in TROTTING and state.activity in TROTTING, activity
        if steps_on:
            return
        state.move = None
        self._stepper.stop()
        self._poser.begin(activity)
        self._reflex.restart()
        if activity in UNPOWERED or activity in (Activity.ENGAGING, Activity.RELEASING):
            state.targets_rad = state.asked_rad = None
        elif activity is Activity.ENGAGED:
            state.targets_rad = state.asked_rad = servos.goals_rad()
            state.skipped, state.pinned = tuple(servos.silent), []
        elif activity is Activity.HOLDING:
            state.asked_rad = state.targets_rad
        elif state.targets_rad is not None:
            state.move = self._move_for(activity, state.targets_rad)

    def _move_for(self, activity: Activity, targets_rad: list[float]) -> Move | None:
        poses, slope_rad = self._poses, self._estimate.slope.rad
        feet, duration_s = poses.kinematics.feet(targets_rad), None
        match activity:
            case Activity.GATHERING if poses.is_low(feet):
                feet = poses.sitting(self._knee_sign)
            case Activity.RISING:
                feet = poses.standing(poses.stand_m, slope_rad)
            case Activity.STEPPING:
                self._stepper.start(feet)
                duration_s = FADE_IN_S
            case Activity.SETTLING | Activity.HALTING:
                feet, duration_s = self._stepper.landed(feet), SETTLE_S
            case Activity.SWEEPING:
                feet, duration_s = self._sweep.feet, ENTER_S
            case Activity.FOLDING:
                # The targets leap to the move's start at the joints' top speed, and the move lowers the knees.
                targets_rad = self._reflex.folded_rad(self._knee_sign)
                feet, duration_s = poses.sitting(self._knee_sign), FOLD_S
            case Activity.LOWERING:
                feet = poses.sitting(self._knee_sign)
            case Activity.CROUCHING if not poses.is_low(feet):
                feet = poses.standing(poses.crouch_m, slope_rad)
            case _:
                return None
        return Move.toward(feet, targets_rad, poses.kinematics, self._knee_sign, duration_s)

    def _apply(self, effect: Effect) -> None:
        state, servos = self._state, self._estimate.servos
        match effect:
            case Effect.SKIP_SILENT:
                state.skipped = tuple(sorted({*state.skipped, *servos.silent}))
            case Effect.PIN_JAMMED:
                state.pinned = [(joint, servos.angles_rad()[joint]) for joint in servos.jammed]
            case Effect.UNPIN:
                state.pinned = []
            case Effect.FORGET_POSE:
                state.targets_rad = state.asked_rad = None

    def _take_orders(self, inputs: Inputs, decision: Decision) -> None:
        """Begin or end a client's trip and pose. The gamepad outranks both."""
        estimate, pad = self._estimate, inputs.pad
        taken = pad and (pad.posing or estimate.sticks.command(pad, self.command_limits))
        interruption = "a fault stopped the robot" if decision.faults else "the gamepad took over" if taken else None
        not_walking = None if decision.goal is _WALK else "the robot stopped walking"
        not_standing = None if decision.activity in POSABLE else "the robot no longer stands"
        driven = inputs.drive is not None
        self._navigator.follow(inputs.trip, estimate.reckoning.odometry, interruption or not_walking, driven)
        self._poser.follow(inputs.pose, interruption or not_standing)
        if pad and pad.posing and not (decision.faults or not_standing):
            self._poser.follow_sticks(pad)

    def _wanted(self, inputs: Inputs, decision: Decision) -> Vec3:
        estimate, limits = self._estimate, self.command_limits
        asked = (
            self._navigator.command(inputs.trip, estimate.reckoning.odometry, limits) if inputs.trip else inputs.drive
        )
        vx, vy, turn = clamp_command(estimate.sticks.command(inputs.pad, limits) or asked or STILL, limits)
        if decision.slow:
            vx, vy, turn = vx * SLOW_SHARE, vy * SLOW_SHARE, turn * SLOW_SHARE
        if estimate.edges.drops and any(vx * x + vy * y > 0 for x, y in estimate.edges.drop_directions):
            vx = vy = 0.0
        wanted = self._state.barrier.allowed((vx, vy, turn), estimate.slope)
        allowed = self._governor.allowed(wanted, estimate.slope.rad, estimate.pace.share, self._knee_sign)
        self._state.held_back = allowed != wanted
        return allowed

    def _step(self, feedback: Sequence[float] | None) -> list[float]:
        state, command = self._state, self._state.steering.command
        feet = self._stepper.feet(command, self._estimate.slope.rad, feedback)
        self._reflex.adjust(feet, state.stride.stance, command[0], self.command_limits.step_down_m, self._knee_sign)
        if self._workspace.confine(feet):
            state.limits |= _WORKSPACE
        if (move := state.move) is not None:
            feet = blend(move.start, feet, move.advance())
            state.move = None if move.elapsed_s >= move.duration_s else move
        asked_rad, reached = self._poses.kinematics.solve(feet, self._knee_sign)
        if not reached:
            state.limits |= _REACH
        self._stepper.advance(command, feet)
        return asked_rad
