"""What every call passes through: the token check, the stream limit, statuses, the log and the metrics."""

import hmac
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from ..client.errors import ServiceError, status_of
from ..core.errors import EvowalkError, InputError
from .logs import log
from .metrics import Metrics
from .streams import Streams

_HEALTH = "/grpc.health.v1.Health/"


class Gate(grpc.ServerInterceptor):
    """Wraps every handler but those of the health service.

    Args:
        token: What callers must present, or `None` to let all in.
    """

    def __init__(self, token: str | None, streams: Streams, metrics: Metrics) -> None:
        self._token = token
        self._streams = streams
        self._metrics = metrics

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        """Return the handler for one call."""
        handler = continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith(_HEALTH):
            return handler
        method = handler_call_details.method.rpartition("/")[2]
        if not self._admits(dict(handler_call_details.invocation_metadata).get("authorization", "")):
            return self._refusing(method)
        return (
            self._streaming(method, handler) if handler.response_streaming else self._unary(method, handler)
        )

    def _admits(self, authorization: str) -> bool:
        if self._token is None:
            return True
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            token.strip().encode(), self._token.encode()
        )

    def _refusing(self, method: str) -> Any:
        def refuse(requests: object, context: grpc.ServicerContext) -> None:
            with self._reported(method, context):
                reason = "the token is missing or wrong; send the server's as 'authorization: Bearer TOKEN'"
                raise ServiceError(StatusCode.UNAUTHENTICATED, reason)

        # A handler that takes a stream starts before any request has been read.
        return grpc.stream_unary_rpc_method_handler(refuse)

    def _unary(self, method: str, handler: Any) -> Any:
        def answer(request: bytes, context: grpc.ServicerContext) -> Any:
            with self._reported(method, context):
                return handler.unary_unary(_parsed(handler, request), context)

        return grpc.unary_unary_rpc_method_handler(answer, response_serializer=handler.response_serializer)

    def _streaming(self, method: str, handler: Any) -> Any:
        def answer(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._reported(method, context), self._streams.opened(context) as stream:
                if handler.request_streaming:
                    requests = (_parsed(handler, each) for each in stream.receive(request))
                    yield from stream.send(handler.stream_stream(requests, context))
                else:
                    yield from stream.send(handler.unary_stream(_parsed(handler, request), context))

        def serialised(response: Any) -> bytes:
            # What many callers share is serialised once, by its handler.
            return response if isinstance(response, bytes) else handler.response_serializer(response)

        if handler.request_streaming:
            return grpc.stream_stream_rpc_method_handler(answer, response_serializer=serialised)
        return grpc.unary_stream_rpc_method_handler(answer, response_serializer=serialised)

    @contextmanager
    def _reported(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Turn an error into a status, and record how the call ended."""
        began = monotonic()
        # Stays so if gRPC drops the handler because the caller has left.
        code = StatusCode.CANCELLED
        try:
            yield
            code = StatusCode.OK
        except grpc.RpcError:
            raise
        except Exception as error:
            status = status_of(error if isinstance(error, EvowalkError) else _unexpected(method, error))
            if context.is_active():
                code = status.code
            context.abort_with_status(status)
        finally:
            seconds = monotonic() - began
            self._metrics.count_call(method, code.name, seconds)
            level = logging.DEBUG if code in (StatusCode.OK, StatusCode.CANCELLED) else logging.INFO
            log("call", level, method=method, code=code.name, seconds=round(seconds, 4))


def _parsed(handler: Any, request: bytes) -> Any:
    """Parse a request here, because gRPC would blame a malformed one on the server, as INTERNAL."""
    try:
        return handler.request_deserializer(request)
    except DecodeError:
        raise InputError("", "the request is not a message of this method's type; check your stubs") from None


def _unexpected(method: str, error: Exception) -> ServiceError:
    if isinstance(error, MemoryError):
        return ServiceError(StatusCode.RESOURCE_EXHAUSTED, "the server is out of memory; ask for less")
    log("bug", logging.ERROR, error=error, method=method)
    return ServiceError(StatusCode.INTERNAL, "this is a bug in evowalk; the server's log has the details")
