"""The kinds of check that every part of a file needs, and the report that they fill."""

import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from google.protobuf.message import Message

from repasse.v1.config_pb2 import Finding, FindingReason
from repasse.v1.workspace_pb2 import WorkspaceFile

from ....extraction import Unreadable
from ....runtime.settings import Settings
from ....runtime.times import seconds_in
from ....team.folding import fold
from ....team.json_schema import schema_fault
from ....team.stages import matches
from ....translation import N_, _, number

Item = TypeVar("Item")

MINUTE, HOUR, DAY = 60, 3_600, 86_400
MAX_FINDINGS = 1_000
NEEDS_FUNNEL = "needs a funnel; set `funnel` on the root agent"
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
NAME_RULE = N_("use 1-64 letters without accents, digits, '-' or '_'")
ID_RULE = N_("use 1-63 lower-case letters, digits, '-' or '_', starting with a letter or a digit")
_MAX_MESSAGE_CHARS = 600
_MAX_LISTED = 15
_MAX_SUGGESTIONS = 50


@dataclasses.dataclass(frozen=True)
class Operator:
    """What only a running service knows."""

    workspace: str
    """Where the file is being published."""
    settings: Settings
    """Holds the providers and the stdio MCP commands."""
    secrets: Collection[str] = ()
    """The names of those that are set."""
    signing_faults: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Why a webhook's `secret` cannot sign once it is filled in, by that text."""
    documents: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    """The unread parts of each one that the workspace holds, by hash."""
    unreadable: Mapping[str, Unreadable] = dataclasses.field(default_factory=dict)
    """Why a document that came with the file gave no text, by hash."""
    files: Mapping[str, tuple[int, bytes]] = dataclasses.field(default_factory=dict)
    """The size and the first bytes of each shared file that the workspace holds, or that came with the file."""
    has_cap: bool = False


@dataclasses.dataclass
class Report:
    faults: list[Finding] = dataclasses.field(default_factory=list)
    warnings: list[Finding] = dataclasses.field(default_factory=list)


class TooManyFaults(Exception):
    """Ends the checking of a file whose report is full."""


class Checks:
    def __init__(self, file: WorkspaceFile, operator: Operator | None) -> None:
        self.file = file
        self.operator = operator
        self.report = Report()

    def fault(self, field: str, message: str, reason: str = "UNSPECIFIED", *, sentence: str, **details: object) -> None:
        """`message` is for a file's author, and `sentence` for a form's. `reason` is a `FindingReason`, unprefixed."""
        if len(self.report.faults) == MAX_FINDINGS:
            why = f"there are more than {MAX_FINDINGS:,} faults; mend these first"
            self.report.faults.append(Finding(message=why, sentence=_("There are more faults. Mend these first.")))
            raise TooManyFaults
        self.report.faults.append(_finding(field, message, sentence, reason, details))

    def warn(self, field: str, message: str, reason: str = "UNSPECIFIED", *, sentence: str, **details: object) -> None:
        if len(self.report.warnings) < MAX_FINDINGS:
            self.report.warnings.append(_finding(field, message, sentence, reason, details))

    def required(self, field: str, text: str, what: str = "") -> bool:
        if not text.strip():
            self.fault(
                field, f"is required: {what}" if what else "is required", "REQUIRED", sentence=_("This is required.")
            )
        return bool(text.strip())

    def form(self, field: str, text: str, pattern: re.Pattern[str], rule: str) -> None:
        """A required text of a fixed form. `rule` is marked for translation."""
        if not text:
            self.fault(field, f"is required; {rule}", "REQUIRED", sentence=_("This is required."))
        elif not pattern.fullmatch(text):
            self.fault(
                field,
                f"{quoted(text)} is not valid; {rule}",
                "MALFORMED",
                value=text,
                sentence=_("“%(value)s” will not do: %(rule)s.", value=cut(text), rule=_(rule)),
            )

    def name(self, field: str, name: str) -> None:
        """A name for people, in any script."""
        if not fold(name):
            self.fault(field, "is required", "REQUIRED", sentence=_("This is required."))
        elif any(unicodedata.category(character) == "Cc" for character in name):
            self.fault(
                field, "holds a line break or another control character; remove it", sentence=has_control_character()
            )

    def unique(self, names: Iterable[tuple[str, str]], key: Callable[[str], str] = str) -> None:
        """Takes each name with its field."""
        seen: dict[str, tuple[str, str]] = {}
        for field, name in names:
            first_field, first = seen.setdefault(key(name), (field, name))
            if first_field != field and key(name):
                alike = "" if first == name else f" as {quoted(first)} (case, accents and spaces do not count)"
                why = f"{quoted(name)} is already at {first_field}{alike}; change or remove one"
                self.fault(
                    field,
                    why,
                    "DUPLICATE",
                    value=name,
                    sentence=_("“%(value)s” is already in use. Change or remove one of the two.", value=cut(name)),
                )

    def refers(self, field: str, name: str, names: Collection[str], what: str, key: Callable[[str], str] = str) -> None:
        if not key(name) or key(name) not in map(key, names):
            self.unknown(field, f"there is no {what} {quoted(name)}", name, names)

    def unknown(self, field: str, why: str, name: str, names: Collection[str], reason: str = "UNKNOWN_NAME") -> None:
        """A name that is not among `names`. Finding the nearest is slow, so only the first faults get it."""
        nearest = ""
        mend = f"use one of: {listed(names)}" if any(names) else "there is none to choose from, so add it first"
        if len(self.report.faults) < _MAX_SUGGESTIONS:
            by_key = {fold(candidate[:40]): candidate for candidate in names if candidate}
            if close := difflib.get_close_matches(fold(name[:40]), by_key, n=1):
                nearest = by_key[close[0]]
                mend = f"did you mean {quoted(nearest)}?"
        self.fault(
            field,
            f"{why}; {mend}",
            reason if name else "REQUIRED",
            value=name,
            nearest=nearest,
            sentence=_unknown(name, nearest, reason == "UNKNOWN_KEY"),
        )

    def number(self, path: str, message: Message, name: str, least: float, limit: float) -> None:
        if message.HasField(name) and not least <= (value := getattr(message, name)) <= limit:
            why = f"is {value}; use a number from {least} to {limit:,}"
            self.fault(
                f"{path}.{name}",
                why,
                "OUT_OF_RANGE",
                least=least,
                limit=limit,
                sentence=_("Use a value from %(least)s to %(limit)s.", least=number(least), limit=number(limit)),
            )

    def span(self, path: str, message: Message, name: str, *, limit: int, zero: bool = False) -> None:
        """A duration of up to `limit` seconds, and of at least a millisecond unless it may be `zero`."""
        span = getattr(message, name)
        is_normal = 0 <= span.nanos < 10**9
        if message.HasField(name) and not (is_normal and (0 if zero else 0.001) <= seconds_in(span) <= limit):
            size, unit = next(pair for pair in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m")) if limit % pair[0] == 0)
            shortest, longest = "0s" if zero else "1ms", f"{limit // size}{unit}"
            why = f"is out of range; use a duration from {shortest} to {longest}"
            self.fault(
                f"{path}.{name}".lstrip("."),
                why,
                "OUT_OF_RANGE",
                least=shortest,
                limit=longest,
                sentence=_("Use a value from %(least)s to %(limit)s.", least=shortest, limit=longest),
            )

    def schema(self, field: str, text: str) -> bool:
        """Whether a schema is set and sound."""
        if text and (fault := schema_fault(text)):
            self.fault(field, fault, sentence=_schema_fault(fault))
            return False
        return bool(text)

    def patterns(self, field: str, patterns: Sequence[str], stages: list[str] | None) -> None:
        """Stage names and `Prefix*` patterns. `stages` is empty with no funnel, and None if they are unknown."""
        if patterns and stages == []:
            self.fault(field, NEEDS_FUNNEL, "NEEDS_FUNNEL", sentence=needs_funnel())
        for at, pattern in each(field, patterns) if stages else ():
            if not any(matches(pattern, stage) for stage in stages or ()):
                self.unknown(at, f"{quoted(pattern)} matches no stage", pattern, stages or ())


def each(field: str, items: Iterable[Item]) -> Iterator[tuple[str, Item]]:
    """A list's items with their paths."""
    return ((f"{field}[{index}]", item) for index, item in enumerate(items))


def quoted(text: str) -> str:
    return repr(cut(text))


def needs_funnel() -> str:
    return _("This needs a funnel. Choose one on the main agent's “Routing” tab.")


def does_nothing() -> str:
    return _("This has no effect on the agent as it is now. Clear it.")


def has_control_character() -> str:
    return _("This holds a line break or an invisible character. Remove it.")


def too_many(limit: int) -> str:
    return _("There are too many. Keep at most %(limit)s.", limit=number(limit))


def named(names: Collection[str]) -> str:
    """As `listed`, for a sentence in any language."""
    return ", ".join(list(names)[:_MAX_LISTED]) + ("…" if len(names) > _MAX_LISTED else "")


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(list(names)[:_MAX_LISTED]) + more


def _finding(field: str, message: str, sentence: str, reason: str, details: Mapping[str, object]) -> Finding:
    return Finding(
        field=field,
        message=_encodable(message[:_MAX_MESSAGE_CHARS]),
        sentence=_encodable(sentence[:_MAX_MESSAGE_CHARS]),
        reason=FindingReason.Value(f"FINDING_REASON_{reason}"),
        details={name: _encodable(cut(str(value))) for name, value in details.items()},
    )


def cut(text: str) -> str:
    return text if len(text) <= 80 else text[:80] + "…"


def _encodable(text: str) -> str:
    """A finding may quote from JSON text, whose escapes can spell half of a surrogate pair."""
    return text.encode(errors="replace").decode()


def _unknown(name: str, nearest: str, is_key: bool) -> str:
    if not name:
        return _("This is required.")
    if is_key:
        sentence = _("No variable, output key or contact field is called “%(value)s”.", value=cut(name))
    else:
        sentence = _("“%(value)s” does not exist, or was renamed.", value=cut(name))
    return sentence + " " + _("Did you mean “%(nearest)s”?", nearest=nearest) if nearest else sentence


def _schema_fault(fault: str) -> str:
    """Of the library's English, only the place can be told in any language."""
    if line := re.search(r"^is not a JSON object: .*line (\d+)", fault):
        return _("This is not valid JSON. Check the quotes, commas and braces near line %(line)s.", line=line[1])
    if place := re.match(r"is not a valid JSON Schema at (\$\.\S+):", fault):
        return _("This is not a valid JSON Schema. Check %(place)s.", place=place[1])
    return _("This is not a valid JSON Schema. Check its keywords, patterns and references.")
