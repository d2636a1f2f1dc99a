"""What our environments share: the limit on an episode's steps, pictures, and being copied."""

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

Observation: TypeAlias = NDArray[np.float32]

RENDER_MODES = ["human", "rgb_array"]


class TimedEnv:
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

    def _new_view(self) -> Any:
        """Return the `View` that draws this environment."""
        raise NotImplementedError

    @cached_property
    def _view(self) -> Any:
        return self._new_view()

    def __getstate__(self) -> dict[str, Any]:
        # A view remembers nothing, so a copy makes its own.
        return {name: value for name, value in vars(self).items() if name != "_view"}

    def __copy__(self) -> Self:
        return deepcopy(self)  # Kernels change the state in place, so it cannot be shared.


class ViewedEnv(TimedEnv, gym.Env[Observation, Any]):
    """A single environment, with Gymnasium's two render modes."""

    def __init__(self, render_mode: str | None) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise InputError("render_mode", f"give 'human' or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode

    @abstractmethod
    def _shown(self) -> Any:
        """Return the state that the view draws."""

    def render(self) -> Any:
        """Draw the present state."""
        return None if self.render_mode is None else self._view.draw(self._shown())

    def close(self) -> None:
        """Close the window, if there is one."""
        if view := vars(self).pop("_view", None):
            view.close()


def check_options(options: Mapping[str, Any] | None, *known: str) -> None:
    """Refuse any option of `reset` that would be ignored."""
    for name in options or ():
        if name not in known:
            remedy = "leave it out, and give settings to gym.make"
            raise InputError(f"options.{name}", f"there is no such option; {remedy}")
