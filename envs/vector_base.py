"""The base class of our vector environments, which step all their copies in one call."""

from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..core.arrays import BoolArray, FloatArray, as_floats
from ..core.errors import InputError
from ..core.limits import MAX_POPULATION
from .env_base import Info, Observation, Spaces, TimeLimitedEnv, check_options
from .rendering import Frame


class NativeVectorEnv(TimeLimitedEnv, VectorEnv[Observation, Any, Any]):
    """Behaves as `SyncVectorEnv` does, in each of its autoreset modes.

    Attributes:
        elapsed: The steps that each environment has made in its episode.
        terminated: Marks those whose episode has ended by itself. `_advance` sets it.
    """

    def __init__(
        self,
        num_envs: int,
        spaces: Spaces,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
    ) -> None:
        if not (isinstance(num_envs, int | np.integer) and 1 <= num_envs <= MAX_POPULATION):
            raise InputError(
                "num_envs", f"give a whole number from 1 to {MAX_POPULATION:,}, not {num_envs!r}"
            )
        if render_mode not in (None, "rgb_array"):
            raise InputError("render_mode", f"a vector environment offers 'rgb_array', not {render_mode!r}")
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            names = ", ".join(mode.value for mode in AutoresetMode)
            raise InputError("autoreset_mode", f"choose from {names}, not {autoreset_mode!r}") from None
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode, "render_modes": ["rgb_array"]}
        self.num_envs, self.render_mode = int(num_envs), render_mode
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space, self.action_space = (batch_space(space, self.num_envs) for space in spaces)
        self.elapsed = np.zeros(self.num_envs, np.int64)
        self.terminated = np.zeros(self.num_envs, np.bool_)
        self._all = np.ones(self.num_envs, np.bool_)
        self._ended: BoolArray | None = None
        self._rngs: list[Any] = [None] * self.num_envs  # Each is a seed until its generator is needed.

    @abstractmethod
    def _restart(self, mask: BoolArray) -> None:
        """Put the masked environments in their starting state."""

    @abstractmethod
    def _observe(self) -> tuple[Observation, Info]:
        """Return new arrays of observations, and of each `info` entry."""

    @abstractmethod
    def _advance(self, actions: FloatArray) -> tuple[Observation, Info, FloatArray]:
        """Step all, `elapsed` being advanced already. Return what `_observe` would, and the rewards."""

    @abstractmethod
    def _frame(self, index: int) -> Frame:
        """Return a picture of one environment."""

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        """Start new episodes: in all environments, or in those of `options["reset_mask"]`."""
        check_options(options, "reset_mask")
        super().reset(seed=seed if isinstance(seed, int) else None)
        mask = np.asarray((options or {}).get("reset_mask", self._all))
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise InputError("options.reset_mask", f"give {self.num_envs} booleans")
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int | np.integer) else seed
            if len(seeds) != self.num_envs:
                raise InputError("seed", f"give one number, or a list of {self.num_envs}")
            given = zip(mask.tolist(), seeds, self._rngs, strict=True)
            self._rngs = [new if is_reset and new is not None else old for is_reset, new, old in given]
        observations, info = self._start_again(mask)
        return observations, _masked(info, mask)

    def rng(self, index: int) -> np.random.Generator:
        """Return one environment's random generator, seeded as `SyncVectorEnv` would seed it."""
        self._rngs[index] = generator = np.random.default_rng(self._rngs[index])
        return generator

    def step(self, actions: Any) -> tuple[Observation, FloatArray, BoolArray, BoolArray, Info]:
        """Advance every environment by one step."""
        actions = as_floats(actions, "actions")
        if actions.shape != self.action_space.shape or not np.isfinite(actions).all():
            raise InputError("actions", f"give finite numbers in shape {self.action_space.shape}")
        if self._ended is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise InputError(
                "actions",
                "an episode has ended; call reset(options={'reset_mask': terminations | truncations})",
            )
        self.elapsed += 1
        observations, info, rewards = self._advance(actions)
        if self._ended is not None:
            rewards[self._ended] = 0.0
            observations, info = self._start_again(self._ended)
        terminations, truncations = self.terminated.copy(), self.elapsed >= self.limit
        final: Info = {}
        if np.count_nonzero(ended := terminations | truncations):
            self._ended = ended
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                last = np.full(self.num_envs, None, object)
                for index in np.flatnonzero(ended):
                    last[index] = observations[index]
                final = {"final_obs": last, "final_info": _masked(info, ended)}
                final |= {f"_{name}": ended.copy() for name in final}
                observations, info = self._start_again(ended)
        for name in list(info):
            info[f"_{name}"] = self._all.copy()
        return observations, rewards, terminations, truncations, info | final

    def render(self) -> tuple[Any, ...] | None:
        """Return a picture of each environment."""
        return None if self.render_mode is None else tuple(map(self._frame, range(self.num_envs)))

    def _start_again(self, mask: BoolArray) -> tuple[Observation, Info]:
        self.elapsed[mask], self.terminated[mask] = 0, False
        self._restart(mask)
        ended = self.terminated | (self.elapsed >= self.limit)
        self._ended = ended if ended.any() else None
        return self._observe()


def _masked(info: Info, mask: BoolArray) -> Info:
    """Return `info` as Gymnasium gives it when only some environments report."""
    values = {name: np.where(mask, column.T, column.dtype.type(0)).T for name, column in info.items()}
    return values | {f"_{name}": mask.copy() for name in info}
