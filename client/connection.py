"""Connects to a server, makes calls, and retries them while the server restarts."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import grpc
from grpc import StatusCode

from ..core.errors import InputError
from ..v1.job_service_pb2_grpc import JobServiceStub
from ..v1.optimizer_service_pb2_grpc import OptimizerServiceStub
from ..v1.study_service_pb2_grpc import StudyServiceStub
from .channel import Channel
from .errors import ServiceError, error_of
from .security import loopback_endpoints
from .tls import channel_credentials

ResultT = TypeVar("ResultT")

# A server that stops, or that finds a stream stalled, cancels it.
_TRANSIENT_CODES = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)
_RETRY_SECONDS = 0.2
_TRY_ONCE_SECONDS = 5


class Connection:
    """A channel to one server. It may be shared between threads.

    Args:
        address: `host:port`.
        token: The server's token. Your own server on loopback needs none, unless you gave it one.
        tls: Use TLS, and trust the public authorities. Any of the next three turns it on too.
        tls_ca: A PEM file with the authority that signed the server's certificate.
        tls_cert: The client's PEM certificate, for mutual TLS.
        tls_key: Its PEM private key.
        allow_clear_text_token: Send the token without TLS, although the server is not on loopback.
        reconnect_seconds: How long to wait for a server that has answered before to come back.
        timeout_seconds: The longest to wait for the answer to a call that does not follow or wait for work.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        token: str | None = None,
        *,
        tls: bool = False,
        tls_ca: str | Path | None = None,
        tls_cert: str | Path | None = None,
        tls_key: str | Path | None = None,
        allow_clear_text_token: bool = False,
        reconnect_seconds: float = 120.0,
        timeout_seconds: float | None = None,
    ) -> None:
        local = loopback_endpoints(*_parts_of(address))
        files = [Path(path) if path else None for path in (tls_ca, tls_cert, tls_key)]
        tls = tls or any(files)
        if token is not None and not (tls or local or allow_clear_text_token):
            raise InputError(
                "token",
                f"it would cross the network to {address} in clear text; use TLS, or allow_clear_text_token "
                "on a network that you trust",
            )
        self.address = address
        self.reconnect_seconds, self.timeout_seconds = reconnect_seconds, timeout_seconds
        self._has_answered = False
        self._closed = False
        self._channel = Channel(address, local, token, channel_credentials(*files) if tls else None)
        self._stub: Any = OptimizerServiceStub(self._channel)
        self._studies: Any = StudyServiceStub(self._channel)
        self._jobs: Any = JobServiceStub(self._channel)

    def close(self) -> None:
        """End every call in progress. Stored searches go on."""
        self._closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, method: Callable[..., ResultT], request: Any) -> ResultT:
        """Make a unary call that is safe to repeat."""

        def attempt() -> ResultT:
            while True:
                with self._calling():
                    response = method(request, timeout=self.timeout_seconds)
                    self._has_answered = True
                    return response

        return self._retrying(attempt)

    def _collect(self, method: Callable[..., Any], request: Any, waits: float = 0) -> list[Any]:
        """Return all the responses of a streaming call that is safe to repeat, and that `waits` so long."""
        timed = partial(method, timeout=self.timeout_seconds and self.timeout_seconds + waits)
        return self._retrying(lambda: list(self._responses(timed, request)))

    def _try_once(self, method: Callable[..., ResultT], request: Any) -> ResultT | None:
        """Make a call with no retry and a short timeout, as after Ctrl-C. Return `None` if it fails."""
        with suppress(grpc.RpcError, ValueError):  # The second comes from a closed channel.
            return method(request, timeout=_TRY_ONCE_SECONDS)
        return None

    def _responses(self, method: Callable[..., Any], request: Any) -> Generator[Any, None, None]:
        """Yield the responses of one streaming call. Closing the generator cancels the call."""
        while True:
            with self._calling():
                call = method(request)
                try:
                    for response in call:
                        self._has_answered = True
                        yield response
                    return
                finally:
                    call.cancel()

    def _reconnecting(self, method: Callable[..., Any], request: Any) -> Generator[Any, None, None]:
        """Yield a stream's responses. If it breaks, resend `request`, which the caller keeps current."""

        def connect() -> tuple[Any, Generator[Any, None, None]]:
            responses = self._responses(method, request)
            return next(responses), responses

        while True:
            first, rest = self._retrying(connect)
            try:
                yield first
                yield from rest
                return
            except ServiceError as error:
                if not self._is_transient(error):
                    raise
                time.sleep(_RETRY_SECONDS)
            finally:
                rest.close()

    def _retrying(self, attempt: Callable[[], ResultT]) -> ResultT:
        """Repeat `attempt` while the server is away. If it never answered, the address may be wrong."""
        deadline = None
        while True:
            try:
                return attempt()
            except ServiceError as error:
                deadline = deadline or time.monotonic() + self.reconnect_seconds
                if not self._is_transient(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _is_transient(self, error: ServiceError) -> bool:
        return error.code in _TRANSIENT_CODES and self._has_answered and not self._closed

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """Translate a call's failure, or swallow it if a newer token is found, so that the caller retries."""
        if self._closed:
            raise ServiceError(StatusCode.CANCELLED, "this client is closed; make a new one")
        sent = self._channel.token
        try:
            yield
        except grpc.RpcError as failure:
            if failure.code() == StatusCode.UNAUTHENTICATED:
                self._channel.find_token()
                if self._channel.token != sent:
                    return
            raise error_of(failure, self.address) from None


def _parts_of(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address and parts.username is None:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError("address", f"give HOST:PORT, such as 127.0.0.1:50051, not {address!r}")
