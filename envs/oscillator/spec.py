"""Every constant of the "learn to oscillate" task."""

import math
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...core.lazy import deferred
from ...core.problem import Gene, Problem, TaskSpec
from ...core.spec import Spec, context_of
from .target import MAX_STEPS, PAPER_STEPS, Target
from .target_input import target_fields

MAX_NEURONS = 200
# Weights × steps. One long run is the smallest piece of work, and a search is cancelled only between pieces.
MAX_RUN_WORK = 10_000_000
# One step of RTRL costs neurons⁴.
MAX_RTRL_NEURONS = 64
# A rhythm is scored on this many cycles, or more if they are short, so that a wrong period shows.
RHYTHM_CYCLES, MIN_RHYTHM_STEPS = 12, 400
# Each joint after the first adds its output and one hidden neuron.
NEURONS_PER_JOINT = 2

_Problem = deferred("evowalk.envs.oscillator.problem:OscillatorProblem")
_RhythmProblem = deferred("evowalk.envs.oscillator.rhythm_problem:RhythmProblem")


class SignalSpec(Spec):
    """The target and the episode. These fields are the keyword arguments of `OscillationTarget-v0`."""

    rhythm: Literal["auto", "on", "off"] = Field(
        "auto",
        description="'on': find the target's cycle, and fit many cycles with time constants to suit. "
        "'auto' does so for a wave of over 12 steps, a smooth cycle of 12 or more, or several joints.",
    )
    target: Target = Field(
        default_factory=lambda: Target.parse({}),
        description="What the outputs should follow: a list of numbers, a table with a column a joint, "
        "'sine', 'square', or a CSV file.",
    )
    steps: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description=f"Steps in one episode. By default {RHYTHM_CYCLES} cycles of a rhythm, and at least "
        f"{MIN_RHYTHM_STEPS} steps. Otherwise a sequence's length or two cycles of a wave, to at least 12.",
    )
    initial_output: float = Field(0.5, ge=0, le=1, description="Every neuron's output before the first step.")

    @field_validator("rhythm", mode="before")
    @classmethod
    def _allow_bool(cls, given: Any) -> Any:
        return ("on" if given else "off") if isinstance(given, bool) else given

    @field_validator("target", mode="before")
    @classmethod
    def _read_target(cls, given: Any, info: ValidationInfo) -> Any:
        return target_fields(given, context_of(info), keeps_sequence=info.data.get("rhythm") == "off")

    @model_validator(mode="after")
    def _check_joints(self) -> Self:
        if self.target.outputs > 1 and not self.is_rhythm:
            raise InputError("rhythm", "several joints are always fitted as a rhythm; leave this out")
        if self.rhythm == "auto":  # That is no choice, so a trial or a cell with another target decides anew.
            self.model_fields_set.discard("rhythm")
        return self

    # What was decided is what is stored and compared, so that a later rule changes no earlier search.
    @field_serializer("rhythm")
    def _as_decided(self, _: str) -> str:
        return "on" if self.is_rhythm else "off"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SignalSpec):
            return NotImplemented
        ours, theirs = (spec.model_copy(update={"rhythm": spec.is_rhythm}) for spec in (self, other))
        return super(SignalSpec, ours).__eq__(theirs)

    def __hash__(self) -> int:
        return hash(self.target)

    @property
    def is_rhythm(self) -> bool:
        """Whether the target is fitted as a rhythm, and not as the paper's is."""
        if self.rhythm != "auto":
            return self.rhythm == "on"
        return self.target.kind == "cycle" or self.target.period > PAPER_STEPS

    @property
    def length(self) -> int:
        """The steps in one episode, whether given or not."""
        cycle = self.target.cycle
        if self.is_rhythm:
            cycles = min(max(RHYTHM_CYCLES, math.ceil(MIN_RHYTHM_STEPS / cycle)), int(MAX_STEPS / cycle))
        else:
            cycles = max(1 if self.target.kind == "sequence" else 2, math.ceil(PAPER_STEPS / cycle))
        return self.steps or math.ceil(cycles * cycle)


class OscillatorSpec(SignalSpec, TaskSpec):
    """A fully recurrent logistic network whose first neurons should follow a target. Fitness is exp(−RMSE).

    A genome holds the weights row by row. A row is one neuron's inputs: one from each neuron, then its bias.
    """

    gradient_fields = ("teacher_forcing", "gradient_method")
    hidden_fields = ("rhythm",)
    file_fields = ("target",)

    kind: Literal["oscillator"] = "oscillator"
    neurons: int = Field(
        6, ge=1, le=MAX_NEURONS, description="Neurons. The first is the output. Each further joint adds two."
    )
    max_weight: float = Field(16.0, ge=1e-3, le=1e4, description="Weights lie between minus and plus this.")
    teacher_forcing: bool = Field(
        True,
        description="For the gradient, feed back the target in place of the output. "
        "Neither fitness nor a rhythm ever does.",
    )
    gradient_method: Literal["bptt", "rtrl"] = Field(
        "bptt",
        description="How the gradient is computed: by backpropagation through time, or by the paper's "
        "real-time recurrent learning, which gives the same numbers more slowly. A rhythm always uses that.",
    )

    describe: ClassVar[Any] = deferred("evowalk.envs.oscillator.network:describe")
    replay: ClassVar[Any] = deferred("evowalk.envs.oscillator.replay:OscillatorReplay")
    network_figure: ClassVar[Any] = deferred("evowalk.envs.oscillator.figure:network_figure")

    @model_validator(mode="after")
    def _check_work(self) -> Self:
        max_steps = MAX_RUN_WORK * (2 if self.is_rhythm else 1) // self.genes
        if self.length > max_steps:
            reason = f"{self.size} neurons allow at most {max_steps:,} steps"
            if self.steps:
                raise InputError("steps", f"{reason}; use fewer of either")
            remedy = "use fewer neurons, or set steps"
            raise InputError("target", f"this takes {self.length:,} steps, and {reason}; {remedy}")
        if self.gradient_method == "rtrl" and self.neurons > MAX_RTRL_NEURONS:
            raise InputError(
                "gradient_method", f"'rtrl' allows at most {MAX_RTRL_NEURONS} neurons; use 'bptt'"
            )
        return self

    def problem(self, workers: Workers) -> Problem:
        """Build the problem that these settings describe."""
        return (_RhythmProblem if self.is_rhythm else _Problem)(self, workers)

    @property
    def is_rhythm(self) -> bool:
        """Whether the target is fitted as a rhythm. By default, too small a network is not."""
        return super().is_rhythm and (self.rhythm == "on" or self.size > 2)

    @property
    def size(self) -> int:
        """The neurons in all. The first are the outputs, one for each joint."""
        return self.neurons + NEURONS_PER_JOINT * (self.target.outputs - 1)

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self.size * (self.size + 1)

    def gene(self, index: int) -> Gene:
        """Return the name of a gene."""
        neuron, source = divmod(index, self.size + 1)
        part = "Bias of" if source == self.size else f"Weight from neuron {source + 1} to"
        return Gene(f"{part} neuron {neuron + 1}")

    def check(self) -> None:
        """Refuse a rhythm that has too few neurons to keep time."""
        if self.is_rhythm and self.size < self.target.outputs + 2:
            raise InputError(
                "neurons", "a rhythm needs two beside its output; give 3, or set rhythm to 'off'"
            )

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        if self.is_rhythm:
            reason = "a rhythm is always fitted by RTRL on its free run, unless you set rhythm to 'off'"
            return dict.fromkeys(self.gradient_fields, reason)
        return {"teacher_forcing": "a single step feeds nothing back"} if self.length == 1 else {}
