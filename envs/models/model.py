"""The class from which users derive their models."""

import math
from typing import Any, ClassVar, Literal, Self, cast

import gymnasium as gym
from pydantic import ConfigDict, Field, model_validator

from ...core.errors import InputError
from ...core.hints import Hints
from ...core.lazy import deferred
from ...core.problem import TaskSpec, for_one_episode
from ...core.registry import is_ours
from ..limits import MAX_NEURONS, MAX_STEPS, UNSTABLE_STEP, check_network
from ..network_tools import NetworkTools
from .class_fields import TIME_CONSTANTS, DeclaringFields
from .gait import gait_of
from .network import network_of

_NETWORK_FIELDS = (
    "controller",
    "neurons",
    "sensors",
    "max_weight",
    "max_bias",
    *TIME_CONSTANTS,
)
# Each method, and the number of time constants from which its step is unstable.
_METHODS = {"euler": ("Euler's method", UNSTABLE_STEP), "rk4": ("Runge-Kutta 4", 2.78)}

_genome = deferred("evowalk.envs.models.genome")


class Model(TaskSpec, metaclass=DeclaringFields):
    """A body in plain Python, which becomes a compiled task and a Gymnasium environment.

    A subclass gives its constants, `state` and `actions`, and the methods `observe(self, s)` and
    `step(self, s, action)`. The latter changes `s` in place, and returns the reward, or the reward and
    whether the episode has ended. With `control(self, s, observation)` it has a controller of its own.

    Attributes:
        state: The names of its numbers, or a dict from each name to a shape. All start at 0.
        actions: A `Discrete`, or a `Box` with finite bounds.
        observations: The environment's `Box`; by default unbounded.
        genome: Its own genes, as a dict of `Genes`. Each is part of the state, under its name.
        network: A `Network`, in place of the one that `controller` names.
        gait: A `Gait`, for the steady score.
        env_id: The environment's id; by default `evowalk/Name-v0`.
        fps: The steps that a second of video shows.
        breakthrough_fitness: The least fitness above the task's plateau, if it has one.
        evaluation_budget: The evaluations of a search that sets no limit.
    """

    model_config = ConfigDict(validate_default=True)

    state: ClassVar[Any] = ()
    actions: ClassVar[Any] = None
    observations: ClassVar[Any] = None
    genome: ClassVar[Any] = {}
    env_id: ClassVar[str]
    network_tools: ClassVar[frozenset[str]]
    fps: ClassVar[float] = 50
    breakthrough_fitness: ClassVar[float | None] = None
    evaluation_budget: ClassVar[int] = Hints().evaluation_budget
    layout_fields = ("controller", "neurons", "sensors", "fitted_circuit")

    # Each subclass gets its own. Without one, this class is no task.
    kind: str = Field(default=cast(str, ...))
    steps: int = Field(1000, ge=1, le=MAX_STEPS, description="Steps after which an episode is cut off.")
    dt: float = Field(0.1, gt=0, le=1e6, description="Time units in one step.")
    episodes: int = Field(1, ge=1, le=1000, description="Episodes averaged in one evaluation.")
    controller: Literal["ctrnn", "mlp"] = Field(
        "ctrnn", description="'ctrnn': the walker's network. 'mlp': one hidden layer of tanh neurons."
    )
    neurons: int = Field(5, ge=1, le=MAX_NEURONS, description="Neurons in the CTRNN, or in the hidden layer.")
    sensors: bool = Field(True, description="Feed the observations to the CTRNN.")
    max_weight: float = Field(
        16.0, ge=0, le=1e4, description="Weight for a gene of 1. An MLP divides it by 4·√inputs."
    )
    max_bias: float = Field(16.0, ge=0, le=1e4, description="A CTRNN's bias for a gene of 1.")
    min_time_constant: float = Field(0.5, gt=0, le=1e9, description="Time constant for a gene of −1.")
    max_time_constant: float = Field(10.0, gt=0, le=1e9, description="Time constant for a gene of 1.")
    ctrnn_method: Literal["euler", "rk4"] = Field(
        "euler", description="How the CTRNN is integrated: by Euler's method, or by Runge-Kutta 4."
    )
    fitted_circuit: tuple[tuple[float, ...], ...] = Field(
        (),
        description="A circuit's rows, which the network's ranges and ties must allow. `start_from` sets it.",
    )
    compiled: bool = Field(True, description="If false, run as plain Python, for a debugger.")

    problem: ClassVar[Any] = deferred("evowalk.envs.models.problem:ModelProblem")
    problem_over_trials = deferred("evowalk.envs.models.problem:ModelTrials")
    record_episodes = deferred("evowalk.envs.models.traces:record_episodes")
    batch_fields: ClassVar[Any] = property(deferred("evowalk.envs.models.problem:batch_fields"))
    replay: ClassVar[Any] = deferred("evowalk.envs.models.replay:ModelReplay")
    embodied: ClassVar[Any] = deferred("evowalk.envs.models.embodied:EmbodiedModel")
    network_figure: ClassVar[Any] = deferred("evowalk.envs.diagram:genome_figure")
    make_policy: ClassVar[Any] = deferred("evowalk.envs.models.policy:ModelPolicy")
    to_circuit: ClassVar[Any] = deferred("evowalk.envs.models.circuits:to_circuit")
    from_circuit: ClassVar[Any] = deferred("evowalk.envs.models.circuits:from_circuit")
    for_replay: ClassVar[Any] = for_one_episode

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if is_ours(cls.__module__):  # Those only serve other tasks.
            return
        super().__pydantic_init_subclass__(**options)
        cls.env_id = vars(cls).get("env_id", f"evowalk/{cls.__name__}-v0")
        if "model" in getattr(gym.registry.get(cls.env_id), "kwargs", ()):
            del gym.registry[cls.env_id]  # A notebook defines it again, which needs no warning.
        gym.register(
            cls.env_id,
            entry_point="evowalk.envs.models.env:ModelEnv",
            vector_entry_point="evowalk.envs.models.env:ModelVectorEnv",
            kwargs={"model": cls},
        )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        check_network(self)
        if gait_of(self):
            tools = {name: getattr(self, name) for name in self.network_tools}
            NetworkTools.model_construct(**tools).check_score(vars(self)["score"])
        return self

    @model_validator(mode="before")
    @classmethod
    def _check_gait(cls, given: Any) -> Any:
        if isinstance(given, dict) and "score" in given and "score" not in cls.model_fields:
            raise InputError("score", "first give the model's class `gait = evowalk.Gait(distance, stride)`")
        return given

    def reset(self, s: Any) -> None:
        """Set the state at the start of an episode."""

    def fitness(self, s: Any, total: float) -> float:
        """Return an episode's score, from its last state and the sum of its rewards."""
        return total

    def measure(self, s: Any) -> dict[str, float]:
        """Return named measures of an episode, from its last state."""
        return {}

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return _genome.Genome(self).size

    def gene(self, index: int) -> Any:
        """Return the name and the units of a gene."""
        return _genome.Genome(self).gene(index)

    def describe(self, genome: Any) -> dict[str, Any]:
        """Return a genome's parts by name, in their own units."""
        return _genome.Genome(self).describe(genome)

    def lane_by_lane(self) -> dict[str, str]:
        """Return the methods that cannot run in vectors, of which there are none."""
        return {}

    def check(self) -> None:
        """Refuse a `dt` at which the CTRNN is unstable."""
        method, steps = _METHODS[self.ctrnn_method]
        if network := network_of(self):
            least = min(
                (each.least_time_constant for each in network.layers.values() if each.is_dynamic),
                default=math.inf,
            )
        else:
            least = (
                self.min_time_constant
                if self.controller == "ctrnn" and not hasattr(self, "control")
                else math.inf
            )
        least = min([least, *(each for row in self.fitted_circuit[:1] for each in row)])
        if self.dt >= steps * least:
            field = "its time_constants" if network else "min_time_constant"
            remedy = f"give less than {steps * least:g}, or raise {field}"
            raise InputError("dt", f"at {self.dt:g}, {method} is unstable for the CTRNN; {remedy}")

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        idle, tools = {}, self.network_tools
        if hasattr(self, "control"):
            idle = dict.fromkeys(
                [*_NETWORK_FIELDS, "ctrnn_method", "fitted_circuit", *tools],
                "this model has a controller of its own",
            )
        elif network_of(self):
            idle = dict.fromkeys(_NETWORK_FIELDS, "this model declares its network")
        elif self.controller == "mlp":
            idle = dict.fromkeys(
                ["sensors", "max_bias", "ctrnn_method", *TIME_CONSTANTS], "only a CTRNN has this"
            )
        elif not self.sensors and "sensors_off" in tools:
            idle = {"sensors_off": "there is no sensor"}
        if {"modulation_amplitude", "modulation_period"} <= tools and not vars(self)["modulation_amplitude"]:
            idle.setdefault("modulation_period", "modulation_amplitude is 0")
        return _genome.idle_settings(self, idle) if self.changed("episodes", *idle) else {}
