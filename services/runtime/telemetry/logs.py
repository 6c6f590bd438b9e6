"""The log: one record a line, as text or JSON, with the turn that it belongs to."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from ..settings import Settings

turn_id: ContextVar[str] = ContextVar("turn_id", default="")
"""Set by whoever works on a turn. Every record logged in that task, or in one that it starts, shows it."""


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings))
    # Below WARNING, the model SDKs and HTTP clients log prompts, and URLs that may hold secrets.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("repasse").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._json = settings.log_format == "json"
        self._debug = settings.log_level == "debug"

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if turn := turn_id.get():
            fields["turn_id"] = turn
        if record.exc_info and (error := record.exc_info[1]):
            fields["error"] = "".join(traceback.format_exception(error)).rstrip() if self._debug else _outline(error)
        return json.dumps(fields, ensure_ascii=False) if self._json else _as_text(fields)


def _as_text(fields: dict[str, str]) -> str:
    message = fields["message"].replace("\r", "\\r").replace("\n", "\\n")
    turn = f" turn={fields['turn_id']}" if "turn_id" in fields else ""
    error = f"\n{fields['error']}" if "error" in fields else ""
    return f"{fields['time']} {fields['level'].upper():<7} {fields['logger']}{turn} {message}{error}"


def _outline(error: BaseException) -> str:
    """A traceback without the exceptions' own words, which can quote a contact's message or a secret."""
    lines: list[str] = []

    def add(link: BaseException, seen: tuple[BaseException, ...]) -> None:
        if link in seen:
            return
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for cause in filter(None, (link.__cause__ or link.__context__, *members)):
            add(cause, (*seen, link))
        lines.extend((*traceback.format_tb(link.__traceback__), f"{type(link).__name__}\n"))

    add(error, ())
    return "".join(lines).rstrip()
