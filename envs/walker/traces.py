"""Walks many variants of the task side by side, for `evowalk.record`."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.execution.workers import Workers
from ...core.variants import Variants
from ..traces import Episodes, Selection, joined, traces_of
from .circuit import Circuit
from .replay import WalkerReplay
from .simulation import NEURON_FIELDS, Simulation, fitness_from, seconds_per_walk, stacked, warn_of_long_step
from .spec import WalkerSpec

# At 0, each of these switches off a part of the walk for a whole batch.
_SWITCHES = ("noise", "modulation_amplitude", "start_state_spread")


def record_episodes(
    task: WalkerSpec, source: Any, variants: Variants, seeds: IntArray, wanted: Selection, workers: Workers
) -> Episodes:
    """Return the scores and the traces of a genome or a circuit in each variant. See `envs/traces.py`."""
    is_circuit, parts = isinstance(source, Circuit), list[tuple[IntArray, Episodes]]()
    source = source if is_circuit else task.problem(workers).checked([source], "source")[0]
    alike = [variants.column(name) == 0 for name in _SWITCHES]
    # A batch has one modulating wave, which advances by dt.
    alike.append(variants.column("dt") * (variants.column("modulation_amplitude") != 0))
    for places in variants.groups({*task.batch_fields, *NEURON_FIELDS}, *alike):

        def walk(start: int, stop: int, places: IntArray = places) -> None:
            some = places[start:stop]
            parts.append((some, _measured(source, variants.at(some), seeds[some])))

        workers.run(walk, len(places), 4 * seconds_per_walk(variants[places[0]]), LANES)
    episodes = joined(parts, len(variants))
    if wanted.names == ():
        if is_circuit:
            warn_of_long_step(source, variants[int(variants.column("dt").argmax())])
        return episodes
    replays = (
        WalkerReplay(source, variants[place], seed) if is_circuit else variants[place].replay(source, seed)
        for place, seed in enumerate(seeds.tolist())
    )
    return episodes._replace(traces=traces_of(replays, wanted))


def _measured(source: Circuit | FloatArray, variants: Variants, seeds: IntArray) -> Episodes:
    task, count = variants[0], len(variants)
    if isinstance(source, Circuit):
        parameters, gains = np.tile(source.parameters(), (count, 1)), source.gains
    else:
        parameters, gains = stacked(variants).parameters(np.tile(source, (count, 1))), np.ones(task.neurons)
    walkers = Simulation(task, parameters, seeds, gains=gains, counting=True, variants=variants)
    measures = walkers.measures()
    return Episodes(measures | {"fitness": fitness_from(walkers.numbers, measures)}, {}, task.is_random)
