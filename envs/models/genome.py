"""What a model's genes stand for. A genome lies in [−1, 1]: the model's own genes, and then its network's."""

import math
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray, as_floats
from ...core.errors import InputError
from ...core.limits import MAX_GENES
from ...core.problem import Gene
from ..network_tools import NetworkTools
from . import short_names
from .controller import Controller
from .declaration import Declaration
from .fitting import fitted
from .program import program_of
from .state import State, lay_out
from .wiring import Wiring


class Genome:
    """A model's program, and the map from genes to its parameters.

    Args:
        lane_fields: See `Program`.
        program: One that is known to suit the model, which spares looking it up.
        changes: To its `Controller`.

    Attributes:
        places: Where each named part lies in a genome.
        size: The length of a genome.
        own: How many of its genes, and of the parameters, are the model's own. They come first.
    """

    def __init__(
        self, model: Any, lane_fields: tuple[str, ...] = (), program: Any = None, **changes: Any
    ) -> None:
        tools = NetworkTools.model_construct(**{name: getattr(model, name) for name in model.network_tools})
        self.model, self.controller = model, _controller_of(model, tools, changes)
        self.program = program or program_of(model, self.controller, lane_fields)
        parts, wiring = dict(self.program.declared.genome), self.program.wiring
        self.own = len(self.program.declared.middle_genes)
        for name in parts.keys() & (wiring.genes if wiring else ()):
            raise InputError("genome", f"the network has genes named '{name}'; give yours another name")
        parts |= wiring.genes if wiring else {}
        self.places = lay_out({name: genes.shape for name, genes in parts.items()})
        sizes = [math.prod(genes.shape) for genes in parts.values()]
        self.size = sum(sizes)
        if not 1 <= self.size <= MAX_GENES:
            raise InputError("genome", f"this model has {self.size:,} genes; give it from 1 to {MAX_GENES:,}")
        low, high = np.repeat([(genes.low, genes.high) for genes in parts.values()], sizes, axis=0).T
        self._scales, self._offsets = (high - low) / 2, (high + low) / 2

        self._gene_of, fixed = np.arange(self.own), self.program.middle_parameters
        if wiring:
            self._gene_of = np.append(
                self._gene_of, np.where(wiring.gene_of < 0, -1, wiring.gene_of + self.own)
            )
            self._apply(tools, fixed[self.own :])
        self._row_scales, self._row_offsets = (
            np.where(self._gene_of < 0, 0, self._scales[self._gene_of]),
            fixed,
        )

    def parameters(self, genomes: FloatArray) -> FloatArray:
        """Return the program's parameters, in their own units."""
        return genomes.take(self._gene_of, axis=-1) * self._row_scales + self._row_offsets

    def genome_for(self, parameters: FloatArray) -> FloatArray:
        """Return the genome that gives these parameters, if any does."""
        genome, evolved = np.zeros(self.size), self._row_scales > 0
        genome[self._gene_of[evolved]] = (parameters - self._row_offsets)[evolved] / self._row_scales[evolved]
        return genome.clip(-1, 1)  # The end of a range can round to just past 1.

    def checked(self, genome: Any) -> FloatArray:
        """Return a user's genome as an array."""
        genes = as_floats(genome, "genome")
        if genes.shape != (self.size,) or not (np.abs(genes) <= 1).all():
            raise InputError("genome", f"give {self.size} numbers from -1 to 1")
        return genes

    @property
    def weight_genes(self) -> BoolArray:
        """Marks the genes that set the network's weights."""
        rows = self.own + self.program.wiring.connections().weight_rows
        return np.isin(np.arange(self.size), self._gene_of[rows])

    def hinted(self, genomes: FloatArray) -> FloatArray:
        """Return genomes whose network is centre-crossing, and which the model's `hint` has changed."""
        values = genomes * self._scales + self._offsets
        if self.controller:
            self._centre(values, self.parameters(genomes)[:, self.own :])
        if hasattr(self.model, "hint"):
            with self.program.explaining():
                self.model.hint(State(self.places, values))
        scales = np.where(self._scales, self._scales, np.inf)
        return np.clip((values - self._offsets) / scales, -1, 1)

    @property
    def gene_of(self) -> IntArray:
        """For each parameter, the gene that sets it, or −1."""
        return self._gene_of

    def gene(self, index: int) -> Gene:
        """Return the name and the units of a gene."""
        name, place = next(each for each in self.places.items() if index < each[1].stop)
        within = ", ".join(map(str, np.unravel_index(index - place.start, place.shape)))
        return Gene(
            f"{name}[{within}]" if within else name, float(self._scales[index]), float(self._offsets[index])
        )

    def describe(self, genome: FloatArray) -> dict[str, Any]:
        """Return a genome's parts by name, in their own units. A network's are those of one copy, in full."""
        program, rows = self.program, np.zeros(self.program.rows)
        (s := State(program.places, rows))._parameters = self.parameters(np.asarray(genome))
        found = {name: getattr(s, name) for name in program.declared.genome}
        for name in program.wiring.genes if program.wiring else ():
            values = getattr(s, program.wiring.evolved[name])
            found[name] = values[0] if program.wiring.network.copies > 1 else values
        return {name: values.tolist() for name, values in found.items()}

    def _apply(self, tools: NetworkTools, rows: FloatArray) -> None:
        """Set the rows that hold neurons and cut connections."""
        wiring = self.program.wiring
        for neuron, level in tools.levels.items():
            rows[wiring.neuron_rows("_held_{}")[neuron - 1]] = level
        if not tools.cut_connections:
            return
        connections = wiring.connections()
        for source, target in tools.cut_connections:
            if not (
                is_cut := (connections.sources == source - 1) & (connections.targets == target - 1)
            ).any():
                names = " to ".join(f"{each} ({wiring.names[each - 1]})" for each in (source, target))
                raise InputError("cut_connections", f"there is no connection from {names}; leave it out")
            rows[connections.gate_rows[is_cut]] = 0

    def _centre(self, values: FloatArray, parameters: FloatArray) -> None:
        """Set each bias so that its neuron is at the middle of its range when those that feed it are."""
        wiring = self.program.wiring
        layers, (sources, targets, rows, _) = wiring.network.layers, wiring.connections()
        is_sigmoid = [
            layer.activation == "sigmoid" for name, layer in layers.items() for _ in wiring.neurons[name].flat
        ]
        counts = np.isin(sources, np.flatnonzero(is_sigmoid))
        inputs = np.zeros((len(is_sigmoid), len(values)))
        np.add.at(inputs, targets[counts], parameters[:, rows[counts]].T / 2)
        bias_rows = wiring.neuron_rows("{}_biases")
        genes = np.where(bias_rows < 0, -1, self._gene_of[self.own + bias_rows])
        # The range of what sensors give is not known.
        genes[np.array(is_sigmoid) & ~np.isin(np.arange(len(genes)), targets[sources < len(genes)])] = -1
        for gene in set(genes) - {-1}:
            values[:, gene] = -inputs[genes == gene].mean(axis=0)


def _controller_of(model: Any, tools: NetworkTools, changes: dict[str, Any]) -> Controller | None:
    if hasattr(model, "control"):
        return None
    declared = Declaration(model)
    network, motors = declared.network, declared.bounds.outputs
    if not network and model.controller == "mlp":
        # As in the `gym` task. A tanh is four times as steep as the logistic function.
        network = short_names.policy(program_of(model).inputs, model.neurons, motors, model.max_weight / 4)
    elif not network:
        if model.neurons < motors:
            raise InputError("neurons", f"give at least {motors}, one for each action")
        time_constants = model.min_time_constant, model.max_time_constant
        network = short_names.ctrnn(
            model.neurons, time_constants, model.max_bias, model.max_weight, model.sensors
        )
    if model.fitted_circuit:
        network = fitted(Wiring(network, None, declared.bounds), model.fitted_circuit)
    tools.check_neurons(network.size)
    return Controller(network, model.ctrnn_method, bool(tools.levels or tools.cut_connections))._replace(
        **changes
    )


def idle_settings(model: Any, of_network: dict[str, str]) -> dict[str, str]:
    """Return the idle fields, the network's and `episodes`, but for those that the model itself reads."""
    program, idle = Genome(model).program, dict(of_network)
    names = program.declared.names_read
    if not ("rng" in names or program.draws):
        idle["episodes"] = "this model draws nothing from s.rng"
    return {name: reason for name, reason in idle.items() if name not in names}
