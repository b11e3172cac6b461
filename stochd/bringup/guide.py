"""The conversation with the person at the robot, apart from any terminal."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Implausible(Exception):
    """What was measured cannot be what was asked for. The message says what to do differently."""


class Guide(NamedTuple):
    say: Callable[[str], None]
    ask: Callable[[str], str]  # returns the line typed, which is empty for a bare Enter

    def do(self, instruction: str) -> None:
        self.ask(f"{instruction} [Enter]")

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]").strip().lower() in ("y", "yes")

    def until_plausible(self, attempt: Callable[..., T], *args: object) -> T:
        while True:
            try:
                return attempt(*args)
            except Implausible as doubt:
                self.say(f"Not accepted: {doubt}.")
