"""Lasting ids for a file's rows: each item of a list of messages, such as an agent, a stage or a follow-up.

They are stored and sent beside the file, by path, so no file that a user sees holds one. To be worked on, a copy of the
file carries each in its row, as a field that the contract does not declare, which goes wherever the row is moved.
"""

import copy
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from repasse.v1.config_pb2 import Draft, Version
from repasse.v1.workspace_pb2 import WorkspaceFile

RowIds = Mapping[str, str]
"""By the row's path, such as `agents[0].sub_agents[1]`."""
ROW_ID = re.compile("[0-9a-f]{12}")

_FIELD = 2047
_PREFIX = b"\xfa\x7f\x06"
"""That field on the wire, with six bytes to follow."""
_KEYS: dict[str, list[tuple[str, ...]]] = {
    "Agent": [("id",), ("name",)],
    "Claim": [("says",)],
    "ContactField": [("key",)],
    "Document": [("path",)],
    "FollowUp": [("stages", "after")],
    "ScriptCall": [("tool", "arguments")],
    "ScriptRule": [("agent", "contains", "stages")],
    "WhatsAppTemplate": [("name", "language", "stages")],
}
"""What tells a row from the others of its list, the surest first. For any other, that is its name."""


def id_from(*seeds: object) -> str:
    return hashlib.blake2s(repr(seeds).encode(), digest_size=6).hexdigest()


def row_id(row: Any) -> str:
    """Empty if it carries none."""
    unknown: Any = UnknownFieldSet(row)
    held = (field.data for field in unknown if field.field_number == _FIELD)
    return next((data.hex() for data in held if isinstance(data, bytes)), "")


def give_id(row: Any, id_: str) -> None:
    """To a row that has none."""
    row.MergeFromString(_PREFIX + bytes.fromhex(id_))


def rows_in(message: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every row at any depth, with its path."""
    for name in _lists_of(message.DESCRIPTOR):
        for index, row in enumerate(attrgetter(name)(message)):
            yield (path := f"{prefix}{name}[{index}]"), row
            yield from rows_in(row, f"{path}.")


def ids_in(file: WorkspaceFile) -> dict[str, str]:
    return {path: id_ for path, row in rows_in(file) if ROW_ID.fullmatch(id_ := row_id(row))}


def without_ids(file: WorkspaceFile) -> WorkspaceFile:
    file = copy.deepcopy(file)
    file.DiscardUnknownFields()
    return file


def with_ids(holder: Draft | Version) -> WorkspaceFile:
    """Its file, with an id in every row. What was stored with none gets the same ones at each reading."""
    return _carrying(holder.file, holder.row_ids or ids_for(holder.file, {}, Draft()))


def completed(file: WorkspaceFile) -> WorkspaceFile:
    """A copy in which the rows that carried no id have one too."""
    return _carrying(file, ids_for(file, ids_in(file), Draft()))


def ids_for(file: WorkspaceFile, given: RowIds, earlier: Draft | Version) -> dict[str, str]:
    """An id for every row of a file that follows `earlier`: its partner's there, or the one given, or a new one.

    A new one is made from the row's key, so that two who add the same document add one row.
    """
    given = {path: id_ for id_, path in {id_: path for path, id_ in given.items()}.items()}
    ids, used = dict[str, str](), set(given.values())

    def walk(old: Any, new: Any, prefix: str, parent: str) -> None:
        for name in _lists_of(new.DESCRIPTOR):
            before, rows = attrgetter(name)(old), attrgetter(name)(new)
            found = {index: row_id(before[was]) for index, was in partners(before, rows).items()}
            found = {index: id_ for index, id_ in found.items() if id_ not in used}
            used.update(found.values())
            by_id, tries = {row_id(row): row for row in before}, defaultdict[str, Iterator[int]](itertools.count)
            for index, row in enumerate(rows):
                id_ = found.get(index) or row_id(row)
                if not id_:
                    key = next(filter(None, (read(row) for read in _keys_of(row.DESCRIPTOR))))
                    id_ = next(each for n in tries[key] if (each := id_from(parent, name, key, n)) not in used)
                used.add(id_)
                ids[path := f"{prefix}{name}[{index}]"] = id_
                walk(by_id.get(id_) or type(row)(), row, f"{path}.", id_)

    walk(with_ids(earlier) if earlier.HasField("file") else WorkspaceFile(), _carrying(file, given), "", "")
    return ids


def paired(old: Sequence[Any], new: Sequence[Any], *, keys_first: bool = False) -> list[tuple[Any, Any]]:
    """Each row of `new` that `old` has too, after what it was there: the row of the same id, or else the same key."""
    return [(old[was], new[index]) for index, was in sorted(partners(old, new, keys_first).items())]


def partners(old: Sequence[Any], new: Sequence[Any], keys_first: bool = False) -> dict[int, int]:
    """As `paired`, by position: for each of those rows' index in `new`, its index in `old`."""
    found: dict[int, int] = {}
    keys = _keys_of(new[0].DESCRIPTOR) if new else []
    for read in [*keys, row_id] if keys_first else [row_id, *keys]:
        waiting = defaultdict(list)
        for was in sorted(set(range(len(old))) - set(found.values()), reverse=True):
            waiting[read(old[was])].append(was)
        for index, row in enumerate(new):
            if index not in found and (key := read(row)) and waiting[key]:
                found[index] = waiting[key].pop()
    return found


def _carrying(file: WorkspaceFile, ids: RowIds) -> WorkspaceFile:
    file = without_ids(file)
    for path, row in rows_in(file):
        if path in ids:
            give_id(row, ids[path])
    return file


def _keys_of(kind: Any) -> list[Callable[[Any], str]]:
    return [partial(_key, fields) for fields in _KEYS.get(kind.name, [("name",)])]


def _key(fields: tuple[str, ...], row: Any) -> str:
    """Empty for a sub-agent's `id`, which only roots have."""
    return row.id if fields == ("id",) else repr([str(getattr(row, field)) for field in fields])


@cache
def _lists_of(kind: Any) -> tuple[str, ...]:
    """The paths of a message's lists of rows, such as `checks.claims`."""
    names: list[str] = []
    for field in kind.fields:
        if (inner := field.message_type) and not inner.GetOptions().map_entry:
            names += [field.name] if field.is_repeated else [f"{field.name}.{name}" for name in _lists_of(inner)]
    return tuple(names)
