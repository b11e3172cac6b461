"""Rollouts without physics. They live in a module of their own, so that workers can import them."""

import atexit
import math
import os
import signal

_calls_left = [math.inf]


def prefers_three_hertz(trial, policy):
    _calls_left[0] -= 1
    if not _calls_left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return -abs(policy.gait.frequency_hz - 3)


def die_after(pid, calls):
    if os.getpid() == pid:
        _calls_left[0] = calls


def sometimes_raises(trial, policy):
    return prefers_three_hertz(trial, policy) / bool(trial.scenario.seed % 5)


def sometimes_diverges(trial, policy):
    return prefers_three_hertz(trial, policy) if trial.scenario.seed % 5 else math.inf


def always_raises(trial, policy):
    raise RuntimeError


def exits_on_two(number):
    return os._exit(1) if number == 2 else number


def train_until(iteration, stop):
    """Run `stochctl`, and send it the signal `stop` once that iteration is saved, and again as it tidies up."""
    from sim_harness.training import ars
    from stochd.cli import stochctl

    def iterate(checkpoint, workers, iterate=ars.iterate):
        if checkpoint.iteration == iteration:
            try:
                signal.raise_signal(signal.Signals[stop])
            finally:
                atexit.register(signal.raise_signal, signal.Signals[stop])
        return iterate(checkpoint, workers)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    ars.iterate = iterate
    raise SystemExit(stochctl.main())


def hopeless(trial, policy):
    return -1e9
