"""The table of fields laid over one part of a draft: what a form shows, and what was changed in it.

A form carries a fingerprint of each value that it was drawn with. Only the values that differ from theirs are written,
so saving touches nothing else, and the person's changes can be told from anyone else's.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.duration_pb2 import Duration
from starlette.datastructures import FormData

from repasse.v1.config_pb2 import ListProvidersResponse

from ...team.folding import fold
from ...team.stages import stage_names
from ...translation import _
from . import values
from .fields import TABS, Field
from .parts import Part
from .paths import dotted, is_within, join, row_path
from .quantities import written
from .wording import CONTACT_DETAILS, EVENTS, WRITES, label

Edits = Mapping[str, list[str]]
"""What each control that was changed now holds, by its slot's name."""

_LISTS = ("rows", "agents", "documents")
_CHOSEN_BY_NAME = ("select", "checks", "patterns", "colors", "cards")


@dataclass(eq=False)
class Slot:
    """One field of one message."""

    part: Part
    tab: str
    field: Field
    message: Any
    name: str
    """The path from the part, such as `stages[3f9c0a1b77de].kind`."""
    key: str
    """Where `wording` has its label."""
    offer: ListProvidersResponse

    @property
    def id(self) -> str:
        return f"field.{dotted(self.name)}"

    @property
    def is_list(self) -> bool:
        return self.field.widget in _LISTS

    @property
    def is_enum(self) -> bool:
        return values.descriptor_of(self.message, self.field).enum_type is not None

    @property
    def items(self) -> Any:
        return attrgetter(self.field.path)(self.message)

    @cached_property
    def row_names(self) -> list[str]:
        return [row_path(self.name, row, index) for index, row in enumerate(self.items if self.is_list else ())]

    @property
    def row_ids(self) -> list[str]:
        """Of their elements."""
        return [f"field.{dotted(name)}" for name in self.row_names]

    @cached_property
    def rows(self) -> list[list["Slot"]]:
        return [
            list(_slots(self.part, self.tab, self.field.rows, self.items[index], name, self.key, self.offer))
            for index, name in enumerate(self.row_names)
        ]

    @cached_property
    def options(self) -> list[str]:
        """A saved name that is no longer a choice stays among them, so that it can be seen and taken off."""
        if enum := values.descriptor_of(self.message, self.field).enum_type:
            return [
                value.name for value in enum.values[0 if self.field.inherited else 1 :] if value.name != "CRM_TOOL_NONE"
            ]
        saved = values.show(self.message, self.field) if self.field.widget in _CHOSEN_BY_NAME else []
        section = self.field.declared_in
        declared = [item.name for item in getattr(self.part.file, section)] if section else []
        return [name for name in dict.fromkeys([*declared, *self.field.choices(self.part, self.offer), *saved]) if name]

    @cached_property
    def saved(self) -> list[str]:
        """In the order in which a browser sends them back."""
        if self.is_list:
            return []
        shown = values.show(self.message, self.field)
        return [name for name in self.options if name in shown] if self.field.widget in _CHOSEN_BY_NAME else shown

    def shown(self) -> list[str]:
        """As `saved`, with the language's decimal mark."""
        kind = values.descriptor_of(self.message, self.field)
        is_quantity = kind.type == FieldDescriptor.TYPE_DOUBLE or kind.message_type is Duration.DESCRIPTOR
        return list(map(written, self.saved)) if is_quantity else self.saved

    def label_of(self, option: str) -> str:
        if option in (
            built_in := {"events": EVENTS, "requires": CONTACT_DETAILS, "writes": WRITES}.get(self.field.path, {})
        ):
            return _(built_in[option])
        return label(f"enum.{option}") if self.is_enum and option else option

    @property
    def is_set(self) -> bool:
        if self.is_list:
            return bool(self.items)
        return values.show(self.message, self.field) != values.show(type(self.message)(), self.field)

    @property
    def is_stranded(self) -> bool:
        """Whether it holds a value that the agent's type or place no longer allows."""
        return not self.field.applies(self.part) and self.is_set


def _slots(
    part: Part, tab: str, fields: Iterable[Field], message: Any, name: str, key: str, offer: ListProvidersResponse
) -> Iterator[Slot]:
    for field in fields:
        yield Slot(part, tab, field, message, join(name, field.path), join(key, field.path), offer)


def slots_of(part: Part, offer: ListProvidersResponse | None = None) -> list[Slot]:
    """The part's own fields, on every tab."""
    offer = offer or ListProvidersResponse()
    tabs = TABS[part.kind].items()
    return [slot for tab, fields in tabs for slot in _slots(part, tab, fields, part.message, "", part.kind, offer)]


def with_rows(slots: Iterable[Slot]) -> Iterator[Slot]:
    for slot in slots:
        yield slot
        for row in slot.rows:
            yield from with_rows(row)


def slot_for(part: Part, path: str) -> Slot | None:
    """Where a finding shows: at the narrowest field that holds its path, or else the first field inside that path."""
    name = path.removeprefix(part.path).removeprefix(".")
    slots = list(with_rows(slot for slot in slots_of(part) if is_within(name, slot.name.partition(".")[0])))
    holding = [slot for slot in slots if is_within(name, slot.name)]
    if holding and holding[-1].name == name:
        return holding[-1]
    inside = sorted((slot for slot in slots if is_within(slot.name, name)), key=lambda slot: not any(slot.saved))
    return next(iter(inside or holding[::-1]), None)


def fingerprint(texts: Iterable[str]) -> str:
    return hashlib.blake2s(repr([_plain(text) for text in texts if text]).encode(), digest_size=8).hexdigest()


def fingerprints(slots: Iterable[Slot]) -> str:
    return " ".join(f"{slot.name}={fingerprint(slot.shown())}" for slot in with_rows(slots) if not slot.is_list)


def _seen_in(form: FormData) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in str(form.get("seen", "")).split())


def edits_in(form: FormData) -> Edits:
    seen = _seen_in(form)
    typed: dict[str, list[str]] = {name: [] for name in seen}
    for control, text in form.multi_items():
        # Controls carry a prefix, or a field called `id` or `method` would hide the form's own from scripts.
        if control.startswith("field.") and (name := control.removeprefix("field.")) in typed:
            typed[name].append(_plain(str(text)))
    return {name: texts for name, texts in typed.items() if fingerprint(texts) != seen[name]}


def typed_over_in(form: FormData) -> Edits:
    """For each control that was edited while a save was on its way, what it held then.

    The page that followed may be of a draft in which someone else has changed it, and that value was never seen.
    """
    held: dict[str, list[str]] = {}
    for control, text in form.multi_items():
        if control.startswith("over.field."):
            held.setdefault(control.removeprefix("over.field."), []).append(_plain(str(text)))
    # The first of each only names the control, since one that is unticked holds nothing.
    return {name: texts[1:] for name, texts in held.items()}


def apply(part: Part, edits: Edits) -> dict[str, str]:
    """Writes the edits into the part. Gives, for each that will not do, what to type instead."""
    unreadable, renamed = {}, []
    for slot in with_rows(slots_of(part)):
        switch = slot.field.under
        if switch and not slot.message.HasField(switch):
            if switch in edits or slot.name in edits:
                values.clear(slot.message, slot.field)
        elif slot.name in edits and not slot.is_list:
            if _names_beside(slot) and slot.is_set and edits[slot.name] != slot.saved:
                renamed.append(slot)
            try:
                values.write(slot.message, slot.field, edits[slot.name])
            except values.Unreadable as error:
                unreadable[slot.name] = label(str(error))
    # A draft may hold faults, but not these two: what refers to the old name could not follow it there and back.
    for slot in renamed:
        if not (name := fold(getattr(slot.message, slot.field.path))):
            unreadable[slot.name] = _("This is required.")
        elif list(map(fold, _names_beside(slot))).count(name) > 1:
            unreadable[slot.name] = _("Another already has this name. Choose a different one.")
    return unreadable


def _names_beside(slot: Slot) -> list[str]:
    """If the slot holds a name that others refer to, all the names of its list."""
    if slot.name in ("name", "id"):
        return [getattr(row, slot.name) for row in slot.part.siblings]
    if slot.key in ("funnels.stages.name", "funnels.vocabulary.name"):
        return stage_names(slot.part.message)
    return [field.key for field in slot.part.file.contact_fields] if slot.key == "settings.contact_fields.key" else []


def _plain(text: str) -> str:
    """Browsers send every line end as CRLF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
