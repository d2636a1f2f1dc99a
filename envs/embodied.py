"""The interface between tasks and `evowalk.analyze`: a CTRNN's parameters, and how to run it in a body."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.arrays import FloatArray, IntArray

# The rows of a network's table. A row of weights from each neuron follows, and one from each sensor.
TIME_CONSTANTS, BIASES, GAINS, WEIGHTS = range(4)
# Holds an output at 0, for all that a sum of doubles can tell.
_SILENCING_BIAS = -100.0


@dataclass(frozen=True, eq=False)
class Network:
    """A CTRNN with any sensors.

    Attributes:
        table: Its parameters, with a column for each neuron.
        sensors: Their names.
        roles: What the first neurons drive, if that is known.
    """

    table: FloatArray
    sensors: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()

    @property
    def neurons(self) -> int:
        """The number of neurons."""
        return self.table.shape[1]

    @property
    def weights(self) -> FloatArray:
        """A row from each neuron, and then one from each sensor."""
        return self.table[WEIGHTS:]

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """Where each parameter lies in the table. `weight_1_2` is from neuron 1 to neuron 2."""
        sources = [*range(1, self.neurons + 1), *self.sensors]
        rows = ["time_constant", "bias", "gain", *(f"weight_{source}" for source in sources)]
        return {f"{name}_{i + 1}": (row, i) for row, name in enumerate(rows) for i in range(self.neurons)}

    def without(self, *neurons: int) -> Self:
        """Return a network in which these neurons, counted from 0, are cut off and silent."""
        table = self.table.copy()
        for i in neurons:
            table[WEIGHTS:, i] = table[WEIGHTS + i] = 0.0
            table[BIASES, i], table[GAINS, i] = _SILENCING_BIAS, 1.0
        return type(self)(table, self.sensors, self.roles)

    def is_silenced(self, neuron: int) -> bool:
        """Return whether `without` has taken this neuron out."""
        return self.table[BIASES, neuron] == _SILENCING_BIAS and not self.weights[:, neuron].any()


class Recording(NamedTuple):
    """A network's Euler steps in its body, with a row for each.

    Attributes:
        states: `(steps, neurons)`.
        outputs: Likewise.
        inputs: What each sensor read, and any factor of modulation, by name.
        period: That of the gait, if the task measures it.
    """

    states: FloatArray
    outputs: FloatArray
    inputs: dict[str, FloatArray]
    period: float | None = None


class Embodied(ABC):
    """Runs a network and its variants in a body. A task's `embodied` returns one, and runs nothing yet.

    Attributes:
        network: With the task's own lesions.
        ranges: `(2, *table.shape)`: the least and the greatest value that genes give each parameter.
        start: The first states.
        dt: The length of an Euler step.
        score_name: What `scores` returns.
        is_open: Whether evowalk steps the network, and so can add noise or shorten its steps.
    """

    network: Network
    ranges: FloatArray
    start: FloatArray
    dt: float
    score_name = "fitness"
    is_open = True

    @abstractmethod
    def scores(self, tables: FloatArray) -> FloatArray:
        """Return the score of each variant of the network's table. All get the same random numbers."""

    @abstractmethod
    def disturbed(self, seeds: IntArray, noise: float = 0.0, spread: float = 0.0) -> FloatArray:
        """Return a score for each seed.

        Args:
            noise: A step adds a deviation of this times √dt to each state.
            spread: Each first state is shifted at random, within ± this.
        """

    @abstractmethod
    def by_dt(self) -> dict[float, float]:
        """Return the score under Euler steps of other lengths, and of this one."""

    @abstractmethod
    def record(self) -> Recording | None:
        """Run the network for long enough to settle, if the task can show it."""

    @abstractmethod
    def measures(self) -> dict[str, float]:
        """Return the task's measures of the network, where they are defined."""

    def verdict(self) -> str:
        """Return a sentence on whether the network does its job, if the task can tell."""
        return ""

    def notes(self) -> list[str]:
        """Return what a reader must know of this task, in sentences."""
        return []


def as_table(time_constants: Any, biases: Any, *weights: Any, gains: Any = 1.0) -> FloatArray:
    """Return a network's table. The weights are those from the neurons, and then any from sensors."""
    return np.vstack([*np.broadcast_arrays(time_constants, biases, gains), *weights], dtype=np.float64)
