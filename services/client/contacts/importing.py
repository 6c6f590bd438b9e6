"""Sends a contact list to the CRM, in batches."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace

from repasse.v1.sales_pb2 import ImportContactsRequest, ImportRow

from ...team.imports import in_batches
from ..client import Client
from .reading import Line

_ROWS = 500
# A request holds at most 100,000 values.
_VALUES = 80_000
_SAME_IN_EVERY_FORM = 6


async def import_lines(
    client: Client, request: ImportContactsRequest, lines: Sequence[Line]
) -> AsyncIterator[list[Line]]:
    """Gives each batch once its lines have their `result`. `request` has all but the rows.

    Lines that had a result from the start come first. The others keep their order, but for a number's repeats.
    """
    yield [line for line in lines if line.result is not None]
    for some in _batches([line for line in lines if line.result is None]):
        filled = ImportContactsRequest(rows=[line.row for line in some])
        filled.MergeFrom(request)
        results = (await client.crm.ImportContacts(filled)).results
        yield [replace(line, result=result) for line, result in zip(some, results, strict=True)]


def _batches(lines: Sequence[Line]) -> Iterator[list[Line]]:
    widest = max((_values_in(line.row) for line in lines), default=1)
    for places in in_batches([_ending(line.row) for line in lines], min(_ROWS, _VALUES // widest)):
        yield [lines[place] for place in places]


def _values_in(row: ImportRow) -> int:
    return 10 + len(row.tags) + len(row.channel_ids) + 3 * (len(row.fields) + len(row.other_stages))


def _ending(row: ImportRow) -> str:
    """What all spellings of one number share, found without the cost of reading it."""
    address = row.address or "".join(row.channel_ids[:1])
    number = re.sub(r"(:[0-9]+)?@.*|[.,]00?\Z|[eE]\+?[0-9]+\Z", "", address)
    return re.sub("[^0-9]", "", number)[-_SAME_IN_EVERY_FORM:] or address
