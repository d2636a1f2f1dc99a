"""Plays episodes on an environment's compiled model, in this process."""

from functools import cached_property, lru_cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import EvowalkError, InputError
from ...core.jit import kernel
from ...core.simd import LANES
from ...core.workers import Workers
from ..classic.counterpart import DRAWS
from ..classic.seeding import first_draws
from ..models.controllers import Layers
from ..models.program import Program
from .episodes import Facts
from .policy import Network
from .recipe import Recipe
from .spec import GymSpec

# Rough costs, which only size the pieces of a batch.
_STEP_SECONDS, _WEIGHT_SECONDS = 5e-9, 1e-10

_program = lru_cache(maxsize=32)(Program)


class Compiled:
    """Gymnasium makes the environment once, to check its keywords and to tell its constants and spaces."""

    is_compiled = True

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._spec, self._workers, recipe = spec, workers, Recipe.of(spec)
        try:
            with recipe.make() as env:
                self._facts = Facts.of(recipe, env)
                self._limit = env.get_wrapper_attr("spec").max_episode_steps
                self._model = resolve_name(str(spec.model)).of(env.unwrapped)
        except EvowalkError as error:
            raise InputError("env_kwargs", str(error)) from None

    def read_facts(self) -> Facts:
        """Return the environment's spaces and threshold."""
        return self._facts

    def play(self, network: Network, genomes: FloatArray, seeds: IntArray) -> FloatArray:
        """Return each genome's return, steps and sums of observations, added over its episodes."""
        if not self._model.starts_alike:
            return self._sums(network, genomes, seeds, self._spec.episodes)
        keys = [genome.tobytes() for genome in genomes]
        distinct = list({key: row for row, key in enumerate(keys)}.values())
        sums = self._sums(network, genomes[distinct], seeds[distinct], 1)
        known = {keys[row]: each for row, each in zip(distinct, sums, strict=True)}
        return self._spec.episodes * np.array([known[key] for key in keys])

    def close(self) -> None:
        """Nothing is held."""

    @cached_property
    def _program(self) -> Any:
        policy, neurons = self._spec.policy, self._spec.neurons
        return _program(self._model, Layers(0 if policy == "linear" else neurons, policy == "ctrnn", True))

    def _sums(self, network: Network, genomes: FloatArray, seeds: IntArray, episodes: int) -> FloatArray:
        program, size = self._program, network.inputs.size
        total, age, moments = (program.places[name].start for name in ("_total", "_age", "_sums"))
        sums = np.zeros((len(genomes), 2 + 2 * size))

        def work(first: int, stop: int) -> None:
            own = genomes[first:stop]
            centres, scales, factors = _scaling(network, own[:, network.layer_genes :].tobytes(), len(own))
            parameters = np.concatenate([network.layers(own), centres, factors], axis=1)
            starts = self._model.starts(first_draws(seeds[first:stop], episodes, DRAWS).reshape(-1, DRAWS))
            ends = program.ends(parameters, starts, self._limit)
            _add_up(ends, total, age, moments, centres, scales, sums[first:stop])

        seconds = episodes * self._limit * (_STEP_SECONDS + _WEIGHT_SECONDS * network.layer_genes)
        self._workers.run(work, len(genomes), seconds, max(1, LANES // episodes))
        return sums[:, : 2 + network.inputs.genes]


@lru_cache(maxsize=4)
def _scaling(network: Network, statistics: bytes, count: int) -> tuple[FloatArray, ...]:
    """Return centres, scales and their inverses. A search keeps its statistics for many generations."""
    genes = np.frombuffer(statistics).reshape(count, network.inputs.genes)
    centres, scales = network.inputs.centres_and_scales(genes)
    return centres, scales, 1 / scales


@kernel(nogil=False)
def _add_up(
    ends: FloatArray,
    total: int,
    age: int,
    moments: int,
    centres: FloatArray,
    scales: FloatArray,
    sums: FloatArray,
) -> None:
    """Add each episode's last state to its genome's sums. That holds sums of inputs, not of observations."""
    size = centres.shape[1]
    for episode, end in enumerate(ends):
        row = episode // (len(ends) // len(sums))
        sums[row, 0] += end[total]
        sums[row, 1] += end[age]
        for place in range(size):
            centre, scale = centres[row, place], scales[row, place]
            shifted = end[moments + place] * scale
            seen = end[age] * centre + shifted
            sums[row, 2 + place] += seen
            sums[row, 2 + size + place] += centre * (seen + shifted) + end[moments + size + place] * scale**2
