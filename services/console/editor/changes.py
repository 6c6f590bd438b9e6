"""What differs between two files, told by part and field in the editor's own words."""

import copy
import dataclasses
import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from repasse.v1.workspace_pb2 import Document, KnowledgeBase, WorkspaceFile

from ...extraction import Unreadable
from ...extraction.decoding import text_in
from ...translation import _
from ..calls import call_in_words
from .forms import Slot, slots_of
from .parts import Part, paired_parts, places
from .renaming import follow_renames, renamed_rows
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
    """`added`, `removed`, `changed`, or `renamed`, whose one field is where it stands, with the two names."""
    part: Part
    fields: list[tuple[str, list[DiffLine]]]


def changes(old: WorkspaceFile, new: WorkspaceFile, contents: Mapping[str, bytes] = {}) -> list[Difference]:
    """`contents` has the documents to compare line by line, by hash."""
    found, renamed = [], copy.deepcopy(old)
    for each in list(renamed_rows(renamed, new)):
        setattr(each.row, each.field, each.new)
        where = " › ".join([*each.part.names, label(each.list)]) if each.list else label(f"section.{each.part.kind}")
        names = [DiffLine("removed", each.old), DiffLine("added", each.new)]
        found.append(Difference("renamed", each.part, [(where, names)]))
    if found:
        # What only followed a new name is no change of its own.
        follow_renames(old, renamed)
    for before, after in paired_parts(renamed, new):
        part = after or before
        assert part is not None
        blank = dataclasses.replace(part, message=type(part.message)())
        if before and after and before.message == after.message:
            continue
        fields = []
        for was, now in zip(slots_of(before or blank), slots_of(after or blank), strict=True):
            if (first := _lines(was)) != (second := _lines(now)):
                fields.append((label(now.key), list(_diff(first if before else [], second if after else []))))
        if part.kind == "knowledge":
            fields += _changed_documents((before or blank).message, (after or blank).message, contents)
        if part.kind == "files" and before and after and before.message.sha256 != after.message.sha256:
            fields.append((after.message.path, _replaced()))
        if fields:
            found.append(Difference("removed" if not after else "changed" if before else "added", part, fields))
    return found


def texts_to_compare(old: WorkspaceFile, new: WorkspaceFile) -> list[str]:
    """The hashes of the text documents that differ. Those that were edited come before those added or removed."""
    bases = _both(old.knowledge, new.knowledge, KnowledgeBase())
    pairs = [(was.sha256, now.sha256) for before, after in bases for was, now in _edited_texts(before, after)]
    return list(dict.fromkeys(sha256 for pair in sorted(pairs, key=all, reverse=True) for sha256 in pair if sha256))


def _both(old: Sequence[Any], new: Sequence[Any], blank: Any) -> Iterator[tuple[Any, Any]]:
    return ((blank if was is None else old[was], blank if now is None else new[now]) for was, now in places(old, new))


def _edited_texts(old: KnowledgeBase, new: KnowledgeBase) -> Iterator[tuple[Document, Document]]:
    both = _both(old.documents, new.documents, Document())
    return ((was, now) for was, now in both if was.sha256 != now.sha256 and _are_texts(was, now))


def _are_texts(*documents: Document) -> bool:
    return all(one.path.lower().endswith(TEXT_ENDINGS) for one in documents if one.path)


def _changed_documents(
    old: KnowledgeBase, new: KnowledgeBase, contents: Mapping[str, bytes]
) -> Iterator[tuple[str, list[DiffLine]]]:
    for was, now in _both(old.documents, new.documents, Document()):
        if was.sha256 != now.sha256:
            lines = _document_diff(was, now, contents) if _are_texts(was, now) else []
            if lines or (was.path and now.path):
                yield now.path or was.path, lines or _replaced()


def _replaced() -> list[DiffLine]:
    return [DiffLine("added", _("Replaced by a new file"))]


def _document_diff(old: Document, new: Document, contents: Mapping[str, bytes]) -> list[DiffLine]:
    try:
        first, second = (text_in(contents[one.sha256]).splitlines() if one.sha256 else [] for one in (old, new))
    except (KeyError, Unreadable):
        return [DiffLine("kept", _("Not compared here. Download it to read it."))]
    lines = list(itertools.islice(_diff(first, second), _MAX_DOCUMENT_LINES + 1))
    if len(lines) > _MAX_DOCUMENT_LINES:
        lines[-1] = DiffLine("kept", _("More lines differ. Download it to read it."))
    return [DiffLine(verb, text[:_MAX_LINE] + "…" * (len(text) > _MAX_LINE)) for verb, text in lines]


def _lines(slot: Slot) -> list[str]:
    """With no hashes, since a change of content is told apart."""
    if slot.field.widget == "documents":
        return [document.path for document in slot.items]
    if slot.field.widget == "file":
        return [slot.message.path] if slot.message.sha256 else []
    return lines_of(slot)


def lines_of(slot: Slot) -> list[str]:
    """The field's saved value, as a person would say it."""
    match slot.field.widget:
        case "agents":
            return [agent.name for agent in slot.items]
        case "documents":
            return [f"{document.path} ({document.sha256[:8]})" for document in slot.items]
        case "file":
            return [f"{slot.message.path} ({sha256[:8]})" for sha256 in slot.saved if sha256]
        case "rows" if slot.field.path == "calls":
            return [call_in_words(call.tool, call.arguments) for call in slot.items]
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
