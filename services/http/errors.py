"""Errors as the Connect protocol writes them."""

import base64
import math
from collections.abc import Awaitable, Callable

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode

from ..runtime.errors import InvalidArgument, RepasseError, ResourceExhausted, Unimplemented


class TooLarge(ResourceExhausted):
    """Unlike others of its code, it does not pass with time."""


class UnsupportedType(InvalidArgument):
    """Of the request's body."""


class NoSuchPath(Unimplemented):
    """Connect's clients read a 404 as this code."""


_OWN_STATUSES = {NoSuchPath: 404, TooLarge: 413, UnsupportedType: 415}
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.INTERNAL: 500,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_HOW_TO_CALL = "POST to /repasse.v1.SERVICE/RPC; /openapi.json lists them"


@web.middleware
async def as_connect_errors(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except RepasseError as error:
        return _response(error)
    except web.HTTPNotFound:
        return _response(NoSuchPath(f"there is no such path; {_HOW_TO_CALL}"))
    except web.HTTPMethodNotAllowed as refusal:
        response = _response(Unimplemented(f"this path takes only {refusal.headers['Allow']}"), refusal.status)
        response.headers["Allow"] = refusal.headers["Allow"]
        return response
    except (web.RequestPayloadError, ConnectionError):
        return _response(InvalidArgument("the body was cut short, or its chunks are malformed"))


def _response(error: RepasseError, status: int = 0) -> web.Response:
    """`reason` is in the details too. Here a caller with no Connect library finds it at once."""
    details = [
        {
            "type": detail.DESCRIPTOR.full_name,
            "value": base64.b64encode(detail.SerializeToString()).decode().rstrip("="),
            "debug": MessageToDict(detail),
        }
        for detail in error.details()
    ]
    body = {"code": error.code.name.lower(), "message": error.short_message, "reason": error.reason, "details": details}
    response = web.json_response(body, status=status or _OWN_STATUSES.get(type(error)) or _STATUSES[error.code])
    if error.retry_after is not None:
        response.headers["Retry-After"] = str(math.ceil(error.retry_after))
    if error.code is StatusCode.UNAUTHENTICATED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
