"""One step of each update rule, in place. See `descent.Descent`."""

import math

from ..core.arrays import FloatArray
from ..core.compilation.jit import inlined, kernel
from ..core.limits import MAX_SLOPE

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


@inlined
def _usable(slope: float) -> float:
    return slope if abs(slope) < MAX_SLOPE else 0.0


@kernel(variant=MAX_SLOPE, nogil=False)
def plain_step(
    genomes: FloatArray,
    gradient: FloatArray,
    rates: FloatArray,
    memory: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    """Move each gene by its rate times its slope. This rule remembers nothing."""
    for row in range(len(genomes)):
        for gene in range(len(lower)):
            moved = genomes[row, gene] - rates[row, gene] * _usable(gradient[row, gene])
            genomes[row, gene] = min(max(moved, lower[gene]), upper[gene])


@kernel(variant=MAX_SLOPE, nogil=False)
def adam_step(
    genomes: FloatArray,
    gradient: FloatArray,
    rates: FloatArray,
    memory: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    """Take an Adam step. A row of `memory` holds the mean slopes, their mean squares and the steps taken."""
    genes = len(lower)
    for row in range(len(genomes)):
        means, squares = memory[row, :genes], memory[row, genes:]
        memory[row, -1] += 1
        mean_bias = 1 - _MEAN_DECAY ** memory[row, -1]
        square_bias = 1 - _SQUARE_DECAY ** memory[row, -1]
        for gene in range(genes):
            slope = _usable(gradient[row, gene])
            means[gene] += (1 - _MEAN_DECAY) * (slope - means[gene])
            squares[gene] += (1 - _SQUARE_DECAY) * (slope * slope - squares[gene])
            step = means[gene] / (mean_bias * (math.sqrt(squares[gene] / square_bias) + _EPSILON))
            moved = genomes[row, gene] - rates[row, gene] * step
            genomes[row, gene] = min(max(moved, lower[gene]), upper[gene])
