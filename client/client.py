"""`Client`, with its methods for searches. They give the same results as local searches."""

import logging
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, cast

from grpc import StatusCode

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.generation import Generation, Summary
from ..searches.progress import Show
from ..searches.result import Result
from ..searches.run import Algorithm, Task, spec_from_arguments
from ..searches.spec import SearchSpec
from ..searches.stream import Source, Stream
from ..v1 import optimizer_service_pb2 as pb
from ..v1.search_pb2 import PopulationChunk, SearchEvent
from . import messages
from .ask_tell import AskTellClient
from .errors import ServiceError
from .evaluation import scores_of
from .job_messages import search_from
from .jobs import naming
from .messages import message_of
from .packed import generations_from
from .studies import StudyClient

Events = Generator[SearchEvent, None, None]


class Client(StudyClient, AskTellClient):
    """Runs searches on a server. See `Connection` for the arguments.

    Bad input raises `InputError` and a failing environment `TaskError`, as they do locally. Any other failure
    raises `ServiceError`, whose `code` is the gRPC status.
    """

    def evaluate(self, genomes: Any, task: Task = "walker", *, seed: int = 0) -> FloatArray:
        """Return the fitness of `(n, genes)` genomes, as `evowalk.evaluate` does."""
        return self._scores(genomes, task, seed, measures=False)["fitness"]

    def measure(self, genomes: Any, task: Task = "walker", *, seed: int = 0) -> dict[str, FloatArray]:
        """Return the fitness and the task's measures, as `evowalk.measure` does."""
        return self._scores(genomes, task, seed, measures=True)

    def search(
        self,
        task: Task | SearchSpec = "walker",
        algorithm: Algorithm | None = None,
        *,
        progress: bool | Show = True,
        **settings: Any,
    ) -> Result:
        """Run a search to its end, as `evowalk.search` does. The server keeps nothing."""
        with self.stream(task, algorithm, **settings) as generations:
            return generations.result(progress=progress)

    def stream(
        self, task: Task | SearchSpec = "walker", algorithm: Algorithm | None = None, **settings: Any
    ) -> Stream:
        """Start a search, as `evowalk.stream` does. It stops when the stream is closed."""
        request = pb.RunRequest(spec=_spec_message(task, algorithm, settings), packed=True)

        def events() -> Events:
            with closing(self._responses(self._stub.Run, request)) as responses:
                yield from (event for response in responses for event in response.events or [response.event])

        return _stream_of(events())

    def submit(
        self,
        task: Task | SearchSpec = "walker",
        algorithm: Algorithm | None = None,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
        **settings: Any,
    ) -> str:
        """Store and start a search that outlives this client, and return its id.

        Args:
            task: As for `search`. An objective without a function is driven by `ask` and `tell`.
            algorithm: As for `search`.
            name: Stands for the id in every call. No two jobs of a server have the same.
            labels: For filters, such as `{"project": "gaits"}`.
            request_id: Submitting the same search with the same one again returns the first one's id.
            settings: As for `search`.
        """
        spec = _spec_message(task, algorithm, settings)
        request = pb.CreateSearchRequest(spec=spec, **naming(name, labels, request_id))
        return self._call(self._stub.CreateSearch, request).search.id

    def watch(self, search_id: str, from_generation: int = 0) -> Stream:
        """Return a stored search's generations, past and to come, without gap or repeat across restarts."""
        request = message_of(
            pb.WatchSearchRequest, search_id=search_id, from_generation=from_generation, packed=True
        )

        has_winner = False

        def so_far() -> Summary | None:
            """A stream that starts late may not have seen the winner, so the server is asked, once."""
            asked = pb.GetSearchRequest(search_id=search_id)
            if from_generation and not has_winner and (answer := self._try_once(self._stub.GetSearch, asked)):
                search = search_from(answer.search)
                if last := search.latest:
                    return search.summary or Summary.up_to(last, last.best_genome, None)
            return None

        def events() -> Events:
            nonlocal has_winner
            with closing(self._reconnecting(self._stub.WatchSearch, request)) as responses:
                for response in responses:
                    if not response.events and (cause := self.get(search_id).waiting_for):
                        logging.getLogger("evowalk").warning("The search waits: %s.", cause)
                    for event in response.events:
                        request.from_generation += event.HasField("generation") + len(event.generations.index)
                        has_winner = has_winner or bool(
                            event.generation.best_genome or event.generations.improved
                        )
                        yield event

        return _stream_of(events(), so_far)

    def result(self, search_id: str, *, progress: bool | Show = True) -> Result:
        """Wait for a stored search to end, and return its result."""
        with self.watch(search_id) as generations:
            return generations.result(progress=progress)

    def result_so_far(self, search_id: str) -> Result:
        """Return a stored search's result as it stands, with its history. It never waits."""
        search = self.get(search_id)
        if not search.done:
            raise InputError("search_id", "this search has no generation yet; ask again when it has")
        with self.watch(search.id) as stream:
            history = list(islice(stream, search.done))
            return Result.of(stream.spec, search.summary or cast(Result, stream.so_far()), history)

    def history(
        self,
        search_id: str,
        max_points: int = 500,
        from_generation: int = 0,
        to_generation: int | None = None,
    ) -> list[Generation]:
        """Return an even sample of the generations so far, without genomes. It never waits.

        The first and the last of the range are among them, and so is the breakthrough.
        """
        span = {"from_generation": from_generation, "to_generation": to_generation}
        request = message_of(pb.SampleHistoryRequest, search_id=search_id, max_points=max_points, **span)
        responses = self._collect(self._stub.SampleHistory, request)
        return [messages.generation_from(each) for response in responses for each in response.generations]

    def generation(self, search_id: str, index: int = -1, *, population: bool = False) -> Generation:
        """Return a stored generation, whose `best_genome` is the best up to it.

        Args:
            index: -1 is the last so far.
            population: Whether to fetch its individuals too, if the search has recorded them.
        """
        request = message_of(
            pb.ReadGenerationRequest, search_id=search_id, index=index, population=population
        )
        *parts, last = (response.event for response in self._collect(self._stub.ReadGeneration, request))
        generation = messages.generation_from(last.generation)
        if parts:
            messages.add_individuals(generation, [part.population for part in parts])
        return generation

    def _scores(self, genomes: Any, task: Task, seed: int, *, measures: bool) -> dict[str, FloatArray]:
        spec = _spec_message(task, None, {"seed": seed})
        return scores_of(genomes, spec, partial(self._call, self._stub.Evaluate), measures=measures)


def _spec_message(task: Task | SearchSpec, algorithm: Algorithm | None, settings: dict[str, Any]) -> Any:
    return messages.spec_message(spec_from_arguments(task, algorithm, settings, elsewhere=True))


def _stream_of(events: Events, so_far: Callable[[], Summary | None] = lambda: None) -> Stream:
    """Wait for the first event, so that a refusal is raised at once."""
    spec = messages.spec_from(next(events).started)
    return Stream(spec, _generations(events), so_far)


def _generations(events: Events) -> Source:
    parts: list[PopulationChunk] = []
    summary = None
    with closing(events):
        for event in events:
            match event.WhichOneof("event"):
                case "generation":
                    generation = messages.generation_from(event.generation)
                    if parts:
                        messages.add_individuals(generation, parts)
                        parts = []
                    yield generation
                case "generations":
                    yield from generations_from(event.generations)
                case "population":
                    parts.append(event.population)
                case "started":  # After a reconnection, an unfinished generation comes again from its start.
                    parts = []
                case "summary":
                    summary = messages.summary_from(event.summary)
    if summary is None:
        raise ServiceError(StatusCode.UNAVAILABLE, "the stream ended before its search did; try again")
    return summary
