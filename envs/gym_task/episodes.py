"""The jobs that run in a worker process: all that ever touches an environment that is not compiled."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.global_generators import global_generators, seed_global_generators
from .habits import Habits, habits_of, has_drawn
from .policy import Network, Policies
from .recipe import Recipe

# Observations are summed in blocks of this many steps.
_BLOCK_STEPS = 64
_MAX_BLOCK_NUMBERS = 2**14
# The columns of what `play` returns. The sums of the observations follow, then those of their squares.
DREW, RETURN, STEPS = range(3)


class Facts(NamedTuple):
    """What a task must know of its environment."""

    observations: gym.Space[Any]
    actions: gym.Space[Any]
    reward_threshold: float | None

    @classmethod
    def of(cls, recipe: Recipe, env: gym.Env[Any, Any]) -> "Facts":
        """Read them from a recipe's environment. Its threshold is void if returns are on another scale."""
        wrappers = [str(wrapper) for wrapper, _ in recipe.wrappers]
        is_rescaled = recipe.limit or any("reward" in name.lower() for name in (*wrappers, *recipe.kwargs))
        threshold = None if is_rescaled else getattr(env.unwrapped.spec, "reward_threshold", None)
        return cls(env.observation_space, env.action_space, threshold)


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """Return the seeds that the episodes of one evaluation are reset with."""
    return np.random.SeedSequence(seed).generate_state(episodes).tolist()


def read_facts(beat: Callable[[], None], packed: bytes) -> Facts:
    """Return the facts of a packed recipe."""
    recipe, _ = _opened(packed)
    with closing(recipe.make()) as env:
        return Facts.of(recipe, env)


def read_habits(beat: Callable[[], None], packed: bytes) -> Habits:
    """Return the habits of a packed recipe."""
    return habits_of(_opened(packed)[0], beat)


def play(
    beat: Callable[[], None],
    packed: bytes,
    network: Network,
    habits: Habits,
    episodes: int,
    genomes: FloatArray,
    seeds: IntArray,
) -> FloatArray:
    """Return a row of sums over the episodes that each genome's seed stands for."""
    recipe, spares = _opened(packed)
    distinct = {seed: episode_seeds(seed, episodes) for seed in set(seeds.tolist())}
    starts = [distinct[seed] for seed in seeds.tolist()]

    def in_lockstep(rows: slice) -> tuple[FloatArray, bool]:
        seed_global_generators(starts[rows][0][0])
        before = global_generators()
        with ExitStack() as made:
            envs = spares if habits.is_reusable else []
            while len(envs) < len(starts[rows]):
                beat()
                envs.append(recipe.make() if habits.is_reusable else made.enter_context(recipe.make()))
            sums = _play_together(envs, network, genomes[rows], starts[rows], beat)
            if habits.ignores_seed:
                sums[:, DREW] = [
                    has_drawn(env, own[-1]) for env, own in zip(envs, starts[rows], strict=False)
                ]
        drew_globally = global_generators() != before
        sums[:, DREW] += drew_globally
        return sums, drew_globally

    if habits.shares_nothing:
        sums, drew_globally = in_lockstep(slice(None))
        # Draws from a global generator may be rare, and would tie a return to the rest of its batch.
        if not drew_globally or len(genomes) == 1:
            return sums
    return np.vstack([in_lockstep(slice(row, row + 1))[0] for row in range(len(genomes))])


@cache
def _opened(packed: bytes) -> tuple[Recipe, list[gym.Env[Any, Any]]]:
    """Return a recipe, and the copies of it that this process keeps."""
    return Recipe.unpacked(packed), []


def _play_together(
    envs: list[Any], network: Network, genomes: FloatArray, starts: list[list[int]], beat: Callable[[], None]
) -> FloatArray:
    """Step a copy for each genome in lockstep. A copy plays its own episodes one after another."""
    count, size = len(genomes), network.inputs.size
    policies, sums = Policies(network, genomes), np.zeros((count, STEPS + 1 + network.inputs.genes))
    block = np.zeros((count, min(_BLOCK_STEPS, 1 + _MAX_BLOCK_NUMBERS // size), size))
    is_flat = isinstance(network.observations, gym.spaces.Box) and len(network.observations.shape) == 1
    is_discrete, is_scalar = isinstance(network.actions, gym.spaces.Discrete), not network.actions.shape
    waiting, steps, earned = [iter(own) for own in starts], [env.step for env in envs], [0.0] * count
    seen = np.zeros((count, size))

    def start_episode(row: int) -> bool:
        if (seed := next(waiting[row], None)) is None:
            seen[row] = 0
            return False
        beat()
        seen[row] = network.flat(envs[row].reset(seed=seed)[0])
        policies.reset(row)
        return True

    playing, time = [row for row in range(count) if start_episode(row)], 0
    while playing:
        block[:, time % block.shape[1]] = seen
        time += 1
        actions = policies.act(seen)
        if is_scalar:
            actions = actions.tolist() if is_discrete else [np.array(action) for action in actions]
        for row in playing:
            beat()
            observation, reward, terminated, truncated, _ = steps[row](actions[row])
            earned[row] += float(reward)
            if not (terminated or truncated):
                seen[row] = observation if is_flat else network.flat(observation)
                continue
            sums[row, RETURN] += earned[row]
            sums[row, STEPS], earned[row] = time, 0.0
            if not start_episode(row):
                playing = [other for other in playing if other != row]
        if network.inputs.genes and not (playing and time % block.shape[1]):
            sums[:, STEPS + 1 :] += np.hstack([block.sum(axis=1), (block * block).sum(axis=1)])
            block[:] = 0
    beat()
    return sums
