"""Makes a task's environment, here or in a worker process, and tells what is known of it."""

import inspect
from copy import deepcopy
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any, Self

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import TimeLimit

from ...core.errors import InputError
from ...core.execution.script_state import portable
from ...core.registry import suggest
from .independent_episodes import IndependentEpisodes
from .spec import GymSpec, as_json_data
from .tested_classes import RETURN_PRESERVING_WRAPPERS, REUSABLE, VECTORIZABLE, class_path, draws_when_made

# For an environment that registers no limit: a fixed policy may never end an episode.
FALLBACK_EPISODE_STEPS = 10_000


@dataclass(frozen=True)
class EnvFactory:
    """Everything that decides a task's environment. Classes from the user's script are held as objects.

    Attributes:
        env_id: As in the task.
        known_registration: Its entry in Gymnasium's registry, or `None` if a module must be imported first.
        kwargs: For `gym.make`.
        wrappers: Each one's class or `module:Name`, and its keywords.
        max_episode_steps: As in the task.
        reuse_env: As in the task.
    """

    env_id: str
    known_registration: EnvSpec | None
    kwargs: dict[str, Any]
    wrappers: list[tuple[Any, dict[str, Any]]]
    max_episode_steps: int | None
    reuse_env: bool

    @classmethod
    def of(cls, task: GymSpec) -> Self:
        """Return a task's factory. Nothing is imported."""
        registration = None if ":" in task.env_id else portable(_registered(task.env_id))
        wrappers = [
            (_wrapper(each.name) if each.name.startswith("__main__:") else each.name, dict(each.kwargs))
            for each in task.wrappers
        ]
        kwargs = dict(task.env_kwargs)
        return cls(task.env_id, registration, kwargs, wrappers, task.max_episode_steps, task.reuse_env)

    @cached_property
    def registration(self) -> EnvSpec:
        """Its entry in Gymnasium's registry. The module of a `module:id` is imported first."""
        if self.known_registration:
            return self.known_registration
        module, _, env_id = self.env_id.partition(":")
        try:
            __import__(module)
        except (ModuleNotFoundError, ValueError) as error:
            raise InputError("env_id", f"cannot import '{module}' ({error}); is it installed?") from None
        return _registered(env_id)

    @property
    def is_reusable(self) -> bool:
        """Whether our tests prove that one copy can play any number of episodes."""
        return self._class_paths <= REUSABLE

    @property
    def is_vectorizable(self) -> bool:
        """Whether our tests prove that several copies can be stepped in turn."""
        return self._class_paths <= VECTORIZABLE

    @property
    def time_limit(self) -> int:
        """The most steps that an episode may have."""
        return self.max_episode_steps or self.registration.max_episode_steps or FALLBACK_EPISODE_STEPS

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """Return the environment. No episode of it depends on those before. `options` go to `gym.make`."""
        if self.is_reusable:
            return self._make_copy(options)
        return IndependentEpisodes(partial(self._make_copy, options), self.reuse_env)

    def changes_from_registration(self) -> list[str]:
        """Return the task's settings that may give other returns than the registered environment does."""
        registration = self.registration
        defaults = _keyword_defaults(self._entry_point) | registration.kwargs
        changes = [
            f"env_kwargs.{name}"
            for name, value in self.kwargs.items()
            if name not in defaults or not _is_same_data(value, defaults[name])
        ]
        if self.max_episode_steps not in (None, registration.max_episode_steps):
            changes.append("max_episode_steps")
        return changes + [
            f"the wrapper {getattr(wrapper, '__name__', wrapper)}"
            for wrapper, _ in self._loaded_wrappers
            if class_path(wrapper) not in RETURN_PRESERVING_WRAPPERS
        ]

    @property
    def _entry_point(self) -> Any:
        return _loaded(self.registration.entry_point)

    @cached_property
    def _keywords(self) -> dict[str, Any]:
        """Checked once, since each episode may make a copy."""
        _check_keywords(self._entry_point, self.kwargs)
        return self.kwargs

    @cached_property
    def _loaded_wrappers(self) -> list[tuple[Any, dict[str, Any]]]:
        return [(_wrapper(each) if isinstance(each, str) else each, kwargs) for each, kwargs in self.wrappers]

    @cached_property
    def _class_paths(self) -> set[str | None]:
        """The classes of the environment and of all its wrappers. `None` stands for anything unknown."""
        if draws_when_made(self._entry_point, self.registration.kwargs | self.kwargs):
            return {None}
        registered = [_loaded(wrapper.entry_point) for wrapper in self.registration.additional_wrappers]
        given = [wrapper for wrapper, _ in self._loaded_wrappers]
        return {class_path(maker) for maker in (self._entry_point, *registered, *given)}

    def _make_copy(self, options: dict[str, Any]) -> gym.Env[Any, Any]:
        # Keywords are copied, since an environment or a wrapper may keep its state in one of them.
        registration, limit = self.registration, self.max_episode_steps
        registration = replace(registration, additional_wrappers=deepcopy(registration.additional_wrappers))
        env = gym.make(registration, limit, disable_env_checker=True, **deepcopy(self._keywords) | options)
        if not (limit or registration.max_episode_steps or (env.spec and env.spec.max_episode_steps)):
            env = TimeLimit(env, FALLBACK_EPISODE_STEPS)
        for wrapper, keywords in self._loaded_wrappers:
            env = wrapper(env, **deepcopy(keywords))
        return env


def _loaded(entry_point: Any) -> Any:
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _parameters(maker: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(maker).parameters)
    except ValueError:  # A class written in C may have no signature, and may take any keyword.
        return {"kwargs": inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)}


def _keyword_defaults(maker: Any) -> dict[str, Any]:
    return {name: each.default for name, each in _parameters(maker).items()}


def _check_keywords(maker: Any, kwargs: dict[str, Any]) -> None:
    known = _parameters(maker) if kwargs else {}
    if not any(each.kind is each.VAR_KEYWORD for each in known.values()):
        for name in sorted(kwargs.keys() - known.keys()):
            remedy = suggest(name, list(known)) if known else "leave it out"
            raise InputError("env_kwargs", f"the environment takes no keyword {name[:80]!r}; {remedy}")


def _is_same_data(given: Any, default: Any) -> bool:
    """Compare as JSON data, since a task holds a tuple or an array as a list."""
    try:
        return bool(given == as_json_data(default))
    except (TypeError, ValueError):
        return False


def _registered(env_id: str) -> EnvSpec:
    if env_id in gym.registry:
        return gym.registry[env_id]
    known = {name.lower(): name for name in gym.registry}
    close = get_close_matches(env_id.lower(), known, n=1)
    remedy = f"did you mean '{known[close[0]]}'?" if close else "register it first, or write 'module:id'"
    raise InputError("env_id", f"no environment is registered as '{env_id}'; {remedy}")


def _wrapper(name: str) -> Any:
    if ":" not in name and name not in gym.wrappers.__all__:
        remedy = f"write yours as 'module:Name', or else {suggest(name, gym.wrappers.__all__)}"
        raise InputError("wrappers", f"Gymnasium has no wrapper '{name}'; {remedy}")
    try:
        return resolve_name(name if ":" in name else f"gymnasium.wrappers:{name}")
    except (ImportError, AttributeError) as error:
        raise InputError("wrappers", f"cannot find '{name}' ({error}); define or install it") from None
