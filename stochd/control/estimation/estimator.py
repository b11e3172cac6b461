"""Runs each estimator on one tick's inputs."""

from dataclasses import dataclass, field
from math import radians

from stochd.config.calibration import Calibration
from stochd.config.policy import Policy
from stochd.config.settings import Config
from stochd.control.estimation.attitude import Attitude
from stochd.control.estimation.battery_gauge import pack_of
from stochd.control.estimation.blows import Blows
from stochd.control.estimation.edges import EdgeFinder, Edges
from stochd.control.estimation.odometry import Odometer, Reckoning
from stochd.control.estimation.ranges import RangeFilter, RangeLayout
from stochd.control.estimation.servo_health import ServoHealth
from stochd.control.estimation.servo_pace import ServoPace
from stochd.control.estimation.shortfall import Shortfall
from stochd.control.estimation.slope import Slope
from stochd.control.estimation.sticks import Sticks
from stochd.control.estimation.support_plane import SupportPlane
from stochd.control.signals import (
    AT_REST,
    ON_ITS_FEET,
    TROTTING,
    UNPOWERED,
    Activity,
    Inputs,
    Motion,
    Outputs,
    Request,
    Sensed,
)
from stochd.model.description import Robot
from stochd.model.layout import Vec3
from stochd.model.poses import Poses
from stochd.model.rotations import from_rpy, inverse, rotate

IMU_LATE_S = 0.1
STALL_S = 0.25
_WALK, _SWEEPING = Request.WALK, Activity.SWEEPING


@dataclass(slots=True)
class Estimate:
    attitude: Attitude
    servos: ServoHealth = field(default_factory=ServoHealth)
    pace: ServoPace = field(default_factory=ServoPace)
    sticks: Sticks = field(default_factory=Sticks)
    support: SupportPlane = field(default_factory=SupportPlane)
    ranges: RangeFilter = field(default_factory=RangeFilter)
    slope: Slope = field(default_factory=Slope)
    reckoning: Reckoning = field(default_factory=Reckoning)
    shortfall: Shortfall = field(default_factory=Shortfall)
    up: Vec3 = (0.0, 0.0, 1.0)  # the slope's normal, in the body's frame
    edges: Edges = field(default_factory=Edges)
    blows: Blows = field(default_factory=Blows)
    t_s: float | None = None
    stalled_s: float = 0.0  # the time since the last tick, if it is long enough for the body to have stopped
    imu_restarted: bool = False  # on this tick
    aloft: bool = False  # from a sweep until it goes limp or stands up, the feet say nothing of the ground

    @property
    def imu_is_fresh(self) -> bool:
        return self.attitude.age_s <= IMU_LATE_S


def first_estimate(config: Config, calibration: Calibration) -> Estimate:
    mounting_deg = calibration.imu_mounting_rpy_deg or config.imu.mounting_rpy_deg
    body_to_chip = inverse(from_rpy(*map(radians, mounting_deg or (0.0, 0.0, 0.0))))
    return Estimate(Attitude(body_to_chip, mounted=mounting_deg is not None or calibration.waived))


class Estimator:
    def __init__(
        self, config: Config, calibration: Calibration, robot: Robot, poses: Poses, estimate: Estimate
    ) -> None:
        self._safety, self._poses, self._estimate = config.safety, poses, estimate
        self._servo, self._pack = robot.servo, pack_of(robot)
        self._top_m_s = config.motion.speed_limit_m_s(calibration.simulated)
        self._layout = RangeLayout(robot, calibration, poses.stand_m)
        self._edges = EdgeFinder(robot, poses, self._layout, estimate.ranges, estimate.edges)
        self._by_feel = config.motion.slope_from == "feet" or not self._layout.spans_a_plane
        self._odometer = Odometer(robot, estimate.attitude, estimate.servos, estimate.slope, estimate.reckoning)

    def update(self, inputs: Inputs, last: Outputs, policy: Policy) -> None:
        estimate, attitude = self._estimate, self._estimate.attitude
        gap_s, estimate.t_s = 0.0 if estimate.t_s is None else inputs.t_s - estimate.t_s, inputs.t_s
        estimate.stalled_s = gap_s if gap_s > STALL_S else 0.0
        was_ready, setups = attitude.ready, attitude.setups
        attitude.update(inputs.imu, last.decision.activity in AT_REST, estimate.slope.normal)
        estimate.imu_restarted = was_ready and attitude.setups != setups
        if last.decision.activity in TROTTING:
            estimate.pace.update(inputs.servos, estimate.servos.servos, self._servo)
        estimate.servos.update(inputs.servos, self._safety, self._pack)
        estimate.sticks.update(inputs.pad, walking=last.decision.goal is _WALK)
        self._update_ground(inputs, last, policy.gait.slope_filter_s)
        on_its_feet = not estimate.aloft and last.decision.activity not in UNPOWERED
        self._odometer.update(inputs.servos, last.motion.stance, on_its_feet, min(gap_s, STALL_S))
        self._update_shortfall(last.motion)
        estimate.blows.update(attitude)
        self._update_edges(inputs, last, policy)

    def _update_shortfall(self, motion: Motion) -> None:
        estimate, held = self._estimate, motion.held_to_m_s is not None
        pitch_rad, round_s = estimate.slope.rad[1], estimate.servos.round_s
        estimate.shortfall.update(motion.command[0], self._top_m_s, held, estimate.reckoning, pitch_rad, round_s)

    def _update_edges(self, inputs: Inputs, last: Outputs, policy: Policy) -> None:
        estimate, attitude = self._estimate, self._estimate.attitude
        self._edges.place_feet(inputs.servos, estimate.servos)
        estimate.up = rotate(inverse(attitude.body_to_world), estimate.slope.normal)
        # Without the IMU, a tilt would be taken for a depth.
        at_risk = last.decision.activity in ON_ITS_FEET and estimate.imu_is_fresh and not estimate.aloft
        self._edges.look(inputs.ranges, estimate.up, policy.limits.step_down_m, at_risk)

    def sensed(self) -> Sensed:
        estimate, attitude, servos = self._estimate, self._estimate.attitude, self._estimate.servos
        return Sensed(
            attitude.ready,
            attitude.rpy_rad,
            attitude.body_to_world,
            estimate.slope.rad,
            [servo.reading for servo in servos.servos],
            servos.silent,
            servos.any_powered(),
            None if servos.bus_silent else servos.battery.supply_v,
            servos.battery.rest_v,
            [sensor.range_m for sensor in estimate.ranges.sensors],
            estimate.ranges.doubted,
            estimate.sticks.armed,
            estimate.pace.share,
            estimate.reckoning.odometry,
        )

    def _update_ground(self, inputs: Inputs, last: Outputs, slope_filter_s: float) -> None:
        estimate = self._estimate
        attitude, support, ranges, slope = estimate.attitude, estimate.support, estimate.ranges, estimate.slope
        if last.motion.planted:
            joints_rad = last.targets_rad or estimate.servos.angles_rad()
            support.plant(self._poses.kinematics, last.motion.planted, joints_rad, attitude.body_to_world)
        activity = last.decision.activity
        if estimate.aloft or activity is _SWEEPING:
            estimate.aloft = activity not in UNPOWERED and activity is not Activity.GATHERING
        standing = not estimate.aloft and activity not in UNPOWERED and support.plane[0] < -self._poses.low_m
        plane = ranges.update(inputs.ranges, self._layout, support.plane, standing)
        if not (estimate.imu_is_fresh and attitude.mounted):
            return
        if not standing:
            slope.measure(rotate(attitude.body_to_world, (0.0, 0.0, 1.0)))
        elif self._by_feel or ranges.stale:
            slope.measure(support.normal())
        elif plane is not None:
            slope.measure_ranges(plane, support.plane, attitude.body_to_world)
        slope.filter(slope_filter_s, attitude.rpy_rad[2])
