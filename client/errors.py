"""Converts our errors to gRPC statuses, and back."""

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from grpc_status import rpc_status

from ..core.errors import CancelledError, EvowalkError, InputError, TaskError
from ..searches.store import (
    ConflictError,
    DamagedError,
    Failure,
    FailureKind,
    JobStateError,
    NotFoundError,
    StoreError,
    StoreFullError,
)

# A status travels twice in the trailers, escaped, and clients refuse trailers of more than 8 KiB.
_MAX_TEXT_BYTES = 1000


class BusyError(EvowalkError):
    """The server is at one of its limits. The same call may succeed later."""


class ForbiddenError(EvowalkError):
    """The server's operator does not allow this."""


class ServiceError(EvowalkError):
    """A call failed, for a reason other than bad input or a failing task.

    Attributes:
        code: The gRPC status code.
    """

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


# The first match holds. Only a shutdown cancels the work of a caller that is still listening.
_CODES: tuple[tuple[type[EvowalkError], StatusCode], ...] = (
    (InputError, StatusCode.INVALID_ARGUMENT),
    (TaskError, StatusCode.ABORTED),
    (ForbiddenError, StatusCode.PERMISSION_DENIED),
    (BusyError, StatusCode.RESOURCE_EXHAUSTED),
    (StoreFullError, StatusCode.RESOURCE_EXHAUSTED),
    (NotFoundError, StatusCode.NOT_FOUND),
    (ConflictError, StatusCode.ALREADY_EXISTS),
    (JobStateError, StatusCode.FAILED_PRECONDITION),
    (DamagedError, StatusCode.DATA_LOSS),
    (StoreError, StatusCode.UNAVAILABLE),
    (CancelledError, StatusCode.UNAVAILABLE),
    (EvowalkError, StatusCode.FAILED_PRECONDITION),
)
_FAILURE_CODES = {
    FailureKind.STORAGE: StatusCode.RESOURCE_EXHAUSTED,
    FailureKind.TASK: StatusCode.ABORTED,
    FailureKind.INPUT: StatusCode.FAILED_PRECONDITION,
    FailureKind.INTERNAL: StatusCode.INTERNAL,
}


def failure_error(failure: Failure) -> ServiceError:
    """Return the error with which the stream of a failed job ends."""
    return ServiceError(_FAILURE_CODES[failure.kind], failure.message)


def status_of(error: EvowalkError) -> grpc.Status:
    """Return the status that tells a caller of `error`. Bad input carries a `google.rpc.BadRequest`."""
    if isinstance(error, ServiceError):
        code = error.code
    else:
        code = next(code for kind, code in _CODES if isinstance(error, kind))
    if isinstance(error, InputError):  # A long name must leave room for the reason.
        error = InputError(_clipped(error.field, _MAX_TEXT_BYTES // 2), error.reason)
    status = status_pb2.Status(code=code.value[0], message=_clipped(str(error)))
    if isinstance(error, InputError):
        fault = error_details_pb2.BadRequest()
        fault.field_violations.add(field=error.field, description=_clipped(error.reason))
        detail = Any()
        detail.Pack(fault)
        status.details.append(detail)
    return rpc_status.to_status(status)


def error_of(call: grpc.RpcError, address: str) -> EvowalkError:
    """Return the error that a failed call stands for: the same as a local search's, where there is one."""
    code, message = call.code(), call.details() or ""
    status = rpc_status.from_call(call)
    if status is None:
        if code == StatusCode.UNAVAILABLE:
            message = f"cannot reach {address}; check that it is serving, and the TLS settings ({message})"
        return ServiceError(code, message)
    fault = error_details_pb2.BadRequest()
    if any(detail.Unpack(fault) for detail in status.details):
        return InputError(fault.field_violations[0].field, fault.field_violations[0].description)
    return TaskError(message) if code == StatusCode.ABORTED else ServiceError(code, message)


def _clipped(text: str, size: int = _MAX_TEXT_BYTES) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")
