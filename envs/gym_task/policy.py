"""Policies: the neural networks that map an environment's observations to actions."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ...core.limits import MAX_GENES
from ..export import Exportable, exported
from .scaling import ActionScaler, ObservationScaler, subspaces
from .spec import GymSpec


class PolicyLayout:
    """Where a policy's parameters lie in a genome: its layers, its action scales, its observation statistics.

    Attributes:
        slices: The genes of each of the layers' parameters, by name.
        layer_genes: How many genes the layers have.
        genes: The length of a genome.

    Raises:
        InputError: A space is of an unsupported kind, or the network would have too many genes.
    """

    def __init__(self, spec: GymSpec, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        if not isinstance(actions, spaces.Box | spaces.Discrete):
            raise InputError("env_id", f"its actions are {actions}; wrap it to take a Box or a Discrete")
        if not _has_fixed_size(observations):
            raise InputError("env_id", f"it observes {observations}; wrap it to give a Box or a Discrete")
        self.observation_space, self.action_space = observations, actions
        self.inputs = ObservationScaler(observations, spec.normalize)
        self.outputs = ActionScaler(actions, spec.normalize)
        self._shapes = _shapes(spec, self.inputs.size, self.outputs.size)
        self._max_time_constant = spec.max_time_constant
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        self.layer_genes = sum(sizes)
        self.genes = self.layer_genes + self.outputs.genes + self.inputs.genes
        if self.genes > MAX_GENES:
            raise InputError(
                "neurons",
                f"this policy would have {self.genes:,} genes, and the limit is {MAX_GENES:,}; "
                "use fewer neurons, or wrap the environment to observe less",
            )
        ends = zip(self._shapes, sizes, np.cumsum(sizes).tolist(), strict=True)
        self.slices = {name: slice(end - size, end) for name, size, end in ends}
        factors = [
            spec.weight_scale / math.sqrt(each[0]) if each[1:] else 1 for each in self._shapes.values()
        ]
        self._factors = np.repeat(factors, sizes)

    def layers(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's weights, biases and time constants, in the order of their genes."""
        values = genomes[:, : self.layer_genes] * self._factors
        if genes := self.slices.get("time_constants"):
            values[:, genes] = self._max_time_constant ** ((values[:, genes] + 1) / 2)
        return values

    def decode(self, genomes: FloatArray) -> dict[str, FloatArray]:
        """Return each parameter, for each genome. Row j of a matrix holds the weights from unit j."""
        values, first_statistic = self.layers(genomes), self.genes - self.inputs.genes
        parameters = {
            name: values[:, genes].reshape(-1, *self._shapes[name]).copy()
            for name, genes in self.slices.items()
        }
        parameters["input_centres"], parameters["input_scales"] = self.inputs.centres_and_scales(
            genomes[:, first_statistic:]
        )
        parameters["action_centres"], parameters["action_radii"] = self.outputs.centres_and_radii(
            genomes[:, self.layer_genes : first_statistic]
        )
        return parameters

    def flatten(self, observation: Any) -> Any:
        """Return an observation's numbers in one row."""
        if isinstance(self.observation_space, spaces.Box):
            return np.asarray(observation).ravel()
        return spaces.flatten(self.observation_space, observation)


class PolicyBatch:
    """A batch of policies. Each acts on its own row of observations; a batch of one acts on every row.

    A hidden neuron's output is tanh(y + bias). In an MLP, y is the weighted input. In a CTRNN, y moves
    1/τ of the way to its weighted input, the other neurons' outputs included, in each step.

    Attributes:
        hidden: The hidden neurons' y and outputs in the last step, if there are any.
    """

    def __init__(self, layout: PolicyLayout, genomes: FloatArray) -> None:
        self._layout = layout
        self._parameters = layout.decode(genomes)
        # A CTRNN's states and outputs, once it has seen something.
        self._memory: FloatArray | None = None
        self.hidden: tuple[FloatArray, ...] = ()

    def reset(self, rows: Any = None) -> None:
        """Clear a CTRNN's memory: in every row, or in those that an index or a mask picks."""
        if rows is None or self._memory is None:
            self._memory = None
        else:
            self._memory[:, rows] = 0

    def act(self, observations: FloatArray) -> Any:
        """Return an action for each row of flat observations."""
        parameters = self._parameters
        signals = (observations - parameters["input_centres"]) / parameters["input_scales"]
        if "input_weights" in parameters:
            drive = _matmul_by_row(signals, parameters["input_weights"])
            if "time_constants" in parameters:
                signals = self._ctrnn_step(drive)
            else:
                signals = np.tanh(drive + parameters["hidden_biases"])
            self.hidden = drive if self._memory is None else self._memory[0], signals
        outputs = _matmul_by_row(signals, parameters["output_weights"]) + parameters["output_biases"]
        return self._layout.outputs.actions(outputs, parameters["action_centres"], parameters["action_radii"])

    def _ctrnn_step(self, drive: FloatArray) -> FloatArray:
        parameters = self._parameters
        if self._memory is None:
            self._memory = np.zeros((2, *drive.shape))
        states, outputs = self._memory
        if len(states) != len(drive):
            reason = f"the policy is amid {len(states)} episodes, not {len(drive)}; call its reset() first"
            raise InputError("observation", reason)
        drive = drive + _matmul_by_row(outputs, parameters["recurrent_weights"])
        states += (drive - states) / parameters["time_constants"]
        return np.tanh(states + parameters["hidden_biases"], out=outputs)


class Policy(PolicyBatch, Exportable):
    """Maps an observation to an action, or a batch of them to a batch. Call `reset` before each episode."""

    def __init__(self, layout: PolicyLayout, genome: ArrayLike) -> None:
        genes, lengths = as_floats(genome, "genome"), (layout.genes, layout.genes - layout.inputs.genes)
        if genes.ndim != 1 or len(genes) not in lengths or not (np.abs(genes) <= 1).all():
            raise InputError("genome", f"give {layout.genes} numbers from -1 to 1")
        super().__init__(layout, np.pad(genes, (0, layout.genes - len(genes)))[None])

    @property
    def weights(self) -> dict[str, FloatArray]:
        """A copy of every parameter, the scaling of observations and actions included."""
        unused = "action_" if isinstance(self._layout.action_space, spaces.Discrete) else ()
        return {
            name: each[0].copy() for name, each in self._parameters.items() if not name.startswith(unused)
        }

    def export(self) -> dict[str, Any]:
        """Return all that is needed to run the network elsewhere, on flattened observations."""
        values, space = self.weights, self._layout.action_space
        layers: list[dict[str, Any]] = [
            {"name": name, "activation": activation, "biases": biases, "gains": np.ones(len(biases))}
            | dict.fromkeys(["start_states", "start_outputs"], np.zeros(len(biases)))
            for name, activation in (("hidden", "tanh"), ("output", "linear"))
            if (biases := values.get(f"{name}_biases")) is not None
        ]
        n = len(values.get("hidden_biases", ()))
        size = n + len(values["output_biases"])
        weights = np.zeros((size + self._layout.inputs.size, size))
        weights[slice(n) if n else slice(size, None), n:] = values["output_weights"]
        weights[size:, :n], weights[:n, :n] = (
            values.get("input_weights", 0),
            values.get("recurrent_weights", 0),
        )
        if "time_constants" in values:
            layers[0]["time_constants"] = values["time_constants"]
        action: dict[str, Any] = {"neurons": np.arange(n, size)}
        if isinstance(space, spaces.Discrete):
            action["first_choice"] = space.start
        else:
            action |= {"offsets": values["action_centres"], "spans": values["action_radii"]}
            action |= {"low": np.nan_to_num(space.low).ravel(), "high": np.nan_to_num(space.high).ravel()}
            action |= {"shape": space.shape, "dtype": space.dtype.name}
        inputs = {name: values[name] for name in ("input_centres", "input_scales")}
        return exported(dt=1, method="euler", layers=layers, weights=weights, **inputs, action=action)

    def __call__(self, observation: Any) -> Any:
        """Return the action for the episode's next observation. A batch is as a vector environment's."""
        layout = self._layout
        count = _count_in_batch(layout.observation_space, observation)
        if count is None:
            rows = layout.flatten(observation)[None]
        elif isinstance(layout.observation_space, spaces.Box):
            rows = np.reshape(observation, (count, math.prod(np.shape(observation)[1:])))
        else:
            each = iterate(batch_space(layout.observation_space, count), observation)
            rows = np.array([layout.flatten(one) for one in each])
        if rows.shape[1] != layout.inputs.size:
            raise InputError("observation", f"give one from {layout.observation_space}, or a batch of them")
        actions = self.act(rows)
        if count is not None:
            return actions
        return int(actions[0]) if isinstance(layout.action_space, spaces.Discrete) else actions[0, ...]


def _matmul_by_row(signals: FloatArray, weights: FloatArray) -> FloatArray:
    # One product for each row, so that a row's bits do not depend on the others.
    return (signals[:, None] @ weights)[:, 0]


def _count_in_batch(space: spaces.Space[Any], observation: Any) -> int | None:
    for key, part in subspaces(space).items():
        return _count_in_batch(part, observation[key])
    return len(observation) if space.shape is not None and np.ndim(observation) > len(space.shape) else None


def _shapes(spec: GymSpec, inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
    if spec.policy == "linear":
        return {"output_weights": (inputs, outputs), "output_biases": (outputs,)}
    n = spec.neurons
    memory = {"recurrent_weights": (n, n), "time_constants": (n,)} if spec.policy == "ctrnn" else {}
    return {
        "input_weights": (inputs, n),
        "hidden_biases": (n,),
        **memory,
        "output_weights": (n, outputs),
        "output_biases": (outputs,),
    }


def _has_fixed_size(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable and spaces.flatdim(space) > 0
    except NotImplementedError:
        return False
