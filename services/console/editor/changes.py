"""What differs between two files, told by part and field in the editor's own words."""

import dataclasses
import difflib
from collections.abc import Iterator
from typing import NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _
from .forms import Slot, slots_of
from .parts import SECTIONS, Part, section_of, settings_of
from .rows import partners
from .wording import label

_CONTEXT_LINES = 2
_MAX_COMPARED_LINES = 2_000


class DiffLine(NamedTuple):
    verb: str
    """`added`, `removed`, `kept`, or `skipped` for a run of kept lines."""
    text: str = ""


class Difference(NamedTuple):
    verb: str
    """`added`, `removed` or `changed`."""
    part: Part
    fields: list[tuple[str, list[DiffLine]]]


def changes(old: WorkspaceFile, new: WorkspaceFile) -> list[Difference]:
    found = []
    sections = (pair for kind in SECTIONS for pair in _pairs(section_of(old, kind), section_of(new, kind)))
    for before, after in ((settings_of(old), settings_of(new)), *sections):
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
            found.append(Difference("removed" if not after else "changed" if before else "added", part, fields))
    return found


def _pairs(old: list[Part], new: list[Part]) -> Iterator[tuple[Part | None, Part | None]]:
    """Each part of two lists, and of their sub-agents, with what it was. None where it is new, or gone."""
    found = partners([part.message for part in old], [part.message for part in new])
    for index, part in enumerate(new):
        was = old[found[index]] if index in found else None
        yield was, part
        yield from _pairs(was.children if was else [], part.children)
    for index in sorted(set(range(len(old))) - set(found.values())):
        yield old[index], None
        yield from _pairs(old[index].children, [])


def lines_of(slot: Slot) -> list[str]:
    """The field's saved value, as a person would say it."""
    match slot.field.widget:
        case "agents":
            return [agent.name for agent in slot.items]
        case "documents":
            return [f"{document.path} ({document.sha256[:8]})" for document in slot.items]
        case "file":
            return [f"{slot.message.path} ({sha256[:8]})" for sha256 in slot.saved if sha256]
        case "rows":
            cells = [[(label(cell.key), ", ".join(lines_of(cell))) for cell in row] for row in slot.rows]
            return [" · ".join(f"{name}: {text}" for name, text in row if text) for row in cells]
        case "switch" | "routing_only":
            return [_("On") if slot.saved else _("Off")]
        case "mode":
            return [label(f"mode.{switch}") for switch in slot.saved]
        case "pairs":
            return [f"{name}: {value}" for name, value in sorted(slot.items.items())]
    return [line for text in slot.shown() for line in slot.label_of(text).splitlines()]


def _diff(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    # Matching takes quadratic time, so a text longer than any prompt is shown as replaced whole.
    if len(old) + len(new) > _MAX_COMPARED_LINES:
        yield from (*(DiffLine("removed", text) for text in old), *(DiffLine("added", text) for text in new))
        return
    for index, group in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)):
        if index:
            yield DiffLine("skipped")
        for verb, old_start, old_end, new_start, new_end in group:
            yield from (DiffLine("kept" if verb == "equal" else "removed", text) for text in old[old_start:old_end])
            yield from (DiffLine("added", text) for text in new[new_start:new_end] if verb != "equal")
