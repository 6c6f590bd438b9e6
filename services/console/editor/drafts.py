"""The draft that a page was drawn from, and how an edit of it gets into the draft as it is by then.

The console stores nothing, so a form carries the draft that it shows. That is the base of a three-way merge.
"""

import base64
import itertools
import zlib
from collections.abc import Mapping
from http import HTTPStatus

from google.protobuf.message import DecodeError
from starlette.exceptions import HTTPException

from repasse.v1.config_pb2 import UpdateDraftRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...team.rows import ids_in, rows_in, with_ids, without_ids
from ..endpoints import RequestContext
from .merging import Choices, Merged, merge_with_renames
from .paths import values_in
from .uploads import with_contents
from .workers import in_a_worker

# Above what the config service keeps as a draft.
_MAX_BYTES = 5_000_000
_MAX_VALUES = 25_000
_MAX_ATTEMPTS = 5


class Contested(Exception):
    """Nothing was saved, because someone must choose between two values first."""

    def __init__(self, merged: Merged, theirs: WorkspaceFile) -> None:
        self.conflicts, self.theirs = merged.conflicts, theirs


def packed(file: WorkspaceFile) -> str:
    return base64.b64encode(zlib.compress(file.SerializeToString(deterministic=True), 1)).decode()


def unpacked(text: str) -> WorkspaceFile:
    try:
        inflater = zlib.decompressobj()
        file = WorkspaceFile.FromString(inflater.decompress(base64.b64decode(text), _MAX_BYTES))
    except (ValueError, zlib.error, DecodeError):
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None
    if not inflater.eof or next(itertools.islice(values_in(file), _MAX_VALUES, None), None):
        raise HTTPException(HTTPStatus.BAD_REQUEST)
    # A merge would take two rows of one id, or of none, for one.
    if len(set(ids_in(file).values())) != sum(1 for _ in rows_in(file)):
        raise HTTPException(HTTPStatus.BAD_REQUEST)
    return file


async def save(
    context: RequestContext,
    base: WorkspaceFile,
    mine: WorkspaceFile,
    choices: Choices,
    contents: Mapping[str, bytes] = {},
) -> WorkspaceFile:
    """Gives the draft as saved. Raises Contested. `contents` has the new documents, by hash."""
    for attempt in itertools.count(1):
        theirs = with_ids(draft := await context.draft())
        if theirs in (base, mine):
            merged = Merged(mine)
        else:
            merged = await in_a_worker(context.workspace, merge_with_renames, base, mine, theirs, choices)
        if not all(conflict.chosen for conflict in merged.conflicts):
            raise Contested(merged, theirs)
        if merged.file == theirs and not contents:
            break
        file, row_ids = with_contents(without_ids(merged.file), contents), ids_in(merged.file)
        try:
            request = UpdateDraftRequest(workspace=context.workspace, file=file, etag=draft.etag, row_ids=row_ids)
            return with_ids((await context.api.config.UpdateDraft(request)).draft)
        except errors.Aborted:
            if attempt == _MAX_ATTEMPTS:
                raise
    return theirs
