"""The draft that a page was drawn from, and how an edit of it gets into the draft as it is by then.

The console stores nothing, so a form carries the draft that it shows. That is the base of a three-way merge.
"""

import base64
import copy
import itertools
import zlib
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import TypeVar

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

Result = TypeVar("Result")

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

    async def merge_into(draft: WorkspaceFile) -> None:
        if draft in (base, mine):
            merged = Merged(mine)
        else:
            merged = await in_a_worker(context.workspace, merge_with_renames, base, mine, draft, choices)
        if not all(conflict.chosen for conflict in merged.conflicts):
            raise Contested(merged, draft)
        draft.CopyFrom(with_contents(merged.file, contents))

    saved, _ = await change_draft(context, merge_into)
    return saved


async def change_draft(
    context: RequestContext, change: Callable[[WorkspaceFile], Awaitable[Result]]
) -> tuple[WorkspaceFile, Result]:
    """`change` edits the draft in place, and again if someone saves meanwhile. Gives the draft, and what it gave."""
    for attempt in itertools.count(1):
        before = with_ids(draft := await context.draft())
        result = await change(file := copy.deepcopy(before))
        if file == before:
            break
        request = UpdateDraftRequest(
            workspace=context.workspace, file=without_ids(file), etag=draft.etag, row_ids=ids_in(file)
        )
        try:
            return with_ids((await context.api.config.UpdateDraft(request)).draft), result
        except errors.Aborted:
            if attempt == _MAX_ATTEMPTS:
                raise
    return before, result
