"""How a task's environment is made, here or in a worker process."""

import pickle
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, Self

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit

from ...core.errors import InputError
from ...core.registry import suggest
from .spec import GymSpec

# For an environment that registers no limit: a fixed policy may never end an episode.
FALLBACK_EPISODE_STEPS = 10_000


@dataclass(frozen=True)
class Recipe:
    """All that decides what `make` returns. What the user's script defines is held as objects.

    Attributes:
        env_id: As in the task.
        registration: Its entry in the registry, or `None` if a module must be imported first.
        kwargs: For `gym.make`.
        wrappers: Each one's class or `module:Name`, and its keywords.
        limit: The task's `max_episode_steps`.
    """

    env_id: str
    registration: EnvSpec | None
    kwargs: dict[str, Any]
    wrappers: list[tuple[Any, dict[str, Any]]]
    limit: int | None

    @classmethod
    def of(cls, task: GymSpec) -> Self:
        """Return a task's recipe. Nothing is imported."""
        registration = None if ":" in task.env_id else _portable(_registered(task.env_id))
        wrappers = [
            (_wrapper(each.name) if each.name.startswith("__main__:") else each.name, dict(each.kwargs))
            for each in task.wrappers
        ]
        return cls(task.env_id, registration, dict(task.env_kwargs), wrappers, task.max_episode_steps)

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """Return an environment whose episodes end: at `limit`, or else at its own, or at the fallback."""
        kwargs = self.kwargs | options
        env = gym.make(self.registration or self._imported(), self.limit, disable_env_checker=True, **kwargs)
        if not (env.spec and env.spec.max_episode_steps):
            env = TimeLimit(env, FALLBACK_EPISODE_STEPS)
        for wrapper, keywords in self.wrappers:
            env = (_wrapper(wrapper) if isinstance(wrapper, str) else wrapper)(env, **keywords)
        return env

    def packed(self) -> bytes:
        """Return this recipe for a worker, with the registry: one id may make another."""
        others = []
        for registration in list(gym.registry.values()):
            with suppress(Exception):  # It matters only if it is used, and then it is reported as missing.
                others.append(cloudpickle.dumps(_portable(registration)))
        try:
            return pickle.dumps((cloudpickle.dumps(self), others))
        except Exception as error:
            reason = f"it cannot be sent to a worker process ({error}); define it in a module of its own"
            raise InputError("env_id", reason) from None

    @staticmethod
    def unpacked(packed: bytes) -> "Recipe":
        """In a worker, return a recipe, and take on the registry that came with it."""
        own, others = pickle.loads(packed)
        # A module that is imported here registers its ids once more.
        warnings.filterwarnings("ignore", ".*Overriding environment")
        recipe: Recipe = pickle.loads(own)
        for other in others:
            with suppress(Exception):
                registration = pickle.loads(other)
                gym.registry[registration.id] = registration
        return recipe

    def _imported(self) -> EnvSpec:
        module, _, env_id = self.env_id.partition(":")
        try:
            __import__(module)
        except (ModuleNotFoundError, ValueError) as error:
            raise InputError("env_id", f"cannot import '{module}' ({error}); is it installed?") from None
        return _registered(env_id)


def _registered(env_id: str) -> EnvSpec:
    if env_id in gym.registry:
        return gym.registry[env_id]
    known = {name.lower(): name for name in gym.registry}
    close = get_close_matches(env_id.lower(), known, n=1)
    remedy = f"did you mean '{known[close[0]]}'?" if close else "register it first, or write 'module:id'"
    raise InputError("env_id", f"no environment is registered as '{env_id}'; {remedy}")


def _portable(registration: EnvSpec) -> EnvSpec:
    """A worker cannot import the user's script, so it gets the class itself."""
    if isinstance(registration.entry_point, str) and registration.entry_point.startswith("__main__:"):
        return replace(registration, entry_point=resolve_name(registration.entry_point))
    return registration


def _wrapper(name: str) -> Any:
    if ":" not in name and name not in gym.wrappers.__all__:
        remedy = f"write yours as 'module:Name', or else {suggest(name, gym.wrappers.__all__)}"
        raise InputError("wrappers", f"Gymnasium has no wrapper '{name}'; {remedy}")
    try:
        return resolve_name(name if ":" in name else f"gymnasium.wrappers:{name}")
    except (ImportError, AttributeError) as error:
        raise InputError("wrappers", f"cannot find '{name}' ({error}); define or install it") from None
