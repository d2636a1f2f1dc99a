"""Streams stored generations. Watchers read from the store, so a slow one holds no backlog."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache, partial
from typing import TypeAlias

from ..client.errors import failure_error
from ..client.job_messages import final_summary
from ..client.messages import spec_message
from ..client.packed import events_of, joined
from ..core.generation import Generation
from ..searches.spec import SearchSpec
from ..searches.store import SearchRecord, Store
from ..searches.store.history import whole
from ..v1.optimizer_service_pb2 import WatchSearchResponse
from ..v1.search_pb2 import SearchEvent
from .admission import refuse_negative

# How soon a watcher of a quiet search notices that its caller has left.
_POLL_SECONDS = 0.5
# Watchers that have caught up send this many messages a second between them; more watchers, larger messages.
_MESSAGES_A_SECOND = 500
_CACHED_BLOCKS = 128

# Serialised messages, and the index of the generation that follows them.
_Pieces: TypeAlias = tuple[Iterable[bytes], int]


class Watchers:
    """Makes serialised `WatchSearchResponse`s.

    Serialised messages, laid end to end, read as one with all their events. So each block of the store is
    encoded once, and every watcher only joins bytes.

    Args:
        audience: Returns how many streams are open.
    """

    def __init__(self, store: Store, audience: Callable[[], int]) -> None:
        self._store = store
        self._audience = audience
        self._encoding = threading.Lock()
        self._block = lru_cache(_CACHED_BLOCKS)(self._encode_block)

    def watch(
        self, search: SearchRecord, start: int, alive: Callable[[], bool], *, packed: bool
    ) -> Iterator[bytes]:
        """Yield a search's events from generation `start` on, until it ends or `alive` turns false."""
        refuse_negative(from_generation=start)
        spec = self._store.spec(search, SearchSpec)
        yield _encoded([SearchEvent(started=spec_message(spec))])
        has_individuals = spec.record_population or spec.record_lineage
        pieces = self._large_pieces if has_individuals else partial(self._pieces, packed)
        was_waiting = False
        while alive():
            search = self._store.wait(search, start, _POLL_SECONDS)
            if search.waiting_for and not was_waiting:
                yield _encoded([])  # Tells the caller to ask why.
            was_waiting = bool(search.waiting_for)
            if start < search.done:
                start = yield from self._catch_up(search, start, pieces)
                time.sleep(self._audience() / _MESSAGES_A_SECOND)
            elif search.failure:
                raise failure_error(search.failure)
            elif search.ended:
                yield _encoded([SearchEvent(summary=final_summary(search))])
                return

    def _catch_up(
        self, search: SearchRecord, start: int, pieces_from: Callable[[str, int], _Pieces]
    ) -> Generator[bytes, None, int]:
        """Yield the stored generations from `start` on, and return the index of the next."""
        reached = start

        def pieces() -> Iterator[bytes]:
            nonlocal reached
            while reached < search.done:
                block, reached = pieces_from(search.id, reached)
                yield from block

        yield from joined(pieces())
        return reached

    def _large_pieces(self, search_id: str, start: int) -> _Pieces:
        """Too large to cache, and encoded only as the caller takes them."""
        block = self._read(search_id, start)
        return (_encoded([event]) for event in events_of(block, packed=False)), start + len(block)

    def _pieces(self, packed: bool, search_id: str, start: int) -> _Pieces:
        with self._encoding:
            return self._block(packed, search_id, start)

    def _encode_block(self, packed: bool, search_id: str, start: int) -> _Pieces:
        block = self._read(search_id, start)
        return [_encoded(events_of(block, packed=packed))], start + len(block)

    def _read(self, search_id: str, start: int) -> list[Generation]:
        return whole(self._store, self._store.get(search_id, SearchRecord), start)


def _encoded(events: Iterable[SearchEvent]) -> bytes:
    return WatchSearchResponse(events=events).SerializeToString()
