"""One training episode: how it is stepped and scored."""

from collections.abc import Iterator, Sequence
from math import hypot, isfinite

from sim_harness.scenario.schema import DriveEvent, PushEvent
from sim_harness.training.direct import DirectRobot
from sim_harness.training.rewards import Scorer
from sim_harness.training.trials import Trial
from stochd.config.policy import Policy
from stochd.config.settings import Config, MotionSettings
from stochd.control.locomotion.gait import MAX_SERVO_LAG_RAD, servo_lag_rad
from stochd.control.signals import Mode
from stochd.model.layout import TICK_S, Vec3

LAG_ALLOWED_RAD, LAG_COST_PER_RAD = 0.7 * MAX_SERVO_LAG_RAD, 2.0
DIVERGED_M_S = 20.0


class Episode:
    """Begins as the robot starts to step. Ground truth feeds the reward, and never the controller."""

    def __init__(self, trial: Trial, policy: Policy) -> None:
        self.trial, self.steps = trial, round(trial.scenario.duration_s / TICK_S)
        config = Config(motion=MotionSettings(slope_from=trial.rules.slope_from))
        self.robot = DirectRobot(trial.scenario, policy, config, trial.robot, trial.engine)
        self.scorer = Scorer(self.robot.world, self.robot.controller, trial.weights)
        self.stopped = not self.robot.start_walking()
        self.taken = 0
        self._final, self._ramps = trial.command, trial.rules.command == "ramp"
        self._drives: dict[int, Vec3] = {}  # by step
        self._pushes: list[tuple[int, int, Vec3]] = []  # each with its first step, and the one after its last
        for event in sorted(trial.scenario.event, key=lambda event: event.at_s):
            step = round(event.at_s / TICK_S)
            if isinstance(event, DriveEvent):
                self._drives[step] = event.velocity
            elif isinstance(event, PushEvent):
                self._pushes.append((step, step + max(round(event.for_s / TICK_S), 1), event.force_n))
        self.robot.observe(self._command())

    @property
    def observation(self) -> Sequence[float]:
        return self.robot.observation

    def step(self, feedback: Sequence[float] | None = None) -> float:
        """Act, advance one tick, observe, and return the reward."""
        robot = self.robot
        if self._pushes:
            robot.world.push_n = self._push_n()
        robot.act(feedback)
        self.taken += 1
        robot.observe(command := self._command())
        vx, vy, vz = robot.world.pose().velocity_m_s
        if not hypot(vx, vy, vz) < DIVERGED_M_S:
            raise FloatingPointError("the physics diverged")
        self.stopped = robot.controller.mode is not Mode.WALK
        return self.scorer.score(command, self._final)

    def play(self) -> Iterator[float]:
        """Each step's reward, until time is up or the robot stops walking. It then closes."""
        try:
            while self.taken < self.steps and not self.stopped:
                yield self.step()
        finally:
            self.close()

    def close(self) -> None:
        self.robot.world.close()

    def _command(self) -> Vec3:
        vx, vy, wz = self._final = self._drives.get(self.taken, self._final)
        share = 1.0 if not self._ramps else self.taken / self.steps if self.taken >= self.steps / 5 else 0.0
        return vx * share, vy * share, wz * share

    def _push_n(self) -> Vec3 | None:
        forces_n = [force_n for first, end, force_n in self._pushes if first <= self.taken < end]
        if not forces_n:
            return None
        x, y, z = map(sum, zip(*forces_n))
        return x, y, z


def rollout(trial: Trial, policy: Policy) -> float:
    """The mean reward of a step, with none after a fall, less a charge for a gait that the servos cannot follow."""
    episode, total = Episode(trial, policy), 0.0
    for reward in episode.play():
        total += reward
    if not isfinite(total):
        raise FloatingPointError("the return is not finite")
    return total / episode.steps - LAG_COST_PER_RAD * max(servo_lag_rad(policy, trial.robot) - LAG_ALLOWED_RAD, 0.0)
