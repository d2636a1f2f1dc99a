"""Streams stored generations. Watchers read from the store, so a slow one holds no backlog."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache

from ..client.errors import failure_error
from ..client.limits import CHUNK_BYTES
from ..client.messages import final_summary, generation_events, spec_message
from ..core.errors import InputError
from ..searches.store import SearchRecord, Store
from ..v1.optimizer_service_pb2 import WatchSearchResponse
from ..v1.search_pb2 import SearchEvent

# How soon a watcher of a quiet search notices that its caller has left.
_POLL_SECONDS = 0.5
# Watchers that have caught up send this many messages a second between them; more watchers, larger messages.
_MESSAGES_A_SECOND = 500
_CACHED_BLOCKS = 128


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

    def watch(self, search_id: str, start: int, alive: Callable[[], bool]) -> Iterator[bytes]:
        """Yield a search's events from generation `start` on, until it ends or `alive` turns false."""
        if start < 0:
            raise InputError("from_generation", f"give 0 or more, not {start}")
        record = self._store.get(search_id)
        yield _encoded([SearchEvent(started=spec_message(record.spec))])
        while alive():
            record = self._store.wait(search_id, start, _POLL_SECONDS)
            if start < record.generations:
                start = yield from self._catch_up(record, start)
                time.sleep(self._audience() / _MESSAGES_A_SECOND)
            elif record.failure:
                raise failure_error(record.failure)
            elif record.ended:
                yield _encoded([SearchEvent(summary=final_summary(record))])
                return

    def _catch_up(self, record: SearchRecord, start: int) -> Generator[bytes, None, int]:
        """Yield the stored generations from `start` on, and return the index of the next."""
        message = bytearray()
        while start < record.generations:
            pieces, start = self._pieces(record, start)
            for piece in pieces:
                if message and len(message) + len(piece) > CHUNK_BYTES:
                    yield bytes(message)
                    message.clear()
                message += piece
        yield bytes(message)
        return start

    def _pieces(self, record: SearchRecord, start: int) -> tuple[Iterable[bytes], int]:
        if record.spec.record_population or record.spec.record_lineage:
            # Too large to cache, and encoded only as the caller takes them.
            block = self._store.read(record.id, start)
            return (_encoded([event]) for each in block for event in generation_events(each)), start + len(
                block
            )
        with self._encoding:
            return self._block(record.id, start)

    def _encode_block(self, search_id: str, start: int) -> tuple[Iterable[bytes], int]:
        block = self._store.read(search_id, start)
        return [_encoded(event for each in block for event in generation_events(each))], start + len(block)


def _encoded(events: Iterable[SearchEvent]) -> bytes:
    return WatchSearchResponse(events=events).SerializeToString()
