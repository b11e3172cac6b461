"""Walks ahead, and prints the slope as CSV. The world of `stochd --sim` has a ramp 2 m ahead.

python examples/log_slope.py [SOCKET] > slope.csv
"""

import sys
from math import degrees

from stochd.client import Client

SPEED_M_S, DURATION_S = 0.3, 12.0


def log_slope(robot: Client) -> None:
    robot.walk()
    robot.drive(vx_m_s=SPEED_M_S, for_s=DURATION_S, wait=False)
    print("t_s,uphill_deg")
    for status in robot.watch(rate_hz=10):
        if not status["drive_left_s"]:  # the time is up, or the robot has stopped for a fault
            break
        print(f"{DURATION_S - status['drive_left_s']:.2f},{-degrees(status['slope_rad'][1]):.1f}")
    robot.stand()


if __name__ == "__main__":
    with Client(*sys.argv[1:2]) as robot:
        log_slope(robot)
