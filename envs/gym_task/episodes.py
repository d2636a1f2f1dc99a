"""The jobs that run in a worker process: all that ever touches an environment."""

import random
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import TimeLimit

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from .policy import Network, Policy

# For an environment that registers no limit: a fixed policy may never end an episode.
FALLBACK_EPISODE_STEPS = 10_000


def pack_registration(env_id: str) -> bytes:
    """Return what a worker needs to make an environment, even one that the user's script defines."""
    if env_id not in gym.registry:
        if ":" in env_id:
            return bytes(cloudpickle.dumps(env_id))
        raise _unregistered(env_id)
    registration = gym.registry[env_id]
    if isinstance(registration.entry_point, str) and registration.entry_point.startswith("__main__:"):
        registration = replace(registration, entry_point=load_env_creator(registration.entry_point))  # type: ignore[arg-type]
    try:
        return bytes(cloudpickle.dumps(registration))
    except Exception as error:
        raise InputError(
            "env_id", f"it cannot be sent to a worker process ({error}); define it in a module of its own"
        ) from None


def read_spaces(beat: Callable[[], None], packed: bytes) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """Return an environment's observation and action spaces."""
    with closing(gym.make(_unpack(packed), disable_env_checker=True)) as env:
        return env.observation_space, env.action_space


def mean_returns(
    beat: Callable[[], None], packed: bytes, network: Network, genomes: FloatArray, seeds: IntArray
) -> list[float]:
    """Return each genome's mean return over the episodes that its seed stands for."""
    registration = _unpack(packed)
    means = []
    for genome, seed in zip(genomes, seeds, strict=True):
        policy = Policy(network, genome)
        starts = episode_seeds(int(seed), network.spec.episodes)
        # For environments that draw from the global generators.
        random.seed(starts[0])
        np.random.seed(starts[0])  # noqa: NPY002
        # Some environments carry state past a reset, which would tie a result to the worker's past.
        with closing(make_env(registration, network.spec.max_episode_steps)) as env:
            means.append(sum(play(env, policy, start, beat) for start in starts) / len(starts))
    return means


def make_env(registration: EnvSpec | str, limit: int | None, **options: Any) -> gym.Env[Any, Any]:
    """Return an environment whose episodes end: at `limit`, or else at its own, or else at the fallback."""
    env = gym.make(registration, limit, disable_env_checker=True, **options)
    return env if env.spec and env.spec.max_episode_steps else TimeLimit(env, FALLBACK_EPISODE_STEPS)


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """Return the seeds that the episodes of one evaluation are reset with."""
    return [int(word) for word in np.random.SeedSequence(seed).generate_state(episodes)]


def play(env: gym.Env[Any, Any], policy: Policy, seed: int, beat: Callable[[], None] = lambda: None) -> float:
    """Return the sum of one episode's rewards, calling `beat` after each call of the environment."""
    beat()
    observation, _ = env.reset(seed=seed)
    policy.reset()
    total, terminated, truncated = 0.0, False, False
    while not (terminated or truncated):
        beat()
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total += float(reward)
    beat()
    return total


def _unpack(packed: bytes) -> EnvSpec:
    registration = cloudpickle.loads(packed)
    if isinstance(registration, EnvSpec):
        return registration
    module, _, env_id = registration.partition(":")
    try:
        __import__(module)
    except (ModuleNotFoundError, ValueError) as error:
        raise InputError("env_id", f"cannot import '{module}' ({error}); is it installed?") from None
    if env_id not in gym.registry:
        raise _unregistered(env_id)
    return gym.registry[env_id]


def _unregistered(env_id: str) -> InputError:
    known = {name.lower(): name for name in gym.registry}
    close = get_close_matches(env_id.lower(), known, n=1)
    remedy = f"did you mean '{known[close[0]]}'?" if close else "register it first, or write 'module:id'"
    return InputError("env_id", f"no environment is registered as '{env_id}'; {remedy}")
