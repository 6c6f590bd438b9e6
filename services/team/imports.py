"""What the reader of a contact list and the CRM agree on: how a row is skipped, and which rows go together."""

from collections.abc import Hashable, Iterator, Sequence

from repasse.v1.sales_pb2 import IMPORT_OUTCOME_SKIPPED, ImportReason, ImportResult

MAX_ROWS = 1_000
"""In one request."""
_SHOWN_CHARS = 100


class Skip(Exception):
    """`words` follow the column's name and its value."""

    def __init__(self, reason: ImportReason.ValueType, column: str, value: str, words: str) -> None:
        value = value[:_SHOWN_CHARS]
        super().__init__(" ".join(filter(None, (column, value and repr(value), words))))
        self.result = ImportResult(
            outcome=IMPORT_OUTCOME_SKIPPED, reason=reason, column=column, value=value, problem=str(self)
        )


def in_batches(keys: Sequence[Hashable], size: int) -> Iterator[list[int]]:
    """The places in `keys`, up to `size` at a time. Equal keys share a batch, so that a dry run sees its repeats."""
    groups: dict[Hashable, list[int]] = {}
    for place, key in enumerate(keys):
        groups.setdefault(key, []).append(place)
    places: list[int] = []
    for group in groups.values():
        if places and len(places) + len(group) > size:
            yield sorted(places)
            places = []
        places += group
        while len(places) > size:
            yield places[:size]
            places = places[size:]
    if places:
        yield sorted(places)
