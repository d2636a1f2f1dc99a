"""The interface between tasks and `evowalk.analyze`: how to run a network and its variants in a body."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self, TypeAlias

from ..core.arrays import FloatArray, IntArray
from .network_table import NetworkTable

# A neuron or, after the neurons, a sensor; and the neuron to which it is cut off, or `None` for all.
Part: TypeAlias = tuple[int, int | None]


class Recording(NamedTuple):
    """A network's Euler steps in its body, with a row for each.

    Attributes:
        states: `(steps, neurons)`.
        outputs: Likewise.
        inputs: What each sensor read, and any factor of modulation, by name.
        period: That of the gait, if the task measures it.
        is_episode: It ends with the task's episode, whether or not the network has settled.
    """

    states: FloatArray
    outputs: FloatArray
    inputs: dict[str, FloatArray]
    period: float | None = None
    is_episode: bool = False


class Embodied(ABC):
    """Runs a network and its variants in a body. A task's `embodied` returns one, and runs nothing yet.

    Attributes:
        network: With the task's own lesions, clamps and cuts.
        trials: How many trials make a score. All else is of the first.
        dt: The length of an Euler step.
        score_name: What `scores` returns.
        is_open: Whether evowalk steps the network, and so can lesion it.
        may_learn: Whether the body may change the parameters during life.
        disturbances: Which it can vary of noise in the "neurons", the "start" and "dt".
    """

    network: NetworkTable
    trials = 1
    dt: float
    score_name = "fitness"
    is_open, may_learn = True, False
    disturbances: tuple[str, ...] = ("neurons", "start", "dt")

    @property
    @abstractmethod
    def start(self) -> FloatArray:
        """The first states."""

    @abstractmethod
    def scores(self, values: FloatArray) -> FloatArray:
        """Return the score for each row of values of the parameters. All get the same random numbers."""

    @abstractmethod
    def without(self, part: Part) -> FloatArray:
        """Return values of the parameters under which a part carries no signal."""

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

    def over_trials(self, task: Any) -> Self:
        """Return it scored over all of a task's trials, of which its own is the first, if it can be."""
        return self

    def verdict(self) -> str:
        """Return a sentence on whether the network does its job, if the task can tell."""
        return ""

    def notes(self) -> list[str]:
        """Return what a reader must know of this task, in sentences."""
        return []
