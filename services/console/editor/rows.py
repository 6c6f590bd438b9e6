"""Which row of one list is which row of another, told by what the rows are and not by where they stand."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from .paths import values_in

Partners = dict[int, int]
"""For each row of the new list that the old one has too, its index there."""

_KEYS = {
    "Agent": ("id", "name"),
    "ContactField": ("key",),
    "Document": ("path",),
    "FollowUp": ("stages",),
    "ScriptCall": ("tool",),
    "ScriptRule": (),
    "WhatsAppTemplate": ("stages", "name"),
}


def keys_of(row: Any) -> tuple[str, ...]:
    """The fields that say which row it is, the surest first."""
    return _KEYS.get(row.DESCRIPTOR.name, ("name",))


def name_of(row: Any) -> str:
    """What a person would call it. Empty if nothing names it yet."""
    names = (getattr(row, key) for key in reversed(keys_of(row)))
    return next((name if isinstance(name, str) else ", ".join(name) for name in names if name), "")


def partners(old: Sequence[Any], new: Sequence[Any], *, guess: bool = False) -> Partners:
    """Rows are the same if they are equal, or else have the same key, or else are alike in most of what they hold.

    A row that held only its name has nothing to be known by once it is renamed, so it is known by its neighbours.
    With `guess`, for an answer that a person will check, any row may be.
    """
    found: Partners = {}
    if old and new:
        _pair_by(lambda row: row.SerializeToString(deterministic=True) or "blank", old, new, found)
        for key in keys_of(old[0]):
            _pair_by(_reader_of(key), old, new, found)
        _pair_alike(old, new, found)
        _pair_neighbours(old, new, found, guess)
    return found


def paired(old: Sequence[Any], new: Sequence[Any], *, guess: bool = False) -> list[tuple[Any, Any]]:
    return [(old[before], new[after]) for after, before in sorted(partners(old, new, guess=guess).items())]


def _reader_of(key: str) -> Callable[[Any], Hashable]:
    return lambda row: tuple(getattr(row, key))


def _pair_by(key: Callable[[Any], Hashable], old: Sequence[Any], new: Sequence[Any], found: Partners) -> None:
    gone, come = _left(old, new, found)
    waiting = defaultdict(list)
    for before in reversed(gone):
        waiting[key(old[before])].append(before)
    for after in come:
        if (name := key(new[after])) and waiting[name]:
            found[after] = waiting[name].pop()


def _pair_alike(old: Sequence[Any], new: Sequence[Any], found: Partners) -> None:
    gone, come = _left(old, new, found)
    held = {before: _content(old[before]) for before in gone}
    candidates = []
    for after in come if gone else ():
        holds = _content(new[after])
        for before in gone:
            likeness = len(held[before] & holds) / max(len(held[before]), len(holds), 1)
            # One of two fields is all that an edit leaves of a small row, and a row with a key has its key to go by.
            if likeness > 0.5 or (likeness == 0.5 and not keys_of(new[after])):
                candidates.append((-likeness, abs(after - before), after, before))
    for _, _, after, before in sorted(candidates):
        if after not in found and before in held:
            found[after] = before
            del held[before]


def _pair_neighbours(old: Sequence[Any], new: Sequence[Any], found: Partners, guess: bool) -> None:
    gone = dict(_gaps(len(old), {before: before for before in found.values()}))
    for neighbour, come in list(_gaps(len(new), found)):
        if len(gone.get(neighbour, ())) == len(come):
            pairs = zip(come, gone[neighbour], strict=True)
            found.update((after, before) for after, before in pairs if guess or not _content(old[before]))


def _gaps(length: int, known: Partners) -> Iterator[tuple[int, list[int]]]:
    """Each run of rows that are not known, with the known row that it follows."""
    neighbour, run = -1, list[int]()
    for index in range(length):
        if index in known:
            yield neighbour, run
            neighbour, run = known[index], []
        else:
            run.append(index)
    yield neighbour, run


def _left(old: Sequence[Any], new: Sequence[Any], found: Partners) -> tuple[list[int], list[int]]:
    return sorted(set(range(len(old))) - set(found.values())), sorted(set(range(len(new))) - set(found))


def _content(row: Any) -> set[tuple[str, object]]:
    """All that it holds besides its keys."""
    values = values_in(row, skip=keys_of(row))
    return {(field.full_name, value) for field, value in values if not isinstance(value, Message)}
