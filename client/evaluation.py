"""Evaluates a batch of any size on a server, split over several calls."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from grpc import StatusCode

from ..core.arrays import FloatArray, as_floats
from ..core.errors import InputError
from ..v1.optimizer_service_pb2 import EvaluateRequest, EvaluateResponse
from .errors import ServiceError
from .messages import chunks, scores_from

# Two calls travel while a third is worked on.
_CALLS_IN_FLIGHT = 3


def scores_of(
    genomes: Any, spec: Any, evaluate: Callable[[EvaluateRequest], EvaluateResponse], *, measures: bool
) -> dict[str, FloatArray]:
    """Return the fitness of genomes, and perhaps their `measures`, on the task of a `SearchSpec` message."""
    batch = as_floats(genomes, "genomes")
    if batch.shape == (0,):
        batch = batch.reshape(0, 1)
    if batch.ndim != 2 or not batch.shape[1]:
        raise InputError(
            "genomes", f"give shape (n, genes), not {batch.shape}; a single genome goes in a list"
        )
    count, genes = batch.shape

    def part(rows: slice) -> dict[str, FloatArray]:
        request = EvaluateRequest(task=spec.task, seed=spec.seed, measures=measures, genes=genes)
        request.packed_genomes = batch[rows].astype("<f8", copy=False).tobytes()
        try:
            response = evaluate(request)
        except InputError as error:
            where = f" (counting from row {rows.start})" if rows.start else ""
            raise InputError(error.field, error.reason + where) from None
        return scores_from(response) | {"fitness": np.frombuffer(response.packed_fitness, "<f8")}

    # Sized as if it had 64 genes more, so that the measures that come back fit a message too.
    pieces = list(chunks(count, genes + 64 * measures))
    parts = _overlapped(part, pieces) if len(pieces) > 1 else [part(pieces[0])]
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def _overlapped(call: Callable[[slice], Any], pieces: list[slice]) -> list[Any]:
    pool = ThreadPoolExecutor(_CALLS_IN_FLIGHT)
    try:
        return list(pool.map(call, pieces))
    except ServiceError as error:
        if error.code != StatusCode.RESOURCE_EXHAUSTED:
            raise
        pool.shutdown(cancel_futures=True)
        return list(map(call, pieces))  # The server's queue may have room for one call only.
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
