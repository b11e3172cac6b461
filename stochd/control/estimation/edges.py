"""Finds where the ground falls away: a drop that a sensor sees, and an edge that the robot is already over.

Everything here is a depth below the ground under the belly, measured square to the slope. The body's own tilt does
not enter it, so a robot that rocks or tips sees no drop.

A sensor that looks beyond the feet sees a drop in time to stop. One that looks between the feet sees it when they are
at the edge, and only head-on. At any other heading a foot goes first, and the cue is that foot's depth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot

from stochd.control.estimation.ranges import JUMP_M, STALE_S, RangeFilter, RangeLayout
from stochd.control.estimation.servo_health import ServoHealth
from stochd.control.signals import RangeFrame, RangeStatus, ServoReading
from stochd.model.description import Robot
from stochd.model.layout import LEGS, RANGE_SENSORS, Vec3
from stochd.model.poses import Poses

# Beyond the step down that the policy is rated for. A sensor's margin lets a crest of 30° pass, met head-on.
SENSOR_MARGIN_M, FOOT_MARGIN_M = 0.042, 0.06
STRADDLED_M = 0.03
CREST_SHARE = 0.43  # of a foot's distance from the centre: it goes this low over a crest of 25°, met at an angle
LOOKOUT_SHARE = 0.18  # of the distance to a spot beyond the feet: how far a change of slope may lower it
LEAVING_M = 0.025  # a sensor's cone begins to leave the ground
SLOPING_M = 0.02  # the most by which a foot may go deeper on the word of a sensor
NOTHING_M = 10.0  # stands for the depth at which a sensor sees nothing
STEADY_FRAMES = 3  # a broken sensor hardly ever gives this many steady frames in a row
FLATTEST = 0.2  # the sine of a ray's angle to the ground, below which it may miss level ground
MEMORY_S = 1.0
HINT_FRAMES = 10
USUAL_GAIN = 0.004  # for each frame; it takes up the offset of a sensor that was not calibrated
# Looking up a member of an enum is slow.
_OK, _UNCHANGED = RangeStatus.OK, RangeStatus.UNCHANGED
_NO_TARGET, _MISSING = RangeStatus.NO_TARGET, RangeStatus.MISSING

Direction = tuple[float, float]  # forward and left, in the body's frame


@dataclass(slots=True)
class Lookout:
    """What one sensor has seen since the ground was last where it should be."""

    depth_m: float = 0.0
    usual_m: float = 0.0
    steady_frames: int = 0
    saw_it_leave: bool = False  # and the depth has not leapt back since, as a wild sensor's does
    drop_until_s: float = 0.0

    @property
    def hints(self) -> bool:
        return self.saw_it_leave and self.depth_m > LEAVING_M and self.steady_frames < HINT_FRAMES

    def follow(self, depth_m: float, calm: bool, jump_m: float) -> None:
        depth_m -= self.usual_m
        change_m, self.depth_m = depth_m - self.depth_m, depth_m
        if -JUMP_M < depth_m + self.usual_m < JUMP_M:
            self.usual_m += USUAL_GAIN * depth_m
        if depth_m < LEAVING_M:
            self.steady_frames, self.saw_it_leave = 0, calm
        elif change_m < -jump_m:
            self.steady_frames, self.saw_it_leave = 0, False
        elif change_m < jump_m:
            self.steady_frames += 1


@dataclass(slots=True)
class Edges:
    lookouts: list[Lookout] = field(default_factory=lambda: [Lookout() for _ in RANGE_SENSORS])
    feet_m: list[Vec3] = field(default_factory=lambda: [(0.0, 0.0, 0.0)] * len(LEGS))  # by the servos' readings
    depths_m: list[float] = field(default_factory=lambda: [0.0] * len(LEGS))
    drops: list[int] = field(default_factory=list)  # the sensors that see one
    drop_directions: list[Direction] = field(default_factory=list)
    hints: list[Direction] = field(default_factory=list)  # where the ground has just begun to fall away
    over: bool = False
    toward: Direction = (0.0, 0.0)  # the edge that the robot was last over


def direction_words(directions: Sequence[Direction]) -> str:
    x, y = (sum(axis) for axis in zip(*directions))
    along, across = "ahead" if x > 0 else "behind", "on the left" if y > 0 else "on the right"
    return along if abs(y) <= 0.4 * abs(x) else across if abs(x) <= 0.4 * abs(y) else f"{along} {across}"


class EdgeFinder:
    def __init__(self, robot: Robot, poses: Poses, layout: RangeLayout, ranges: RangeFilter, edges: Edges) -> None:
        self._kinematics, self._mounts, self._ranges, self._edges = poses.kinematics, layout.mounts, ranges, edges
        # The mounts again, flat: the compiled tick unpacks one tuple much faster than nested ones.
        self._rays = [(mount.sensor, *mount.position_m, *mount.direction) for mount in layout.mounts]
        self._crest_m = CREST_SHARE * robot.leg.reach_m
        self._directions: dict[int, Direction] = {}
        self._allowances_m = [0.0] * len(RANGE_SENSORS)
        self._under: list[int] = []  # the sensors that look between the feet
        for index, _, _, (x, y, z), (dx, dy, dz) in layout.mounts:
            x, y = x - dx / dz * (poses.stand_m + z), y - dy / dz * (poses.stand_m + z)
            self._directions[index] = x / (hypot(x, y) or 1.0), y / (hypot(x, y) or 1.0)
            if hypot(x, y) < robot.leg.reach_m:
                self._under.append(index)
            else:
                self._allowances_m[index] = LOOKOUT_SHARE * hypot(x, y)

    def place_feet(self, readings: Sequence[ServoReading], servos: ServoHealth) -> None:
        if readings:
            angles_rad = servos.angles_rad()
            for leg in {reading.joint // 3 for reading in readings}:
                self._edges.feet_m[leg] = self._kinematics.foot_in_body(leg, angles_rad)

    def look(self, frame: RangeFrame | None, up: Vec3, step_down_m: float, at_risk: bool) -> None:
        """`up` is the slope's normal in the body's frame. Only a robot that is `at_risk` can be over an edge."""
        edges, drop_m = self._edges, step_down_m + SENSOR_MARGIN_M
        up_x, up_y, up_z = up
        feet_m = [up_x * x + up_y * y + up_z * z for x, y, z in edges.feet_m]
        spots_m = self._spots_m(up)
        ground_m = self._ground_m(spots_m, feet_m)
        if frame:
            self._watch(frame, spots_m, ground_m, drop_m)
        edges.depths_m = depths_m = [ground_m - foot_m for foot_m in feet_m]
        deepest_m = max(depths_m)
        if edges.over:
            edges.over = any(index in self._under for index in edges.drops)
        elif at_risk and self._finds_no_ground(deepest_m, step_down_m):
            edges.over, edges.toward = True, edges.feet_m[depths_m.index(deepest_m)][:2]
        elif at_risk and frame:
            for index in self._under:
                lookout = edges.lookouts[index]
                # One frame from the sensor is enough, if a foot finds no ground either.
                if (
                    lookout.depth_m > drop_m
                    and lookout.saw_it_leave
                    and (index in edges.drops or deepest_m > LEAVING_M)
                ):
                    edges.over, edges.toward = True, self._directions[index]

    def _finds_no_ground(self, foot_m: float, step_down_m: float) -> bool:
        """Where a sensor sees the ground slope away, the foot beyond it may go that much deeper."""
        beyond_m = foot_m - max(step_down_m + FOOT_MARGIN_M, self._crest_m)
        if beyond_m <= 0.0:
            return False
        sloping = any(beyond_m < self._edges.lookouts[index].depth_m - LEAVING_M for index in self._under)
        return beyond_m > SLOPING_M or not sloping

    def _spots_m(self, up: Vec3) -> dict[int, float]:
        """The height of the point that each sensor last measured, for those that face the ground."""
        up_x, up_y, up_z = up
        spots_m = {}
        for index, x, y, z, dx, dy, dz in self._rays:
            if (rise := up_x * dx + up_y * dy + up_z * dz) < -FLATTEST:
                spots_m[index] = up_x * x + up_y * y + up_z * z + rise * self._ranges.sensors[index].range_m
        return spots_m

    def _ground_m(self, spots_m: dict[int, float], feet_m: list[float]) -> float:
        """By the sensors under the belly, or else by the feet, of which at least two are on the ground."""
        sensors, since_s = self._ranges.sensors, self._ranges.clock_s - STALE_S
        under_m = sorted([spots_m[at] for at in self._under if at in spots_m and sensors[at].steady_at_s > since_s])
        _, second_m, third_m, _ = sorted(feet_m)
        # What lies well above three of the feet is no ground, but a stand or something that the robot straddles.
        if len(under_m) >= 3 and (seen_m := under_m[len(under_m) // 2]) < third_m + STRADDLED_M:
            return seen_m
        return second_m

    def _watch(self, frame: RangeFrame, spots_m: dict[int, float], ground_m: float, drop_m: float) -> None:
        edges, now_s, deep, grounded = self._edges, self._ranges.clock_s, [], 0
        for index, channel, _, _, _ in self._mounts:
            lookout, status = edges.lookouts[index], frame.status[channel]
            if index not in spots_m or status > _NO_TARGET:
                edges.lookouts[index] = lookout = Lookout(usual_m=lookout.usual_m, drop_until_s=lookout.drop_until_s)
            elif status is not _UNCHANGED:
                depth_m = ground_m - spots_m[index] if status is _OK else NOTHING_M
                calm = self._ranges.sensors[index].steady_at_s == now_s
                lookout.follow(depth_m, calm, JUMP_M + self._allowances_m[index])
            grounded += lookout.depth_m < drop_m and status is not _MISSING
            if lookout.depth_m > drop_m + self._allowances_m[index] and lookout.steady_frames >= STEADY_FRAMES:
                deep.append(lookout)
        # When no sensor sees the ground, the robot has been lifted, or the floor's colour or the sun blinds them all.
        for lookout in deep if grounded else ():
            lookout.drop_until_s = now_s + MEMORY_S
        edges.hints = [self._directions[index] for index in self._under if edges.lookouts[index].hints]
        edges.drops = [index for index in self._directions if edges.lookouts[index].drop_until_s > now_s]
        edges.drop_directions = [self._directions[index] for index in edges.drops]
