"""The kernels that run any model: a batch in vector lanes, one episode on record, and environments."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ...core.arrays import FloatArray
from ...core.compilation import interruptible, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.simd import LANES, aligned, any_lane, where
from .. import neurons
from ..walker import body
from . import compiled_model, compiled_state, controllers, functions, rng, translation
from .compiled_state import INLINE, StateType, as_argument, group_at, lane_at, put, state_at
from .controllers import clip_action

# What `advance` is to do with each environment.
LEAVE, STEP, RESET = range(3)

_kernel = kernel(
    *(simd, vector_math, body, neurons, rng, compiled_model, compiled_state, controllers, functions),
    *(translation, interruptible),
    variant=LANES,
)


def outcome(result: Any) -> tuple[Any, Any]:
    """Return the reward, and whether the episode has ended, from what `step` returned."""
    return result if isinstance(result, tuple) else (result, False)


@overload(outcome, **INLINE)
def _outcome(result: Any) -> Any:
    return (lambda result: result) if isinstance(result, types.BaseTuple) else lambda result: (result, False)


@inlined
def observe(model: Any, s: Any) -> None:
    seen = model.observe(s)
    if len(s._has_sensors):  # Otherwise the compiler can drop the work.
        put(s._observation, seen)


@inlined
def act(model: Any, s: Any) -> None:
    model._act(s)


@inlined
def step(model: Any, s: Any) -> None:
    reward, is_done = outcome(model.step(s, as_argument(s._step_action)))
    s._total += reward
    s._done = where(is_done, 1.0, 0.0)


@inlined
def own_control(model: Any, s: Any) -> None:
    """Stands for a network's `_act` in a model that has the method `control`."""
    put(s._action, model.control(s, as_argument(s._observation)))
    clip_action(model, s)


@inlined
def nothing(model: Any, s: Any) -> None:
    """Stands for a method that a controller has no use for."""


def vector_fault(stage: Any, model: Any) -> Exception | None:
    """Return why a stage cannot be compiled for vectors, if it cannot."""
    try:
        stage.compile((model, StateType(model.places, simd.VECTOR, 1)))
    except Exception as error:
        return error
    return None


def _across(stage: Any, model: Any, pool: FloatArray, at: int, lanes: int) -> None:
    """Run a stage on a group: all at once if its code allows, and else on each of the first `lanes`."""


@overload(_across, **INLINE)
def _choose_across(stage: Any, model: Any, pool: Any, at: Any, lanes: Any) -> Any:
    run = stage.dispatcher

    def together(stage: Any, model: Any, pool: FloatArray, at: int, lanes: int) -> None:
        run(model, group_at(model, pool, at))

    def lane_by_lane(stage: Any, model: Any, pool: FloatArray, at: int, lanes: int) -> None:
        for lane in range(min(lanes, LANES)):
            run(model, lane_at(model, pool, at + lane))

    return lane_by_lane if vector_fault(run, model) else together


@inlined
def _begin(model: Any, s: Any, parameters: FloatArray, starts: FloatArray, episode: int) -> None:
    """Clear a state, and give it its start and its genome's parameters."""
    genome = episode // (len(starts) // len(parameters))
    for row in range(len(s._all)):
        s._all[row] = starts[episode, row] if row < starts.shape[1] else 0.0
    for row in range(len(s._parameters)):
        s._parameters[row] = parameters[genome, row]
    s._episode = episode + 1
    model.reset(s)
    model._prepare(s)


@inlined
def _keep(s: Any, table: FloatArray, place: int) -> None:
    for row in range(len(s._saved)):
        table[place, row] = s._saved[row]


@_kernel
def play(
    model: Any, parameters: FloatArray, starts: FloatArray, ends: FloatArray, memory: FloatArray, limit: float
) -> None:
    """Play an episode from each start, and keep its last state. `memory` holds zeros for some groups.

    A lane whose episode ends takes the next one at once. When none is left, the last busy lane moves into
    its place, so that vectors stay full.
    """
    pool = aligned(memory)
    size = len(group_at(model, pool, 0)._all) * LANES
    busy, begun, elapsed = min(len(pool) // size * LANES, len(starts)), 0, 0.0
    while busy:
        oldest = 0.0
        for lane in range(busy - 1, -1, -1):
            s = lane_at(model, pool, lane // LANES * size + lane % LANES)
            s._age += elapsed
            if s._episode and not s._done and s._age < limit:
                oldest = max(oldest, s._age)
                continue
            if s._episode:
                s._fitness = model.fitness(s, s._total)
                _keep(s, ends, int(s._episode) - 1)
            if begun < len(starts):
                _begin(model, s, parameters, starts, begun)
                begun += 1
            else:
                busy -= 1
                last = lane_at(model, pool, busy // LANES * size + busy % LANES)
                for row in range(len(s._all)):
                    s._all[row] = last._all[row]
                last._episode = 0.0
        groups, elapsed, has_ended = -(-busy // LANES), 0.0, not busy
        while not has_ended:
            elapsed += 1.0
            has_ended = oldest + elapsed >= limit
            # Each stage waits for the one before, so the processor overlaps those of several groups.
            for group in range(groups):
                _across(observe, model, pool, group * size, busy - group * LANES)
                model._think(group_at(model, pool, group * size))
            for group in range(groups):
                _across(act, model, pool, group * size, busy - group * LANES)
            for group in range(groups):
                _across(step, model, pool, group * size, busy - group * LANES)
                each = group_at(model, pool, group * size)
                has_ended |= any_lane((each._done > 0.0) & (each._episode > 0.0))


@_kernel
def record(
    model: Any, parameters: FloatArray, start: FloatArray, trace: FloatArray, memory: FloatArray, limit: float
) -> int:
    """Play one episode, and return its length. Row k of `trace`, or its last, gets the state after step k."""
    s = state_at(model, memory, 0)
    _begin(model, s, parameters, start, 0)
    while True:
        is_done = s._done or s._age >= limit
        if is_done:
            s._fitness = model.fitness(s, s._total)
        model._show(s)
        _keep(s, trace, min(int(s._age), len(trace) - 1))
        if is_done:
            return int(s._age)
        observe(model, s)
        model._think(s)
        act(model, s)
        step(model, s)
        s._age += 1.0


@_kernel
def advance(model: Any, states: FloatArray, orders: np.ndarray) -> None:
    """Reset or step environments, which have a row each. `_total` becomes that step's reward."""
    for index in range(len(states)):
        s = state_at(model, states, index * states.shape[1])
        s._total = 0.0
        if orders[index] == RESET:
            model.reset(s)
        elif orders[index] == STEP:
            clip_action(model, s)
            step(model, s)
        if orders[index] != LEAVE:
            observe(model, s)


@_kernel
def decide(model: Any, memory: FloatArray, is_first: bool) -> None:
    """Step a network, from the observation in its state to the action there."""
    s = state_at(model, memory, 0)
    if is_first:
        model._prepare(s)
    model._think(s)
    act(model, s)
