"""Plays episodes on copies of any environment, in worker processes."""

from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.process import ProcessPool
from ...core.workers import Workers
from .episodes import DREW, Facts, play, read_facts, read_habits
from .habits import Habits
from .policy import Network
from .recipe import Recipe
from .spec import GymSpec

# Enough to share the cost of a step of the policy, and few enough to hold in memory.
MAX_COPIES = 32
# What is kept of earlier answers, by their number.
_MAX_KNOWN = 256

# Reading them takes a process, so they are kept, by packed recipe.
_known: dict[tuple[Any, bytes], Any] = {}


class Copies:
    """Shares a batch among processes, and plays only once an episode that no seed can change."""

    is_compiled = False

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._threads, self._episodes = workers.threads, spec.episodes
        self._packed = Recipe.of(spec).packed()
        self._pool = ProcessPool(f"the environment {spec.env_id}", workers, spec.timeout_seconds)
        self._certain: dict[bytes, FloatArray] = {}

    def read_facts(self) -> Facts:
        """Return the environment's spaces and threshold."""
        return self._read(read_facts)

    def play(self, network: Network, genomes: FloatArray, seeds: IntArray) -> FloatArray:
        """Return each genome's return, steps and sums of observations, added over its episodes."""
        if not self._habits.ignores_seed:
            return self._spread(network, self._episodes, genomes, seeds)[:, DREW + 1 :]
        keys = [genome.tobytes() for genome in genomes]
        new = {key: row for row, key in enumerate(keys) if key not in self._certain}
        rows = list(new.values())
        firsts = dict(zip(new, self._spread(network, 1, genomes[rows], seeds[rows]), strict=True))
        firsts = self._certain | firsts
        certain = [key for key in firsts if not firsts[key][DREW]]
        self._certain = {key: firsts[key] for key in certain[-_MAX_KNOWN:]}
        sums = np.array([sum([firsts[key]] * self._episodes) for key in keys])
        if (chancy := sums[:, DREW] > 0).any():
            sums[chancy] = self._spread(network, self._episodes, genomes[chancy], seeds[chancy])
        return sums[:, DREW + 1 :]

    def close(self) -> None:
        """End the worker processes."""
        self._pool.close()

    @cached_property
    def _habits(self) -> Habits:
        return self._read(read_habits)

    def _read(self, job: Any) -> Any:
        if (answer := _known.get((job, self._packed))) is None:
            if len(_known) > _MAX_KNOWN:
                _known.clear()
            answer = _known[job, self._packed] = self._pool.map(job, [(self._packed,)])[0]
        return answer

    def _spread(self, network: Network, episodes: int, genomes: FloatArray, seeds: IntArray) -> FloatArray:
        if not len(genomes):
            return np.empty(0)
        # Without lockstep, smaller calls keep every process busy though episodes differ in length.
        shares = self._threads * (1 if self._habits.shares_nothing else 4)
        size = min(-(-len(genomes) // shares), MAX_COPIES)
        calls = [
            (self._packed, network, self._habits, episodes, genomes[at : at + size], seeds[at : at + size])
            for at in range(0, len(genomes), size)
        ]
        return np.vstack(self._pool.map(play, calls))
