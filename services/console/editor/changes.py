"""What differs between two files, told by part and field in the editor's own words."""

import dataclasses
import difflib
from collections.abc import Iterator
from typing import NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _, speaking
from .forms import Slot, slots_of
from .parts import Part, parts_of
from .wording import label

_CONTEXT_LINES = 2
_MOST_COMPARED_LINES = 2_000


class Line(NamedTuple):
    verb: str
    """`added`, `removed`, `kept`, or `skipped` for a run of kept lines."""
    text: str = ""


class Change(NamedTuple):
    verb: str
    """`added`, `removed` or `changed`."""
    part: Part
    fields: list[tuple[str, list[Line]]]


def changes(old: WorkspaceFile, new: WorkspaceFile, language: str) -> list[Change]:
    with speaking(language):
        return _changes(old, new)


def _changes(old: WorkspaceFile, new: WorkspaceFile) -> list[Change]:
    found = []
    for before, after in _pairs(parts_of(old), parts_of(new)):
        part = after or before
        assert part is not None
        blank = dataclasses.replace(part, message=type(part.message)())
        if before and after and before.message == after.message:
            continue
        fields = []
        for was, now in zip(slots_of(before or blank), slots_of(after or blank), strict=True):
            if (first := lines_of(was)) != (second := lines_of(now)):
                fields.append((label(now.key), list(_diff(first if before else [], second if after else []))))
        if fields:
            found.append(Change("removed" if not after else "changed" if before else "added", part, fields))
    return found


def _pairs(old: list[Part], new: list[Part]) -> Iterator[tuple[Part | None, Part | None]]:
    """A part is the same if its names are, or else, as after a renaming, if its place is."""
    left, partners = set(old), {}
    for key in ("subject", "path"):
        free = {getattr(part, key): part for part in reversed(old) if part in left}
        for part in new:
            if part not in partners and (partner := free.pop(getattr(part, key), None)):
                partners[part] = partner
                left.remove(partner)
    yield from ((partners.get(part), part) for part in new)
    yield from ((part, None) for part in old if part in left)


def lines_of(slot: Slot) -> list[str]:
    """The field's saved value, as a person would say it."""
    match slot.field.widget:
        case "agents":
            return [agent.name for agent in slot.items]
        case "documents":
            return [f"{document.path} ({document.sha256[:8]})" for document in slot.items]
        case "file":
            return [sha256[:8] for sha256 in slot.saved if sha256]
        case "rows":
            cells = [[(label(cell.key), ", ".join(lines_of(cell))) for cell in row] for row in slot.rows]
            return [" · ".join(f"{name}: {text}" for name, text in row if text) for row in cells]
        case "switch" | "routing_only":
            return [_("On") if slot.saved else _("Off")]
        case "mode":
            return [label(f"mode.{switch}") for switch in slot.saved]
        case "pairs":
            return [f"{name}: {value}" for name, value in sorted(slot.items.items())]
    return [label(f"enum.{text}") if slot.is_enum else line for text in slot.shown() for line in text.splitlines()]


def _diff(old: list[str], new: list[str]) -> Iterator[Line]:
    # Matching takes quadratic time, so a text longer than any prompt is shown as replaced whole.
    if len(old) + len(new) > _MOST_COMPARED_LINES:
        yield from (*(Line("removed", text) for text in old), *(Line("added", text) for text in new))
        return
    for index, group in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)):
        if index:
            yield Line("skipped")
        for verb, old_start, old_end, new_start, new_end in group:
            yield from (Line("kept" if verb == "equal" else "removed", text) for text in old[old_start:old_end])
            yield from (Line("added", text) for text in new[new_start:new_end] if verb != "equal")
