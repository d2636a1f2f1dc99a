"""How frugal the default algorithm is. It was tuned on seeds from 10,000 up, and is measured from 0 up."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import print_table

import evowalk

SEEDS = 200
OTHER_SEEDS = 100
BUDGET = 40_000
# What a walker of each kind should reach: about 80% of the best fitness seen in searches of 50,000.
WALKERS: list[tuple[dict[str, Any], float]] = [
    ({"neurons": 10}, 0.5),
    ({"neurons": 20}, 0.5),
    ({"rules": "one_way"}, 0.5),
    ({"steps": 500}, 0.5),
    ({"steps": 8800}, 0.5),
    ({"dt": 0.05, "steps": 4400}, 0.5),
    ({"leg_length": 10, "max_stretch": 12}, 0.4),
    ({"max_force": 0.2, "max_torque": 0.1}, 1.0),
]
OSCILLATORS: list[dict[str, Any]] = [
    {"target": "sine"},
    {"target": "square"},
    {"target": [0, 1, 1, 0, 1, 0, 0, 0]},
    {"target": [0, 0, 1, 1, 1]},
    {"neurons": 3},
    {"neurons": 20},
]


def costs(task: Any, target: float, seeds: int, budget: int = BUDGET) -> np.ndarray:
    """Return each seed's evaluations plus gradient steps to `target`, or infinity."""
    results = (
        evowalk.search(task, seed=s, target_fitness=target, max_evaluations=budget) for s in range(seeds)
    )
    return np.array(
        [r.evaluations + r.gradient_steps if r.best_fitness >= target else np.inf for r in results]
    )


def row(name: str, goal: str, spent: np.ndarray) -> list[str]:
    """Sum up the costs of one task."""
    median, tail = np.percentile(spent, [50, 90], method="higher")
    return [name, goal, f"{median:,.0f}", f"{tail:,.0f}", f"{np.isfinite(spent).sum()} of {len(spent)}"]


def frugality() -> Iterator[list[str]]:
    """Yield the rows with a target, then those for other walkers and signals."""
    yield row("Walker to 0.5", "≤ 600", costs("walker", 0.5, SEEDS))
    yield row("Walker to 0.6", "≤ 3,500; 98% reach it", costs("walker", 0.6, SEEDS))
    for fields in [{"neurons": 5}, {"angle_sensor": True}]:
        spent = costs({"kind": "walker", **fields}, 0.62, OTHER_SEEDS, 50_000)
        yield row(f"Walker `{fields}` to 0.62", "≤ 50,000", spent)
    yield row("Oscillator to 0.95", "≤ 50", costs("oscillator", 0.95, SEEDS))
    for fields, target in WALKERS:
        yield row(
            f"Walker `{fields}` to {target}", "", costs({"kind": "walker", **fields}, target, OTHER_SEEDS)
        )
    for fields in OSCILLATORS:
        yield row(
            f"Oscillator `{fields}` to 0.95", "", costs({"kind": "oscillator", **fields}, 0.95, OTHER_SEEDS)
        )


if __name__ == "__main__":
    print_table(
        ["Evaluations plus gradient steps", "Target", "Median", "90th centile", "Reached"], frugality()
    )
