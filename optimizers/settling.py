"""The stop rule `tolerance`."""

import math
from dataclasses import dataclass

from .base import Ledger

# The evaluations a gene without a gain after which a search has settled, if a whole generation has come
# within the tolerance of the best, and if none has.
PATIENCE, LONG_PATIENCE = 20, 200


@dataclass
class Settling:
    """The last gain of more than the tolerance. Its fields are plain data.

    Attributes:
        fitness: The best fitness then, and `evaluations` the count.
        has_gathered: Whether a whole generation has since lain within the tolerance of the best.
    """

    fitness: float = -math.inf
    evaluations: int = 0
    has_gathered: bool = False

    def note(self, progress: Ledger, size: int, mean: float, deviation: float, tolerance: float) -> None:
        """Take note of a generation of `size` individuals."""
        if progress.best_fitness > self.fitness + tolerance:
            self.fitness, self.evaluations, self.has_gathered = (
                progress.best_fitness,
                progress.evaluations,
                False,
            )
        if size > 1 and max(abs(progress.best_fitness - mean), deviation) <= tolerance:
            self.has_gathered = True

    def has_settled(self, progress: Ledger, genes: int) -> bool:
        """Return whether the search should stop."""
        patience = (genes + 1) * (PATIENCE if self.has_gathered else LONG_PATIENCE)
        return self.fitness > -math.inf and progress.evaluations - self.evaluations >= patience
