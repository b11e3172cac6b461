"""All that crosses the controller's boundary. Drivers make these, and the recorder stores them.

Readings are in SI units, and each is handed over once, on the tick after it arrives. Times are on the
loop's monotonic clock. Joints go in the order of `layout.JOINTS`.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum, IntFlag, StrEnum, auto
from math import inf
from types import MappingProxyType
from typing import NamedTuple

from stochd.config.policy import Policy
from stochd.model.layout import JOINTS, LEGS, Quaternion, Vec3
from stochd.model.rotations import IDENTITY

STILL: Vec3 = (0.0, 0.0, 0.0)


class Mode(StrEnum):
    IDLE = "idle"
    STAND = "stand"
    WALK = "walk"
    FAULT = "fault"


class Activity(StrEnum):
    """The finer states inside the four modes. `supervision/modes.py` has their table."""

    LIMP = auto()  # nothing is sent, so a new process disturbs nothing
    ENGAGING = auto()  # the bus powers the servos where they are
    ENGAGED = auto()  # the targets restart from what the servos hold
    GATHERING = auto()  # with the belly down, the feet move to where they can lift it
    RISING = auto()  # the legs lift the body
    STANDING = auto()  # it stands on four feet
    STEPPING = auto()  # the gait runs
    SLOWING = auto()  # it still steps, while the command falls to zero
    SETTLING = auto()  # the lifted feet come down
    HALTING = auto()  # the lifted feet come down, and the servos are checked before they move again
    LOWERING = auto()  # the body comes down onto its belly
    RELEASING = auto()  # the belly is down, and the torque goes off
    CROUCHING = auto()  # the body comes down, on ground that is too steep to lie on
    CROUCHED = auto()  # it stays low, with its torque on
    HOLDING = auto()  # it is frozen in whatever pose it had
    BRAKED = auto()  # the servos have no position control, and only resist motion
    SWEEPING = auto()  # the legs swing in the air, to measure the servos
    FOLDING = auto()  # at an edge, the belly comes down as fast as the servos allow


UNPOWERED = frozenset({Activity.LIMP, Activity.BRAKED})
TROTTING = frozenset({Activity.STEPPING, Activity.SLOWING})
ON_ITS_FEET = TROTTING | {Activity.RISING, Activity.STANDING, Activity.SETTLING, Activity.HALTING}
AT_REST = UNPOWERED | {Activity.STANDING, Activity.CROUCHED, Activity.HOLDING}
POSABLE = TROTTING | {Activity.STANDING, Activity.SETTLING}


class Request(StrEnum):
    """What an operator can ask for."""

    STAND = "stand"
    WALK = "walk"
    SIT = "sit"
    IDENTIFY = "identify"  # sweep the joints, for as long as `Inputs.attended`
    ESTOP = "estop"
    RELEASE = "release"  # an emergency stop that also brakes the servos
    RESET = "reset"
    SHUTDOWN = "shutdown"  # sit if that is safe, and accept no more motion


class ImuSample(NamedTuple):
    """One sample in the chip's own axes, unchecked: the bus may have flipped a bit."""

    t_s: float
    gyro_rad_s: Vec3
    accel_m_s2: Vec3
    quaternion: Quaternion | None  # chip to world, from a chip that fuses
    setups: int  # how often the driver has set the chip up; a change means that it was lost


class RangeStatus(IntEnum):
    OK = 0
    UNCHANGED = 1  # no new measurement since the last frame
    NO_TARGET = 2  # the sensor works, and sees nothing within its reach
    UNUSABLE = 3  # it measured, and rejects its own result
    MISSING = 4  # it does not answer, or is being restarted


class RangeFrame(NamedTuple):
    """Six ranges in the firmware's order, before calibration. Only those with status OK mean anything."""

    t_s: float
    ranges_m: tuple[float, ...]
    status: tuple[RangeStatus, ...]


class Torque(IntEnum):
    """What a servo reports that it is doing."""

    FREE = 0
    POWERED = 1  # under position control
    BRAKED = 2
    TRIPPED = 3  # still set to be powered, but a protection has cut its power, which may have come back


class ServoReading(NamedTuple):
    """One servo's telemetry, with its calibrated sign and zero applied."""

    joint: int
    t_s: float
    torque: Torque
    goal_rad: float
    angle_rad: float
    current_a: float
    motor_c: float
    board_c: float
    supply_v: float


class Pad(NamedTuple):
    """A connected gamepad. Sticks run from -1 to 1, and are exactly 0 inside the dead zone."""

    forward: float = 0.0
    left: float = 0.0
    turn: float = 0.0  # anticlockwise
    heard: bool = False  # any event at all arrived since the last tick
    estop_held: bool = False
    pressed: tuple[Request, ...] = ()  # buttons that went down since the last tick
    posing: bool = False  # a shoulder button is held, so the sticks pose the body
    next_policy: bool = False  # its button went down since the last tick; the daemon answers it, with a policy


class Trip(NamedTuple):
    """A way to go, from where the robot is when it first sees this number. Distances are level."""

    number: int  # from 1
    forward_m: float = 0.0
    left_m: float = 0.0
    turn_rad: float = 0.0  # anticlockwise
    speed_m_s: float = 0.25


class PoseOrder(NamedTuple):
    """A pose to take and keep. The angles are from the ground."""

    number: int  # from 1
    height_m: float | None = None  # of the body's centre; None is the usual
    roll_rad: float = 0.0
    pitch_rad: float = 0.0


class Inputs(NamedTuple):
    t_s: float
    imu: ImuSample | None = None
    ranges: RangeFrame | None = None
    servos: tuple[ServoReading, ...] = ()
    bus_open: bool = True
    pad: Pad | None = None  # None while no gamepad is connected
    drive: Vec3 | None = None  # a client's vx and vy in m/s and yaw rate in rad/s, for as long as it lasts
    requests: tuple[Request, ...] = ()  # from clients
    policy: Policy | None = None  # to swap in
    locked: bool = False  # a calibration is under way, with somebody's hands in the legs
    attended: bool = False  # the client that asked for a sweep still watches over it
    trip: Trip | None = None  # given on every tick until it has ended; leaving it out ends it
    pose: PoseOrder | None = None  # likewise


class Power(IntEnum):
    """What the bus should do about torque. Each is repeated until telemetry shows the result."""

    KEEP = 0  # change no servo's mode
    ENGAGE = 1  # power each unpowered servo at its measured angle, and leave the others alone
    RELEASE = 2  # all to Free
    BRAKE = 3  # all to Hold


class Notice(NamedTuple):
    """A fault or warning as the operator reads it."""

    name: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}"


class Odometry(NamedTuple):
    """The body's centre, in a level frame that began on the ground under the robot, along its heading."""

    x_m: float = 0.0
    y_m: float = 0.0
    z_m: float = 0.0
    yaw_rad: float = 0.0
    vx_m_s: float = 0.0  # level, along the heading
    vy_m_s: float = 0.0
    slipping: bool = False  # the feet tread, and the body does not follow


class Sensed(NamedTuple):
    """What the controller believes about the robot and the ground."""

    attitude_ready: bool = False
    attitude_rad: Vec3 = STILL  # roll, pitch, yaw
    orientation: Quaternion = IDENTITY  # the same, from body to world
    slope_rad: tuple[float, float] = (0.0, 0.0)  # roll and pitch, in the heading frame
    readings: Sequence[ServoReading | None] = (None,) * len(JOINTS)  # each servo's latest
    silent: Sequence[int] = ()  # the joints whose servos do not answer
    torque_on: bool = False  # in any servo
    supply_v: float | None = None  # None while no servo answers
    rest_v: float = 0.0  # what the battery would give with no load
    ranges_m: Sequence[float] = ()  # each sensor's latest, calibrated, in the order of `layout.RANGE_SENSORS`
    doubted_ranges: Sequence[str] = ()
    sticks_armed: bool = False  # they have been centred since walking began
    servo_pace: float = 1.0  # the speed that the servos are seen to reach, as a share of their rated speed
    odometry: Odometry = Odometry()

    @property
    def angles_rad(self) -> list[float]:
        return [reading.angle_rad if reading else 0.0 for reading in self.readings]


class Effect(StrEnum):
    """What a fault does to the targets, beside changing the activity."""

    SKIP_SILENT = auto()  # a silent servo would leap to a far target on its return
    PIN_JAMMED = auto()  # a jammed joint's target moves to where it stuck
    UNPIN = auto()
    FORGET_POSE = auto()  # the servos may have moved, so nothing is sent until they are engaged anew


class Decision(NamedTuple):
    """What the supervisor made of one tick."""

    mode: Mode = Mode.IDLE
    activity: Activity = Activity.LIMP
    goal: Request | None = None  # to stand, walk, sit or identify
    faults: Mapping[str, str] = MappingProxyType({})  # those that are latched, each by name with its detail
    warnings: Mapping[str, str] = MappingProxyType({})
    slow: bool = False
    shutting_down: bool = False
    news: Sequence[Notice] = ()
    answers: Sequence[str | None] = ()  # why each of `Inputs.requests`, then each button, was refused; or None
    entered: Sequence[Activity] = ()  # on this tick, in order
    effects: Sequence[Effect] = ()


class OrderProgress(NamedTuple):
    """How the latest trip or pose order stands."""

    number: int = 0
    ended: bool = True
    failure: str | None = None  # why it ended without arriving
    left_m: float = 0.0  # of a trip
    left_rad: float = 0.0
    stuck: bool = False  # it ended for want of progress, and no command has come since


class BodyOffset(NamedTuple):
    """How far the body is posed from where it usually is, in the axes of the ground."""

    lift_m: float = 0.0
    roll_rad: float = 0.0
    pitch_rad: float = 0.0
    ahead_m: float = 0.0
    left_m: float = 0.0


USUAL = BodyOffset()


class Motion(NamedTuple):
    """What the legs were asked to do on one tick."""

    command: Vec3 = STILL  # as the gait got it
    observation: Sequence[float] = ()  # in the order of the policy's `columns`
    observed: Sequence[float] = ()  # in the order of `inputs.COLUMNS`, with NaN for the terms that it does not read
    action: Sequence[float] = ()
    asked_rad: Sequence[float] | None = None  # the targets before the joints' limits
    limits: int = 0  # the `Limit` flags
    stance: Sequence[bool] = (True,) * len(LEGS)  # False for a leg in its swing
    planted: Sequence[int] = ()  # the legs that are surely on the ground
    move_left_s: float = -inf  # until the pose is reached; negative after that
    barred: str = ""  # "up" or "down", on ground that is too steep
    held_to_m_s: float | None = None  # the governor's top speed, while it holds the command back
    on_trial: bool = False  # the policy is new
    stretch: float = 0.0  # how far a new policy wants a foot from its hip, before any fade, in lengths of the leg
    policy_damage: str | None = None  # why the stored policy could not be read
    trip: OrderProgress = OrderProgress()
    pose: OrderProgress = OrderProgress()
    offset: BodyOffset = USUAL
    posed_height_m: float = 0.0  # of the body's centre above the feet, while it stands or steps


class Outputs(NamedTuple):
    """The first three fields are for the servos. The rest say what each stage found."""

    power: Power = Power.KEEP
    targets_rad: Sequence[float] | None = None  # None sends no position frame
    skipped: tuple[int, ...] = ()  # joints to leave out of the frame
    sensed: Sensed = Sensed()
    decision: Decision = Decision()
    motion: Motion = Motion()


class Stages(NamedTuple):
    """How long each part of one tick took."""

    late_s: float  # from the deadline to the wake-up
    read_s: float
    control_s: float
    send_s: float


class Limit(IntFlag):
    """The limits that changed a tick's targets."""

    NONE = 0
    WORKSPACE = 1  # a foot was kept out of the body or another foot
    REACH = 2
    POSITION = 4
    SPEED = 8
    NOT_FINITE = 16
