"""The networks that `controller="ctrnn"`, `controller="mlp"` and the `gym` task's policies stand for.

Their parts start with an underscore, so that they take no name from a model's state.
"""

from .network import OBSERVATION, Genes, Layer, Link, Network


def ctrnn(
    neurons: int, time_constants: tuple[float, float], max_bias: float, max_weight: float, sensors: bool
) -> Network:
    """Return the walker's network, with a weight from each observation to each neuron if it has `sensors`."""
    biases = _genes("biases", max_bias)
    return Network(
        Layer(
            "_neuron", neurons, time_constants=Genes(*time_constants, name="time_constants"), biases=biases
        ),
        Link("_neuron", "_neuron", _genes("weights", max_weight), name="_weights"),
        *[Link(OBSERVATION, "_neuron", _genes("sensor_weights", max_weight), name="_sensor_weights")]
        * sensors,
    )


def policy(
    inputs: int, hidden: int, outputs: int, weight_scale: float, is_recurrent: bool = False
) -> Network:
    """Return linear outputs, after a layer of `hidden` tanh neurons if there are any."""

    def link(name: str, source: str, target: str, sources: int) -> Link:
        return Link(source, target, _genes(name, weight_scale / max(sources, 1) ** 0.5), name=f"_{name}")

    last = Layer("_output", outputs, biases=_genes("output_biases", 1), activation="linear")
    if not hidden:
        return Network(link("output_weights", OBSERVATION, "_output", inputs), last)
    time_constants = Genes(1, 1, name="time_constants") if is_recurrent else None
    return Network(
        link("input_weights", OBSERVATION, "_neuron", inputs),
        Layer(
            "_neuron",
            hidden,
            time_constants=time_constants,
            biases=_genes("hidden_biases", 1),
            activation="tanh",
        ),
        *[link("recurrent_weights", "_neuron", "_neuron", hidden)] * is_recurrent,
        link("output_weights", "_neuron", "_output", hidden),
        last,
        outputs_start_at_zero=True,
    )


def _genes(name: str, limit: float) -> Genes:
    return Genes(-limit, limit, name=name)
