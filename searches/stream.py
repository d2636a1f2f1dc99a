"""`Stream`, the iterator over a running search's generations, whether it runs here or on a server."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Self, TypeAlias, cast

from ..core.arrays import FloatArray
from ..core.errors import EvowalkError
from ..core.execution.blas import single_threaded
from ..core.generation import Generation, StopReason, Summary
from ..core.genome import of_task
from .progress import Show, reporting
from .recheck import runs_outside_code
from .result import Result
from .share_done import share_done
from .spec import SearchSpec

Source: TypeAlias = Generator[Generation, None, Summary]


class Stream(Iterator[Generation]):
    """The generations of a search, as they come. Iterating keeps none of them, but for the best so far.

    Args:
        so_far: Sums up the unfinished search, if its source knows more than the generations tell.

    Attributes:
        spec: The search, with its seed.
        summary: How it ended; `None` until the stream is exhausted.
    """

    def __init__(
        self, spec: SearchSpec, source: Source, so_far: Callable[[], Summary | None] = lambda: None
    ) -> None:
        self.spec = spec
        self.summary: Summary | None = None
        self._source = _single_threaded(source) if runs_outside_code(spec) else source
        self._so_far = so_far
        self._history: list[Generation] = []
        self._last: Generation | None = None
        self._best: FloatArray | None = None
        self._breakthrough: int | None = None
        self._started = monotonic()

    @property
    def seed(self) -> int | None:
        """The seed that was given or drawn."""
        return self.spec.seed

    def __next__(self) -> Generation:
        try:
            generation = next(self._source)
        except StopIteration as end:
            self.summary = self.summary or end.value
            raise
        except BaseException as error:
            self._attach_result(error)
            raise
        if generation.best_genome is not None:
            self._best = of_task(generation.best_genome, self.spec.task)
            # A stream that starts in phase II has not seen the breakthrough.
            if generation.phase == 2 and (self._last.phase == 1 if self._last else generation.index == 0):
                self._breakthrough = generation.index
        self._last = generation
        return generation

    def result(self, *, progress: bool | Show = True) -> Result:
        """Run to the end. The result's history holds the generations that were not read by iterating.

        After an interrupt, an error or `close`, return the best so far.

        Args:
            progress: Whether to show a bar in a terminal or a notebook, or a function of each generation.
        """
        try:
            with reporting(progress, self.share_done) as show:
                for generation in self:
                    self._history.append(generation)
                    if show:
                        show(generation)
        except BaseException as error:
            self._attach_result(error)
            raise
        if result := self.so_far():
            return result
        raise EvowalkError("this stream ended before its first generation; start another")

    def so_far(self) -> Result | None:
        """Return what has been found, if anything, without running further."""
        if (summary := self.summary) is None:
            found = self._so_far() or self._summary_of_last()
            if not (found and found.evaluations):
                return None
            summary = replace(found, stop_reason=StopReason.INTERRUPTED)
        return Result.of(self.spec, summary, list(self._history))

    def share_done(self) -> float | None:
        """Return how near the search is to its first limit, from 0 to 1, if that is known."""
        if self.summary:
            return 1.0
        if not (seen := self._summary_of_last()):
            return 0.0
        seen.evaluation_budget = self._default_budget
        return share_done(self.spec, seen, monotonic() - self._started)

    def close(self) -> None:
        """Stop reading, and release what the stream holds."""
        self._source.close()
        # A generator that never started runs no clean-up, and may keep its arguments until it is dropped.
        self._source = cast(Source, (generation for generation in list[Generation]()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def _default_budget(self) -> int | None:
        return found.evaluation_budget if (found := self._so_far()) else None

    def _summary_of_last(self) -> Summary | None:
        return Summary.up_to(self._last, self._best, self._breakthrough) if self._last else None

    def _attach_result(self, error: BaseException) -> None:
        """Give an exception the best so far, as its attribute `result`."""
        if not hasattr(error, "result") and (result := self.so_far()):
            vars(error)["result"] = result
            error.add_note("The search's best so far is this error's `result`: sys.last_value.result")


def _single_threaded(source: Source) -> Source:
    with single_threaded():
        return (yield from source)
