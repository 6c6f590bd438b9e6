"""What differs between two files, told by part and field in the editor's own words."""

import dataclasses
import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from repasse.v1.workspace_pb2 import Document, KnowledgeBase, WorkspaceFile

from ...extraction import Unreadable
from ...extraction.decoding import text_in
from ...team.rows import partners
from ...translation import _
from .forms import Slot, slots_of
from .parts import SECTIONS, Part, section_of, settings_of
from .wording import label

_CONTEXT_LINES = 2
_MAX_COMPARED_LINES = 2_000
_MAX_DOCUMENT_LINES, _MAX_LINE = 200, 2_000
"""Of what is shown of one document."""
TEXT_ENDINGS = (".md", ".markdown", ".txt", ".csv")


class DiffLine(NamedTuple):
    verb: str
    """`added`, `removed`, `kept`, or `skipped` for a run of kept lines."""
    text: str = ""


class Difference(NamedTuple):
    verb: str
    """`added`, `removed` or `changed`."""
    part: Part
    fields: list[tuple[str, list[DiffLine]]]


def changes(old: WorkspaceFile, new: WorkspaceFile, contents: Mapping[str, bytes] = {}) -> list[Difference]:
    """`contents` has the documents to compare line by line, by hash."""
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
        if part.kind == "knowledge":
            for first_text, second_text in _edited_texts((before or blank).message, (after or blank).message):
                if lines := _document_diff(first_text, second_text, contents):
                    fields.append((second_text.path or first_text.path, lines))
        if fields:
            found.append(Difference("removed" if not after else "changed" if before else "added", part, fields))
    return found


def texts_to_compare(old: WorkspaceFile, new: WorkspaceFile) -> list[str]:
    """The hashes of the text documents that differ. Those that were edited come before those added or removed."""
    bases = _both(old.knowledge, new.knowledge, KnowledgeBase())
    pairs = [(was.sha256, now.sha256) for before, after in bases for was, now in _edited_texts(before, after)]
    return list(dict.fromkeys(sha256 for pair in sorted(pairs, key=all, reverse=True) for sha256 in pair if sha256))


def _places(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[int | None, int | None]]:
    """Where each row was and where it is, with those that are gone at the end."""
    found = partners(old, new)
    yield from ((found.get(index), index) for index in range(len(new)))
    yield from ((index, None) for index in sorted(set(range(len(old))) - set(found.values())))


def _both(old: Sequence[Any], new: Sequence[Any], blank: Any) -> Iterator[tuple[Any, Any]]:
    return ((blank if was is None else old[was], blank if now is None else new[now]) for was, now in _places(old, new))


def _edited_texts(old: KnowledgeBase, new: KnowledgeBase) -> Iterator[tuple[Document, Document]]:
    for was, now in _both(old.documents, new.documents, Document()):
        if was.sha256 != now.sha256 and all(one.path.lower().endswith(TEXT_ENDINGS) for one in (was, now) if one.path):
            yield was, now


def _document_diff(old: Document, new: Document, contents: Mapping[str, bytes]) -> list[DiffLine]:
    try:
        first, second = (text_in(contents[one.sha256]).splitlines() if one.sha256 else [] for one in (old, new))
    except (KeyError, Unreadable):
        return [DiffLine("kept", _("Not compared here. Download it to read it."))]
    lines = list(itertools.islice(_diff(first, second), _MAX_DOCUMENT_LINES + 1))
    if len(lines) > _MAX_DOCUMENT_LINES:
        lines[-1] = DiffLine("kept", _("More lines differ. Download it to read it."))
    return [DiffLine(verb, text[:_MAX_LINE] + "…" * (len(text) > _MAX_LINE)) for verb, text in lines]


def _pairs(old: list[Part], new: list[Part]) -> Iterator[tuple[Part | None, Part | None]]:
    """Each part of two lists, and of their sub-agents, with what it was. None where it is new, or gone."""
    for was, now in _places([part.message for part in old], [part.message for part in new]):
        before, after = None if was is None else old[was], None if now is None else new[now]
        yield before, after
        yield from _pairs(before.children if before else [], after.children if after else [])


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
    # Matching takes quadratic time, so a text longer than any prompt shows only the lines that one side lacks.
    if len(old) + len(new) > _MAX_COMPARED_LINES:
        gone, come = Counter(old) - Counter(new), Counter(new) - Counter(old)
        removed, added = (gone.elements(), come.elements()) if gone or come or old == new else (old, new)
        yield from (DiffLine("removed", text) for text in removed)
        yield from (DiffLine("added", text) for text in added)
        return
    for index, group in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)):
        if index:
            yield DiffLine("skipped")
        for verb, old_start, old_end, new_start, new_end in group:
            yield from (DiffLine("kept" if verb == "equal" else "removed", text) for text in old[old_start:old_end])
            yield from (DiffLine("added", text) for text in new[new_start:new_end] if verb != "equal")
