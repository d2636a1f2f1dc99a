"""`SampleHistory`: an even sample of a search's generations, cached for callers that poll for it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from ..client.messages import generation_message
from ..client.packed import join_messages
from ..core.errors import InputError
from ..searches.store import SearchRecord, Store
from ..searches.store.history import read_indexes, sample
from ..v1.optimizer_service_pb2 import SampleHistoryRequest, SampleHistoryResponse
from .admission import refuse_negative

_DEFAULT_POINTS, _MIN_POINTS, _MAX_POINTS = 500, 10, 10_000
_CACHED_SEARCHES = 32


class HistorySamples:
    """Makes serialised `SampleHistoryResponse`s. A generation is read and encoded once, and then joined."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._encoded: Callable[[str], dict[int, bytes]] = lru_cache(_CACHED_SEARCHES)(lambda search_id: {})

    def messages(self, search: SearchRecord, request: SampleHistoryRequest) -> Iterator[bytes]:
        """Yield the sample that a request asks for."""
        most = request.max_points if request.HasField("max_points") else _DEFAULT_POINTS
        last = request.to_generation if request.HasField("to_generation") else search.done
        if not _MIN_POINTS <= most <= _MAX_POINTS:
            raise InputError("max_points", f"give {_MIN_POINTS} to {_MAX_POINTS:,}, not {most}")
        refuse_negative(from_generation=request.from_generation, to_generation=last)
        indexes, cached = sample(search, most, request.from_generation, last), self._encoded(search.id)
        points = {index: cached.get(index, b"") for index in indexes}
        for generation in read_indexes(
            self._store, search, {index for index in indexes if not points[index]}
        ):
            point = generation_message(replace(generation, best_genome=None))
            points[generation.index] = SampleHistoryResponse(generations=[point]).SerializeToString()
        if len(cached) > _MAX_POINTS:
            cached.clear()
        cached.update(points)
        yield from join_messages(points.values()) if any(points.values()) else [b""]
