"""Limits the number of open streams, and cancels those whose callers have stopped reading."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

import grpc

from ..client.errors import BusyError
from .logs import log

MessageT = TypeVar("MessageT")


class OpenCall:
    """One streaming call.

    Attributes:
        waiting_since: When the handler began to wait for the caller; `None` while it has work of its own.
    """

    def __init__(self, context: grpc.ServicerContext) -> None:
        self.context = context
        self.waiting_since: float | None = None

    def receive(self, requests: Iterator[MessageT]) -> Iterator[MessageT]:
        """Pass on the caller's messages, timing the wait for each."""
        self.waiting_since = monotonic()
        for request in requests:
            self.waiting_since = None
            yield request
            self.waiting_since = monotonic()

    def send(self, responses: Iterator[MessageT]) -> Iterator[MessageT]:
        """Pass on the handler's messages, timing the wait until the caller takes each."""
        for response in responses:
            self.waiting_since = monotonic()
            yield response
            self.waiting_since = None


class Streams:
    """The open streams. Keepalives find dead peers; this finds live ones that have stopped reading."""

    def __init__(self, limit: int, stall_seconds: float) -> None:
        self._limit = limit
        self._stall_seconds = stall_seconds
        self._lock = threading.Lock()
        self._open: set[OpenCall] = set()

    def __len__(self) -> int:
        return len(self._open)

    @contextmanager
    def opened(self, context: grpc.ServicerContext) -> Iterator[OpenCall]:
        """Count a stream for the length of the block, or raise `BusyError`."""
        stream = OpenCall(context)
        with self._lock:
            if len(self._open) >= self._limit:
                raise BusyError(f"{self._limit} streams are open; close some, or try again later")
            self._open.add(stream)
        try:
            yield stream
        finally:
            with self._lock:
                self._open.remove(stream)

    @contextmanager
    def cancelling_stalled(self) -> Iterator[None]:
        """For the length of the block, cancel each call that keeps its handler waiting for too long."""
        over = threading.Event()

        def check_regularly() -> None:
            while not over.wait(self._stall_seconds / 4):
                self._cancel_stalled()

        threading.Thread(target=check_regularly, name="stalls", daemon=True).start()
        try:
            yield
        finally:
            over.set()

    def _cancel_stalled(self) -> None:
        with self._lock:
            streams = list(self._open)
        for stream in streams:
            since = stream.waiting_since
            if since is not None and monotonic() - since > self._stall_seconds:
                log("stream stalled", logging.WARNING, peer=stream.context.peer())
                stream.context.cancel()
