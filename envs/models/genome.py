"""What a model's genes stand for. A genome lies in [−1, 1]: the model's own genes, and then its network's."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.limits import MAX_GENES
from ...core.problem import Gene
from .controllers import Ctrnn, Layers
from .declaration import Genes
from .program import program_of
from .state import State, lay_out


class Genome:
    """A model's program, and the map from genes to its parameters.

    Attributes:
        places: Where each named part lies in a genome.
        size: The length of a genome.
    """

    def __init__(self, model: Any, lane_fields: tuple[str, ...] = ()) -> None:
        self.model, self.controller = model, _controller_of(model)
        self.program = program_of(model, self.controller, lane_fields)
        parts = dict(self.program.declared.genome)
        for row_name, shape in self.program.wiring.parameters.items():
            if (name := row_name.removeprefix("_")) in parts:
                raise InputError("genome", f"the network has genes named '{name}'; give yours another name")
            if math.prod(shape):
                parts[name] = Genes(*self._range(name, shape), shape)
        self.places = lay_out({name: genes.shape for name, genes in parts.items()})
        sizes = [math.prod(genes.shape) for genes in parts.values()]
        self.size = sum(sizes)
        if not 1 <= self.size <= MAX_GENES:
            raise InputError("genome", f"this model has {self.size:,} genes; give it from 1 to {MAX_GENES:,}")
        low, high = np.repeat([(genes.low, genes.high) for genes in parts.values()], sizes, axis=0).T
        self._scales, self._offsets = (high - low) / 2, (high + low) / 2

    def parameters(self, genomes: FloatArray) -> FloatArray:
        """Return genes in their own units."""
        return genomes * self._scales + self._offsets

    def hinted(self, genomes: FloatArray) -> FloatArray:
        """Return genomes whose network is centre-crossing, and which the model's `hint` has changed."""
        parameters = self.parameters(genomes)
        genes = State(self.places, parameters)
        if isinstance(self.controller, Ctrnn):
            genes.biases = -genes.weights.sum(axis=1) / 2
        elif self.controller:
            genes.hidden_biases = genes.output_biases = 0
        if hasattr(self.model, "hint"):
            with self.program.explaining():
                self.model.hint(genes)
        scales = np.where(self._scales, self._scales, np.inf)
        return np.clip((parameters - self._offsets) / scales, -1, 1)

    def gene(self, index: int) -> Gene:
        """Return the name and the units of a gene."""
        name, place = next(each for each in self.places.items() if index < each[1].stop)
        within = ", ".join(map(str, np.unravel_index(index - place.start, place.shape)))
        return Gene(
            f"{name}[{within}]" if within else name, float(self._scales[index]), float(self._offsets[index])
        )

    def describe(self, genome: FloatArray) -> dict[str, Any]:
        """Return a genome's parts by name, in their own units."""
        genes = State(self.places, self.parameters(np.asarray(genome)))
        return {name: getattr(genes, name).tolist() for name in self.places}

    def _range(self, name: str, shape: tuple[int, ...]) -> tuple[float, float]:
        model = self.model
        if name == "time_constants":
            return model.min_time_constant, model.max_time_constant
        if isinstance(self.controller, Ctrnn):
            limit = model.max_bias if name == "biases" else model.max_weight
        else:
            # As in the `gym` task. A tanh is four times as steep as the logistic function.
            limit = 1.0 if name.endswith("biases") else model.max_weight / 4 / math.sqrt(shape[0])
        return -limit, limit


def _controller_of(model: Any) -> Ctrnn | Layers | None:
    if hasattr(model, "control"):
        return None
    if model.controller == "mlp":
        return Layers(model.neurons)
    space = model.actions
    motors = int(space.n) if isinstance(space, Discrete) else math.prod(getattr(space, "shape", None) or ())
    if model.neurons < motors:
        raise InputError("neurons", f"give at least {motors}, one for each action")
    return Ctrnn(model.neurons, model.sensors, model.ctrnn_method)


def idle_settings(model: Any, of_network: dict[str, str]) -> dict[str, str]:
    """Return the idle fields, the network's and `episodes`, but for those that the model itself reads."""
    program = Genome(model).program
    names = program.declared.names_read
    idle = (
        of_network
        if "rng" in names or program.draws
        else of_network | {"episodes": "this model draws nothing from s.rng"}
    )
    return {name: reason for name, reason in idle.items() if name not in names}
