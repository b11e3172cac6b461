"""Reads the state and names what is wrong at this moment. `faults.FAULTS` says what follows from each."""

from collections.abc import Iterable, Iterator
from math import cos, radians

from stochd.control.modes import TROTTING, Activity, Event
from stochd.control.ranging import BACK, FRONT
from stochd.control.robot import JOINTS
from stochd.control.settings import Config
from stochd.control.signals import Inputs, Torque
from stochd.control.state import State

IMU_LATE_S = 0.1
IMU_LOST_S = 1.5  # one blocked I2C transfer takes 1 s to time out
IMU_START_S = 5.0
STALL_S = 0.25
ENGAGE_S = 2.5
LOWER_S = 2.5

Condition = tuple[str, str]  # a name in `FAULTS`, and its detail


def find_conditions(state: State, inputs: Inputs, config: Config, imu_restarted: bool) -> dict[str, str]:
    found = dict(_servos(state, inputs))
    found.update(_body(state, config, imu_restarted))
    if state.modes.activity in TROTTING:
        found.update(_ground(state))
    if state.modes.goal is Event.WALK:
        found.update(_operator(state, inputs, config))
    if state.stride.damaged:
        found["policy_damaged"] = state.stride.damaged
    return found


def joint_names(joints: Iterable[int]) -> str:
    return ", ".join(JOINTS[joint] for joint in joints)


def _servos(state: State, inputs: Inputs) -> Iterator[Condition]:
    telemetry, modes = state.telemetry, state.modes
    if not inputs.bus_open:
        yield "bus_lost", "the servo adapter is not connected"
    elif telemetry.bus_silent or telemetry.bus_returning:
        yield "bus_lost", "no servo answers"
    elif telemetry.silent:
        yield "servo_silent", joint_names(telemetry.silent)
    if telemetry.went_limp and state.joints.targets_rad is not None:
        yield "servo_limp", joint_names(telemetry.went_limp)
    if telemetry.jammed:
        yield "servo_jammed", joint_names(telemetry.jammed)
    if modes.activity is Activity.ENGAGING and modes.elapsed_s > ENGAGE_S and modes.goal is not Event.SIT:
        yield "engage_failed", joint_names(telemetry.not_yet(Torque.POWERED, modes.elapsed_s))
    if modes.activity is Activity.LOWERING and modes.elapsed_s > LOWER_S:
        yield "sit_blocked", ""
    if telemetry.heat_level:
        name = ("servo_warm", "servo_hot", "servo_overheat")[telemetry.heat_level - 1]
        yield name, f"{JOINTS[telemetry.hottest]} is at {telemetry.servos[telemetry.hottest].heat_c:.0f} °C"
    if telemetry.battery_level:
        name = ("battery_weak", "battery_low", "battery_empty")[telemetry.battery_level - 1]
        yield name, f"{telemetry.supply_v:.1f}"


def _body(state: State, config: Config, imu_restarted: bool) -> Iterator[Condition]:
    attitude = state.attitude
    if imu_restarted:
        yield "imu_lost", "lost its settings, as after a brown-out"
    elif attitude.age_s > (IMU_LOST_S if attitude.setups else IMU_START_S):
        yield "imu_lost", "gives no usable samples"
    elif attitude.age_s > IMU_LATE_S and attitude.ready:
        yield "imu_late", ""
    if attitude.upright < cos(radians(config.safety.tilt_deg)):
        yield "fallen", f"{config.safety.tilt_deg:.0f}"


def _ground(state: State) -> Iterator[Condition]:
    ranging = state.ranging
    if ranging.airborne:
        yield "picked_up", ""
    elif ranging.lost:
        yield "ranges_lost", ""
    elif doubted := ranging.doubted():
        yield "range_doubted", ", ".join(doubted)
    if not ranging.airborne and (ranging.sees_drop(FRONT) or ranging.sees_drop(BACK)):
        yield "drop", "ahead" if ranging.sees_drop(FRONT) else "behind"
    if state.steering.barred:
        yield "too_steep", f"{state.stride.policy.limits.slope_deg:.0f}"


def _operator(state: State, inputs: Inputs, config: Config) -> Iterator[Condition]:
    if state.sticks.vanished:
        yield "pad_lost", ""
    if state.sticks.silent_s > config.gamepad.silence_s:
        yield "pad_silent", f"{config.gamepad.silence_s:g}"
    if state.t_s is not None and inputs.t_s - state.t_s > STALL_S:
        yield "loop_stalled", f"{inputs.t_s - state.t_s:.2f}"
