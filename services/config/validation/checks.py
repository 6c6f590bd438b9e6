"""The kinds of check that every part of a file needs, and the report that they fill."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from google.protobuf.message import Message

from repasse.v1.config_pb2 import Finding
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...common.folding import fold
from ...common.schemas import schema_fault
from ...common.stages import matches
from ...common.times import seconds_in
from .report import Operator, Report

Item = TypeVar("Item")

MINUTE, HOUR, DAY = 60, 3_600, 86_400
MOST_FINDINGS = 1_000
NEEDS_FUNNEL = "needs a funnel; set `funnel` on the root agent"
_MOST_MESSAGE_CHARS = 600
_MOST_LISTED = 15
_MOST_SUGGESTIONS = 50


class TooManyFaults(Exception):
    """Ends the checking of a file whose report is full."""


class Checks:
    def __init__(self, file: WorkspaceFile, operator: Operator | None) -> None:
        self.file = file
        self.operator = operator
        self.report = Report()

    def fault(self, field: str, message: str) -> None:
        if len(self.report.faults) == MOST_FINDINGS:
            self.report.faults.append(
                Finding(message=f"there are more than {MOST_FINDINGS:,} faults; mend these first")
            )
            raise TooManyFaults
        self.report.faults.append(_finding(field, message))

    def warn(self, field: str, message: str) -> None:
        if len(self.report.warnings) < MOST_FINDINGS:
            self.report.warnings.append(_finding(field, message))

    def required(self, field: str, text: str, what: str = "") -> bool:
        if not text.strip():
            self.fault(field, f"is required: {what}" if what else "is required")
        return bool(text.strip())

    def form(self, field: str, text: str, pattern: re.Pattern[str], rule: str) -> None:
        """A required text of a fixed form."""
        if not pattern.fullmatch(text):
            self.fault(field, f"{quoted(text)} is not valid; {rule}" if text else f"is required; {rule}")

    def name(self, field: str, name: str) -> None:
        """A name for people, in any script."""
        if not fold(name):
            self.fault(field, "is required")
        elif any(unicodedata.category(character) == "Cc" for character in name):
            self.fault(field, "holds a line break or another control character; remove it")

    def unique(self, names: Iterable[tuple[str, str]], key: Callable[[str], str] = str) -> None:
        """Takes each name with its field."""
        seen: dict[str, tuple[str, str]] = {}
        for field, name in names:
            first_field, first = seen.setdefault(key(name), (field, name))
            if first_field != field and key(name):
                alike = "" if first == name else f" as {quoted(first)} (case, accents and spaces do not count)"
                self.fault(field, f"{quoted(name)} is already at {first_field}{alike}; change or remove one")

    def refers(self, field: str, name: str, names: Collection[str], what: str, key: Callable[[str], str] = str) -> None:
        if not key(name) or key(name) not in map(key, names):
            self.fault(field, f"there is no {what} {quoted(name)}; {self.suggestion(name, names)}")

    def suggestion(self, name: str, names: Collection[str]) -> str:
        """Finding the nearest name is slow, so only the first faults get it."""
        if len(self.report.faults) < _MOST_SUGGESTIONS:
            by_key = {fold(candidate[:40]): candidate for candidate in names if candidate}
            if nearest := difflib.get_close_matches(fold(name[:40]), by_key, n=1):
                return f"did you mean {quoted(by_key[nearest[0]])}?"
        return f"use one of: {listed(names)}" if any(names) else "there is none to choose from, so add it first"

    def number(self, path: str, message: Message, name: str, least: int, most: int) -> None:
        if message.HasField(name) and not least <= (value := getattr(message, name)) <= most:
            self.fault(f"{path}.{name}", f"is {value}; use a number from {least} to {most:,}")

    def span(self, path: str, message: Message, name: str, *, most: int, zero: bool = False) -> None:
        """A duration of up to `most` seconds, and of at least a millisecond unless it may be `zero`."""
        span = getattr(message, name)
        is_normal = 0 <= span.nanos < 10**9
        if message.HasField(name) and not (is_normal and (0 if zero else 0.001) <= seconds_in(span) <= most):
            size, unit = next(pair for pair in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m")) if most % pair[0] == 0)
            field = f"{path}.{name}".lstrip(".")
            self.fault(field, f"is out of range; use a duration from {'0s' if zero else '1ms'} to {most // size}{unit}")

    def schema(self, field: str, text: str) -> bool:
        """Whether a schema is set and sound."""
        if text and (fault := schema_fault(text)):
            self.fault(field, fault)
            return False
        return bool(text)

    def patterns(self, field: str, patterns: Sequence[str], stages: list[str] | None) -> None:
        """Stage names and `Prefix*` patterns. `stages` is empty with no funnel, and None if they are unknown."""
        if patterns and stages == []:
            self.fault(field, NEEDS_FUNNEL)
        for at, pattern in each(field, patterns) if stages else ():
            if not any(matches(pattern, stage) for stage in stages or ()):
                self.fault(at, f"{quoted(pattern)} matches no stage; {self.suggestion(pattern, stages or ())}")


def each(field: str, items: Iterable[Item]) -> Iterator[tuple[str, Item]]:
    """A list's items with their paths."""
    return ((f"{field}[{index}]", item) for index, item in enumerate(items))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:80] + "…")


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(list(names)[:_MOST_LISTED]) + more


def _finding(field: str, message: str) -> Finding:
    """A message may quote from JSON text, whose escapes can spell half of a surrogate pair."""
    return Finding(field=field, message=message[:_MOST_MESSAGE_CHARS].encode(errors="replace").decode())
