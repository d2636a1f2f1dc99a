"""The source of a user's tasks and algorithm, to be run as a script, a notebook's cell or a module."""

from evowalk.core.execution.executor import Executor
from evowalk.searches.studies.backlog import Backlog
from evowalk.searches.studies.columns import sealed
from evowalk.searches.studies.run import _ProcessOrThread
from evowalk.searches.studies.spec import StudySpec
from evowalk.searches.studies.table import StudyTable

SOURCE = """
import functools, os
import numpy as np
import evowalk
from evowalk.core.problem import Problem, TaskSpec
from evowalk.optimizers.base import AlgorithmSpec, Optimizer, Population

CENTRE = 0.25

@functools.cache
def centre():
    return CENTRE

class Bowl(Problem):
    lower, upper = -np.ones(2), np.ones(2)

    def __init__(self, spec):
        self.spec = spec

    @functools.cached_property
    def depth(self):
        return self.spec.depth

    def evaluate(self, genomes, seeds=None):
        if self.spec.deaths and (genomes == 0.5).all(axis=1).any():
            with open(self.spec.deaths, "a") as file:
                file.write("x")
            os._exit(1)
        fitness = self.depth - ((genomes - centre()) ** 2).sum(axis=1)
        return {"fitness": fitness, "first": genomes[:, 0], "seed": genomes[:, 1]}

class BowlSpec(TaskSpec):
    depth: float = 1.0
    deaths: str = ""

    def problem(self, workers):
        return Bowl(self)

class Costly(evowalk.WalkerSpec):
    def problem(self, workers):
        problem = super().problem(workers)
        plain = problem.evaluate
        problem.evaluate = lambda *arguments: plain(*arguments) - CENTRE
        return problem

class GuessSpec(AlgorithmSpec):
    def optimizer(self, context):
        return Guess(self, context)

class Guess(Optimizer):
    def ask(self):
        return self.with_starts(self.problem.uniform(self.rng, 8))

    def tell(self, genomes, fitness):
        return Population(genomes, fitness)

STUDY = {
    "search": {"algorithm": GuessSpec(), "max_generations": 3},
    "grid": {"task": [BowlSpec(depth=2), Costly()]},
    "replicates": 2,
    "seed": 0,
}
"""


def as_notebook(source=SOURCE):
    """Return the names that the source defines in a module that no worker could import."""
    names = {"__name__": "notebook"}
    exec(source, names)
    return names


def from_a_worker_process(study):
    spec = StudySpec.parse(study)
    backlog = Backlog(spec, range(spec.size))
    rows = [sealed(row) for rows in backlog.run(Executor(lambda slot: _ProcessOrThread(), 1)) for row in rows]
    return StudyTable(sorted(rows, key=lambda row: row["row"]), spec.grid_columns)
