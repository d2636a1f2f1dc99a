"""A search whose fitness the caller computes."""

from typing import Any

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.generation import Generation, StopReason
from .migrations.search_state import upgraded_state
from .migrations.specs import upgraded_pickle
from .result import Result
from .run import Algorithm, Task, spec_from_arguments
from .spec import SearchSpec


class AskTell:
    """Any algorithm, driven by hand. The arguments are those of `search`, and so is the result.

    It can be pickled or copied between any two calls, and the copy goes on exactly as the original would.

    Example:
        >>> search = evowalk.AskTell(evowalk.objective(lower=[-1] * 4, upper=[1] * 4), max_evaluations=500)
        >>> while not search.done:
        ...     search.tell(-(search.ask() ** 2).sum(axis=1))
        >>> search.result().best_fitness
    """

    def __init__(self, task: Task | SearchSpec, algorithm: Algorithm | None = None, **settings: Any) -> None:
        self.spec = spec_from_arguments(task, algorithm, settings).seeded()
        self._loop = self.spec.start(Workers())
        self._history: list[Generation] = []
        self._has_asked = False

    @property
    def done(self) -> bool:
        """Whether the stop rule has ended the search."""
        return self._loop.stop_reason is not None

    @property
    def stage(self) -> int:
        """With `stages`, the one to score the genomes last asked for on, counted from 1."""
        return self._loop.stage + 1

    @property
    def seeds(self) -> IntArray | None:
        """On a noisy task, the seed to evaluate each of the genomes last asked for with."""
        return None if self._loop.seeds is None else self._loop.seeds.copy()

    def ask(self) -> FloatArray:
        """Return the `(n, genes)` genomes to evaluate: the same ones until they are told."""
        if self.done:
            raise InputError("ask", f"the search has ended ({self._loop.stop_reason}); call result()")
        genomes, self._has_asked = self._loop.ask(), True
        return genomes.copy()

    def tell(self, fitness: Any) -> Generation | None:
        """Give the `(n,)` fitness of what was asked, or a dict of that and of measures.

        Returns:
            The generation, if this completes one.
        """
        if not self._has_asked:
            raise InputError("tell", "no genomes are waiting for their fitness; call ask() first")
        generation, self._has_asked = self._loop.tell(fitness), False
        if generation is not None:
            self._history.append(generation)
        return generation

    def result(self) -> Result:
        """Return the result so far."""
        return Result.of(self.spec, self._loop.summary(StopReason.INTERRUPTED), list(self._history))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loop": self._loop.state(), "_history": list(self._history)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_loop"]["version"] < 3:
            self.spec = upgraded_pickle(self.spec)
        self._loop = self.spec.start(Workers())
        self._loop.restore(upgraded_state(state["_loop"]))
