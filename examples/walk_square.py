"""Walks a square, then sits. Start `stochd --sim` or the robot first.

python examples/walk_square.py [SOCKET]
"""

import sys
from math import pi

from stochd.client import Client

SIDE_M, SPEED_M_S, TURN_RAD_S = 0.5, 0.25, 0.6


def walk_square(robot: Client) -> None:
    robot.walk()
    for _ in range(4):
        robot.drive(vx_m_s=SPEED_M_S, for_s=SIDE_M / SPEED_M_S)
        robot.drive(wz_rad_s=TURN_RAD_S, for_s=pi / 2 / TURN_RAD_S)
    robot.sit()


if __name__ == "__main__":
    with Client(*sys.argv[1:2]) as robot:
        walk_square(robot)
