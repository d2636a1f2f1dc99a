"""The settings of a policy search on any Gymnasium environment."""

import json
from contextlib import closing, suppress
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, field_validator, model_validator

from ...core.arrays import FloatArray
from ...core.errors import EvowalkError, InputError
from ...core.execution.workers import Workers
from ...core.lazy import deferred
from ...core.problem import Changes, Needs, TaskSpec, for_one_episode
from ...core.spec import Spec
from ..classic.catalogue import model_for

_EnvFactory = deferred("evowalk.envs.gym_task.env_factory:EnvFactory")
_Policy = deferred("evowalk.envs.gym_task.policy:Policy")
_PolicyLayout = deferred("evowalk.envs.gym_task.policy:PolicyLayout")
_SubprocessRunner = deferred("evowalk.envs.gym_task.subprocess_runner:SubprocessRunner")

# Weights × steps. A compiled episode cannot be cancelled, so a longer one goes to a worker process.
_MAX_COMPILED_WORK = 10**9
# Keywords of `gym.make` that the task decides.
_RESERVED = {
    "max_episode_steps": "set the task's own max_episode_steps",
    "render_mode": "a replay chooses it",
    "disable_env_checker": "the checker is always off",
    "id": "set env_id",
}


def as_json_data(value: Any) -> Any:
    """Return a value as it will be once stored. Tuples and arrays become lists."""

    def listed(item: Any) -> Any:
        if not isinstance(item, np.ndarray | np.generic):
            raise TypeError(f"a {type(item).__name__} cannot be stored")
        return item.tolist()

    return json.loads(json.dumps(value, allow_nan=False, default=listed))


def _storable(keywords: dict[str, Any]) -> Changes:
    """Convert keywords now, so that a rerun from a file gets the same ones."""
    try:
        return Changes(as_json_data(keywords))
    except (TypeError, ValueError) as error:
        remedy = "give finite numbers, text, lists and dicts, or register an id with these keywords"
        raise ValueError(f"{error}; {remedy}") from None


Keywords = Annotated[dict[str, Any], AfterValidator(_storable)]


def _wrapper_name(maker: Any) -> str:
    """Return the name by which this very class or function will be found again."""
    module, name = getattr(maker, "__module__", ""), getattr(maker, "__qualname__", "")
    if vars(gym.wrappers).get(name) is maker:
        return name
    with suppress(ImportError, AttributeError, ValueError):
        if resolve_name(f"{module}:{name}") is maker:
            return f"{module}:{name}"
    raise InputError("name", "it must be found by name; define it at the top of a script or module")


class WrapperSpec(Spec):
    """A wrapper around an environment. A name, or a class, stands for one without keywords."""

    name: str = Field(
        min_length=1,
        max_length=200,
        description="One of gymnasium.wrappers, such as 'FrameStackObservation', or 'module:Name'.",
    )
    kwargs: Keywords = Field(Changes(), description="Its keywords, beside the environment.")

    @model_validator(mode="before")
    @classmethod
    def _read_name(cls, given: Any) -> Any:
        fields = {"name": given} if isinstance(given, str) or callable(given) else given
        if isinstance(fields, dict) and callable(maker := fields.get("name")):
            return fields | {"name": _wrapper_name(maker)}
        return fields


class GymSpec(TaskSpec):
    """A policy for a registered Gymnasium environment. Fitness is the mean return of seeded episodes.

    Validating this spec imports and runs nothing.
    """

    kind: Literal["gym"] = "gym"
    env_id: str = Field(
        "CartPole-v1",
        min_length=1,
        max_length=200,
        description="A registered id, or 'module:id' to import the module that registers it.",
    )
    env_kwargs: Keywords = Field(Changes(), description="Keywords for the environment, as for gym.make.")
    wrappers: tuple[WrapperSpec, ...] = Field((), max_length=32, description="Wrappers, the innermost first.")
    policy: Literal["mlp", "ctrnn", "linear"] = Field(
        "mlp", description="'mlp': one hidden layer. 'ctrnn': a recurrent one, with memory. 'linear': none."
    )
    neurons: int = Field(8, ge=1, le=1024, description="Hidden neurons. A linear policy has none.")
    weight_scale: float = Field(
        8.0, gt=0, le=1e4, description="A weight is its gene times this, over the root of the layer's inputs."
    )
    max_time_constant: float = Field(
        10.0, ge=1, le=1e6, description="A CTRNN's time constants run from 1 step to this many."
    )
    normalize: bool = Field(
        True, description="Learn the scale of observations, and of actions with wide bounds, into the genome."
    )
    episodes: int = Field(1, ge=1, le=1000, description="Episodes averaged in one evaluation.")
    max_episode_steps: int | None = Field(
        None,
        ge=1,
        le=10_000_000,
        description="Steps after which an episode is cut off; by default the registered limit, or 10,000.",
    )
    compiled: bool = Field(
        True, description="Run evowalk's compiled model of the environment, if it has one."
    )
    guided: bool = Field(
        True, description="Tell the search that the genes are a policy, and which return counts as solved."
    )
    timeout_seconds: float = Field(
        30.0, ge=1, le=3600, description="An environment that takes this long over one call fails the search."
    )
    reuse_env: bool = Field(
        False, description="Promise that reset() clears all state, so that one copy may play many episodes."
    )
    vectorize: bool = Field(
        False, description="Promise that copies share nothing, so that several may be stepped in turn."
    )

    layout_fields = ("policy", "neurons", "weight_scale", "max_time_constant", "normalize")
    hidden_fields = ("guided",)
    problem: ClassVar[Any] = deferred("evowalk.envs.gym_task.problem:GymProblem")
    replay: ClassVar[Any] = deferred("evowalk.envs.gym_task.replay:GymReplay")
    network_figure: ClassVar[Any] = deferred("evowalk.envs.gym_task.diagram:network_figure")
    for_replay: ClassVar[Any] = for_one_episode

    @field_validator("wrappers", mode="before")
    @classmethod
    def _allow_one(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) or callable(given) else given

    @model_validator(mode="after")
    def _refuse_reserved_keywords(self) -> Self:
        for name in sorted(self.env_kwargs.keys() & _RESERVED.keys()):
            raise InputError(f"env_kwargs.{name}", f"leave this out; {_RESERVED[name]}")
        return self

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self._layout().genes

    @property
    def compiled_model(self) -> str | None:
        """The `module:Name` of the compiled model that runs in place of this environment, if any does."""
        steps = self.env_kwargs.get("steps")
        steps = self.max_episode_steps or (steps if isinstance(steps, int | float) else 1)
        work = steps * self.neurons * (self.neurons if self.policy == "ctrnn" else 8)
        if not self.compiled or self.wrappers or work > _MAX_COMPILED_WORK:
            return None
        return model_for(self.env_id, self.env_kwargs)

    @property
    def needs(self) -> Needs:
        """A server's permission for the environment and each wrapper; worker processes, unless compiled."""
        names = []
        for name, keywords in [
            (self.env_id, self.env_kwargs),
            *((it.name, it.kwargs) for it in self.wrappers),
        ]:
            # Text may name a file or a module.
            names += [name, *(f"{name}+{key}" for key, value in keywords.items() if _holds_text(value))]
        processes = any(variant.compiled_model is None for variant in self.variants())
        return Needs(processes=processes, bytes=64 * 2**20, env_ids=tuple(names))

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        idle = {"linear": ("neurons", "max_time_constant"), "mlp": ("max_time_constant",), "ctrnn": ()}
        return dict.fromkeys(idle[self.policy], f"the policy '{self.policy}' has none")

    def make_env(self, **options: Any) -> Any:
        """Return the environment that the search plays, wrappers included. `options` go to `gym.make`.

        Each episode gets a new copy, unless our tests or `reuse_env` say that `reset` clears all state.
        """
        return _EnvFactory.of(self).make(**options)

    def make_policy(self, genome: ArrayLike) -> Any:
        """Return the policy that a genome stands for: call it with an observation to get an action."""
        return _Policy(self._layout(), genome)

    def describe(self, genome: FloatArray) -> dict[str, Any]:
        """Return a policy's weights, or nothing if the environment is not here."""
        try:
            weights = self.make_policy(genome).weights
        except EvowalkError:  # A result from a server must be saved all the same.
            return {}
        return {name: values.tolist() for name, values in weights.items()}

    def _layout(self) -> Any:
        task = self.variants()[0]
        if task.compiled_model:  # Such an environment is safe to make here, and then no compiler is loaded.
            with closing(task.make_env()) as env:
                return _PolicyLayout(task, env.observation_space, env.action_space)
        with closing(_SubprocessRunner(task, Workers(1))) as runner:
            info = runner.latest_info()
        return _PolicyLayout(task, info.observation_space, info.action_space)


def _holds_text(value: Any) -> bool:
    return any(map(_holds_text, value)) if isinstance(value, list) else isinstance(value, str | dict)
