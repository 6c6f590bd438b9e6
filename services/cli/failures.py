"""Turns what a user can mend into a message and exit status 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from .terminal import complain


class CommandError(Exception):
    """Its text says what is wrong, and the mend."""


_ADVICE = {
    "KEY_MISSING": "no key; set REPASSE_API_KEY to a workspace's key, or REPASSE_ADMIN_KEY to the operator's",
    "KEY_INVALID": "the server does not know this key, or it was revoked; check REPASSE_API_KEY and REPASSE_ADMIN_KEY",
    "OPERATOR_ONLY": "this takes the operator's key; set REPASSE_API_KEY to it",
    "UNIMPLEMENTED": "the server at this address does not run the service that was called; "
    "set REPASSE_CONFIG_ADDRESS, REPASSE_ROUTER_ADDRESS and REPASSE_CRM_ADDRESS",
}


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (typer.Exit, typer.Abort, BrokenPipeError):
        raise
    except Exception as error:
        lines = _explain(error)
        if not lines:
            raise
        for line in lines:
            complain(f"error: {line}")
        raise typer.Exit(1) from None


def _explain(error: Exception) -> list[str]:
    # These are slow to import, and a command that succeeds may need none of them.
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from ..runtime.errors import RepasseError, StartupError

    match error:
        case CommandError() | StartupError():
            return [str(error)]
        case RepasseError():
            faults = [f"{field}: {text}" for field, text in error.violations]
            return faults or [_ADVICE.get(error.reason, error.message)]
        case ValidationError() if error.title == "Settings":
            return [
                f"REPASSE_{'__'.join(map(str, fault['loc'])).upper()}: {fault['msg']}" if fault["loc"] else fault["msg"]
                for fault in error.errors()
            ]
        case SettingsError():
            return [f"{error}; set each part in a variable of its own, as in REPASSE_PROVIDERS__NAME__BASE_URL"]
        case UnicodeError():
            return ["the input is not UTF-8 text; save or send it as UTF-8"]
        case OSError():
            return [f"{error.filename}: {error.strerror}" if error.filename else str(error)]
    return []
