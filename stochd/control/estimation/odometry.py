"""Where the body is, from the accelerometer and the feet.

The accelerometer carries the velocity from tick to tick. Each time that a stance leg has been read anew, its foot's
travel since the last reading says how far the body went, if the foot held. A foot that agrees with the accelerometer
corrects the position, the velocity and the accelerometer's bias. One that does not has slipped, and counts for little.

Two rules cover a long disagreement. Feet that agree with each other are right, and the accelerometer is wrong. Feet
that tread on while the body does not follow, and that disagree with each other, are slipping, as against a wall. Then
nothing measures the velocity, and it fades to zero rather than run on.

Legs that are limp or on a stand say nothing of travel. The robot then keeps its place, and its height follows them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import cos, hypot, sin

from stochd.control.estimation.attitude import Attitude
from stochd.control.estimation.servo_health import ServoHealth
from stochd.control.estimation.slope import Slope
from stochd.control.signals import STILL, Odometry, ServoReading, Torque
from stochd.model.description import GRAVITY_M_S2, Robot
from stochd.model.kinematics import Kinematics
from stochd.model.layout import LEGS, TICK_S, Vec3
from stochd.model.rotations import inverse, rotate, toward

LANDING_S, LEAVING_S = 0.035, 0.025  # the servos lag, so a foot lands and lifts this long after the gait says
AGREEMENT_M_S = 0.08  # a foot that differs by this much counts for a quarter
VERTICAL_SHARE = 0.25  # a difference in height counts for only this much, since the feet also flex
UPHILL_DOUBT = 7.0  # feet slip downhill, so a foot that reports extra climbing is trusted less
COLLISION_M_S2 = 33.0  # near the end of an accelerometer's range, so it may have missed some of the blow
VELOCITY_GAIN, BIAS_GAIN_PER_S = 0.55, 0.5
MEMORY = 0.19  # the weight of each foot's reading in the running means: they span about 0.2 s
STEADY_M_S, STEADY_SHARE, STEADY_WEIGHT = 0.075, 0.51, 0.09
SLIP_SHARE, SLOWEST_M_S = 0.66, 0.05
UNAIDED_S = 1.0  # the longest time for which the accelerometer is trusted without the feet
LATE_S, BLIND_S, BLIND_WEIGHT = 1.6 * TICK_S, 0.1, 0.3  # after a missed sample, the feet are trusted more
RESTING_BIAS_S = 1.0
FADE_PER_S, FADE_BIAS_PER_S2 = 3.5, 2.0
_POWERED = Torque.POWERED


@dataclass(slots=True)
class Footprint:
    """One leg at its latest reading. Vectors are along the world's axes."""

    read_at_s: float = -1.0
    landed_at_s: float = 0.0
    lifted_at_s: float = 0.0
    ball_m: Vec3 = STILL  # the centre of its foot, from the body's
    shank_rad: tuple[float, float] = (0.0, 0.0)  # its roll and pitch
    coasted_m: Vec3 = STILL


@dataclass(slots=True)
class Reckoning:
    odometry: Odometry = field(default_factory=Odometry)
    clock_s: float = 0.0
    coasted_m: Vec3 = STILL  # the integral of the velocity
    shift_m: Vec3 = STILL  # what the feet add to that
    ground_m: float | None = 0.0  # its height, while the robot is off its feet
    velocity_m_s: Vec3 = STILL
    bias_m_s2: Vec3 = STILL  # in the world's axes, so that it also takes up an error of tilt
    stance: list[bool] = field(default_factory=lambda: [True] * len(LEGS))
    feet: list[Footprint] = field(default_factory=lambda: [Footprint() for _ in LEGS])
    aided_at_s: float = 0.0
    missed_at_s: float = -1.0  # when the loop last missed a tick, and with it a sample
    # Level velocities: by how much the latest foot differed, the running mean of that, and the feet's own mean.
    error_m_s: tuple[float, float] = (0.0, 0.0)
    mean_error_m_s: tuple[float, float] = (0.0, 0.0)
    tread_m_s: tuple[float, float] = (0.0, 0.0)
    steadiness: float = 0.0  # the share of recent feet that differed just as the one before did
    slipping: bool = False

    @property
    def unaided(self) -> bool:
        """Whether the feet have not corrected the velocity for too long."""
        return self.clock_s - self.aided_at_s > UNAIDED_S


class Odometer:
    def __init__(self, robot: Robot, attitude: Attitude, servos: ServoHealth, slope: Slope, state: Reckoning) -> None:
        self._attitude, self._servos, self._slope, self._state = attitude, servos, slope, state
        self._chip_to_body, servo = inverse(attitude.body_to_chip), robot.servo
        self._radius_m, self._belly_m = robot.foot.radius_m, robot.body.size_m[2] / 2
        self._kinematics = Kinematics(robot.leg.model_copy(update={"shank_m": robot.leg.shank_m - self._radius_m}))
        self._lag_s = servo.delay_s + servo.stall_n_m / (servo.stiffness_n_m_rad * servo.speed_rad_s)

    def update(self, readings: Sequence[ServoReading], stance: Sequence[bool], on_its_feet: bool, gap_s: float) -> None:
        """`gap_s` is the time since the last tick."""
        state = self._state
        if not (self._attitude.ready and self._attitude.mounted):
            return
        first, step_s = not state.clock_s, gap_s if gap_s > LATE_S else TICK_S
        state.clock_s += step_s
        if gap_s > LATE_S:
            state.missed_at_s = state.clock_s
        if stance != state.stance:
            for foot, was_down, is_down in zip(state.feet, state.stance, stance):
                if is_down and not was_down:
                    foot.landed_at_s = state.clock_s
                elif was_down and not is_down:
                    foot.lifted_at_s = state.clock_s
            state.stance = list(stance)
        if on_its_feet and not first:  # the first tick finds the ground, however the robot stands
            state.ground_m = None
            self._coast(step_s)
            for reading in readings:
                if reading.joint % 3 == 2:  # the bus asks a leg's knee last
                    self._read_leg(reading.joint // 3)
        else:
            self._stay()
        x, y, z = state.coasted_m
        dx, dy, dz = state.shift_m
        vx, vy, _ = state.velocity_m_s
        yaw_rad = self._attitude.rpy_rad[2]
        cos_yaw, sin_yaw = cos(yaw_rad), sin(yaw_rad)
        forward_m_s, left_m_s = vx * cos_yaw + vy * sin_yaw, vy * cos_yaw - vx * sin_yaw
        state.odometry = Odometry(x + dx, y + dy, z + dz, yaw_rad, forward_m_s, left_m_s, state.slipping)

    def _stay(self) -> None:
        state, attitude, height_m = self._state, self._attitude, self._belly_m
        if not self._servos.silent:
            angles_rad = self._servos.angles_rad()
            depth_m = -sum(self._kinematics.foot_in_body(leg, angles_rad)[2] for leg in range(len(LEGS))) / len(LEGS)
            height_m = max(height_m, self._radius_m + depth_m)
        if state.ground_m is None:
            state.ground_m = state.odometry.z_m - height_m
        state.shift_m = (*state.shift_m[:2], state.ground_m + height_m - state.coasted_m[2])
        state.velocity_m_s, state.slipping, state.aided_at_s = STILL, False, state.clock_s
        x, y, z = rotate(attitude.body_to_world, rotate(self._chip_to_body, attitude.accel_m_s2))
        state.bias_m_s2 = toward(state.bias_m_s2, (x, y, z - GRAVITY_M_S2), TICK_S / RESTING_BIAS_S)
        for foot in state.feet:
            foot.read_at_s = -1.0

    def _coast(self, step_s: float) -> None:
        state, attitude = self._state, self._attitude
        vx, vy, vz = state.velocity_m_s
        bx, by, bz = state.bias_m_s2
        about_x, about_y = attitude.levelling_rad_s
        # An MPU's filter mistakes a change of speed for a tilt. That would hide a sudden stop, so it is undone here.
        bx, by = bx + GRAVITY_M_S2 * TICK_S * about_y, by - GRAVITY_M_S2 * TICK_S * about_x
        if attitude.age_s < 3 * TICK_S:
            ax, ay, az = rotate(attitude.body_to_world, rotate(self._chip_to_body, attitude.accel_m_s2))
            vx, vy, vz = vx + (ax - bx) * TICK_S, vy + (ay - by) * TICK_S, vz + (az - GRAVITY_M_S2 - bz) * TICK_S
            tread_x, tread_y = state.tread_m_s
            if ax * tread_x + ay * tread_y < -COLLISION_M_S2 * hypot(tread_x, tread_y):
                vx = vy = 0.0
        if state.slipping or state.unaided:
            gain, keep = FADE_BIAS_PER_S2 * TICK_S, 1 - FADE_PER_S * TICK_S
            bx, by, bz, vx, vy, vz = bx + gain * vx, by + gain * vy, bz + gain * vz, vx * keep, vy * keep, vz * keep
        x, y, z = state.coasted_m
        state.coasted_m = x + vx * step_s, y + vy * step_s, z + vz * step_s
        state.velocity_m_s, state.bias_m_s2 = (vx, vy, vz), (bx, by, bz)

    def _read_leg(self, leg: int) -> None:
        state, foot, radius_m = self._state, self._state.feet[leg], self._radius_m
        if not state.stance[leg] and state.clock_s - foot.lifted_at_s > LEAVING_S:
            return
        abduction, hip, knee = [servo.reading for servo in self._servos.servos[3 * leg : 3 * leg + 3]]
        if not (abduction and hip and knee):
            return
        # The joints are read at different times. A servo's distance from its goal gives its speed across that gap.
        angles_rad = (
            abduction.angle_rad + (abduction.goal_rad - abduction.angle_rad) * self._lags(abduction, knee),
            hip.angle_rad + (hip.goal_rad - hip.angle_rad) * self._lags(hip, knee),
            knee.angle_rad,
        )
        in_body_m, (roll, pitch, yaw) = self._kinematics.foot_in_body(leg, angles_rad * 4), self._attitude.rpy_rad
        (was_x, was_y, was_z), (was_roll, was_pitch) = foot.ball_m, foot.shank_rad
        foot.ball_m = x, y, z = rotate(self._attitude.body_to_world, in_body_m)
        foot.shank_rad = roll, pitch = roll + angles_rad[0], pitch + angles_rad[1] + angles_rad[2]
        if foot.read_at_s - foot.landed_at_s > LANDING_S and state.clock_s > foot.read_at_s:
            # The ball rolls as the shank turns.
            ahead_m, left_m = radius_m * (pitch - was_pitch), radius_m * (was_roll - roll)
            rolled_x, rolled_y = ahead_m * cos(yaw) - left_m * sin(yaw), ahead_m * sin(yaw) + left_m * cos(yaw)
            belly_down = radius_m - in_body_m[2] < self._belly_m
            self._correct(STILL if belly_down else (was_x - x + rolled_x, was_y - y + rolled_y, was_z - z), foot)
        foot.read_at_s, foot.coasted_m = state.clock_s, state.coasted_m

    def _lags(self, reading: ServoReading, later: ServoReading) -> float:
        """The time between two readings, in units of a servo's lag. Only a powered one moves to its goal."""
        lags = (later.t_s - reading.t_s) / self._lag_s
        return 0.0 if reading.torque is not _POWERED else lags if lags < 1.0 else 1.0

    def _correct(self, travel_m: Vec3, foot: Footprint) -> None:
        """Weigh the body's travel, as one foot tells it, against the accelerometer's over the same time."""
        state = self._state
        span_s, (x, y, z), (was_x, was_y, was_z) = state.clock_s - foot.read_at_s, state.coasted_m, foot.coasted_m
        dx, dy, dz = travel_m[0] - x + was_x, travel_m[1] - y + was_y, travel_m[2] - z + was_z
        ex, ey, ez = dx / span_s, dy / span_s, dz / span_s
        blind = state.clock_s - state.missed_at_s < BLIND_S
        if not blind:
            self._judge_grip(ex, ey, travel_m[0] / span_s, travel_m[1] / span_s)
        down_x, down_y, _ = self._slope.normal
        uphill_m_s = 0.0 if state.slipping else -UPHILL_DOUBT * (ex * down_x + ey * down_y)
        doubt = hypot(ex, ey, VERTICAL_SHARE * ez, uphill_m_s if uphill_m_s > 0.0 else 0.0) / AGREEMENT_M_S
        weight = (1 + doubt * doubt) ** -2
        if blind and not state.slipping:
            weight = max(weight, BLIND_WEIGHT)
        if state.steadiness > STEADY_SHARE and weight < STEADY_WEIGHT:
            weight = STEADY_WEIGHT
        if weight >= STEADY_WEIGHT:
            state.aided_at_s = state.clock_s
        (vx, vy, vz), gain = state.velocity_m_s, VELOCITY_GAIN * weight
        state.velocity_m_s = vx + gain * ex, vy + gain * ey, vz + gain * ez
        if not state.slipping:
            (bx, by, bz), gain = state.bias_m_s2, BIAS_GAIN_PER_S * weight
            state.bias_m_s2 = bx - gain * ex, by - gain * ey, bz - gain * ez
            x, y, z = state.shift_m
            state.shift_m = x + weight * dx, y + weight * dy, z + weight * dz

    def _judge_grip(self, error_x: float, error_y: float, vx_m_s: float, vy_m_s: float) -> None:
        state = self._state
        (was_x, was_y), (mean_x, mean_y), (tread_x, tread_y) = state.error_m_s, state.mean_error_m_s, state.tread_m_s
        state.steadiness += MEMORY * ((hypot(error_x - was_x, error_y - was_y) < STEADY_M_S) - state.steadiness)
        mean_x, mean_y = mean_x + MEMORY * (error_x - mean_x), mean_y + MEMORY * (error_y - mean_y)
        tread_x, tread_y = tread_x + MEMORY * (vx_m_s - tread_x), tread_y + MEMORY * (vy_m_s - tread_y)
        state.error_m_s, state.mean_error_m_s, state.tread_m_s = (
            (error_x, error_y),
            (mean_x, mean_y),
            (tread_x, tread_y),
        )
        lost = (mean_x * tread_x + mean_y * tread_y) / (tread_x * tread_x + tread_y * tread_y + SLOWEST_M_S**2)
        state.slipping = lost > SLIP_SHARE and state.steadiness < STEADY_SHARE
