"""The fields that experiment on a network, whatever its body."""

from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ..core.errors import InputError
from ..core.spec import Spec
from .limits import MAX_NEURONS


def _as_list(given: Any) -> Any:
    """One item needs no list around it, as in `--lesions 2`."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    return [given] if isinstance(given, Real) else given


def _as_pairs(given: Any) -> Any:
    """Likewise `--cut-connections 1,2`."""
    given = _as_list(given)
    return (
        [given]
        if isinstance(given, list | tuple) and len(given) == 2 and isinstance(given[0], Real)
        else given
    )


_Level = Annotated[float, Field(ge=-1e4, le=1e4)]


class NetworkTools(Spec):
    """They act on signals, so they hold whatever sets or changes the parameters."""

    sensors_off: bool = Field(False, description="Let every sensor read 0. The genome keeps its length.")
    lesions: Annotated[tuple[int, ...], BeforeValidator(_as_list)] = Field(
        (), max_length=5 * MAX_NEURONS, description="Neurons, numbered from 1, whose output is held at 0."
    )
    clamps: Annotated[tuple[tuple[int, _Level], ...], BeforeValidator(_as_pairs)] = Field(
        (),
        max_length=5 * MAX_NEURONS,
        description="Pairs of a neuron and the level at which its output is held.",
    )
    cut_connections: Annotated[tuple[tuple[int, int], ...], BeforeValidator(_as_pairs)] = Field(
        (), max_length=MAX_NEURONS**2, description="Pairs of neurons, from and to, whose weight is held at 0."
    )
    modulation_amplitude: float = Field(
        0.0, ge=-100, le=100, description="A in the factor 1 + A·sin(2π·t / period) on each neuron's input."
    )
    modulation_period: float = Field(220.0, ge=1e-6, le=1e12, description="That period, in time units.")
    start_states: Annotated[tuple[_Level, ...], BeforeValidator(_as_list)] = Field(
        (), max_length=5 * MAX_NEURONS, description="Each neuron's first state; by default 0."
    )
    start_state_spread: float = Field(
        0.0, ge=0, le=1e4, description="Shift each first state at random, within ± this."
    )
    noise: float = Field(
        0.0, ge=0, le=1e4, description="Noise on each state: a step adds a deviation of this times √dt."
    )

    def check_neurons(self, count: int) -> None:
        """Refuse what does not fit a network of so many neurons."""
        held = [*self.lesions, *(neuron for neuron, _ in self.clamps)]
        named = {"lesions": self.lesions, "clamps": held, "cut_connections": np.ravel(self.cut_connections)}
        for name, numbers in named.items():
            if not all(1 <= number <= count for number in numbers):
                raise InputError(name, f"neurons are numbered from 1 to {count}; give those")
        if len(self.levels) != len({*self.clamps, *((neuron, 0.0) for neuron in self.lesions)}):
            raise InputError("clamps", "a neuron is held at two levels; name it once, here or in lesions")
        if len(self.start_states) not in (0, count):
            raise InputError("start_states", f"give {count} numbers, one for each neuron")

    def check_score(self, score: str) -> None:
        """Refuse the steady score where there can be no gait."""
        if score == "steady" and not self.can_settle:
            raise InputError(
                "score", "no state recurs under noise or modulation; use 'average' and more steps"
            )

    @property
    def can_settle(self) -> bool:
        """Whether a network's state can recur."""
        return not (self.noise or self.modulation_amplitude)

    @property
    def levels(self) -> dict[int, float]:
        """The output of each neuron that is lesioned or clamped."""
        return dict.fromkeys(self.lesions, 0.0) | dict(self.clamps)
