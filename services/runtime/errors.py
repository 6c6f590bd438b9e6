"""The errors that cross a gRPC boundary: one class for each status code, each with a stable reason."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import ClassVar

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

DOMAIN = "repasse"
_STATUS_KEY = "grpc-status-details-bin"
# A status travels in a header, whose size the receiver limits.
_MAX_MESSAGE_CHARS = 600
_MAX_VIOLATION_BYTES = 200_000


class RepasseError(Exception):
    """A refusal or a failure, as a caller sees it."""

    code: ClassVar[grpc.StatusCode] = grpc.StatusCode.INTERNAL

    def __init__(
        self,
        message: str,
        *,
        reason: str = "",
        violations: Iterable[tuple[str, str]] = (),
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason or self.code.name
        self.violations = list(violations)
        """Each faulty field's path, with what is wrong."""
        self.retry_after = retry_after
        """Seconds to wait before trying again."""
        self.from_a_service = True
        """False for what the transport reports, such as a lost connection or a deadline."""

    @property
    def short_message(self) -> str:
        return self.message[:_MAX_MESSAGE_CHARS]

    def details(self) -> Iterator[Message]:
        yield error_details_pb2.ErrorInfo(reason=self.reason, domain=DOMAIN)
        if self.violations:
            faults, room = error_details_pb2.BadRequest(), _MAX_VIOLATION_BYTES
            for field, description in self.violations:
                room -= faults.field_violations.add(field=field, description=description).ByteSize()
                if room < 0:
                    break
            yield faults
        if self.retry_after is not None:
            yield error_details_pb2.RetryInfo(retry_delay=timedelta(seconds=self.retry_after))

    def to_status(self) -> grpc.Status:
        status = status_pb2.Status(code=self.code.value[0], message=self.short_message)
        for detail in self.details():
            status.details.add().Pack(detail)
        packed: grpc.Status = rpc_status.to_status(status)
        return packed


class InvalidArgument(RepasseError):
    code = grpc.StatusCode.INVALID_ARGUMENT

    @classmethod
    def at(cls, field: str, description: str) -> "InvalidArgument":
        """The error for one faulty field."""
        return cls(f"{field}: {description}", violations=[(field, description)])


class NotFound(RepasseError):
    code = grpc.StatusCode.NOT_FOUND


class AlreadyExists(RepasseError):
    code = grpc.StatusCode.ALREADY_EXISTS


class FailedPrecondition(RepasseError):
    code = grpc.StatusCode.FAILED_PRECONDITION


class Aborted(RepasseError):
    code = grpc.StatusCode.ABORTED


class ResourceExhausted(RepasseError):
    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class Unauthenticated(RepasseError):
    code = grpc.StatusCode.UNAUTHENTICATED


class PermissionDenied(RepasseError):
    code = grpc.StatusCode.PERMISSION_DENIED


class Unimplemented(RepasseError):
    code = grpc.StatusCode.UNIMPLEMENTED


class Unavailable(RepasseError):
    """A service or the database did not answer. The call may or may not have taken effect."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceeded(Unavailable):
    code = grpc.StatusCode.DEADLINE_EXCEEDED


class StartupError(Exception):
    """The operator must mend something before a service can start."""


_BY_CODE: dict[grpc.StatusCode, type[RepasseError]] = {
    **{kind.code: kind for kind in RepasseError.__subclasses__()},
    DeadlineExceeded.code: DeadlineExceeded,
    # What a call gets from a server that stops in the middle of it.
    grpc.StatusCode.CANCELLED: Unavailable,
}


def from_rpc_error(error: grpc.aio.AioRpcError) -> RepasseError:
    packed = (error.trailing_metadata() or grpc.aio.Metadata()).get(_STATUS_KEY)
    info, faults, retry = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest(), error_details_pb2.RetryInfo()
    for detail in status_pb2.Status.FromString(packed or b"").details:
        for known in (info, faults, retry):
            if detail.Is(known.DESCRIPTOR):
                detail.Unpack(known)
    # With no ErrorInfo, these come from the transport, as when a connection is cut, and not from a service.
    cut = not info.reason and error.code() in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)
    found = (Unavailable if cut else _BY_CODE.get(error.code(), RepasseError))(
        error.details() or error.code().name,
        reason=info.reason,
        violations=[(fault.field, fault.description) for fault in faults.field_violations],
        retry_after=retry.retry_delay.ToTimedelta().total_seconds() if retry.HasField("retry_delay") else None,
    )
    found.from_a_service = bool(info.reason)
    return found
