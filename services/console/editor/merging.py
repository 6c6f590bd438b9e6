"""Merges two people's edits of one file, field by field and row by row."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile

from .paths import is_map, join
from .renaming import follow_renames
from .rows import name_of, paired, partners

MINE, THEIRS = "mine", "theirs"
Choices = Mapping[str, str] | str
"""The side that wins each conflict, by its key, or the side that wins them all. Empty chooses none."""

_SWITCHES = ("routing_only", "memory")
"""Groups of fields that mean something by being there."""
_TOGETHER = {"SharedFile": ("sha256", "path")}
"""Fields that make sense only as one side left them."""


class Paths(NamedTuple):
    """Where one thing stands in each side's file. None where that side removed it."""

    mine: str | None
    theirs: str | None

    def __truediv__(self, name: str) -> "Paths":
        return Paths(join(self.mine or "", name), join(self.theirs or "", name))


@dataclass(frozen=True)
class Conflict:
    key: str
    """Changes with their value, so that a choice never overrules a value that the person has not seen."""
    at: Paths
    chosen: str
    """`MINE`, `THEIRS`, or empty."""


@dataclass
class Merged:
    file: WorkspaceFile = field(default_factory=WorkspaceFile)
    conflicts: list[Conflict] = field(default_factory=list)
    """Chosen or not. Until one is chosen, the file has their value, and keeps a row that either side changed."""
    moves: dict[str, str | None] = field(default_factory=dict)
    """Where each row of my file stands now, by its path. None if it is gone; left out if its list is mine."""

    def path_of(self, mine: str) -> str | None:
        """Where what stood at a path of my file stands now, if anywhere."""
        rows = (mine[: end + 1] for end in reversed(range(len(mine))) if mine[end] == "]")
        row = next((row for row in rows if row in self.moves), "")
        now = self.moves.get(row, "")
        return None if now is None else now + mine.removeprefix(row)


def merge(base: WorkspaceFile, mine: WorkspaceFile, theirs: WorkspaceFile, choices: Choices = "") -> Merged:
    merger = _Merger(choices)
    merger.message(merger.merged.file, base, mine, theirs, Paths("", ""), "")
    return merger.merged


def merge_with_renames(base: WorkspaceFile, mine: WorkspaceFile, theirs: WorkspaceFile, choices: Choices) -> Merged:
    """One side may have referred to something by the name that the other side changed."""
    merged = merge(base, mine, theirs, choices)
    follow_renames(base, merged.file, paired)
    return merged


class _Merger:
    def __init__(self, choices: Choices) -> None:
        self.merged = Merged()
        self._choices = choices

    def message(self, into: Any, base: Any, mine: Any, theirs: Any, at: Paths, path: str) -> None:
        for names in _units(base, mine, theirs):
            name, kind = names[0], base.DESCRIPTOR.fields_by_name[names[0]]
            was, my, their = (_only(side, names) for side in (base, mine, theirs))
            sides = [getattr(side, name) for side in (base, mine, theirs)]
            if my == their or their == was:
                into.MergeFrom(my)
            elif is_map(kind):
                self._map(getattr(into, name), sides, at / name)
            elif kind.is_repeated and kind.message_type:
                self._rows(getattr(into, name), sides, at / name, join(path, name))
            elif len(names) == 1 and _is_group(kind, mine, theirs):
                self.message(getattr(into, name), sides[0], sides[1], sides[2], at / name, join(path, name))
                if mine.HasField(name) and theirs.HasField(name) and (name in _SWITCHES or kind.containing_oneof):
                    getattr(into, name).SetInParent()
                elif not getattr(into, name).ListFields():
                    into.ClearField(name)
            elif my == was:
                into.MergeFrom(their)
            else:
                where = Paths((at / _first(my, names)).mine, (at / _first(their, names)).theirs)
                into.MergeFrom(my if self._choice(where, their) == MINE else their)

    def _map(self, into: Any, sides: Sequence[Mapping[str, str]], at: Paths) -> None:
        for key in sorted({key for side in sides for key in side}):
            was, my, their = (side.get(key) for side in sides)
            contested = len({was, my, their}) == 3
            value = my if (self._choice(at / key, their) == MINE if contested else their == was) else their
            if value is not None:
                into[key] = value

    def _rows(self, into: Any, sides: Sequence[Sequence[Any]], at: Paths, path: str) -> None:
        base, mine, theirs = sides
        my_places, their_places = _identify(base, mine, theirs)
        for row in _order(len(base), list(my_places), list(their_places)):
            my, their = my_places.get(row), their_places.get(row)
            where = Paths(
                None if my is None else f"{at.mine}[{my}]", None if their is None else f"{at.theirs}[{their}]"
            )
            place = f"{path}[{len(into)}]"
            here: str | None = place
            if my is not None and their is not None:
                was = base[row] if row < len(base) else type(mine[my])()
                self.message(into.add(), was, mine[my], theirs[their], where, place)
            else:
                left, remover = (theirs[their_places[row]], MINE) if my is None else (mine[my], THEIRS)
                seen = left if remover == MINE else None
                if row < len(base) and (left == base[row] or self._choice(where, seen) == remover):
                    here = None
                else:
                    into.append(left)
            if where.mine:
                self.merged.moves[where.mine] = here

    def _choice(self, at: Paths, theirs: object) -> str:
        key = hashlib.blake2s(f"{at.mine} {theirs}".encode(), digest_size=8).hexdigest()
        chosen = self._choices if isinstance(self._choices, str) else self._choices.get(key, "")
        self.merged.conflicts.append(Conflict(key, at, chosen))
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


def _identify(base: Sequence[Any], mine: Sequence[Any], theirs: Sequence[Any]) -> tuple[dict[int, int], dict[int, int]]:
    """Numbers every row, the base's by their index. Gives each side's index of each number, in that side's order."""
    my_rows, their_rows = partners(base, mine), partners(base, theirs)
    added = {}
    for index in sorted(set(range(len(theirs))) - set(their_rows)):
        their_rows[index] = added[name_of(theirs[index]) or str(theirs[index])] = len(base) + index
    # What both added is one row, so a form that is sent twice adds once.
    for index in sorted(set(range(len(mine))) - set(my_rows)):
        my_rows[index] = added.pop(name_of(mine[index]) or str(mine[index]), len(base) + len(theirs) + index)
    return {my_rows[at]: at for at in range(len(mine))}, {their_rows[at]: at for at in range(len(theirs))}


def _order(length: int, mine: list[int], theirs: list[int]) -> list[int]:
    """Their order, in which each row that I moved, or that they lack, goes after the row that it follows in mine."""
    blocks = SequenceMatcher(None, range(length), mine, autojunk=False).get_matching_blocks()
    unmoved = {row for block in blocks for row in mine[block.b : block.b + block.size]} & set(theirs)
    order = [row for row in theirs if row in unmoved or row not in mine]
    for index, row in enumerate(mine):
        if row not in unmoved:
            order.insert(order.index(mine[index - 1]) + 1 if index else 0, row)
    return order
