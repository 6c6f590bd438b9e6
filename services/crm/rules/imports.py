"""What one row of an import asks for, and what that does to a contact.

A row fills gaps, and corrects what an earlier import wrote. What an import has said once is not applied again, so a
repeat brings back no removed tag and no earlier stage.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from repasse.v1 import sales_pb2 as pb
from repasse.v1.crm_pb2 import Actor, Contact, Deal, MoveDealRequest
from repasse.v1.workspace_pb2 import FIELD_TYPE_EMAIL, ContactField, WorkspaceFile

from ...runtime.errors import InvalidArgument
from ...team import limits
from ...team.fields import spelling_of
from ...team.imports import Skip
from ...team.money import cents_in
from ...team.typed_phones import NoPhone, phone_in
from .addresses import Identity, identity_of
from .deals import Mover
from .funnels import KnownFunnel, KnownStage
from .names import key_of
from .tags import Tags

_MAX_CHANNEL_IDS = 20
_MAX_MARKS = 1_000
_EMAIL = ContactField(type=FIELD_TYPE_EMAIL)


@dataclass(frozen=True)
class Value:
    column: str
    is_field: bool
    typed: str
    spelt: str | Skip
    """A fault counts only if the contact has something else, since a value may be older than its field's rules."""


@dataclass(frozen=True)
class Wanted:
    identities: list[Identity]
    values: list[Value]
    tags: list[str]
    stages: list[tuple[KnownFunnel, KnownStage]]
    opted_out: bool
    value: tuple[KnownFunnel, KnownStage, int] | None
    """That of its deal in this funnel and stage, in cents."""


class Reader:
    """Checks rows against a workspace. `funnel` is the one for their `stage`."""

    def __init__(self, file: WorkspaceFile, region: str, funnels: Sequence[KnownFunnel], funnel: str) -> None:
        self._region, self._funnel = region or file.default_region, funnel
        self._own_region = file.default_region
        self._fields = {declared.key: declared for declared in file.contact_fields}
        self._funnels = {known.key: known for known in funnels}

    def read(self, row: pb.ImportRow) -> Wanted:
        """Raises Skip."""
        identities = list(self._identities(row))
        _check_count("tags", len(row.tags), limits.CONTACT_TAGS)
        _check_count("fields", len(row.fields), limits.CONTACT_FIELDS)
        tags = [_short("tags", tag, limits.NAME) for tag in row.tags]
        values = [
            self._value("name", row.name, limits.NAME, None, is_field=False),
            self._value("email", row.email, limits.EMAIL, _EMAIL, is_field=False),
        ]
        for key, typed in sorted(row.fields.items()):
            if not _short("fields", key, limits.NAME):
                raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "fields", typed, "has no key")
            values.append(self._value(key, typed, limits.CONTACT_FIELD_VALUE, self._fields.get(key), is_field=True))
        named = [(self._funnel, row.stage), *sorted(row.other_stages.items())]
        stages = {key_of(funnel): self._stage(funnel, stage) for funnel, stage in named if stage.strip()}
        given = [value for value in values if value.typed]
        tags = [tag for tag in tags if key_of(tag)]
        return Wanted(identities, given, tags, list(stages.values()), row.opted_out, self._deal_value(row))

    def _deal_value(self, row: pb.ImportRow) -> tuple[KnownFunnel, KnownStage, int] | None:
        if not (typed := row.value.strip()):
            return None
        if not row.stage.strip():
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "value", typed, "needs a stage for its deal")
        try:
            return *self._stage(self._funnel, row.stage), cents_in(typed)
        except ValueError as fault:
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "value", typed, str(fault)) from None

    def _identities(self, row: pb.ImportRow) -> Iterator[Identity]:
        _check_count("channel_ids", len(row.channel_ids), _MAX_CHANNEL_IDS)
        if (typed := row.address.strip()) or not row.channel_ids:
            try:
                identity = identity_of(phone_in(typed, self._region), self._region)
            except NoPhone as why:
                raise Skip(why.reason, "phone", typed, str(why)) from None
            # A backend may have given the number in this very spelling, before there was a region.
            yield replace(identity, spellings=(*identity.spellings, typed))
        for address in row.channel_ids:
            try:
                yield identity_of(_short("channel_ids", address, limits.ADDRESS), self._own_region)
            except InvalidArgument:
                raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "channel_ids", address, "is empty") from None

    def _value(self, column: str, typed: str, limit: int, rule: ContactField | None, *, is_field: bool) -> Value:
        typed = _short(column, typed, limit)
        try:
            return Value(column, is_field, typed, spelling_of(rule, typed, self._region) if rule and typed else typed)
        except ValueError as fault:
            return Value(column, is_field, typed, Skip(pb.IMPORT_REASON_INVALID_VALUE, column, typed, str(fault)))

    def _stage(self, funnel_name: str, name: str) -> tuple[KnownFunnel, KnownStage]:
        if (funnel := self._funnels.get(key_of(funnel_name))) is None:
            missing = f"the funnel {funnel_name[: limits.NAME]!r}" if funnel_name else "a funnel"
            raise Skip(pb.IMPORT_REASON_UNKNOWN_STAGE, "stage", name, f"needs {missing}; publish it first")
        if (stage := funnel.find(name)) is None:
            valid = ", ".join(stage.name for stage in (*funnel.stages, *funnel.vocabulary))[: limits.TRAIL_TEXT]
            raise Skip(pb.IMPORT_REASON_UNKNOWN_STAGE, "stage", name, f"is not in {funnel.name!r}; use one of: {valid}")
        return funnel, stage


@dataclass
class Entry:
    """A contact as it is stored, and as the rows so far leave it."""

    stored: Contact
    tags: Tags
    marks: list[str]
    movers: dict[str, Mover] = field(default_factory=dict)
    """By the funnel's key."""
    contact: Contact = field(default_factory=Contact)

    def __post_init__(self) -> None:
        self.contact.CopyFrom(self.stored)


class RowEffect:
    """One row's effect on a contact. It is worked out whole first, so that a row that is skipped leaves nothing."""

    def __init__(self, entry: Entry, *, overwrite: bool, only_gaps: bool) -> None:
        self._entry, self._overwrite, self._only_gaps = entry, overwrite, only_gaps
        self._known = set(entry.marks)
        self._marks: list[str] = []
        self.kept: list[str] = []

    def make(self, wanted: Wanted, actor: Actor) -> bool:
        """Says whether anything changed. Raises Skip."""
        entry, contact = self._entry, Contact()
        contact.CopyFrom(entry.contact)
        for value in wanted.values:
            self._set(contact, value)
        if wanted.opted_out and self._takes("opted_out", "opted_out", "yes" if contact.opted_out else "", "yes"):
            contact.opted_out = True
        own = entry.tags.wanted
        given = {key_of(tag): tag for tag in reversed(wanted.tags)}
        tags = [tag for key, tag in given.items() if self._takes("tags", "tag", key if key in own else "", key)]
        if tags:
            _check_count("tags", len(own) + len(tags), limits.CONTACT_TAGS)
        if len(contact.fields) > len(entry.contact.fields):
            _check_count("fields", len(contact.fields), limits.CONTACT_FIELDS)
        movers = entry.movers
        for funnel, _ in wanted.stages:
            movers.setdefault(funnel.key, Mover(funnel, Deal()))
        moves = [
            (movers[funnel.key], stage)
            for funnel, stage in wanted.stages
            if self._takes("stage", f"stage {funnel.key}", key_of(movers[funnel.key].stage), stage.key)
        ]

        changed = bool(contact != entry.contact or tags or moves)
        for tag in tags:
            entry.tags.add(tag)
        for mover, stage in moves:
            mover.move(stage, actor)
        changed |= self._set_value(wanted, actor)
        entry.contact, entry.marks = contact, list(dict.fromkeys(entry.marks + self._marks))[-_MAX_MARKS:]
        return changed

    def _set_value(self, wanted: Wanted, actor: Actor) -> bool:
        """A deal that stands elsewhere is not the one that the row speaks of."""
        if wanted.value is None:
            return False
        funnel, stage, cents = wanted.value
        if not (mover := self._entry.movers[funnel.key]).is_in(stage):
            self.kept.append("value")
            return False
        if takes := self._takes("value", f"value {funnel.key}", str(mover.value_cents or ""), str(cents or "")):
            mover.move(stage, actor, MoveDealRequest(value_cents=cents))
        return takes

    def _set(self, contact: Contact, value: Value) -> None:
        current = contact.fields.get(value.column, "") if value.is_field else getattr(contact, value.column)
        new = current if current.strip() == value.typed else value.spelt
        if isinstance(new, Skip):
            raise new
        if not self._takes(value.column, f"field {value.column}" if value.is_field else value.column, current, new):
            return
        if value.is_field:
            contact.fields[value.column] = new
        else:
            setattr(contact, value.column, new)

    def _takes(self, column: str, place: str, current: str, new: str) -> bool:
        self._marks.append(said := _mark("said", place, new))
        if new == current:
            return False
        is_news = self._overwrite or said not in self._known
        may_replace = not self._only_gaps and (self._overwrite or _mark("wrote", place, current) in self._known)
        if not (is_news and (may_replace or not current)):
            self.kept += [column] * (column not in self.kept)
            return False
        self._marks.append(_mark("wrote", place, new))
        return True


def _mark(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=6).hexdigest()


def _short(column: str, text: str, limit: int) -> str:
    if len(text := text.strip()) > limit:
        raise Skip(pb.IMPORT_REASON_PAST_LIMIT, column, text, f"has {len(text):,} characters; the limit is {limit:,}")
    return text


def _check_count(column: str, count: int, limit: int) -> None:
    if count > limit:
        raise Skip(pb.IMPORT_REASON_PAST_LIMIT, column, "", f"would be {count:,}; the limit is {limit:,}")
