"""When a climb or a descent of `auto` has stalled."""

import math
from dataclasses import dataclass, field


@dataclass
class StallDetector:
    """Tells when neither the best nor the median of a generation has set a record for too long.

    Attributes:
        patience: The generations that may pass without one.
        least_gain: The share of its own size by which a record must beat the last.
    """

    patience: float
    least_gain: float
    records: list[float] = field(default_factory=lambda: [-math.inf, -math.inf])
    idle: int = 0

    def update(self, best: float, median: float) -> bool:
        """Take note of a generation, and return whether the search has stalled."""
        self.idle += 1
        for place, level in enumerate((best, median)):
            if level - self.least_gain * abs(level) > self.records[place]:
                self.records[place], self.idle = level, 0
        return self.idle > self.patience
