"""The handlers of `evowalk.v1.OptimizerService`. The `.proto` file says what each one promises."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from grpc import ServicerContext as Context

from ..client.limits import MAX_EVALUATE_GENOMES
from ..client.messages import (
    chunks,
    genome_messages,
    genomes_from,
    scores_from,
    scores_message,
    search_message,
    spec_message,
)
from ..core.errors import InputError
from ..searches.run import score
from ..searches.spec import SearchSpec
from ..searches.store import DamagedError, SearchRecord, Store, ask, tell
from ..searches.store.entries import Part
from ..v1 import optimizer_service_pb2 as pb
from ..v1 import specs_pb2
from ..v1.optimizer_service_pb2_grpc import OptimizerServiceServicer
from .admission import Admission, refuse_external
from .live import callers_share, search_events
from .metrics import Metrics
from .paging import page
from .scheduler import Scheduler
from .supervisor import Supervisor
from .watch import Watchers

# Clients list the same searches again and again, and most of that work is on their specs.
_CACHED_SPECS, _SMALL_SPEC_BYTES = 4096, 8192


@dataclass
class OptimizerService(OptimizerServiceServicer):
    """Thin handlers. They raise our errors, which the `Gate` turns into statuses."""

    _admission: Admission
    _scheduler: Scheduler
    _store: Store
    _supervisor: Supervisor
    _watchers: Watchers
    _metrics: Metrics

    def __post_init__(self) -> None:
        self._small_spec = lru_cache(_CACHED_SPECS)(self._spec_message)

    def Run(self, request: pb.RunRequest, context: Context) -> Iterator[Any]:
        return self._run(request.spec, None, pb.RunResponse, context)

    def RunGenetic(self, request: specs_pb2.RunGeneticRequest, context: Context) -> Iterator[Any]:
        return self._run(request, "ga", pb.RunGeneticResponse, context)

    def RunDiffusive(self, request: specs_pb2.RunDiffusiveRequest, context: Context) -> Iterator[Any]:
        return self._run(request, "diffusive", pb.RunDiffusiveResponse, context)

    def RunRandomSampling(
        self, request: specs_pb2.RunRandomSamplingRequest, context: Context
    ) -> Iterator[Any]:
        return self._run(request, "random", pb.RunRandomSamplingResponse, context)

    def RunContinualEvolution(
        self, request: specs_pb2.RunContinualEvolutionRequest, context: Context
    ) -> Iterator[Any]:
        return self._run(request, "cea", pb.RunContinualEvolutionResponse, context)

    def Evaluate(self, request: pb.EvaluateRequest, context: Context) -> pb.EvaluateResponse:
        if len(request.genomes) > MAX_EVALUATE_GENOMES:
            raise InputError("genomes", f"give at most {MAX_EVALUATE_GENOMES:,} in one call, and call again")
        task = self._admission.spec(specs_pb2.SearchSpec(task=request.task, seed=request.seed)).task
        refuse_external(task)
        with callers_share(self._scheduler, context) as share, share.working():
            sent = request.genomes
            genomes: Any = genomes_from(sent, len(sent[0].genes)) if sent else []
            scores = score(genomes, task, share.workers, request.seed, measures=request.measures)
        self._metrics.evaluations.inc(len(genomes))
        return scores_message(
            pb.EvaluateResponse, scores if request.measures else {"fitness": scores["fitness"]}
        )

    def CreateSearch(self, request: pb.CreateSearchRequest, context: Context) -> pb.CreateSearchResponse:
        search = self._supervisor.create(SearchRecord, self._admission.spec(request.spec), request.request_id)
        return pb.CreateSearchResponse(search=self._message(search))

    def GetSearch(self, request: pb.GetSearchRequest, context: Context) -> pb.GetSearchResponse:
        return pb.GetSearchResponse(search=self._message(self._named(request)))

    def ListSearches(self, request: pb.ListSearchesRequest, context: Context) -> pb.ListSearchesResponse:
        searches, token = page(self._store, SearchRecord, request, self._message)
        return pb.ListSearchesResponse(searches=searches, next_page_token=token)

    def WatchSearch(self, request: pb.WatchSearchRequest, context: Context) -> Iterator[bytes]:
        return self._watchers.watch(self._named(request), request.from_generation, context.is_active)

    def CancelSearch(self, request: pb.CancelSearchRequest, context: Context) -> pb.CancelSearchResponse:
        return pb.CancelSearchResponse(search=self._message(self._supervisor.cancel(self._named(request))))

    def ResumeSearch(self, request: pb.ResumeSearchRequest, context: Context) -> pb.ResumeSearchResponse:
        return pb.ResumeSearchResponse(search=self._message(self._supervisor.resume(self._named(request))))

    def DeleteSearch(self, request: pb.DeleteSearchRequest, context: Context) -> pb.DeleteSearchResponse:
        self._supervisor.delete(self._named(request))
        return pb.DeleteSearchResponse()

    def Ask(self, request: pb.AskRequest, context: Context) -> Iterator[pb.AskResponse]:
        with callers_share(self._scheduler, context, promised=True) as share, share.working():
            batch = ask(self._store, self._allowed(request), share.workers)
        for rows in chunks(*batch.genomes.shape):
            seeds = None if batch.seeds is None else batch.seeds[rows].tolist()
            yield pb.AskResponse(
                batch=batch.number, genomes=genome_messages(batch.genomes[rows]), seeds=seeds
            )

    def Tell(self, request: pb.TellRequest, context: Context) -> pb.TellResponse:
        with callers_share(self._scheduler, context, promised=True) as share, share.working():
            search = tell(
                self._store, self._allowed(request), request.batch, scores_from(request), share.workers
            )
        return pb.TellResponse(search=self._message(search))

    def _named(self, request: Any) -> SearchRecord:
        return self._store.get(request.search_id, SearchRecord)

    def _allowed(self, request: Any) -> SearchRecord:
        self._admission.check(self._store.spec(search := self._named(request), SearchSpec))
        return search

    def _message(self, search: SearchRecord) -> Any:
        message = search_message(search)
        is_small = self._store.database.sizes[search.number, Part.SPEC] < _SMALL_SPEC_BYTES
        with suppress(DamagedError):
            message.spec.MergeFromString((self._small_spec if is_small else self._spec_message)(search.id))
        return message

    def _spec_message(self, search_id: str) -> bytes:
        search = self._store.get(search_id, SearchRecord)
        return spec_message(self._store.spec(search, SearchSpec)).SerializeToString()

    def _run(self, message: Any, algorithm: str | None, response: Any, context: Context) -> Iterator[Any]:
        spec = self._admission.spec(message, algorithm)
        refuse_external(spec.task)
        with (
            callers_share(self._scheduler, context) as share,
            closing(search_events(spec, share, self._metrics)) as events,
        ):
            for event in events:
                yield response(event=event)
