"""Makes the episodes of an untested environment independent of each other."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec


class IndependentEpisodes(gym.Wrapper[Any, Any, Any, Any]):
    """Plays each episode on a new copy of an environment and its wrappers, so no state outlasts a reset.

    Args:
        make: Returns a new copy.
        reuse: Keep the first copy, and only seed it.
    """

    def __init__(self, make: Callable[[], gym.Env[Any, Any]], reuse: bool) -> None:
        super().__init__(make())
        self._make, self._reuse, self._is_used = make, reuse, False
        self._last_seed: int | None = None

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """The spec of the copy, from which `gym.make` can make another."""
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start an episode. Without a seed, it takes one that follows from the last, as Gymnasium's do."""
        if self._is_used and not self._reuse:
            self.env.close()
            self.env = self._make()
        if seed is None:
            seed = int(np.random.SeedSequence(self._last_seed).generate_state(1)[0])
        self._is_used, self._last_seed = True, seed
        # Many environments forget to pass their seed on, or draw with `sample()` from their own spaces.
        inner = self.env.unwrapped
        if isinstance(inner.np_random, np.random.Generator):
            inner.np_random = np.random.default_rng(seed)
        inner.observation_space.seed(seed + 1)
        inner.action_space.seed(seed + 2)
        return self.env.reset(seed=seed, options=options)
