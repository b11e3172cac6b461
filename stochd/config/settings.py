"""The config file's schema. `make docs` writes its descriptions into the manual and into systemd/config.toml.

The examples are TOML text.
"""

from math import inf
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stochd.model.description import JointSpec, Robot
from stochd.schema import Model

CAUTIOUS_M_S = 0.4  # no real robot has walked yet, and faster gaits lean hard on the speed limit

Device = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Button = Annotated[str, Field(min_length=1, max_length=40)]


class BusSettings(Model):
    port: Device = Field(
        "/dev/stochd-servos",
        description="The RS485 adapter, as a tty or an ftdi:// URL. `sudo stochd-ports` gives it this name.",
    )
    # At 115,200 baud, one position frame and one read would not fit in a tick.
    baud: Literal[1_000_000, 1_250_000, 1_500_000, 2_000_000, 3_000_000] = Field(
        1_500_000, description="The rate that the servos are set to. The default is the factory's."
    )


class ImuSettings(Model):
    device: Device = Field(
        "/dev/i2c-3",
        description="Software I2C on GPIO23 (SDA) and GPIO24 (SCL). The Pi's own I2C corrupts a BNO055's data.",
    )
    address: Annotated[int, Field(ge=0x08, le=0x77)] | None = Field(
        None,
        description="The chip's I2C address. Without it, each known chip's addresses are tried.",
        examples=["0x28"],
    )
    chip: Literal["bno055", "mpu6050", "mpu9150", "mpu6500", "mpu9250", "mpu9255", "mpu6515"] | None = Field(
        None, description="What a clone was sold as, if its id is not known.", examples=['"mpu6050"']
    )
    mounting_rpy_deg: tuple[Degrees, Degrees, Degrees] | None = Field(
        None,
        description="How the chip is turned on the body. The robot needs either this or `stochctl calibrate`, which"
        " overrides it.",
        examples=["[180.0, 0.0, 90.0]"],
    )


class RangeSettings(Model):
    port: Device = Field("/dev/stochd-ranges", description="The Arduino Nano. `sudo stochd-ports` gives it this name.")


class Buttons(Model):
    """Linux's names for the buttons, by position. What `stochctl calibrate gamepad` has learnt comes first."""

    stand: Button = Field("BTN_NORTH", description="The top button.")
    walk: Button = Field("BTN_SOUTH", description="The bottom button.")
    sit: Button = Field("BTN_WEST", description="The left button.")
    estop: Button = Field("BTN_EAST", description="The right button.")
    reset: Button = Field("BTN_START", description="Start, or Options.")


class GamepadSettings(Model):
    device: Device | None = Field(
        None, description="The pad's event node. Without it, the first pad is taken.", examples=['"/dev/input/event3"']
    )
    dead_zone: float = Field(0.12, ge=0.02, le=0.5, description="The share of a stick's travel that counts as centred.")
    silence_s: float = Field(
        5.0,
        ge=1,
        le=30,
        description="The robot stands when a stick is held perfectly still for this long, since a dead link looks "
        "the same. A PlayStation pad gives a sign of life, and has no such limit.",
    )
    policies: tuple[Device, ...] = Field(
        (),
        max_length=8,
        description="The Select button steps through these policies, and back to the loaded one. Each is a shipped "
        "name, or a path relative to this file.",
        examples=['["default", "steps"]'],
    )
    buttons: Buttons = Buttons()


class JointSettings(Model):
    """Limits that the controller keeps to, in place of those in the robot's description."""

    abduction_deg: Annotated[float, Field(ge=38, le=90)] | None = Field(
        None, description="How far a leg swings to either side.", examples=["45.0"]
    )
    hip_deg: Annotated[float, Field(ge=80, le=135)] | None = Field(
        None, description="How far a hip turns either way.", examples=["90.0"]
    )
    knee_min_deg: Annotated[float, Field(ge=0, le=45)] | None = Field(
        None, description="The least that a knee bends.", examples=["5.0"]
    )
    knee_max_deg: Annotated[float, Field(ge=150, le=175)] | None = Field(
        None, description="The most that a knee bends.", examples=["165.0"]
    )
    speed_rad_s: Annotated[float, Field(ge=1, le=20)] | None = Field(
        None, description="The top speed of a joint's target, if you want less than the servo's own.", examples=["4.0"]
    )

    def ranges(self, robot: Robot) -> JointSpec:
        return robot.joints.model_copy(update=self.model_dump(exclude={"speed_rad_s"}, exclude_none=True))

    def top_speed_rad_s(self, robot: Robot) -> float:
        return min(self.speed_rad_s or robot.servo.speed_rad_s, robot.servo.speed_rad_s)


class MotionSettings(Model):
    top_speed_m_s: float | None = Field(
        None,
        ge=0.05,
        le=1.5,
        description=f"Without it, a real robot keeps to {CAUTIOUS_M_S} m/s, and a simulated one to its policy's limit.",
        examples=["0.8"],
    )
    acceleration_m_s2: float = Field(0.8, ge=0.1, le=3, description="How fast the commanded speed may change.")
    turn_acceleration_rad_s2: float = Field(
        2.0, ge=0.2, le=10, description="How fast the commanded rate of turn may change."
    )
    slope_from: Literal["ranges", "feet"] = Field(
        "ranges", description="What the slope is estimated from. The feet also stand in for lost ranges."
    )

    def speed_limit_m_s(self, simulated: bool) -> float:
        return self.top_speed_m_s or (inf if simulated else CAUTIOUS_M_S)


class SafetySettings(Model):
    tilt_deg: float = Field(50.0, ge=20, le=70, description="Beyond this tilt from upright, the robot has fallen.")
    crouch_slope_deg: float = Field(
        8.0, ge=0, le=20, description="On steeper ground the belly may slide, so sitting ends in a powered crouch."
    )
    motor_c: tuple[float, float, float] = Field(
        (70.0, 78.0, 85.0),
        description="The temperatures at which the robot warns, slows down and sits. The motors cut out at 100 °C.",
    )
    battery_v: tuple[float, float, float] = Field(
        (10.8, 10.4, 10.0),
        description="The voltages at rest at which the robot warns, slows down and sits. The defaults suit a 3S LiPo.",
    )

    @model_validator(mode="after")
    def _levels_in_order(self) -> Self:
        if not 30 <= self.motor_c[0] <= self.motor_c[1] <= self.motor_c[2] <= 95:
            raise ValueError("motor_c must rise from warn to slow to sit, between 30 and 95")
        if not 13 >= self.battery_v[0] >= self.battery_v[1] >= self.battery_v[2] >= 6:
            raise ValueError("battery_v must fall from warn to slow to sit, between 13 and 6")
        return self


class RecorderSettings(Model):
    enabled: bool = Field(True, description="Whether runs are recorded.")
    total_mb: float = Field(
        500.0, ge=1, le=100_000, description="The oldest recordings are deleted to stay within this size."
    )
    file_s: float = Field(300.0, ge=1, le=3600, description="A new file starts after this long.")


class Config(Model):
    version: Literal[1] = 1
    robot: Device | None = Field(
        None,
        description="The robot's description, as a shipped name or a path relative to this file. "
        "Without it, the robot is StochLite.",
        examples=['"my.toml"'],
    )
    simulator: Device | None = Field(
        None,
        description="The socket of the simulator's harness, which `python -m sim_harness` prints. Leave it out on a"
        " robot.",
    )
    bus: BusSettings = BusSettings()
    imu: ImuSettings = ImuSettings()
    ranges: RangeSettings = RangeSettings()
    gamepad: GamepadSettings = GamepadSettings()
    joints: JointSettings = JointSettings()
    motion: MotionSettings = MotionSettings()
    safety: SafetySettings = SafetySettings()
    recorder: RecorderSettings = RecorderSettings()
