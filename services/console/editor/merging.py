"""Merges two people's edits of one file, field by field and row by row. Every row carries its id."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.fields import is_map
from ...team.rows import give_id, paired, row_id
from .paths import join
from .renaming import follow_renames

MINE, THEIRS = "mine", "theirs"
Choices = Mapping[str, str] | str
"""The side that wins each conflict, by its key, or the side that wins them all. Empty chooses none."""

_SWITCHES = ("routing_only", "memory")
"""Groups of fields that mean something by being there."""
_TOGETHER = {"SharedFile": ("sha256", "path")}
"""Fields that make sense only as one side left them."""


@dataclass(frozen=True)
class Conflict:
    key: str
    """Changes with their value, so that a choice never overrules a value that the person has not seen."""
    mine: str | None
    theirs: str | None
    """The path of what each side has there. None where that side removed the row."""
    chosen: str
    """`MINE`, `THEIRS`, or empty."""


@dataclass
class Merged:
    file: WorkspaceFile = field(default_factory=WorkspaceFile)
    conflicts: list[Conflict] = field(default_factory=list)
    """Chosen or not. Until one is chosen, the file has their value, and keeps a row that either side changed."""


def merge(base: WorkspaceFile, mine: WorkspaceFile, theirs: WorkspaceFile, choices: Choices = "") -> Merged:
    merger = _Merger(choices)
    merger.message(merger.merged.file, base, mine, theirs, "")
    return merger.merged


def merge_with_renames(base: WorkspaceFile, mine: WorkspaceFile, theirs: WorkspaceFile, choices: Choices) -> Merged:
    """One side may have referred to something by the name that the other side changed."""
    merged = merge(base, mine, theirs, choices)
    # Each side has followed its own renames, so a name that is still there may already mean its new row.
    follow_renames(base, merged.file, partial(paired, keys_first=True))
    return merged


class _Merger:
    def __init__(self, choices: Choices) -> None:
        self.merged = Merged()
        self._choices = choices

    def message(self, into: Any, base: Any, mine: Any, theirs: Any, path: str) -> None:
        for names in _units(base, mine, theirs):
            name, kind = names[0], base.DESCRIPTOR.fields_by_name[names[0]]
            was, my, their = (_only(side, names) for side in (base, mine, theirs))
            sides = [getattr(side, name) for side in (base, mine, theirs)]
            if my == their or their == was:
                into.MergeFrom(my)
            elif is_map(kind):
                self._map(getattr(into, name), sides, join(path, name))
            elif kind.is_repeated and kind.message_type:
                self._rows(getattr(into, name), sides, join(path, name))
            elif len(names) == 1 and _is_group(kind, mine, theirs):
                self.message(getattr(into, name), sides[0], sides[1], sides[2], join(path, name))
                if mine.HasField(name) and theirs.HasField(name) and (name in _SWITCHES or kind.containing_oneof):
                    getattr(into, name).SetInParent()
                elif not getattr(into, name).ListFields():
                    into.ClearField(name)
            elif my == was:
                into.MergeFrom(their)
            else:
                chosen = self._choice(join(path, _first(my, names)), join(path, _first(their, names)), their)
                into.MergeFrom(my if chosen == MINE else their)

    def _map(self, into: Any, sides: Sequence[Mapping[str, str]], path: str) -> None:
        for key in sorted({key for side in sides for key in side}):
            was, my, their = (side.get(key) for side in sides)
            at, contested = join(path, key), len({was, my, their}) == 3
            value = my if (self._choice(at, at, their) == MINE if contested else their == was) else their
            if value is not None:
                into[key] = value

    def _rows(self, into: Any, sides: Sequence[Sequence[Any]], path: str) -> None:
        base, mine, theirs = ({row_id(row): row for row in side} for side in sides)
        for id_ in self._order(list(base), list(mine), list(theirs), path):
            was, my, their, at = base.get(id_), mine.get(id_), theirs.get(id_), f"{path}[{id_}]"
            if my is not None and their is not None:
                give_id(row := into.add(), id_)
                self.message(row, was or type(my)(), my, their, at)
            elif was is None:
                into.append(my or their)
            elif my not in (None, was) and self._choice(at, None, None) != THEIRS:
                into.append(my)
            elif their not in (None, was) and self._choice(None, at, their) != MINE:
                into.append(their)

    def _order(self, base: list[str], mine: list[str], theirs: list[str], path: str) -> list[str]:
        """That of the side that reordered the rows. Each that it lacks goes before its successor on the other side."""
        shared = set(base) & set(mine) & set(theirs)
        was, my, their = ([id_ for id_ in side if id_ in shared] for side in (base, mine, theirs))
        is_mine = my not in (was, their) and (their == was or self._choice(path, path, their) == MINE)
        order, other = (list(mine), theirs) if is_mine else (list(theirs), mine)
        place = len(order)
        for id_ in reversed(other):
            if id_ not in order:
                order.insert(place, id_)
            place = order.index(id_)
        return order

    def _choice(self, mine: str | None, theirs: str | None, their_value: object) -> str:
        key = hashlib.blake2s(f"{mine} {theirs} {their_value}".encode(), digest_size=8).hexdigest()
        chosen = self._choices if isinstance(self._choices, str) else self._choices.get(key, "")
        self.merged.conflicts.append(Conflict(key, mine, theirs, chosen))
        return chosen


def _units(base: Any, mine: Any, theirs: Any) -> Iterator[tuple[str, ...]]:
    """The fields that any side has set: each alone, unless they stand or fall together."""
    names = {kind.name for side in (base, mine, theirs) for kind, _ in side.ListFields()}
    rivals = [tuple(kind.name for kind in oneof.fields if kind.name in names) for oneof in base.DESCRIPTOR.oneofs]
    for together in (_TOGETHER.get(base.DESCRIPTOR.name, ()), *rivals):
        if len(together) > 1:
            names -= set(together)
            yield together
    yield from ((name,) for name in sorted(names))


def _only(message: Any, names: Sequence[str]) -> Any:
    return type(message)(**{kind.name: value for kind, value in message.ListFields() if kind.name in names})


def _first(message: Any, names: Sequence[str]) -> str:
    held = {kind.name for kind, _ in message.ListFields()}
    return next((name for name in names if name in held), names[0])


def _is_group(kind: Any, mine: Any, theirs: Any) -> bool:
    """Whether the field's own fields merge one by one. A duration's do not, nor do those of a switch that is off."""
    if not kind.message_type or kind.message_type.name == "Duration":
        return False
    return bool(mine.HasField(kind.name) and theirs.HasField(kind.name)) or not (
        kind.name in _SWITCHES or kind.containing_oneof
    )
