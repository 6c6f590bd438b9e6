"""Reads and writes lists of contacts in worker processes, since a file's author chooses what that costs."""

from collections.abc import Sequence

from repasse.v1.crm_pb2 import ExportContactsResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client.contacts import ContactList, Options, Unreadable, contacts_csv, read_contacts
from ...runtime import errors
from ...runtime.workers.pool import OverLimit, Workers
from ...translation import PORTUGUESE, _, language, number, spoken
from ..endpoints import RequestContext
from ..sales import csv_separator

MAX_ROWS = 50_000
MAX_SECONDS = 60.0
_WORKERS = Workers("lists of contacts to read or write", slots=2, megabytes=1024, max_waiting=8)


def region_of(context: RequestContext) -> str:
    """The country of a number that is typed with no country code, as the pages show numbers."""
    return context.outline.default_region or ("BR" if language() == PORTUGUESE else "")


async def read(context: RequestContext, content: bytes, options: Options) -> ContactList:
    """Raises Unreadable."""
    try:
        return await _WORKERS.run(
            context.workspace, MAX_SECONDS, spoken, language(), _read, content, context.outline, options
        )
    except OverLimit as why:
        raise Unreadable(str(why), sentence=_("It is too long to read. Split it.")) from None


async def write(context: RequestContext, batches: Sequence[bytes]) -> bytes:
    """`batches` are the responses of `ExportContacts`, serialized."""
    try:
        return await _WORKERS.run(context.workspace, MAX_SECONDS, spoken, language(), _write, batches, context.outline)
    except OverLimit as why:
        raise errors.ResourceExhausted(f"writing the list {why}; export one tag at a time") from None


def _read(content: bytes, file: WorkspaceFile, options: Options) -> ContactList:
    if len((found := read_contacts(content, file, options)).lines) > MAX_ROWS:
        sentence = _("It has more than %(most)s rows. Split it.", most=number(MAX_ROWS))
        raise Unreadable("has too many rows", sentence=sentence)
    return found


def _write(batches: Sequence[bytes], file: WorkspaceFile) -> bytes:
    contacts = [contact for batch in batches for contact in ExportContactsResponse.FromString(batch).contacts]
    return contacts_csv(contacts[::-1], file, separator=csv_separator())
