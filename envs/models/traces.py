"""Plays many variants of a model side by side, for `evowalk.record`."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.execution.workers import Workers
from ...core.variants import Variants
from ..traces import Episodes, Selection, Trace, blank, joined, shared_trace
from .problem import ModelProblem, batch_problems, episode_means, in_pieces
from .program import Program
from .state import State

# A step writes these, though they belong to the state before it.
_LAGGING = ("observation", "action")
# Stands for the state of a feed-forward neuron, which keeps none.
_NO_ROW = -1


def record_episodes(
    model: Any,
    genome: FloatArray,
    variants: Variants,
    seeds: IntArray,
    selection: Selection,
    workers: Workers,
) -> Episodes:
    """Return the scores and the traces of a genome in each variant. See `envs/traces.py`."""
    parts = []
    for places, problem in batch_problems(variants, workers):
        genomes, own = problem.checked([genome], "source"), seeds[places]
        scores = {name: each[0] for name, each in problem.means("scores", genomes, own[None]).items()}
        parameters, traces = problem.parameters(genomes), {}
        if selection.names != ():
            program, lengths = problem.program, scores["episode_steps"]
            if program.draws and program.model.episodes > 1:
                first = episode_means(
                    program, "measures", parameters, own[None], problem.constants, workers, 1
                )
                lengths = first["episode_steps"]
            traces = _traces(problem, parameters, own, int(lengths.max()), selection, workers)
        parts.append((places, Episodes(scores, traces, problem.noisy)))
    return joined(parts, len(variants))


def variables(program: Program) -> dict[str, Trace]:
    """Return what can be recorded of a program. The `values` of each are the rows where it lies."""
    numbers: Any = np.arange(program.rows)
    rows, wiring, step = State(program.places, numbers), program.wiring, program.stage("step")
    # Parameters belong here only if they may change during life.
    changing = step.written if step.cost else program.declared.names_read
    parameters = [*program.declared.genome, *(wiring.parameters if wiring else ())]
    names = [*program.declared.state, *(name for name in parameters if name in changing and name[0] != "_")]
    shared = shared_trace("observation", rows._observation) | shared_trace("action", rows._action)
    if wiring:
        states = np.full(wiring.network.size, _NO_ROW)
        for name, layer in wiring.network.layers.items():
            if layer.is_dynamic:
                states[wiring.neurons[name].ravel()] = getattr(rows, f"{name}_states").ravel()
        if (states != _NO_ROW).any():
            shared |= shared_trace("neuron_state", states, wiring.names)
        shared |= shared_trace("neuron_output", rows._neurons, wiring.names)
    shared |= shared_trace("total_reward", np.asarray(rows._total))
    own = {
        f"body_{name}" if name in shared else name: Trace(np.asarray(getattr(rows, name))) for name in names
    }
    return own | shared


def _traces(
    problem: ModelProblem,
    parameters: FloatArray,
    seeds: IntArray,
    steps: int,
    selection: Selection,
    workers: Workers,
) -> dict[str, Trace]:
    program, known = problem.program, variables(problem.program)
    names = selection.among(known)
    in_order = sorted(names, key=_LAGGING.__contains__)
    rows = np.concatenate([known[name].values.ravel() for name in in_order])
    lagging = sum(known[name].values.size for name in names if name in _LAGGING)
    timely, late = (each.tolist() for each in np.split(np.maximum(rows, 0), [len(rows) - lagging]))
    target = blank(len(seeds), steps // selection.every + 1, len(rows))
    constants = np.broadcast_to(problem.constants, (len(seeds), len(program.lane_fields)))

    def play(some: slice) -> None:
        starts = program.starts(seeds[some], 1, constants[some])
        program.record_into(target[some], parameters, starts, timely, late, selection.every)

    in_pieces(program, play, len(seeds), 1, workers)
    target[:, :, rows == _NO_ROW] = np.nan
    columns = np.split(target, np.cumsum([known[name].values.size for name in in_order])[:-1], axis=2)
    by_name = dict(zip(in_order, columns, strict=True))
    return {
        name: known[name]._replace(values=by_name[name].reshape(target.shape[:2] + known[name].values.shape))
        for name in names
    }
