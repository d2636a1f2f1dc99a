"""The numbers of a circuit's analysis, such as equilibria and lesions, each computed on first use."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ...core.registry import suggest
from ...envs.embodied import Embodied
from ...envs.network_table import TIME_CONSTANTS
from .attractors import Attractor, AttractorSearch, all_cycles, lyapunov_of, starts_for
from .bifurcations import Bifurcation, ParameterFamily, bifurcation_of
from .cycles import Cycle
from .deadline import TimeBudget
from .equations import Equations, inverse_sigmoid_slope, resting_inputs, scaled_outputs
from .equilibria import Equilibria, find_equilibria
from .orbits import Orbit, settled_orbit
from .oscillation import OscillationChart, oscillation_chart
from .sensitivity import (
    Curve,
    Lesion,
    lesions_of,
    parameter_range,
    robustness_of,
    sweeps_of,
    swept_parameters,
)

STARTS, MAX_SECONDS = 200, 60
_MAX_EFFORT, _LARGEST = 1000, 1e9
CHART_POINTS, _FEWEST_CHART_POINTS, _MAX_CHART_POINTS = 25, 7, 1000
# The integrator's work on a chart that nobody has asked for: about two seconds.
_CHART_WORK = 4e9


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
        layer: Explain only this layer, or these, with the rest as inputs.
        max_seconds: For the parts of a report. What is asked for by name takes as long as it needs.

    Attributes:
        is_chosen: Marks the neurons of `body.network` that are explained.
        network: Those of them that are a CTRNN's, with all that feeds them as sensors. There may be none.
        inputs: All that reaches it from outside, in the continuous equations.
    """

    def __init__(
        self,
        body: Embodied,
        inputs: Mapping[str, float] | None = None,
        effort: float = 1,
        layer: str | Sequence[str] | None = None,
        max_seconds: float = MAX_SECONDS,
    ) -> None:
        self.body, whole = body, body.network
        self.is_chosen = np.ones(whole.neurons, bool) if layer is None else whole.in_layers(layer)
        self._in_equations = self.is_chosen & whole.is_ctrnn
        self.network = whole.part(self._in_equations)
        self.inputs = resting_inputs(self.network)
        if not isinstance(inputs or {}, Mapping):
            raise InputError("inputs", "give a dict from names to numbers, such as {'input_1': 2}")
        for name, value in (inputs or {}).items():
            self.inputs[_known_name(name, self.inputs, "inputs")] = _number(value, f"inputs.{name}")
        if not 0 < _number(effort, "effort") <= _MAX_EFFORT:
            raise InputError("effort", f"give a number above 0 and up to {_MAX_EFFORT:,}, not {effort}")
        if not _number(max_seconds, "max_seconds") > 0:
            raise InputError("max_seconds", f"give a number above 0, not {max_seconds}")
        self.effort, self.budget = effort, TimeBudget(max_seconds)
        parts = (*self.equations, 1 / self.equations[0]) if self.network.neurons else ()
        if not all(np.abs(part).max() <= _LARGEST for part in parts):
            reason = f"give parameters within ±{_LARGEST:g}, and time constants of at least {1 / _LARGEST:g}"
            raise InputError("circuit", reason)
        self._bifurcations: dict[tuple[str, float, float], Bifurcation] = {}
        self._charts: dict[tuple[object, ...], tuple[OscillationChart, float]] = {}

    def has(self, part: str) -> bool:
        """Return whether a report has time for the "lesions", "sweeps", "robustness" or "dynamics"."""
        if part != "dynamics":
            return self.budget.attempt(f"the {part}", lambda: getattr(self, part)) is not None
        if not self.network.neurons:
            return False
        return bool(self.budget.attempt("the equilibria and cycles", lambda: (self.attractors, self.cycles)))

    # The continuous equations

    @cached_property
    def equations(self) -> Equations:
        """Those of `network`, under `inputs`."""
        self._check_has_equations()
        return Equations.of(self.network, self.inputs)

    @cached_property
    def recurrent_first(self) -> list[int]:
        """The neurons' indices: first those in the largest loop, and last those that are held."""
        loops = connected_components(self.equations.weights != 0, connection="strong")[1]
        sizes = np.bincount(loops)[loops] + (self.equations.weights.diagonal() != 0) / 2
        return sorted(range(len(loops)), key=lambda i: (self.network.is_silenced(i), -int(sizes[i] * 2)))

    @cached_property
    def default_parameters(self) -> list[str]:
        """What diagrams vary unless told: biases that are not tied to each other, and then an input."""
        network, first = self.network, dict[object, str]()
        for name in (network.names[i] for i in self.recurrent_first):
            bias = f"bias_{name}"
            if bias in network.places:
                first.setdefault(network.tied(bias)[0], bias)
        return [*first.values(), *(f"input_{network.names[i]}" for i in self.recurrent_first[:1])]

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
        values, places = self.body.network.parameters.values, self.body.network.places
        return {name: float(values[place]) for name, place in places.items()} | self.inputs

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

    def oscillation(
        self,
        x: str,
        y: str,
        x_values: ArrayLike | None = None,
        y_values: ArrayLike | None = None,
        points: int = CHART_POINTS,
    ) -> OscillationChart:
        """Return where the circuit oscillates as two `parameters` vary.

        One that is given no values has so many `points`, over the range that `bifurcation` would take.
        """
        if not (isinstance(points, Integral) and 2 <= points <= _MAX_CHART_POINTS):
            raise InputError("points", f"give a whole number from 2 to {_MAX_CHART_POINTS:,}, not {points!r}")
        x, y = self.checked_parameter(x), self.checked_parameter(y)
        places = self.network.places
        if x == y or (x in places and places.get(y, -1) in self.network.tied(x)):
            raise InputError("parameter", f"{x} and {y} move together; give two that do not")
        axes = []
        for name, given, field in ((x, x_values, "x_values"), (y, y_values, "y_values")):
            values = self.chart_values(name, points) if given is None else given
            axes.append(np.unique(self._checked_values(name, values, field)))
            if not 2 <= len(axes[-1]) <= _MAX_CHART_POINTS:
                raise InputError(field, f"give from 2 to {_MAX_CHART_POINTS:,} different numbers")
        return self._chart(x, y, axes[0], axes[1])[0]

    def affordable_points(self, x: str, y: str) -> int:
        """Return how many values of two parameters a quick chart can have, by the work of a coarse one."""

        def work(points: int, most: float) -> float:
            return self._chart(x, y, self.chart_values(x, points), self.chart_values(y, points), most)[1]

        allowed = self.effort * _CHART_WORK
        growth = math.sqrt(max(0, allowed / work(_FEWEST_CHART_POINTS, math.inf) - 1))
        points = min(CHART_POINTS, int(_FEWEST_CHART_POINTS * growth))
        # The coarse one may have missed a costly band.
        return points if growth > 1.3 and work(points, 2 * allowed) <= 2 * allowed else _FEWEST_CHART_POINTS

    def chart_values(self, name: str, points: int, *ends: float) -> FloatArray:
        """Return a chart's values of a parameter. The one nearest to the circuit's own is moved onto it."""
        low, high = ends or self._default_range(name)
        values, own = np.linspace(low, high, points), self.parameters[name]
        values[np.abs(values - own).argmin()] = np.clip(own, low, high)
        return values

    def _chart(
        self, x: str, y: str, xs: FloatArray, ys: FloatArray, most_work: float = math.inf
    ) -> tuple[OscillationChart, float]:
        key = x, y, tuple(xs), tuple(ys)
        chart, work = self._charts.get(key) or oscillation_chart(
            lambda changes: Equations.of(self.network, self.inputs | changes),
            {x: xs, y: ys},
            self.body.start[self._in_equations],
            self.effort,
            most_work,
        )
        if work <= most_work:
            self._charts[key] = chart, work
        return chart, work

    def input_output(self, neuron: int | str) -> InputOutput:
        """Return the steady-state input–output curve of a neuron, by its name or its number from 1."""
        i = self.checked_neuron(neuron)
        gain, bias, own = self.equations.gains[i], self.equations.biases[i], self.equations.weights[i, i]
        if not gain:
            return InputOutput(np.array([-1e4, 1e4]), np.full(2, 0.5), np.ones(2, bool), ())
        knee = float(inverse_sigmoid_slope(np.array(1 / (gain * own)))) if gain * own > 4 else 0.0
        x = np.unique([*np.sinh(np.linspace(-4, 4, 201)), -knee, knee, *(np.array([-1e4, 1e4]) * gain)])
        inputs = x / gain - bias - own * (expit(x) + self.network.least_outputs[i] / 2)
        folds = tuple(sorted(inputs[np.abs(x) == knee].tolist())) if knee else ()
        return InputOutput(inputs, expit(x), np.abs(x) >= knee, folds)

    # The Euler steps, in the body

    @cached_property
    def score(self) -> float:
        """The intact circuit's score: for the walker, its velocity."""
        return self.body.scores(self.body.network.parameters.values[None]).item()

    @cached_property
    def measures(self) -> dict[str, float]:
        """The task's measures, such as the gait's period."""
        return self.body.measures()

    @cached_property
    def orbit(self) -> Orbit | None:
        """The closed-loop motion that it settles into, unless the task cannot show it or it diverges."""
        recording, kept = self.body.record() if self.network.neurons else None, self._in_equations
        if recording is None or not (np.abs(recording.states) < _LARGEST**2).all():
            return None
        signals = dict(zip(self.body.network.names, recording.outputs.T, strict=True)) | recording.inputs
        own = recording._replace(
            states=recording.states[:, kept],
            outputs=scaled_outputs(self.network, recording.outputs[:, kept]),
            inputs={name: signals[name] for name in self.inputs if name in signals},
        )
        return settled_orbit(own, self.body.dt)

    @cached_property
    def lesions(self) -> list[Lesion]:
        """The score with each neuron, sensor and connection lesioned in turn, if evowalk steps them."""
        return lesions_of(self.body, self.is_chosen) if self.body.is_open else []

    def sweep(self, parameter: str, values: ArrayLike | None = None) -> Curve:
        """Return the score against one parameter and those tied to it; by default over its gene's range."""
        name = self.checked_parameter(parameter, in_body=True)
        given = self._swept_values(name) if values is None else self._checked_values(name, values, "values")
        return sweeps_of(self.body, {name: given})[name]

    @cached_property
    def sweeps(self) -> dict[str, Curve]:
        """The score against each gene, under the name of the first parameter that it sets."""
        names = swept_parameters(self.body.network, self.is_chosen)
        return sweeps_of(self.body, {name: self._swept_values(name) for name in names})

    @cached_property
    def robustness(self) -> dict[str, Curve]:
        """The score against noise in the "genes", in the "neurons" and in the "start", and against "dt"."""
        return robustness_of(self.body)

    def checked_parameter(self, name: str, *, in_body: bool = False) -> str:
        """Return the name of a parameter or an input, which the user may have written with spaces."""
        if in_body:
            return _known_name(name, self.body.network.places, "parameter")
        self._check_has_equations()
        return _known_name(name, self.network.places | self.inputs, "parameter")

    def checked_neuron(self, number: int | str) -> int:
        """Return the index of a neuron that the user has named, or numbered from 1."""
        if isinstance(number, str):
            return self.network.names.index(_known_name(number, self.network.names, "neuron"))
        if number not in range(1, self.network.neurons + 1):
            raise InputError(
                "neuron", f"neurons are numbered from 1 to {self.network.neurons}, not {number!r}"
            )
        return int(number) - 1

    @cached_property
    def _attractor_search(self) -> AttractorSearch:
        count = math.ceil(STARTS * self.effort)
        starts = starts_for(self.equations, self.body.start[self._in_equations], self.equilibria, count)
        return AttractorSearch(self.equations, starts, is_thorough=True)

    def _swept_values(self, name: str) -> FloatArray:
        whole = self.body.network
        evenly = np.linspace(*parameter_range(whole, name), 129 if whole.neurons <= 6 else 33)
        return np.union1d(evenly, whole.parameters.values[whole.places[name]])

    def _default_range(self, name: str) -> tuple[float, float]:
        if name in self.network.places:
            return parameter_range(self.network, name)
        if name not in (*self.network.sensors, "modulation"):
            half = max(16.0, np.abs(self.network.weights[:, self.network.names.index(name[6:])]).sum())
            return self.inputs[name] - half, self.inputs[name] + half
        sensed = (self.orbit.inputs if self.orbit else {}).get(name, np.empty(0))
        values = [self.inputs[name], *(each for each in sensed if abs(each) < _LARGEST / 2)]
        margin = 0.15 * float(np.ptp(values)) if np.ptp(values) > 1e-3 else 1.0
        return float(min(values) - margin), float(max(values) + margin)

    def _check_has_equations(self) -> None:
        if not self.network.neurons:
            reason = "these neurons are no CTRNN's, so they have no continuous equations"
            raise InputError("task", f"{reason}; ask for their lesions, sweeps or robustness")

    def _checked_values(self, name: str, values: ArrayLike, field: str) -> FloatArray:
        given = np.atleast_1d(as_floats(values, field))
        if given.ndim > 1 or not given.size or not (np.abs(given) <= _LARGEST).all():
            raise InputError(field, f"give a flat list of numbers within ±{_LARGEST:g}")
        self._check_values(name, given.min(), field)
        return given

    def _check_values(self, name: str, least: float, field: str) -> None:
        whole = self.body.network
        if (
            name in whole.places
            and whole.parameters.rows[whole.places[name]] == TIME_CONSTANTS
            and least <= 0
        ):
            raise InputError(field, f"give a time constant above zero, not {least:g}")


def _known_name(name: object, names: Collection[str], field: str) -> str:
    spelled = "_".join(str(name).replace("-", " ").split())
    for each in (spelled, spelled.lower()):
        if each in names:
            return each
    raise InputError(field, f"this circuit has no {name!r}; {suggest(spelled.lower(), list(names))}")


def _number(value: object, field: str) -> float:
    if not (isinstance(value, Real) and abs(float(value)) <= _LARGEST):
        raise InputError(field, f"give a number within ±{_LARGEST:g}, not {value!r}")
    return float(value)
