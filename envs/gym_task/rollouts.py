"""Rollouts in a worker process. During a search, only these functions touch an environment's own code.

Each takes `heartbeat`, which it calls to show that it has not hung, and the process's `EnvHost`.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.arrays import CURVE_SHARES, FloatArray, IntArray
from ...core.errors import EvowalkError, TaskError, described
from ...core.global_generators import seed_global_generators
from .env_factory import EnvFactory
from .policy import PolicyBatch, PolicyLayout

Heartbeat = Callable[[], None]

# Observations are summed in blocks of this many steps.
_BLOCK_STEPS = 64
_MAX_BLOCK_NUMBERS = 2**14
# The first columns of a rollout's totals. The sums of the observations follow, then those of their squares.
RETURN, STEPS = range(2)
# The last columns are the `RETURN_CURVE`.
CURVE_COLUMNS = 1 + len(CURVE_SHARES)


class EnvInfo(NamedTuple):
    """What a task must know of its environment: its spaces, and what its `EnvFactory` tells."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    reward_threshold: float | None
    is_nondeterministic: bool
    changes_from_registration: list[str]
    is_reusable: bool
    is_vectorizable: bool
    time_limit: int

    @classmethod
    def of(cls, factory: EnvFactory, env: gym.Env[Any, Any]) -> "EnvInfo":
        """Read it from a factory, and from an environment that the factory made."""
        return cls(
            env.observation_space,
            env.action_space,
            factory.registration.reward_threshold,
            factory.registration.nondeterministic,
            factory.changes_from_registration(),
            factory.is_reusable,
            factory.is_vectorizable,
            factory.time_limit,
        )


@dataclass
class EnvHost:
    """What each worker process holds: a factory, and the copies that it keeps for reuse."""

    factory: EnvFactory
    copies: list[gym.Env[Any, Any]] = field(default_factory=list)

    def __call__(self, heartbeat: Heartbeat, job: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of the functions below."""
        try:
            return job(heartbeat, self, *arguments)
        except EvowalkError:
            raise
        except (Exception, SystemExit) as error:
            raise TaskError(described(error)) from None


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """Return the seeds that the episodes of one evaluation are reset with."""
    return np.random.SeedSequence(seed).generate_state(episodes).tolist()


def read_info(heartbeat: Heartbeat, host: EnvHost) -> EnvInfo:
    """Make the environment once, and describe it."""
    factory = host.factory
    seed_global_generators(0)
    with closing(factory.make()) as env:
        return EnvInfo.of(factory, env)


def roll_out(
    heartbeat: Heartbeat,
    host: EnvHost,
    layout: PolicyLayout,
    genomes: FloatArray,
    seeds: IntArray,
    copies: int,
    horizon: float = 1.0,
) -> FloatArray:
    """Return a row of totals for each genome, added over its episodes.

    Args:
        seeds: Shape `(genomes, episodes)`: what each episode is reset with.
        copies: How many copies of the environment may be stepped in turn.
        horizon: The share of their limit at which episodes are stopped.
    """
    factory, kept = host.factory, host.copies
    is_reused = factory.is_reusable or factory.reuse_env

    def one_episode_each(genomes: FloatArray, seeds: IntArray) -> FloatArray:
        envs = kept if is_reused else []
        with ExitStack() as made:
            # A constructor may draw from the global generators too.
            seed_global_generators(int(seeds[0]))
            while len(envs) < len(genomes):
                heartbeat()
                envs.append(factory.make() if is_reused else made.enter_context(factory.make()))
            if is_reused:  # It must not matter whether a copy was made just now.
                seed_global_generators(int(seeds[0]))
            return _play(envs, layout, genomes, seeds, heartbeat, factory.time_limit, horizon)

    groups = [slice(first, first + copies) for first in range(0, len(genomes), copies)]
    return np.vstack(
        [sum(one_episode_each(genomes[rows], column) for column in seeds[rows].T) for rows in groups]
    )


def roll_out_twice(
    heartbeat: Heartbeat, host: EnvHost, layout: PolicyLayout, genome: FloatArray, seed: int
) -> list[FloatArray]:
    """Play the same episode twice on one copy, and return the totals of each."""
    totals = []
    with replace(host.factory, reuse_env=True).make() as env:
        for _ in range(2):
            seed_global_generators(seed)
            totals.append(
                _play([env], layout, genome[None], np.array([seed]), heartbeat, host.factory.time_limit)
            )
    return totals


def _play(
    envs: list[Any],
    layout: PolicyLayout,
    genomes: FloatArray,
    seeds: IntArray,
    heartbeat: Heartbeat,
    time_limit: int,
    horizon: float = 1.0,
) -> FloatArray:
    count, size = len(genomes), layout.inputs.size
    policies, totals = PolicyBatch(layout, genomes), np.zeros((count, STEPS + 1 + layout.inputs.genes))
    curve, marks = [], [1, *np.ceil(CURVE_SHARES * time_limit).tolist()]
    last_step = math.ceil(horizon * time_limit) if horizon < 1 else None
    block = np.zeros((count, min(_BLOCK_STEPS, 1 + _MAX_BLOCK_NUMBERS // size), size))
    observed, acted = layout.observation_space, layout.action_space
    is_flat = isinstance(observed, gym.spaces.Box) and len(observed.shape) == 1
    is_discrete, is_scalar = isinstance(acted, gym.spaces.Discrete), not acted.shape
    steps, returns, observations = [env.step for env in envs], [0.0] * count, np.zeros((count, size))
    for row, seed in enumerate(seeds.tolist()):
        heartbeat()
        observations[row] = layout.flatten(envs[row].reset(seed=seed)[0])

    playing, time = list(range(count)), 0
    while playing:
        block[:, time % block.shape[1]] = observations
        time += 1
        actions = policies.act(observations)
        if is_scalar:
            actions = actions.tolist() if is_discrete else [np.array(action) for action in actions]
        for row in playing:
            heartbeat()
            observation, reward, terminated, truncated, _ = steps[row](actions[row])
            returns[row] += float(reward)
            if terminated or truncated or time == last_step:
                totals[row, RETURN], totals[row, STEPS], observations[row] = returns[row], time, 0
                playing = [other for other in playing if other != row]
            else:
                observations[row] = observation if is_flat else layout.flatten(observation)
        while marks and (time >= marks[0] or not playing):
            curve.append(returns.copy())
            del marks[0]
        if layout.inputs.genes and not (playing and time % block.shape[1]):
            totals[:, STEPS + 1 :] += np.hstack([block.sum(axis=1), (block * block).sum(axis=1)])
            block[:] = 0
    heartbeat()
    return np.column_stack([totals, *curve])
