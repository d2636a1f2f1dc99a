"""Limits on neurons and steps, for the walker and for models. Specs use this, so it loads no compiler."""

from typing import Any

from ..core.errors import InputError

MAX_NEURONS, MAX_STEPS = 200, 2_000_000
# Euler's method is unstable for steps of this many time constants.
UNSTABLE_STEP = 2
# Neurons² × steps. A search can be cancelled only between episodes.
_MAX_EPISODE_WORK = 200_000_000


def most_steps(neurons: int) -> int:
    """Return the limit on the steps of an episode."""
    return min(MAX_STEPS, _MAX_EPISODE_WORK // neurons**2)


def check_network(task: Any) -> None:
    """Refuse time constants that are out of order, and too long an episode for so many neurons."""
    if task.max_time_constant < task.min_time_constant:
        raise InputError("max_time_constant", f"give at least min_time_constant, {task.min_time_constant:g}")
    if task.steps > (most := most_steps(task.neurons)):
        raise InputError("steps", f"{task.neurons} neurons allow at most {most:,} steps; use fewer of either")
