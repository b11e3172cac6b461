"""How far the robot's forward speed falls short of its command, by the odometry.

Servos that sag or chatter lose up to half of a stride on a slope, and a policy can make up for that. The odometry can
be wrong too, so the shortfall is never more than a small share of the command, nor enough to outrun the config's top
speed. A zero command thus has none.
"""

from dataclasses import dataclass
from math import cos

from stochd.control.estimation.odometry import Reckoning
from stochd.model.layout import TICK_S
from stochd.model.rotations import clamp

FILTER_S = 1.0  # a few cycles of the gait, within which the body surges
MOST_SHARE = 0.15
SPEED_PER_SHORTFALL = 2.5  # about what the default policy adds for it
SLIPPING_SHARE = 0.1  # assumed while the feet slip, since the odometry then misses most of the travel
SLOW_ROUND_S = 0.15  # on a slower bus a leg is seldom read twice in one stance, and the odometry is lost


@dataclass(slots=True)
class Shortfall:
    m_s: float = 0.0

    def update(
        self, command_m_s: float, top_m_s: float, held: bool, reckoning: Reckoning, pitch_rad: float, round_s: float
    ) -> None:
        """`held` is by the governor, `pitch_rad` is the slope's, and `round_s` lies between a servo's readings."""
        blind = round_s > SLOW_ROUND_S or (reckoning.unaided and not reckoning.slipping)
        if blind or held:  # servos that are at their limit would only fall behind on a longer step
            now_m_s = 0.0
        elif reckoning.slipping:
            now_m_s = SLIPPING_SHARE * command_m_s
        else:
            now_m_s = command_m_s * cos(pitch_rad) - reckoning.odometry.vx_m_s  # the odometry's speed is level
        most_m_s = MOST_SHARE * abs(command_m_s)
        ahead_m_s = min(most_m_s, (top_m_s - command_m_s) / SPEED_PER_SHORTFALL)
        back_m_s = min(most_m_s, (top_m_s + command_m_s) / SPEED_PER_SHORTFALL)
        self.m_s = clamp(self.m_s + (now_m_s - self.m_s) * TICK_S / FILTER_S, -back_m_s, ahead_m_s)
