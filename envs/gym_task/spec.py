"""The settings of a policy search on any Gymnasium environment."""

from contextlib import closing
from typing import Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike
from pydantic import Field

from ...core.arrays import FloatArray
from ...core.errors import EvowalkError, InputError
from ...core.lazy import deferred
from ...core.problem import Needs, TaskSpec
from ...core.workers import Workers

_Problem = deferred("evowalk.envs.gym_task.problem:GymProblem")
_Policy = deferred("evowalk.envs.gym_task.policy:Policy")


class GymSpec(TaskSpec):
    """A policy for a registered Gymnasium environment. Fitness is the mean return of seeded episodes.

    Validating this spec imports and runs nothing. Everything else asks a worker process for the spaces.
    """

    kind: Literal["gym"] = "gym"
    env_id: str = Field(
        "CartPole-v1",
        min_length=1,
        max_length=200,
        description="A registered id, or 'module:id' to import the module that registers it.",
    )
    policy: Literal["mlp", "ctrnn", "linear"] = Field(
        "mlp", description="'mlp': one hidden layer. 'ctrnn': a recurrent one, with memory. 'linear': none."
    )
    neurons: int = Field(8, ge=1, le=1024, description="Hidden neurons. A linear policy has none.")
    weight_scale: float = Field(
        4.0, gt=0, le=1e4, description="A weight is its gene times this, over the root of the layer's inputs."
    )
    max_time_constant: float = Field(
        10.0, ge=1, le=1e6, description="A CTRNN's time constants run from 1 step to this many."
    )
    episodes: int = Field(3, ge=1, le=1000, description="Episodes averaged in one evaluation.")
    max_episode_steps: int | None = Field(
        None,
        ge=1,
        le=10_000_000,
        description="Steps after which an episode is cut off; by default the registered limit, or 10,000.",
    )
    timeout_seconds: float = Field(
        30.0, ge=1, le=3600, description="An environment that takes this long over one call fails the search."
    )

    problem: ClassVar[Any] = _Problem
    replay: ClassVar[Any] = deferred("evowalk.envs.gym_task.replay:GymReplay")

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self._network().genes

    @property
    def needs(self) -> Needs:
        """A worker process, and leave to import the environment."""
        return Needs(processes=True, bytes=64 * 2**20, env_ids=(self.env_id,))

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        idle = {"linear": ("neurons", "max_time_constant"), "mlp": ("max_time_constant",), "ctrnn": ()}
        return dict.fromkeys(idle[self.policy], f"the policy '{self.policy}' has none")

    def for_replay(self, **changes: Any) -> Self:
        """Return a changed task."""
        if "episodes" in changes:
            raise InputError("episodes", "a replay is one episode; leave this out, and choose it by the seed")
        return self.replace(**changes)

    def make_policy(self, genome: ArrayLike) -> Any:
        """Return the policy that a genome stands for: call it with an observation to get an action."""
        return _Policy(self._network(), genome)

    def describe(self, genome: FloatArray) -> dict[str, Any]:
        """Return a genome's weights, biases and time constants, or nothing if the environment is not here."""
        try:
            parameters = self._network().decode(genome)
        except EvowalkError:  # A result from a server must be saved all the same.
            return {}
        return {name: values.tolist() for name, values in parameters.items()}

    def _network(self) -> Any:
        with closing(_Problem(self, Workers(1))) as problem:
            return problem.network
