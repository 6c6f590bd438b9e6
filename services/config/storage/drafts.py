"""Each workspace's one draft."""

import json

from sqlalchemy import bindparam, select

from repasse.v1.config_pb2 import Draft
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import NOW, Queries, insert
from ...runtime.errors import Aborted
from ...runtime.ids import new_id
from ...runtime.times import timestamp
from ...team.rows import RowIds
from .tables import drafts

_GET = select(drafts).where(drafts.c.workspace == bindparam("workspace"))
_NEW = insert(drafts).values(update_time=NOW)
_SAVE = _NEW.on_conflict_do_update(
    index_elements=[drafts.c.workspace],
    set_={name: _NEW.excluded[name] for name in ("etag", "file", "row_ids")} | {"update_time": NOW},
).returning(drafts.c.update_time)


def blank(workspace: str) -> WorkspaceFile:
    return WorkspaceFile(workspace=workspace)


async def get(queries: Queries, workspace: str, etag: str | None = None) -> Draft:
    """The draft, which must still have `etag` if one is given."""
    row = await queries.one(_GET, workspace=workspace)
    if etag is not None and etag != row["etag"]:
        raise Aborted("someone else has changed the draft; read it again and redo the edit", reason="ETAG_MISMATCH")
    file, row_ids = WorkspaceFile.FromString(row["file"]), json.loads(row["row_ids"] or "{}")
    return Draft(file=file, etag=row["etag"], update_time=timestamp(row["update_time"]), row_ids=row_ids)


async def save(queries: Queries, workspace: str, file: WorkspaceFile, row_ids: RowIds) -> Draft:
    etag = new_id("draft")
    stored = {"file": file.SerializeToString(), "row_ids": json.dumps(dict(row_ids))}
    row = await queries.one(_SAVE, workspace=workspace, etag=etag, **stored)
    return Draft(file=file, etag=etag, update_time=timestamp(row["update_time"]), row_ids=row_ids)
