"""Every constant of the "learn to oscillate" task."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...core.errors import InputError
from ...core.lazy import deferred
from ...core.problem import Gene, TaskSpec
from ...core.spec import Spec
from .target import MAX_STEPS, Target

MAX_NEURONS = 200
# Weights × steps. One long run is the smallest piece of work, and a search is cancelled only between pieces.
MAX_RUN_WORK = 10_000_000
# One step of RTRL costs neurons⁴.
MAX_RTRL_NEURONS = 64


class SignalSpec(Spec):
    """The target and the episode. These fields are the keyword arguments of `OscillationTarget-v0`."""

    target: Target = Field(
        default_factory=lambda: Target.parse({}),
        description="What the output should follow: a list of numbers, 'sine', 'square', or a CSV file.",
    )
    steps: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description="Steps in one episode. By default a sequence's length or two cycles of a wave, "
        "repeated to at least 12.",
    )
    initial_output: float = Field(0.5, ge=0, le=1, description="Every neuron's output before the first step.")

    @property
    def length(self) -> int:
        """The steps in one episode, whether given or not."""
        return self.steps or self.target.natural_steps


class OscillatorSpec(SignalSpec, TaskSpec):
    """A fully recurrent logistic network whose first neuron should follow a target. Fitness is exp(−RMSE).

    A genome holds the weights row by row. A row is one neuron's inputs: one from each neuron, then its bias.
    """

    gradient_fields = ("teacher_forcing", "gradient_method")

    kind: Literal["oscillator"] = "oscillator"
    neurons: int = Field(6, ge=1, le=MAX_NEURONS, description="Neurons. The first is the output.")
    max_weight: float = Field(16.0, ge=1e-3, le=1e4, description="Weights lie between minus and plus this.")
    teacher_forcing: bool = Field(
        True, description="For the gradient, feed back the target in place of the output. Fitness never does."
    )
    gradient_method: Literal["bptt", "rtrl"] = Field(
        "bptt",
        description="How the gradient is computed: by backpropagation through time, or by the paper's "
        "real-time recurrent learning, which gives the same numbers more slowly.",
    )

    problem: ClassVar[Any] = deferred("evowalk.envs.oscillator.problem:OscillatorProblem")
    describe: ClassVar[Any] = deferred("evowalk.envs.oscillator.network:describe")
    replay: ClassVar[Any] = deferred("evowalk.envs.oscillator.replay:OscillatorReplay")
    network_figure: ClassVar[Any] = deferred("evowalk.envs.oscillator.figure:network_figure")

    @model_validator(mode="after")
    def _check_work(self) -> Self:
        most_steps = MAX_RUN_WORK // self.genes
        if self.length > most_steps:
            raise InputError(
                "steps", f"{self.neurons} neurons allow at most {most_steps:,} steps; use fewer of either"
            )
        if self.gradient_method == "rtrl" and self.neurons > MAX_RTRL_NEURONS:
            raise InputError(
                "gradient_method", f"'rtrl' allows at most {MAX_RTRL_NEURONS} neurons; use 'bptt'"
            )
        return self

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self.neurons * (self.neurons + 1)

    def gene(self, index: int) -> Gene:
        """Return the name of a gene."""
        neuron, source = divmod(index, self.neurons + 1)
        part = "Bias of" if source == self.neurons else f"Weight from neuron {source + 1} to"
        return Gene(f"{part} neuron {neuron + 1}")

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        return {"teacher_forcing": "a single step feeds nothing back"} if self.length == 1 else {}
