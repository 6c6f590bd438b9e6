"""Why an outside server gave no answer, in words with no URL or header, which may hold secrets."""

import socket
import ssl
from collections.abc import Iterator

from .guard import Forbidden

_PLAIN_WORDS: dict[type[BaseException], str] = {
    ConnectionRefusedError: "the connection was refused",
    socket.gaierror: "the host's name does not resolve",
    ssl.SSLCertVerificationError: "the server's certificate is not trusted",
    FileNotFoundError: "the command was not found",
}


class CallFailed(Exception):
    """A call that could not be made, or got no usable answer. Its text is fit for a model and for the trail."""


def failure_of(error: BaseException, seconds: float) -> CallFailed:
    if isinstance(error, TimeoutError):
        return CallFailed(f"there was no answer within {seconds:g}s")
    for cause in _chain(error):
        if isinstance(cause, CallFailed | Forbidden):
            return CallFailed(str(cause))
        if words := _PLAIN_WORDS.get(type(cause)):
            return CallFailed(words)
    return CallFailed(f"the connection failed ({type(first_of(error)).__name__})")


def first_of(error: BaseException) -> BaseException:
    """The error inside the groups that task groups wrap around it."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = []
    while error is not None and (error := first_of(error)) not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or error.__context__
