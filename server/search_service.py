"""The RPCs of `evowalk.v1.OptimizerService` that run, create and read searches, and ask and tell."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial, partialmethod
from typing import Any

import numpy as np
from grpc import ServicerContext as Context

from ..client.limits import MAX_EVALUATE_GENOMES
from ..client.messages import (
    chunks,
    generation_events,
    genome_messages,
    genomes_from,
    scores_from,
    scores_message,
)
from ..client.packed import join_messages
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..searches.run import score
from ..searches.spec import SearchSpec
from ..searches.store import Batch, Lease, SearchRecord, ask, tell
from ..searches.store.history import with_best_so_far
from ..searches.store.leases import DEFAULT_LEASE_SECONDS
from ..v1 import optimizer_service_pb2 as pb
from ..v1 import specs_pb2
from .admission import refuse_external
from .history_samples import HistorySamples
from .job_service import JobService
from .live_search import callers_slot, search_events
from .resources import Resources
from .supervisor import Supervisor
from .watch import Watchers


class OptimizerService(JobService):
    """Adds the RPCs that only searches have."""

    def __init__(self, resources: Resources, supervisor: Supervisor) -> None:
        super().__init__(resources, supervisor)
        self._admission, self._scheduler = resources.admission, resources.scheduler
        self._watchers, self._samples = Watchers(self._store, resources.streams), HistorySamples(self._store)

    def Run(self, request: pb.RunRequest, context: Context) -> Iterator[Any]:
        return self._run(None, pb.RunResponse, request.spec, context, packed=request.packed)

    def _run(
        self, algorithm: str | None, response: Any, message: Any, context: Context, *, packed: bool = False
    ) -> Iterator[Any]:
        spec = self._admission.spec(message, algorithm)
        refuse_external(spec.task)
        with (
            callers_slot(self._scheduler, context) as slot,
            closing(search_events(spec, slot, self._resources, packed=packed)) as bursts,
        ):
            for events in bursts:
                if packed:
                    yield from join_messages(response(events=[event]).SerializeToString() for event in events)
                else:
                    yield from (response(event=event) for event in events)

    RunGenetic = partialmethod(_run, "ga", pb.RunGeneticResponse)
    RunDiffusive = partialmethod(_run, "diffusive", pb.RunDiffusiveResponse)
    RunRandomSampling = partialmethod(_run, "random", pb.RunRandomSamplingResponse)
    RunContinualEvolution = partialmethod(_run, "cea", pb.RunContinualEvolutionResponse)

    def Evaluate(self, request: pb.EvaluateRequest, context: Context) -> pb.EvaluateResponse:
        genomes = _genomes_in(request)
        task = self._admission.spec(specs_pb2.SearchSpec(task=request.task, seed=request.seed)).task
        refuse_external(task)
        with callers_slot(self._scheduler, context) as slot, slot.working():
            scores = score(genomes, task, slot.workers, request.seed, measures=request.measures)
        self._resources.metrics.evaluations.inc(len(genomes))
        if not request.measures:
            scores = {"fitness": scores["fitness"]}
        if not request.genes:
            return scores_message(pb.EvaluateResponse, scores)
        packed = scores["fitness"].astype("<f8").tobytes()
        return scores_message(pb.EvaluateResponse, scores | {"fitness": np.empty(0)}, packed_fitness=packed)

    def CreateSearch(self, request: pb.CreateSearchRequest, context: Context) -> pb.CreateSearchResponse:
        search = self._supervisor.create(SearchRecord, self._admission.spec(request.spec), request, context)
        return pb.CreateSearchResponse(search=self._message(search))

    def WatchSearch(self, request: pb.WatchSearchRequest, context: Context) -> Iterator[bytes]:
        return self._watchers.watch(
            self._named(SearchRecord, request),
            request.from_generation,
            context.is_active,
            packed=request.packed,
        )

    def SampleHistory(self, request: pb.SampleHistoryRequest, context: Context) -> Iterator[bytes]:
        return self._samples.messages(self._named(SearchRecord, request), request)

    def ReadGeneration(
        self, request: pb.ReadGenerationRequest, context: Context
    ) -> Iterator[pb.ReadGenerationResponse]:
        generation = with_best_so_far(self._store, self._named(SearchRecord, request), request.index)
        for event in generation_events(
            generation if request.population else replace(generation, fitness=None)
        ):
            yield pb.ReadGenerationResponse(event=event)

    def Ask(self, request: pb.AskRequest, context: Context) -> Iterator[pb.AskResponse]:
        search = self._named(SearchRecord, request)
        working = partial(self._working, search, context)
        batch: Batch | Lease
        if request.HasField("max_genomes"):
            terms = request.max_genomes, _lease_seconds(request), request.wait_seconds
            batch = self._leases.lease(search, *terms, working, context.is_active)
        elif request.HasField("lease_seconds") or request.wait_seconds:
            raise InputError("max_genomes", "a whole batch is not leased; say how many genomes to lease")
        else:
            with working() as workers:
                batch = ask(self._store, search, workers)
        for part in chunks(*batch.genomes.shape):
            yield pb.AskResponse(
                search_id=search.id,
                batch=batch.number,
                genomes=genome_messages(batch.genomes[part]),
                seeds=None if batch.seeds is None else batch.seeds[part].tolist(),
                rows=batch.rows[part].tolist() if isinstance(batch, Lease) else None,
            )

    def Tell(self, request: pb.TellRequest, context: Context) -> pb.TellResponse:
        search = self._named(SearchRecord, request)
        working = partial(self._working, search, context)
        answer = scores_from(request) if request.measures else np.array(request.fitness[:])
        if request.rows:
            search = self._leases.tell(search, request.batch, request.rows[:], answer, working)
        else:
            with working() as workers:
                search = tell(self._store, search, request.batch, answer, workers)
        return pb.TellResponse(search=self._message(search))

    def RenewLease(self, request: pb.RenewLeaseRequest, context: Context) -> pb.RenewLeaseResponse:
        search = self._named(SearchRecord, request)
        working = partial(self._working, search, context)
        wanted = self._leases.renew(search, request.batch, request.rows[:], _lease_seconds(request), working)
        return pb.RenewLeaseResponse(wanted=wanted)

    @contextmanager
    def _working(self, search: SearchRecord, context: Context) -> Iterator[Workers]:
        """Hold a core for the algorithm of an external search, if the operator still allows it."""
        self._admission.check(self._store.spec(search, SearchSpec))
        with (
            callers_slot(self._scheduler, context, already_accepted=True) as slot,
            slot.working(interruptible=False),
        ):
            yield slot.workers


def _genomes_in(request: pb.EvaluateRequest) -> Any:
    sent, packed, genes = request.genomes, request.packed_genomes, request.genes
    if (packed or genes) and (sent or genes < 1 or len(packed) % (8 * genes)):
        raise InputError(
            "packed_genomes", "give `genes`, 8 bytes for each gene of each genome, and no `genomes`"
        )
    if (len(packed) // (8 * genes) if genes else len(sent)) > MAX_EVALUATE_GENOMES:
        raise InputError("genomes", f"give at most {MAX_EVALUATE_GENOMES:,} in one call, and call again")
    if genes:  # A copy, since kernels are compiled for arrays that can be written.
        return np.frombuffer(packed, "<f8").reshape(-1, genes).copy() if packed else []
    return genomes_from(sent, len(sent[0].genes)) if sent else []


def _lease_seconds(request: Any) -> float:
    return request.lease_seconds if request.HasField("lease_seconds") else DEFAULT_LEASE_SECONDS
