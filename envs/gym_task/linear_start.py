"""Where the search for a policy starts: at a network that does nothing, and acts as a linear one nearby."""

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from .policy import PolicyLayout

# How far parameters move beside the weights from the observations, which matter most.
BIAS_SHARE, LATER_WEIGHT_SHARE = 0.2, 0.3
# The gene for an action's scale starts off 0, where it has no slope. It and a time constant's are exponents.
FIRST_SCALE_GENE, EXPONENT_UNIT = 0.25, 0.5


def linear_start(layout: PolicyLayout) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return the hints `idle_policy`, `weight_units` and `biases`.

    The weights from the observations are 0, and each output copies one hidden neuron.
    """
    genome, units, slices = np.zeros(layout.genes), np.full(layout.genes, EXPONENT_UNIT), layout.slices
    weights_per_gene = layout.layers(np.ones((1, layout.genes)))[0]
    first_layer, biases = next(iter(slices)), np.zeros(layout.genes, bool)
    for name, genes in slices.items():
        biases[genes] = "biases" in name
        if name != "time_constants":
            share = 1.0 if name == first_layer else BIAS_SHARE if "biases" in name else LATER_WEIGHT_SHARE
            units[genes] = share / weights_per_gene[genes]
    if first_layer != "output_weights":
        genes, outputs = slices["output_weights"], np.arange(layout.outputs.size)
        matrix = genome[genes].reshape(-1, len(outputs))
        matrix[outputs % len(matrix), outputs] = 1 / weights_per_gene[genes.start]
    genome[layout.layer_genes : layout.layer_genes + layout.outputs.genes] = FIRST_SCALE_GENE
    if "time_constants" in slices:
        genome[slices["time_constants"]] = -0.5
    return genome.clip(-1, 1), units, biases
