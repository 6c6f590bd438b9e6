"""The Python client: typed stubs with a key, deadlines and safe retries, and the errors that they raise."""

from ..runtime.errors import (
    Aborted,
    AlreadyExists,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    RepasseError,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
    Unimplemented,
)
from ..runtime.settings import Settings
from .client import Client, pages

__all__ = [
    "Aborted",
    "AlreadyExists",
    "Client",
    "DeadlineExceeded",
    "FailedPrecondition",
    "InvalidArgument",
    "NotFound",
    "PermissionDenied",
    "RepasseError",
    "ResourceExhausted",
    "Settings",
    "Unauthenticated",
    "Unavailable",
    "Unimplemented",
    "pages",
]
