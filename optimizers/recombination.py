"""The compiled operators that mix two genomes: the GA's crossover, and the microbial GA's tournaments."""

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.compilation.jit import kernel
from .draws import HeldGenerator


@kernel(nogil=False)
def cross(
    genomes: FloatArray,
    parents: IntArray,
    held: HeldGenerator,
    probability: float,
    two_point: bool,
    children: FloatArray,
) -> None:
    """Cross each parent with the next, at random. A cross that differs from the parent replaces its child."""
    rng, genes = held.rng, genomes.shape[1]
    mixed = np.empty(genes)
    for row in range(len(parents)):
        if rng.random() >= probability:
            continue
        first, second = parents[row], parents[(row + 1) % len(parents)]
        start = stop = 0
        if two_point:
            # Two different cuts, each after a gene.
            one = int(rng.random() * genes)
            other = (one + 1 + int(rng.random() * (genes - 1))) % genes
            start, stop = min(one, other), max(one, other)
        differs = False
        for gene in range(genes):
            is_taken = start < gene <= stop if two_point else rng.random() < 0.5
            mixed[gene] = genomes[second if is_taken else first, gene]
            differs |= mixed[gene] != genomes[first, gene]
        if differs:
            for gene in range(genes):
                children[row, gene] = mixed[gene]


@kernel(nogil=False)
def hold_tournaments(
    fitness: FloatArray, held: HeldGenerator, reach: int, winners: IntArray, losers: IntArray
) -> None:
    """Pair off a ring of individuals. From a random place on, each meets a free one of the next `reach`."""
    rng, size = held.rng, len(fitness)
    start, place = int(rng.random() * size), 0
    has_met = np.zeros(size, np.bool_)
    for pair in range(len(winners)):
        while has_met[place]:
            place += 1
        has_met[place], rival = True, place
        # This ends: no one before could reach the farthest, unless all who are left are within reach.
        while has_met[rival]:
            rival = place + 1 + int(rng.random() * min(reach, size - 1 - place))
        has_met[rival] = True
        one, other = (start + place) % size, (start + rival) % size
        wins = rng.random() < 0.5 if fitness[one] == fitness[other] else fitness[one] > fitness[other]
        winners[pair], losers[pair] = (one, other) if wins else (other, one)


@kernel(nogil=False)
def infect(
    genomes: FloatArray, winners: IntArray, losers: IntArray, held: HeldGenerator, rate: float
) -> None:
    """Give each loser each of its winner's genes with probability `rate`, in place."""
    rng = held.rng
    for pair in range(len(winners)):
        winner, loser = winners[pair], losers[pair]
        for gene in range(genomes.shape[1]):
            genomes[loser, gene] = genomes[winner if rng.random() < rate else loser, gene]
