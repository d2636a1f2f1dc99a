"""The compiled operators of differential evolution."""

import numpy as np

from ..core.arrays import FloatArray
from ..core.compilation.jit import inlined, kernel
from .draws import HeldGenerator


@inlined
def _other(rng: np.random.Generator, size: int, taken: tuple[int, int, int]) -> int:
    while True:
        row = int(rng.random() * size)
        if row != taken[0] and row != taken[1] and row != taken[2]:
            return row


@kernel(nogil=False)
def fill_trials(
    genomes: FloatArray,
    held: HeldGenerator,
    weight: float,
    crossover_rate: float,
    lower: FloatArray,
    upper: FloatArray,
    trials: FloatArray,
) -> None:
    """Fill `trials` with each genome's binomial cross with a mutant made from three others."""
    rng, (size, genes) = held.rng, genomes.shape
    uniforms = np.empty(genes)
    for target in range(size):
        base = _other(rng, size, (target, target, target))
        plus = _other(rng, size, (target, base, base))
        minus = _other(rng, size, (target, base, plus))
        forced = rng.random()
        # Drawing first leaves the second loop free of branches, so that it is vectorised.
        for gene in range(genes):
            uniforms[gene] = rng.random()
        uniforms[int(forced * genes)] = -1.0
        for gene in range(np.uintp(genes)):
            own = genomes[target, gene]
            mutant = genomes[base, gene] + weight * (genomes[plus, gene] - genomes[minus, gene])
            bounded = min(max(mutant, lower[gene]), upper[gene])
            # Go halfway to a bound that is crossed: clipping would pile the population up on it.
            mutant = mutant if bounded == mutant else own + (bounded - own) / 2
            trials[target, gene] = mutant if uniforms[gene] < crossover_rate else own


@kernel(nogil=False)
def keep_winners(genomes: FloatArray, to_beat: FloatArray, trials: FloatArray, fitness: FloatArray) -> None:
    """Put each target that is fitter than its trial in that one's place, with its fitness."""
    for row in range(np.uintp(len(genomes))):
        if fitness[row] < to_beat[row]:
            fitness[row] = to_beat[row]
            for gene in range(np.uintp(genomes.shape[1])):
                trials[row, gene] = genomes[row, gene]
