"""Augmented Random Search V2-t (Mania, Guy and Recht, 2018), on Gymnasium and NumPy alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np


class Settings(NamedTuple):
    pairs: int = 16
    kept: int = 6
    step: float = 0.02
    noise: float = 0.03
    survival_pay: float = 0.0


class LinearPolicy(NamedTuple):
    weights: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    def play(self, env: gym.Env, seed: int) -> tuple[float, list[Any]]:
        """Return an episode's return, and the observations that were acted on."""
        space, total, observations = env.action_space, 0.0, []
        observation, done = env.reset(seed=seed)[0], False
        while not done:
            observations.append(observation)
            outputs = self.weights @ ((observation - self.mean) / self.deviation)
            action = outputs.clip(space.low, space.high) if space.shape else int(outputs.argmax())
            observation, reward, terminated, truncated, _ = env.step(action)
            total, done = total + float(reward), terminated or truncated
        return total, observations


def train(env: gym.Env, settings: Settings, seed: int) -> Iterator[tuple[int, LinearPolicy]]:
    """Yield the steps taken so far and the policy, after each update."""
    rng = np.random.default_rng(seed)
    outputs, inputs = map(gym.spaces.flatdim, (env.action_space, env.observation_space))
    policy = LinearPolicy(np.zeros((outputs, inputs)), np.zeros(inputs), np.ones(inputs))
    steps, total, squares = 0, np.zeros(inputs), np.zeros(inputs)
    while True:
        directions = rng.standard_normal((settings.pairs, outputs, inputs))
        returns = np.empty((settings.pairs, 2))
        for pair, direction in enumerate(directions):
            episode_seed = int(rng.integers(2**31))
            for side, sign in enumerate((1, -1)):
                tried = policy._replace(weights=policy.weights + sign * settings.noise * direction)
                earned, observations = tried.play(env, episode_seed)
                returns[pair, side] = earned - settings.survival_pay * len(observations)
                steps += len(observations)
                total += np.sum(observations, axis=0, dtype=float)
                squares += np.square(observations, dtype=float).sum(axis=0)
        kept = np.argsort(-returns.max(axis=1))[: settings.kept]
        gradient = np.tensordot(returns[kept, 0] - returns[kept, 1], directions[kept], 1) / settings.kept
        weights = policy.weights + settings.step * gradient / (returns[kept].std() + 1e-8)
        variance = squares / steps - (total / steps) ** 2
        policy = LinearPolicy(weights, total / steps, np.sqrt(np.where(variance > 1e-14, variance, np.inf)))
        yield steps, policy
