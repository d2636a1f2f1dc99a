"""Runs episodes of any environment in worker processes, and checks that they can be repeated."""

from contextlib import closing
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError, TaskError
from ...core.execution.executor import Executor, on_processes
from ...core.execution.payload import CodeError, Payload, Pickled
from ...core.execution.processes import HangError
from ...core.execution.workers import Workers
from ...core.notices import warn_once
from .env_factory import EnvFactory
from .policy import PolicyLayout
from .rollouts import RETURN, EnvHost, EnvInfo, episode_seeds, read_info, roll_out, roll_out_twice
from .spec import GymSpec

# Enough to share the cost of a step of the policy, and few enough to hold in memory.
MAX_COPIES = 32
# Enough episodes that two runs of a noisy environment will not agree by chance.
_DIAGNOSIS_EPISODES = 8
_MAX_CACHED_INFOS = 256

# The latest reading for each pickled factory.
_infos: dict[Pickled, EnvInfo] = {}


class SubprocessRunner:
    """Shares the episodes of a batch among worker processes, which start when they are first needed."""

    is_compiled = False

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._spec, self._workers = spec, workers
        self._payload = Payload(EnvHost(EnvFactory.of(spec)))
        try:
            self._pickled = self._payload.pickled
        except CodeError as error:
            reason = f"it cannot be sent to a worker process ({error}); define it in a module of its own"
            raise InputError("env_id", reason) from None
        self._executor = on_processes(workers.threads, spec.timeout_seconds)
        self._batches, self._is_unseeded = 0, False

    def read_info(self) -> EnvInfo:
        """Describe the environment. This must be called before `run`."""
        if len(_infos) > _MAX_CACHED_INFOS:
            _infos.clear()
        self._info: EnvInfo = self._map([(read_info,)])[0]
        _infos[self._pickled] = self._info
        return self._info

    def latest_info(self) -> EnvInfo:
        """Return what was last read of this environment, which saves starting a process."""
        return _infos.get(self._pickled) or self.read_info()

    def run(
        self, layout: PolicyLayout, genomes: FloatArray, seeds: IntArray, horizon: float = 1.0
    ) -> FloatArray:
        """Return each genome's return, steps, sums of observations and return curve, over its episodes."""
        by_seed = {seed: episode_seeds(seed, self._spec.episodes) for seed in set(seeds.tolist())}
        seeds = np.array([by_seed[seed] for seed in seeds.tolist()])
        # One at a time, episodes go in smaller calls, which keep every process busy though lengths differ.
        call_count = self._workers.threads * (1 if self._copies > 1 else 4)
        size = min(-(-len(genomes) // call_count), MAX_COPIES)
        calls = [
            (roll_out, layout, genomes[at : at + size], seeds[at : at + size], self._copies, horizon)
            for at in range(0, len(genomes), size)
        ]
        totals = np.vstack(self._map(calls))
        if horizon < 1:
            return totals
        self._batches += 1
        is_proven = self._info.is_reusable or (self._info.is_vectorizable and not self._spec.reuse_env)
        # Batches 1, 2, 4, 8 and so on, so that a long search pays next to nothing.
        if self._batches.bit_count() == 1 and not (is_proven or self._is_unseeded):
            rows = np.unique([0, totals[:, RETURN].argmax()])
            self._check_repeatable(layout, genomes[rows], seeds[rows], totals[rows])
        return totals

    def close(self) -> None:
        """End the worker processes."""
        self._executor.close()

    @property
    def _copies(self) -> int:
        return MAX_COPIES if self._info.is_vectorizable or self._spec.vectorize else 1

    def _map(self, calls: list[Any], executor: Executor | None = None) -> list[Any]:
        try:
            return (executor or self._executor).map(self._payload, calls, self._workers.pause)
        except (TaskError, CodeError) as error:
            self.close()
            remedy = "; if it is only slow, raise task.timeout_seconds" * isinstance(error, HangError)
            failure = "cannot run in a worker: " * isinstance(error, CodeError)
            raise TaskError(f"the environment {self._spec.env_id} {failure}{error}{remedy}") from None

    def _check_repeatable(
        self, layout: PolicyLayout, genomes: FloatArray, seeds: IntArray, totals: FloatArray
    ) -> None:
        """Play some episodes again. A new copy does not clear state that is kept in a class or a module."""
        if not _agree(self._map([(roll_out, layout, genomes, seeds, 1)])[0], totals):
            self._explain_difference(layout, genomes, seeds)
        elif self._batches == 1 and not (self._info.is_vectorizable or self._spec.reuse_env):
            call = (roll_out_twice, layout, genomes[-1], int(seeds[-1, 0]))
            if not _agree(*self._map([call])[0]):
                warn_once(_KEEPS_STATE % self._spec.env_id, self._pickled)

    def _explain_difference(self, layout: PolicyLayout, genomes: FloatArray, seeds: IntArray) -> None:
        """Refuse an environment that depends on other episodes, or tell the user of unseeded noise.

        Two new processes each play the same episodes in two rounds. Noise makes the processes disagree.
        With hidden state they agree, but the rounds do not.
        """
        rows = np.arange(_DIAGNOSIS_EPISODES) % len(genomes)
        rounds = [(roll_out, layout, genomes[rows], seeds[rows, :1], each) for each in (self._copies, 1)]
        runs = []
        self._executor.close()  # Some simulators allow only a few copies at once.
        for _ in range(2):
            with closing(on_processes(1, self._spec.timeout_seconds)) as executor:
                runs.append(np.array(self._map(rounds, executor)))
        if _agree(*runs) and not _agree(*runs[0]) and not self._info.is_nondeterministic:
            promises = [f"task.{name}" for name in ("reuse_env", "vectorize") if getattr(self._spec, name)]
            remedy = f"leave out {' and '.join(promises)}" if promises else _SHARED_STATE_REMEDY
            raise TaskError(f"an episode of {self._spec.env_id} depends on the others that are run; {remedy}")
        self._is_unseeded = True
        warn_once(_UNSEEDED % self._spec.env_id, self._pickled)


def _agree(first: FloatArray, second: FloatArray) -> bool:
    return bool(np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True))


_KEEPS_STATE = (
    "%s, or a wrapper of it, keeps state across reset(). Every episode is played on a new copy, in "
    "task.make_env() too, so that state starts afresh each time. What should vary must follow reset's seed."
)
_UNSEEDED = (
    "%s gave two different episodes for one seed, so these results cannot be repeated. "
    "To mend that, draw its random numbers from self.np_random, in reset() and step()."
)
_SHARED_STATE_REMEDY = (
    "keep its state, and its wrappers', on the instance and not in a class or a module, and draw from "
    "self.np_random; or register it with nondeterministic=True to accept results that cannot be repeated"
)
