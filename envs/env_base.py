"""Base classes of our Gymnasium environments: the time limit, rendering, and being copied."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self, TypeAlias

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError
from .rendering import Frame, from_extra

Observation: TypeAlias = NDArray[np.float32]
Info: TypeAlias = dict[str, Any]
# The observation space and the action space of one environment.
Spaces: TypeAlias = tuple[gym.Space[Any], gym.Space[Any]]

RENDER_MODES = ["human", "rgb_array"]


class TimeLimitedEnv:
    """An environment, single or vector, whose episodes are cut off by time.

    Attributes:
        limit: The step at which an episode is truncated. It may be infinite.
    """

    limit: float
    _spec: Any = None

    @property
    def spec(self) -> Any:
        """Gymnasium's record of how it was made, from which wrappers learn the limit."""
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        self._spec = spec and replace(spec, max_episode_steps=self.limit if self.limit < math.inf else None)

    def _set_limit(self, steps: int, are_given: bool, max_episode_steps: int | None) -> None:
        """Take the lesser of the limits that were given, or else `steps`. −1 stands for no limit."""
        asked = self._limit_of_make() if max_episode_steps is None else max_episode_steps
        if asked is not None and not (isinstance(asked, Integral) and (asked > 0 or asked == -1)):
            raise InputError(
                "max_episode_steps", f"give a whole number from 1, or -1 for none, not {asked!r}"
            )
        limit = steps if asked is None else math.inf if asked == -1 else int(asked)
        self.limit = min(limit, steps) if are_given else limit

    def _limit_of_make(self) -> int | None:
        """Return the `max_episode_steps` of the `gym.make` that is building this environment, if one is.

        `gym.make` gives it to a wrapper alone, which can only shorten an episode. Registering the default
        limit instead would cut short a longer `steps`, and a longer target.
        """
        frame = inspect.currentframe()
        while frame and frame.f_locals.get("self") is self:
            frame = frame.f_back
        if frame is None or frame.f_code is not gym.make.__code__:
            return None
        asked = frame.f_locals["max_episode_steps"]
        return frame.f_locals["env_spec"].max_episode_steps if asked is None else asked

    def _new_renderer(self) -> Any:
        """Return the object whose method `draw` makes this environment's frames."""
        raise NotImplementedError

    @cached_property
    def _renderer(self) -> Any:
        return self._new_renderer()

    def __getstate__(self) -> dict[str, Any]:
        # A copy makes its own renderer and window.
        return {name: value for name, value in vars(self).items() if name not in ("_renderer", "_window")}

    def __copy__(self) -> Self:
        return deepcopy(self)  # Kernels change the state in place, so it cannot be shared.


class SingleEnv(TimeLimitedEnv, gym.Env[Observation, Any]):
    """An environment that is not vectorised, with Gymnasium's two render modes."""

    def __init__(self, spaces: Spaces, render_mode: str | None, window_title: str) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise InputError("render_mode", f"give 'human' or 'rgb_array', not {render_mode!r}")
        self.observation_space, self.action_space = spaces
        self.render_mode, self._window_title = render_mode, window_title

    @abstractmethod
    def _restart(self) -> tuple[Observation, Info]:
        """Go to the starting state, and return its observation and info."""

    @abstractmethod
    def _frame(self) -> Frame:
        """Return a picture of the present state."""

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        """Start an episode."""
        check_options(options)
        super().reset(seed=seed)
        start = self._restart()
        if self.render_mode == "human":
            self.render()
        return start

    def render(self) -> Any:
        """Show the present state in a window, or return its picture."""
        if self.render_mode == "human" and not self._window.dismissed:
            self._window.show(self._frame())
        return self._frame() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one."""
        if window := vars(self).pop("_window", None):
            window.close()

    @cached_property
    def _window(self) -> Any:
        window = from_extra("evowalk.envs.rendering.window:Window")
        return window(self._window_title, self.metadata["render_fps"])


def check_options(options: Mapping[str, Any] | None, *known: str) -> None:
    """Refuse any option of `reset` that would be ignored."""
    for name in options or ():
        if name not in known:
            remedy = "leave it out, and give settings to gym.make"
            raise InputError(f"options.{name}", f"there is no such option; {remedy}")
