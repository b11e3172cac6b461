"""How well the loop keeps time, over the last ten seconds."""

from collections import deque
from typing import Any, NamedTuple

WINDOW_TICKS = 1000


class Stages(NamedTuple):
    """How long each part of one tick took."""

    late_s: float  # from the deadline to the wake-up
    read_s: float
    control_s: float
    send_s: float


class Timing:
    def __init__(self) -> None:
        self.ticks = 0
        self.missed = 0
        self.recent: deque[Stages] = deque(maxlen=WINDOW_TICKS)
        self._summary: dict[str, Any] = {}
        self._summarised_at = -WINDOW_TICKS

    def summary(self) -> dict[str, Any]:
        """Each stage's median, 99th percentile and maximum in ms. Sorting is slow, so they refresh each second."""
        if self.recent and self.ticks - self._summarised_at >= min(100, len(self.recent) // 2):
            self._summarised_at = self.ticks
            for name, times_s in zip(Stages._fields, map(sorted, zip(*self.recent))):
                self._summary[name.removesuffix("_s") + "_ms"] = {
                    label: round(1000 * times_s[int(share * (len(times_s) - 1))], 3)
                    for label, share in (("median", 0.5), ("p99", 0.99), ("max", 1.0))
                }
        return {"ticks": self.ticks, "missed": self.missed, **self._summary}
