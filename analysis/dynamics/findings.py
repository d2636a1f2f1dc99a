"""The numbers of a circuit's analysis, such as equilibria and lesions, each computed on first use."""

import math
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ...core.registry import suggest
from ...envs.embodied import TIME_CONSTANTS, WEIGHTS, Embodied
from .attractors import Attractor, AttractorSearch, all_cycles, lyapunov_of, starts_for
from .bifurcations import Bifurcation, ParameterFamily, bifurcation_of
from .cycles import Cycle
from .equations import Equations, inverse_sigmoid_slope, resting_inputs
from .equilibria import Equilibria, find_equilibria
from .orbits import Orbit, settled_orbit
from .sensitivity import (
    Curve,
    Lesion,
    lesions_of,
    parameter_range,
    robustness_of,
    sweeps_of,
    swept_parameters,
)

STARTS = 200
_MAX_EFFORT, _LARGEST = 1000, 1e9


class InputOutput(NamedTuple):
    """A neuron's steady outputs against the sum of its inputs from all but itself.

    Attributes:
        stable: Marks the outputs that it would hold.
        folds: The inputs between which it is bistable, if it is.
    """

    inputs: FloatArray
    outputs: FloatArray
    stable: np.ndarray
    folds: tuple[float, ...]


class Findings:
    """The numbers of an analysis.

    Args:
        body: The circuit in its body.
        inputs: Constant values for its sensors, for "input_1" and so on, and for the factor of "modulation".
        effort: Scales the work after which a proof is given up, and the number of starts.

    Attributes:
        network: The circuit.
        inputs: All that reaches it from outside, in the continuous equations.
        equations: Those equations.
    """

    def __init__(self, body: Embodied, inputs: Mapping[str, float] | None = None, effort: float = 1) -> None:
        self.body, self.network, self.inputs = body, body.network, resting_inputs(body.network)
        if not isinstance(inputs or {}, Mapping):
            raise InputError("inputs", "give a dict from names to numbers, such as {'input_1': 2}")
        for name, value in (inputs or {}).items():
            self.inputs[_known_name(name, self.inputs, "inputs")] = _number(value, f"inputs.{name}")
        if not 0 < _number(effort, "effort") <= _MAX_EFFORT:
            raise InputError("effort", f"give a number above 0 and up to {_MAX_EFFORT:,}, not {effort}")
        self.effort, self.equations = effort, Equations.of(self.network, self.inputs)
        if not all(np.abs(part).max() <= _LARGEST for part in (*self.equations, 1 / self.equations[0])):
            reason = f"give parameters within ±{_LARGEST:g}, and time constants of at least {1 / _LARGEST:g}"
            raise InputError("circuit", reason)
        self._bifurcations: dict[tuple[str, float, float], Bifurcation] = {}

    # The continuous equations

    @cached_property
    def equilibria(self) -> Equilibria:
        """The equilibria. `equilibria.is_complete` says whether they are proved to be all."""
        return find_equilibria(self.equations.at(None), self.effort)[0]

    @property
    def is_complete(self) -> bool:
        """Whether the equilibria are proved to be all, and not just a sample."""
        return self.equilibria.is_complete

    @cached_property
    def cycles(self) -> list[Cycle]:
        """The limit cycles that were found, the stable ones first. They are always a sample."""
        return all_cycles(self._attractor_search, self.equilibria)

    @property
    def attractors(self) -> list[Attractor]:
        """The equilibria, cycles and aperiodic motion that many starts settle into."""
        return self._attractor_search.attractors

    @property
    def attractor(self) -> Attractor:
        """What the circuit settles into from its own start."""
        return self._attractor_search.first

    @property
    def lyapunov(self) -> float:
        """The largest Lyapunov exponent of `attractor` per time unit: below 0 at rest, 0 on a cycle."""
        return lyapunov_of(self.attractor)

    @property
    def parameters(self) -> dict[str, float]:
        """The value of each parameter and input, by name."""
        own = {name: float(self.network.table[place]) for name, place in self.network.places.items()}
        return own | self.inputs

    def bifurcation(self, parameter: str, low: float | None = None, high: float | None = None) -> Bifurcation:
        """Return the equilibria as one of the `parameters` varies.

        By default that is over the range of its gene or, for a sensor, over what it reads in the body.
        """
        name = self.checked_parameter(parameter)
        if low is None or high is None:
            usual = self._default_range(name)
            low, high = usual[0] if low is None else low, usual[1] if high is None else high
        key = name, low, high = name, _number(low, "low"), _number(high, "high")
        if not low < high:
            raise InputError("high", f"give more than low, which is {low:g}")
        self._check_values(name, low, "low")
        if key not in self._bifurcations:
            family = ParameterFamily(
                *(Equations.of(self.network, self.inputs | {name: end}) for end in (low, high))
            )
            self._bifurcations[key] = bifurcation_of(family, *key, self.effort)
        return self._bifurcations[key]

    def input_output(self, neuron: int) -> InputOutput:
        """Return the steady-state input–output curve of a neuron, numbered from 1."""
        i = self.checked_neuron(neuron)
        gain, bias, own = self.equations.gains[i], self.equations.biases[i], self.equations.weights[i, i]
        if not gain:
            return InputOutput(np.array([-1e4, 1e4]), np.full(2, 0.5), np.ones(2, bool), ())
        knee = float(inverse_sigmoid_slope(np.array(1 / (gain * own)))) if gain * own > 4 else 0.0
        x = np.unique([*np.sinh(np.linspace(-4, 4, 201)), -knee, knee, *(np.array([-1e4, 1e4]) * gain)])
        inputs = x / gain - bias - own * expit(x)
        folds = tuple(sorted(inputs[np.abs(x) == knee].tolist())) if knee else ()
        return InputOutput(inputs, expit(x), np.abs(x) >= knee, folds)

    # The Euler steps, in the body

    @cached_property
    def score(self) -> float:
        """The intact circuit's score: for the walker, its velocity."""
        return self.body.scores(self.network.table[None]).item()

    @cached_property
    def measures(self) -> dict[str, float]:
        """The task's measures, such as the gait's period."""
        return self.body.measures()

    @cached_property
    def orbit(self) -> Orbit | None:
        """The closed-loop motion that it settles into, unless the task cannot show it or it diverges."""
        recording = self.body.record()
        if recording is None or not (np.abs(recording.states) < _LARGEST**2).all():
            return None
        return settled_orbit(recording, self.body.dt)

    @cached_property
    def lesions(self) -> list[Lesion]:
        """The score with each neuron, sensor and connection lesioned in turn."""
        return lesions_of(self.body)

    def sweep(self, parameter: str, values: ArrayLike | None = None) -> Curve:
        """Return the score against one parameter; by default over the range of its gene."""
        name = _known_name(parameter, self.network.places, "parameter")
        given = self._swept_values(name) if values is None else np.atleast_1d(as_floats(values, "values"))
        if given.ndim > 1 or not given.size or not (np.abs(given) <= _LARGEST).all():
            raise InputError("values", f"give a flat list of numbers within ±{_LARGEST:g}")
        self._check_values(name, given.min(), "values")
        return sweeps_of(self.body, {name: given})[name]

    @cached_property
    def sweeps(self) -> dict[str, Curve]:
        """The score against each parameter that a gene sets."""
        return sweeps_of(self.body, {name: self._swept_values(name) for name in swept_parameters(self.body)})

    @cached_property
    def robustness(self) -> dict[str, Curve]:
        """The score against noise in the "genes", in the "neurons" and in the "start", and against "dt"."""
        return robustness_of(self.body)

    def checked_parameter(self, name: str) -> str:
        """Return the name of a parameter or an input, which the user may have written with spaces."""
        return _known_name(name, self.network.places | self.inputs, "parameter")

    def checked_neuron(self, number: int) -> int:
        """Return the index of a neuron that the user has numbered from 1."""
        if number not in range(1, self.network.neurons + 1):
            raise InputError(
                "neuron", f"neurons are numbered from 1 to {self.network.neurons}, not {number!r}"
            )
        return int(number) - 1

    @cached_property
    def _attractor_search(self) -> AttractorSearch:
        count = math.ceil(STARTS * self.effort)
        return AttractorSearch(
            self.equations, starts_for(self.equations, self.body.start, self.equilibria, count)
        )

    def _swept_values(self, name: str) -> FloatArray:
        points = 129 if self.network.neurons <= 6 else 33
        return np.union1d(
            np.linspace(*self._default_range(name), points), self.network.table[self.network.places[name]]
        )

    def _default_range(self, name: str) -> tuple[float, float]:
        if name in self.network.places:
            return parameter_range(self.body, self.network.places[name])
        if name.startswith("input_"):
            half = max(16.0, np.abs(self.network.table[WEIGHTS:, int(name[6:]) - 1]).sum())
            return self.inputs[name] - half, self.inputs[name] + half
        sensed = (self.orbit.inputs if self.orbit else {}).get(name, np.empty(0))
        values = [self.inputs[name], *(each for each in sensed if abs(each) < _LARGEST / 2)]
        margin = 0.15 * float(np.ptp(values)) if np.ptp(values) > 1e-3 else 1.0
        return float(min(values) - margin), float(max(values) + margin)

    def _check_values(self, name: str, least: float, field: str) -> None:
        if self.network.places.get(name, [None])[0] == TIME_CONSTANTS and least <= 0:
            raise InputError(field, f"give a time constant above zero, not {least:g}")


def _known_name(name: object, names: Mapping[str, object], field: str) -> str:
    spelled = "_".join(str(name).lower().replace("-", " ").split())
    if spelled not in names:
        raise InputError(field, f"this circuit has no {name!r}; {suggest(spelled, list(names))}")
    return spelled


def _number(value: object, field: str) -> float:
    if not (isinstance(value, Real) and abs(float(value)) <= _LARGEST):
        raise InputError(field, f"give a number within ±{_LARGEST:g}, not {value!r}")
    return float(value)
