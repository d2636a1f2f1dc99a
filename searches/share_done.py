"""How far a search has come."""

from ..core.generation import Summary
from ..optimizers.settings import LoopSettings


def share_done(settings: LoopSettings, so_far: Summary, seconds: float) -> float | None:
    """Return how near a search is to its first limit, from 0 to 1, if it has one that is known."""
    used = [
        (so_far.generations, settings.max_generations),
        (so_far.evaluations, settings.max_evaluations or so_far.evaluation_budget),
        (so_far.environment_steps, settings.max_environment_steps),
        (seconds, settings.max_seconds),
    ]
    return max((min(spent / limit, 1.0) for spent, limit in used if limit), default=None)
