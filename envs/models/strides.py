"""Counts a model's strides, and takes its episodes on until their gaits are known."""

from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError
from ...core.tracing.scalars import uncompiled
from .. import steady
from ..steady import COUNTERS, FIRST_STEP, FIRST_X, LAST_STEP, LAST_X, LIKE_LENGTH
from .network import OBSERVATION
from .state import Shape, State

MEASURES = ("average_velocity", "steady_velocity", "period", "stride_length", "start_lag")
# The share of the velocity by which a window's halves may differ, and that a slow start may cost.
_DRIFT = 0.002

_count_stride, _has_returned = uncompiled(steady.count_stride), uncompiled(steady.has_returned)


class Strides:
    """The part of an episode's stages that watches the gait.

    Nothing says which of a body's own numbers should recur, so the time of its last stride stands for them.

    Attributes:
        shapes: The rows that it needs in the state.
    """

    def __init__(self, model: Any, state: dict[str, Shape], wiring: Any) -> None:
        for field, name in vars(model.gait).items():
            if not (isinstance(name, str) and (state.get(name) == () or callable(getattr(model, name, 0)))):
                remedy = "name a single number in `state`, or a method that takes the state"
                raise InputError(f"gait.{field}", f"{remedy}, not {name!r}")
        self._model, self._state = model, state
        layers = [each for each in wiring.network.layers.values() if each.is_dynamic] if wiring else []
        self._layers = [f"{layer.name}_states" for layer in layers]
        is_sensing = wiring and any(link.source == OBSERVATION for link in wiring.network.links)
        self._states_apart = steady.SENSING_STATES_APART if is_sensing else steady.STATES_APART
        neurons = sum(wiring.neurons[layer.name].size for layer in layers)
        self.shapes: dict[str, Shape] = {
            **dict.fromkeys(["_first_distance", "_dt", "_can_settle"], ()),
            **dict.fromkeys(["_distance", "_has_ended", "_stride_start", "_leeway"], ()),
            "_anchor": (1 + neurons,),
            "_counts": (COUNTERS,),
            "_gait": (len(MEASURES),),
        }

    def begin(self, s: Any) -> None:
        """Note where the body starts, and the constants that may differ between trials."""
        model, disturbance = self._model, 0.0
        for name in sorted(model.network_tools & {"noise", "modulation_amplitude"}):
            disturbance += abs(getattr(model, name))
        s._first_distance, s._dt, s._can_settle = (
            self._read(s, model.gait.distance),
            model.dt,
            disturbance == 0,
        )

    def read(self, s: Any) -> tuple[Any, Any]:
        """Return whether it is striding, and the CTRNN's states."""
        states = np.concatenate([np.zeros(0), *[np.ravel(getattr(s, name)) for name in self._layers]])
        return self._read(s, self._model.gait.stride) > 0, states

    def count(self, s: Any, before: tuple[Any, Any]) -> None:
        """Count the stride that the last step has started, if any. `before` was read before that step."""
        (was_striding, last_states), (is_striding, states) = before, self.read(s)
        if is_striding and not was_striding:
            if s._stride_start > 0:
                steps = s._age - s._stride_start
                is_back = _has_returned(steps, 1.0, s._anchor[0], (LIKE_LENGTH - 1) / 2 * steps)
                for state, last, anchored in zip(states, last_states, s._anchor[1:], strict=True):
                    is_back &= _has_returned(state, state - last, anchored, s._leeway * self._states_apart)
                if _count_stride(s._counts, 0, True, is_back, s._age, s._distance)[0]:
                    s._anchor[0], s._anchor[1:] = steps, states
            s._stride_start = s._age

    def distance(self, s: Any) -> Any:
        """Return how far the body is from its start."""
        return self._read(s, self._model.gait.distance) - s._first_distance

    def _read(self, s: Any, name: str) -> Any:
        return getattr(s, name) if self._state.get(name) == () else getattr(self._model, name)(s)


@np.errstate(invalid="ignore", divide="ignore")
def gaits(program: Any, ends: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the `MEASURES` of the gait that follows each last state, as a row, and its steady score."""
    s, steps, at = State(program.places, ends), program.model.steps, program.places["_counts"].start
    found, can_settle, stride = (
        np.full(ends.shape, np.nan),
        s._can_settle > 0,
        steps / steady.STRIDES_AN_EPISODE,
    )
    found[can_settle] = steady.find_gaits(ends[can_settle], at, steps, stride, partial(_watch, program))
    measures = steady.gait_measures(found[:, at:].T, s._dt, can_settle)
    measures["average_velocity"] = np.maximum(s._distance, 0.0) / (steps * s._dt)
    scores = steady.steady_score(measures, steps * s._dt, _DRIFT * measures["steady_velocity"])
    # An analysis adds noise to a task, and then gets the average velocity, as of the walker.
    scores = np.where(can_settle, scores, measures["average_velocity"])
    return np.column_stack([measures[name] for name in MEASURES]), scores


def _watch(program: Any, rows: FloatArray, window: int, leeway: float) -> BoolArray:
    """Return which bodies live through the window, and go as fast in its second half as in its first."""
    s = State(program.places, rows)
    s._leeway, counts = leeway, []
    for steps in (window // 2, window - window // 2):
        s._limit, is_alive = s._age + steps, s._has_ended == 0
        program.run("watched_step", alive := rows[is_alive])
        rows[is_alive] = alive
        counts.append(s._counts.T.copy())
    middle, end = counts
    times = np.diff([middle[FIRST_STEP], middle[LAST_STEP], end[LAST_STEP]], axis=0)
    first, second = np.diff([middle[FIRST_X], middle[LAST_X], end[LAST_X]], axis=0) / times
    # Each end of a half may be a step out.
    tolerance = _DRIFT * leeway + (2 / times).sum(axis=0)
    return (s._has_ended == 0) & (abs(second - first) <= tolerance * abs(second))
