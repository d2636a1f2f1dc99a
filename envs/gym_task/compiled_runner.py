"""Runs episodes on an environment's compiled model, in this process."""

from functools import cached_property, lru_cache
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.jit import kernel
from ...core.errors import EvowalkError, InputError
from ...core.execution.workers import Workers
from ..classic.base import RESET_RANDOM_NUMBERS
from ..classic.seeding import first_uniforms
from ..models import short_names
from ..models.controller import Controller
from ..models.program import program_of
from .env_factory import EnvFactory
from .policy import PolicyLayout
from .rollouts import EnvInfo
from .spec import GymSpec

# Rough costs, which only size the pieces of a batch.
_STEP_SECONDS, _WEIGHT_SECONDS = 5e-9, 1e-10

_program = lru_cache(maxsize=32)(program_of)


class CompiledRunner:
    """Makes the real environment once, to check its keywords and read its constants and spaces."""

    is_compiled = True

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._spec, self._workers, factory = spec, workers, EnvFactory.of(spec)
        try:
            with factory.make() as env:
                self._info = EnvInfo.of(factory, env)
                self._limit = env.get_wrapper_attr("spec").max_episode_steps
                self._model = resolve_name(str(spec.compiled_model)).from_env(env.unwrapped)
        except EvowalkError as error:
            raise InputError("env_kwargs", str(error)) from None

    def read_info(self) -> EnvInfo:
        """Describe the environment."""
        return self._info

    def run(self, layout: PolicyLayout, genomes: FloatArray, seeds: IntArray) -> FloatArray:
        """Return each genome's return, steps and sums of observations, added over its episodes."""
        if not self._model.is_deterministic:
            return self._sums(layout, genomes, seeds, self._spec.episodes)
        keys = [genome.tobytes() for genome in genomes]
        distinct = list({key: row for row, key in enumerate(keys)}.values())
        sums = self._sums(layout, genomes[distinct], seeds[distinct], 1)
        known = {keys[row]: each for row, each in zip(distinct, sums, strict=True)}
        return self._spec.episodes * np.array([known[key] for key in keys])

    def close(self) -> None:
        """There is nothing to release."""

    @cached_property
    def _program(self) -> Any:
        spec, actions = self._spec, self._info.action_space
        hidden, outputs = spec.neurons * (spec.policy != "linear"), flatdim(actions)
        network = short_names.policy(
            flatdim(self._info.observation_space), hidden, outputs, 1.0, spec.policy == "ctrnn"
        )
        return _program(self._model, Controller(network, scaled=True))

    def _sums(self, layout: PolicyLayout, genomes: FloatArray, seeds: IntArray, episodes: int) -> FloatArray:
        program, size = self._program, layout.inputs.size
        total, age, moments = (program.places[name].start for name in ("_total", "_age", "_sums"))
        sums = np.zeros((len(genomes), 2 + 2 * size))

        def work(first: int, stop: int) -> None:
            own = genomes[first:stop]
            centres, scales, factors = _scaling(layout, own[:, layout.layer_genes :].tobytes(), len(own))
            values = layout.layers(own)
            parts = (values[:, layout.slices[name]] for name in program.wiring.genes)
            parameters = np.concatenate(
                [*(parts if self._spec.policy == "ctrnn" else [values]), centres, factors], axis=1
            )
            uniforms = first_uniforms(seeds[first:stop], episodes, RESET_RANDOM_NUMBERS)
            starts = self._model.initial_states(uniforms.reshape(-1, RESET_RANDOM_NUMBERS))
            ends = program.played(parameters, starts, self._limit)
            _add_up(ends, total, age, moments, centres, scales, sums[first:stop])

        seconds = episodes * self._limit * (_STEP_SECONDS + _WEIGHT_SECONDS * layout.layer_genes)
        self._workers.run(work, len(genomes), seconds, max(1, program.stage("step").lanes // episodes))
        return sums[:, : 2 + layout.inputs.genes]


@lru_cache(maxsize=4)
def _scaling(layout: PolicyLayout, statistics: bytes, count: int) -> tuple[FloatArray, ...]:
    """Return centres, scales and their inverses. A search keeps its statistics for many generations."""
    genes = np.frombuffer(statistics).reshape(count, layout.inputs.genes)
    centres, scales = layout.inputs.centres_and_scales(genes)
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
    """Add each episode's totals to its genome's, turning sums of scaled inputs into sums of observations."""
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
