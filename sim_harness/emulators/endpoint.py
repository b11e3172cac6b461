"""What the USB devices have in common: a plug, and bytes on their way to the host."""

from collections import deque
from dataclasses import dataclass
from math import ceil, inf

INSTANT_S = 1e-9  # times this close are the same
BACKLOG = 256  # messages that wait for a host which does not read; older ones are lost


@dataclass(slots=True)
class Clock:
    """Virtual time, which only the rig moves."""

    t_s: float = 0.0


def next_multiple_s(t_s: float, period_s: float) -> float:
    return ceil((t_s + INSTANT_S) / period_s) * period_s


class Endpoint:
    def __init__(self, clock: Clock) -> None:
        self.plugged = True
        self.pluggings = 0  # a node that was opened before the latest is dead
        self._clock = clock
        self._coming: deque[tuple[float, bytes | bytearray]] = deque(maxlen=BACKLOG)

    @property
    def next_arrival_s(self) -> float:
        return self._coming[0][0] if self._coming else inf

    def read(self, by_s: float = 0.0) -> bytes:
        """What has reached the host by now, or by a later time. Bytes stay in order, so late ones hold up the rest."""
        arrived, coming, now_s = b"", self._coming, max(self._clock.t_s, by_s) + INSTANT_S
        while coming and coming[0][0] <= now_s:
            arrived += coming.popleft()[1]
        return arrived

    def opened(self) -> None:
        """The host opened the device, and sees nothing from before."""
        self.read()

    def plug(self, plugged: bool) -> None:
        self.plugged = plugged
        self.pluggings += plugged
        self._coming.clear()

    def _send(self, data: bytes | bytearray, arrival_s: float) -> None:
        if self.plugged:
            self._coming.append((arrival_s, data))
