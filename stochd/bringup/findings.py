"""What `stochctl doctor` reports."""

from enum import StrEnum
from typing import NamedTuple, Self


class Level(StrEnum):
    OK = "ok"
    SKIP = "skip"  # it cannot be checked now
    WARN = "warn"
    FAIL = "fail"  # it stands in the way of walking


class Finding(NamedTuple):
    check: str
    level: Level
    detail: str
    remedy: str | None = None

    @classmethod
    def of_problem(cls, check: str, level: Level, problem: str) -> Self:
        """From one of stochd's own messages, which give the cause and then the remedy."""
        cause, _, remedy = problem.partition("; ")
        return cls(check, level, cause, remedy or "correct that, and run this again")
