"""Two-dimensional slices of a fitness landscape."""

from contextlib import closing
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray, as_scores
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.problem import Gene, Problem, task_from
from ..envs.winner import winner_of
from ..searches.result import Result
from ..searches.run import Task

DEFAULT_RESOLUTION = 512
MAX_RESOLUTION = 4096
# How far a slice reaches where a gene has no bound.
OPEN_SIGMAS = 3
# Genes in one batch: 32 MB, whatever the genome's length.
BATCH_GENES = 4_000_000


@dataclass(frozen=True, eq=False)
class SliceAxis:
    """One of a slice's two genes, in the task's own units.

    Attributes:
        name: What the gene sets, such as "Bias of the foot neuron".
        values: Its value at each point of the grid.
        origin: Its value in the genome that the slice passes through.
    """

    name: str
    values: FloatArray
    origin: float


@dataclass(frozen=True, eq=False)
class Slice:
    """Fitness over two genes, with the others held. `fitness[i, j]` is at `y.values[i]`, `x.values[j]`."""

    x: SliceAxis
    y: SliceAxis
    fitness: FloatArray


def landscape_slice(
    genome: Result | ArrayLike,
    task: Task | None = None,
    *,
    genes: tuple[int, int] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
    threads: int | None = None,
) -> Slice:
    """Evaluate the plane through `genome` in which two genes cover their whole ranges.

    Args:
        genome: The point that the plane passes through, or a result, for its winner.
        task: A name, a dict with `kind`, or a spec object. By default a winner's own, or the walker.
        genes: Their places in the genome, from 0. By default the first two or, on the walker, the
            paper's: the biases of the foot and backward swing neurons.
        resolution: Points along each side.
        threads: By default, one for each core.
    """
    genome, own = winner_of(genome)
    spec = task_from(task or own or "walker")
    genes = spec.slice_genes if genes is None else genes
    if not (isinstance(resolution, Integral) and 2 <= resolution <= MAX_RESOLUTION):
        raise InputError("resolution", f"give a whole number from 2 to {MAX_RESOLUTION}, not {resolution!r}")
    with closing(spec.problem(Workers(threads))) as problem:
        (origin,) = problem.checked([genome], "genome")
        if len(genes) != 2 or genes[0] == genes[1] or not all(gene in range(len(origin)) for gene in genes):
            raise InputError("genes", f"give two different numbers from 0 to {len(origin) - 1}, not {genes}")
        chosen = [int(gene) for gene in genes]
        ends = np.array([problem.lower, problem.upper])
        if problem.sigma is not None:
            ends = np.where(
                np.isfinite(ends), ends, origin + np.outer([-OPEN_SIGMAS, OPEN_SIGMAS], problem.sigma)
            )
        sides = np.linspace(ends[0, chosen], ends[1, chosen], resolution, axis=1)
        fitness = _evaluate_plane(problem, origin, chosen, sides)
    x, y = (_axis(spec.gene(gene), side, origin[gene]) for gene, side in zip(chosen, sides, strict=True))
    return Slice(x, y, fitness)


def _evaluate_plane(problem: Problem, origin: FloatArray, genes: list[int], sides: FloatArray) -> FloatArray:
    resolution = sides.shape[1]
    fitness = np.empty(resolution**2)
    genomes = np.tile(origin, (min(len(fitness), BATCH_GENES // len(origin)), 1))
    for start in range(0, len(fitness), len(genomes)):
        batch = genomes[: len(fitness) - start]
        rows, columns = np.divmod(np.arange(start, start + len(batch)), resolution)
        batch[:, genes[0]], batch[:, genes[1]] = sides[0, columns], sides[1, rows]
        # One seed throughout, so that a noisy task shows its landscape and not its noise.
        seeds = np.zeros(len(batch), np.int64) if problem.noisy else None
        scores = as_scores(problem.evaluate(batch, seeds), len(batch))
        fitness[start : start + len(batch)] = scores["fitness"]
    return fitness.reshape(resolution, resolution)


def _axis(gene: Gene, side: FloatArray, origin: float) -> SliceAxis:
    return SliceAxis(gene.name, side * gene.scale + gene.offset, origin * gene.scale + gene.offset)
