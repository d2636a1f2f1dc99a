"""`WatchSearch`: streams a search's generations from the store, so a slow caller holds no backlog."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import lru_cache

from ..client.errors import failure_error
from ..client.job_messages import final_summary
from ..client.messages import spec_message
from ..client.packed import events_of, join_messages
from ..searches.spec import SearchSpec
from ..searches.store import SearchRecord, Store
from ..searches.store.history import read_existing
from ..v1.optimizer_service_pb2 import WatchSearchResponse
from ..v1.search_pb2 import SearchEvent
from .admission import refuse_negative

# How soon a watcher of a quiet search notices that its caller has left.
_POLL_SECONDS = 0.5
# Watchers that have caught up send this many messages a second between them; more watchers, larger messages.
_MESSAGES_A_SECOND = 500
_CACHED_BLOCKS = 128


class Watchers:
    """Makes serialised `WatchSearchResponse`s.

    Serialised messages, laid end to end, read as one with all their events. So each block of the store is
    encoded once, and every watcher only joins bytes.
    """

    def __init__(self, store: Store, streams: Sized) -> None:
        self._store = store
        self._streams = streams
        self._encoding = threading.Lock()
        self._cached_block = lru_cache(_CACHED_BLOCKS)(self._encode_block)

    def watch(
        self, search: SearchRecord, start: int, alive: Callable[[], bool], *, packed: bool
    ) -> Iterator[bytes]:
        """Yield a search's events from generation `start` on, until it ends or `alive` turns false."""
        refuse_negative(from_generation=start)
        spec = self._store.spec(search, SearchSpec)
        yield _encoded([SearchEvent(started=spec_message(spec))])
        has_individuals = spec.record_population or spec.record_lineage

        def stored_events() -> Iterator[bytes]:
            nonlocal start
            while start < search.done:
                if has_individuals:  # Too large to cache, and encoded only as the caller takes them.
                    start += len(block := read_existing(self._store, search, start))
                    yield from (_encoded([event]) for event in events_of(block, packed=False))
                else:
                    with self._encoding:
                        encoded, start = self._cached_block(search.id, start, packed)
                    yield encoded

        was_waiting = False
        while alive():
            search = self._store.wait(search, start, _POLL_SECONDS)
            if search.waiting_for and not was_waiting:
                yield _encoded([])  # Tells the caller to ask why.
            was_waiting = bool(search.waiting_for)
            if start < search.done:
                yield from join_messages(stored_events())
                time.sleep(len(self._streams) / _MESSAGES_A_SECOND)
            elif search.failure:
                raise failure_error(search.failure)
            elif search.ended:
                yield _encoded([SearchEvent(summary=final_summary(search))])
                return

    def _encode_block(self, search_id: str, start: int, packed: bool) -> tuple[bytes, int]:
        """Return a block from generation `start` on, and the index that follows it."""
        block = read_existing(self._store, self._store.get(search_id, SearchRecord), start)
        return _encoded(events_of(block, packed=packed)), start + len(block)


def _encoded(events: Iterable[SearchEvent]) -> bytes:
    return WatchSearchResponse(events=events).SerializeToString()
