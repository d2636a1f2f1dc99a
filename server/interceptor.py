"""The gRPC interceptor: authenticates each call, limits streams, maps errors to statuses, and logs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from ..client.errors import ServiceError, status_of
from ..core.errors import EvowalkError, InputError
from ..core.registry import as_task_error
from .access import Access
from .logs import log
from .metrics import Metrics
from .streams import Streams

_HEALTH = "/grpc.health.v1.Health/"


class CallInterceptor(grpc.ServerInterceptor):
    """Wraps every handler but those of the health service."""

    def __init__(self, access: Access, streams: Streams, metrics: Metrics) -> None:
        self._access = access
        self._streams = streams
        self._metrics = metrics

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        """Return the handler for one call.

        It takes a stream of requests whatever the method, so that it starts before any has been read: a
        stranger then holds no thread by sending nothing.
        """
        handler = continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith(_HEALTH):
            return handler
        method = handler_call_details.method.rpartition("/")[2]

        def unary(requests: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            with self._reported(method, context):
                return handler.unary_unary(_parsed(handler, next(requests, None)), context)

        def streaming(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
            with self._reported(method, context), self._streams.opened(context) as call:
                requests = call.receive(requests)
                if handler.request_streaming:
                    responses = handler.stream_stream((_parsed(handler, each) for each in requests), context)
                else:
                    responses = handler.unary_stream(_parsed(handler, next(requests, None)), context)
                yield from call.send(responses)

        def serialised(response: Any) -> bytes:
            # What many callers share is serialised once, by its handler.
            return response if isinstance(response, bytes) else handler.response_serializer(response)

        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(streaming, response_serializer=serialised)
        return grpc.stream_unary_rpc_method_handler(unary, response_serializer=serialised)

    @contextmanager
    def _reported(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Check the caller, turn an error into a status, and record how the call ended."""
        began, peer = monotonic(), unquote(context.peer())
        # Stays so if gRPC drops the handler because the caller has left.
        code = StatusCode.CANCELLED
        try:
            self._access.check(context)
            yield
            code = StatusCode.OK
        except grpc.RpcError:
            raise
        except (Exception, SystemExit) as error:  # A user's task may call `sys.exit`.
            cause = as_task_error(error)
            status = status_of(cause if isinstance(cause, EvowalkError) else _unexpected(method, error))
            if context.is_active():
                code = status.code
            context.abort_with_status(status)
        finally:
            seconds = monotonic() - began
            self._metrics.count_call(method, code.name, seconds)
            level = logging.DEBUG if code in (StatusCode.OK, StatusCode.CANCELLED) else logging.INFO
            log("call", level, method=method, code=code.name, peer=peer, seconds=round(seconds, 4))


def _parsed(handler: Any, request: bytes | None) -> Any:
    """Parse a request here, because gRPC would blame a malformed one on the server, as INTERNAL."""
    if request is not None:
        with suppress(DecodeError):
            return handler.request_deserializer(request)
    raise InputError("", "the request is not a message of this method's type; check your stubs")


def _unexpected(method: str, error: BaseException) -> ServiceError:
    if isinstance(error, MemoryError):
        return ServiceError(StatusCode.RESOURCE_EXHAUSTED, "the server is out of memory; ask for less")
    log("bug", logging.ERROR, error=error, method=method)
    return ServiceError(StatusCode.INTERNAL, "this is a bug in evowalk; the server's log has the details")
