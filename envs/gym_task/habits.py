"""Finds out, by a few short episodes, which short cuts leave an environment's returns as they are."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import zip_longest
from time import perf_counter
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
import numpy as np

from ...core.global_generators import seed_global_generators
from .recipe import Recipe

# Unlike in size and in their lowest bits, since an environment may use its seed as a number.
_SEEDS = (2, 3_141_592_653, 1_000_003)
_STEPS = 30
# Beside so slow a step the policy costs nothing, so lockstep is not worth its trial.
_SLOW_STEP_SECONDS = 0.005
_SET_BY_RESET = ("env", "_np_random", "_np_random_seed")


class Habits(NamedTuple):
    """What an environment allows.

    Attributes:
        shares_nothing: Copies that are stepped in turn do as each would alone.
        is_reusable: A used copy, once reset, is as good as a new one.
        ignores_seed: Episodes differ only if they draw from its `np_random` or from a global generator.
    """

    shares_nothing: bool
    is_reusable: bool
    ignores_seed: bool


def habits_of(recipe: Recipe, beat: Callable[[], None]) -> Habits:
    """Try an environment."""
    alone, states = [], []
    for seed in _SEEDS:
        seed_global_generators(seed)
        with recipe.make() as env:
            started, trace = perf_counter(), _trace(env, seed, beat)
            first = next(trace)
            states.append(_state(env))
            alone.append([first, *trace])
            is_slow = perf_counter() - started > _SLOW_STEP_SECONDS * len(alone[-1])
            # State that outlasts a reset may show only rarely, so strangers' classes are always made anew.
            is_gymnasiums = type(env.unwrapped).__module__.startswith("gymnasium.")
            if seed == _SEEDS[-1]:
                seed_global_generators(_SEEDS[0])
                forgets = list(_trace(env, _SEEDS[0], beat)) == alone[0]
    is_alike = None not in states and len(set(states)) == 1 and all(trace == alone[0] for trace in alone)
    shares_nothing = not is_slow and _in_turn(recipe, beat) == alone
    return Habits(shares_nothing, forgets and is_gymnasiums, forgets and is_alike)


def has_drawn(env: gym.Env[Any, Any], seed: int) -> bool:
    """Return whether chance has had a part in the episode that began with `reset(seed=seed)`."""
    inner: Any = env.unwrapped
    # Gymnasium's grid worlds draw even where only one outcome is possible.
    if type(inner).__module__.startswith("gymnasium.envs.toy_text") and inner is _within_limits(env):
        with suppress(AttributeError):
            chances = {
                outcome[0] for moves in inner.P.values() for each in moves.values() for outcome in each
            }
            if chances <= {0, 1} and inner.initial_state_distrib.max() == 1:
                return False
    generator = inner._np_random
    unused = np.random.default_rng(seed).bit_generator.state
    return generator is not None and (
        not isinstance(generator, np.random.Generator) or generator.bit_generator.state != unused
    )


def _within_limits(env: Any) -> Any:
    while type(env) in (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing):
        env = env.env
    return env


def _trace(env: gym.Env[Any, Any], seed: int, beat: Callable[[], None]) -> Iterator[Any]:
    """Yield what is seen in the first steps of an episode, whose actions are the same for every seed."""
    space, rng = env.action_space, np.random.default_rng(0)
    beat()
    observation, _ = env.reset(seed=seed)
    outcome: list[Any] = []
    for _ in range(_STEPS):
        beat()
        yield np.asarray(gym.spaces.flatten(env.observation_space, observation)).tobytes(), outcome
        if any(outcome[1:]):
            return
        if isinstance(space, gym.spaces.Box):
            action: Any = np.array(rng.uniform(-1, 1, space.shape).clip(space.low, space.high), space.dtype)
        else:
            action = int(space.start + rng.integers(space.n))  # type: ignore[attr-defined]
        observation, *outcome, _ = env.step(action)
        outcome[0] = float(outcome[0])


def _in_turn(recipe: Recipe, beat: Callable[[], None]) -> list[list[Any]] | None:
    # Some simulators refuse a second copy. Any other fault shows when one copy is played.
    with suppress(Exception), ExitStack() as copies:
        traces = []
        for seed in _SEEDS:
            beat()
            traces.append(_trace(copies.enter_context(recipe.make()), seed, beat))
        return [list(filter(None, trace)) for trace in zip(*zip_longest(*traces), strict=True)]
    return None


def _state(env: Any) -> bytes | None:
    """Return all that an environment and its wrappers hold but their generator, if it can be read."""
    layers = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    with suppress(Exception):
        held = [
            {name: item for name, item in vars(each).items() if name not in _SET_BY_RESET} for each in layers
        ]
        return bytes(cloudpickle.dumps(held))
    return None
