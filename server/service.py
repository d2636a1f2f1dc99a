"""The handlers of `evowalk.v1.OptimizerService`. The `.proto` file says what each one promises."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
from grpc import ServicerContext as Context

from ..client.limits import CHUNK_BYTES, DEFAULT_PAGE_SIZE, MAX_EVALUATE_GENOMES, MAX_PAGE_SIZE
from ..client.messages import chunks, genome_messages, genomes_from, search_message
from ..core.errors import InputError
from ..searches.store import Store, ask, tell
from ..v1 import optimizer_service_pb2 as pb
from ..v1 import specs_pb2
from ..v1.optimizer_service_pb2_grpc import OptimizerServiceServicer
from .admission import Admission, refuse_external
from .durable import DurableSearches
from .live import callers_job, search_events
from .scheduler import Scheduler
from .watch import Watchers


class OptimizerService(OptimizerServiceServicer):
    """Thin handlers. They raise our errors, which the `Gate` turns into statuses."""

    def __init__(
        self,
        admission: Admission,
        scheduler: Scheduler,
        store: Store,
        durable: DurableSearches,
        watchers: Watchers,
    ) -> None:
        self._admission = admission
        self._scheduler = scheduler
        self._store = store
        self._durable = durable
        self._watchers = watchers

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
        with (
            callers_job(self._scheduler, context) as job,
            job.working(),
            closing(task.problem(job.workers)) as problem,
        ):
            genomes = problem.checked(genomes_from(request.genomes, problem.genes))
            seeds = np.full(len(genomes), request.seed) if problem.noisy else None
            return pb.EvaluateResponse(
                fitness=problem.evaluate(genomes, seeds).tolist() if len(genomes) else []
            )

    def CreateSearch(self, request: pb.CreateSearchRequest, context: Context) -> pb.CreateSearchResponse:
        record = self._durable.create(self._admission.spec(request.spec), request.request_id)
        return pb.CreateSearchResponse(search=search_message(record))

    def GetSearch(self, request: pb.GetSearchRequest, context: Context) -> pb.GetSearchResponse:
        return pb.GetSearchResponse(search=search_message(self._store.get(request.search_id)))

    def ListSearches(self, request: pb.ListSearchesRequest, context: Context) -> pb.ListSearchesResponse:
        if request.page_size < 0:
            raise InputError("page_size", f"give 0 or more, not {request.page_size}")
        page, size = pb.ListSearchesResponse(next_page_token=request.page_token), 0
        # One at a time, so that a page can end wherever it has grown large.
        for _ in range(min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)):
            records, token = self._store.page(1, page.next_page_token)
            searches = [search_message(record) for record in records]
            size += sum(search.ByteSize() for search in searches)
            if page.searches and size > CHUNK_BYTES:
                break
            page.searches.extend(searches)
            page.next_page_token = token
            if not token:
                break
        return page

    def WatchSearch(self, request: pb.WatchSearchRequest, context: Context) -> Iterator[bytes]:
        return self._watchers.watch(request.search_id, request.from_generation, context.is_active)

    def CancelSearch(self, request: pb.CancelSearchRequest, context: Context) -> pb.CancelSearchResponse:
        return pb.CancelSearchResponse(search=search_message(self._durable.cancel(request.search_id)))

    def DeleteSearch(self, request: pb.DeleteSearchRequest, context: Context) -> pb.DeleteSearchResponse:
        self._durable.delete(request.search_id)
        return pb.DeleteSearchResponse()

    def Ask(self, request: pb.AskRequest, context: Context) -> Iterator[pb.AskResponse]:
        with callers_job(self._scheduler, context, promised=True) as job, job.working():
            batch = ask(self._store, request.search_id, job.workers)
        for rows in chunks(*batch.genomes.shape):
            seeds = None if batch.seeds is None else batch.seeds[rows].tolist()
            yield pb.AskResponse(
                batch=batch.number, genomes=genome_messages(batch.genomes[rows]), seeds=seeds
            )

    def Tell(self, request: pb.TellRequest, context: Context) -> pb.TellResponse:
        with callers_job(self._scheduler, context, promised=True) as job, job.working():
            record = tell(self._store, request.search_id, request.batch, request.fitness[:], job.workers)
        return pb.TellResponse(search=search_message(record))

    def _run(self, message: Any, algorithm: str | None, response: Any, context: Context) -> Iterator[Any]:
        spec = self._admission.spec(message, algorithm)
        refuse_external(spec.task)
        with callers_job(self._scheduler, context) as job, closing(search_events(spec, job)) as events:
            for event in events:
                yield response(event=event)
