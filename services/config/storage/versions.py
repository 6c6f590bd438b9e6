"""Published versions, which never change."""

import hashlib
import json

from sqlalchemy import BigInteger, bindparam, delete, func, select, update

from repasse.v1.config_pb2 import Version

from ...runtime.database import NOW, Queries, Row, insert
from ...runtime.errors import NotFound
from ...runtime.paging import LARGEST_NUMBER, cut_page, read_token
from ...runtime.times import SECOND, timestamp
from ...runtime.versions import KEPT_SECONDS
from ...runtime.workspaces import is_sandbox
from .tables import last_versions, versions, workspaces

_OWN = versions.c.workspace == bindparam("workspace")
_GET = select(versions).where(_OWN, versions.c.number == bindparam("number"))
_LIST = (
    select(
        versions.c.number,
        versions.c.source,
        versions.c.comment,
        versions.c.create_time,
        versions.c.author,
        versions.c.key_id,
        versions.c.call_writing_tools,
    )
    .where(_OWN, versions.c.number < bindparam("before"))
    .order_by(versions.c.number.desc())
    .limit(bindparam("limit"))
)
_ADD = insert(versions).values(create_time=NOW).returning(versions.c.create_time)
_DELETE_THROUGH = delete(versions).where(_OWN, versions.c.number <= bindparam("through"))
_REPLACE = (
    update(versions)
    .where(versions.c.workspace == bindparam("home"), versions.c.number == bindparam("replaced"))
    .values(replace_time=NOW)
)
_OLDEST = select(func.min(versions.c.number)).where(_OWN)
_REPLACED = (
    select(versions.c.number)
    .where(_OWN, versions.c.number <= bindparam("through"))
    .where(versions.c.replace_time <= NOW - bindparam("age", type_=BigInteger))
    .order_by(versions.c.number)
)
_NUMBERS = select(versions.c.number).where(_OWN).order_by(versions.c.number.desc())
_LAST = select(last_versions.c.number).where(last_versions.c.name_hash == bindparam("name_hash"))
_NEW_LAST = insert(last_versions).values(create_time=NOW)
_RETIRE = _NEW_LAST.on_conflict_do_update(
    index_elements=["name_hash"], set_={"number": _NEW_LAST.excluded.number, "create_time": NOW}
)
_FREE = delete(last_versions).where(last_versions.c.create_time < NOW - bindparam("age", type_=BigInteger))
_MAKE_CURRENT = update(workspaces).where(workspaces.c.name == bindparam("workspace"))


async def get(queries: Queries, workspace: str, number: int) -> Version:
    row = await queries.row(_GET, workspace=workspace, number=number)
    if row is None:
        if not is_sandbox(workspace) and 0 < number < (first := await oldest(queries, workspace)):
            raise NotFound(
                f"version {number} of {workspace!r} was deleted for its age; the oldest that is kept is {first}, "
                "and `retention.versions` says how long they stay",
                reason="VERSION_DELETED",
            )
        if not is_sandbox(workspace) and 0 < number <= await last_number(queries, workspace):
            raise NotFound(
                f"version {number} of {workspace!r} went when a backup was restored", reason="VERSION_DELETED"
            )
        raise NotFound(f"workspace {workspace!r} has no version {number}", reason="VERSION_NOT_FOUND")
    version = _version(row)
    version.file.ParseFromString(row["file"])
    if row["names"]:
        version.names.ParseFromString(row["names"])
    version.row_ids.update(json.loads(row["row_ids"] or "{}"))
    return version


async def oldest(queries: Queries, workspace: str) -> int:
    return int((await queries.one(_OLDEST, workspace=workspace))[0] or 0)


async def replaced(queries: Queries, workspace: str, age: int, through: int) -> list[int]:
    """The numbers of those that were replaced at least so long ago, oldest first."""
    return [number for (number,) in await queries.rows(_REPLACED, workspace=workspace, age=age, through=through)]


async def page(queries: Queries, workspace: str, size: int, token: str) -> tuple[list[Version], str]:
    (before,) = read_token(token, (LARGEST_NUMBER,))
    found = await queries.rows(_LIST, workspace=workspace, before=before, limit=size + 1)
    rows, token = cut_page(found, size, lambda row: (row["number"],))
    return [_version(row) for row in rows], token


async def add(queries: Queries, workspace: str, version: Version) -> Version:
    """Stores the version as the current one, and gives it its time and, if that was used before, another number."""
    replaced, version.number = version.number - 1, max(version.number, await last_number(queries, workspace) + 1)
    row = await queries.one(
        _ADD,
        workspace=workspace,
        number=version.number,
        source=version.source,
        comment=version.comment,
        author=version.author,
        key_id=version.key_id,
        call_writing_tools=version.call_writing_tools,
        file=version.file.SerializeToString(),
        names=version.names.SerializeToString(),
        row_ids=json.dumps(dict(version.row_ids)),
    )
    await queries.run(_REPLACE, home=workspace, replaced=replaced)
    await queries.run(_MAKE_CURRENT, workspace=workspace, current_version=version.number)
    version.create_time.CopyFrom(timestamp(row["create_time"]))
    return version


async def numbers(queries: Queries, workspace: str) -> list[int]:
    """Newest first."""
    return [number for (number,) in await queries.rows(_NUMBERS, workspace=workspace)]


async def retire_numbers(queries: Queries, workspace: str) -> None:
    """Before its versions are deleted or replaced."""
    if number := max([*await numbers(queries, workspace), await last_number(queries, workspace)]):
        await queries.run(_RETIRE, name_hash=_hash(workspace), number=number)


async def last_number(queries: Queries, workspace: str) -> int:
    """Of those that are retired."""
    row = await queries.row(_LAST, name_hash=_hash(workspace))
    return int(row[0]) if row else 0


async def free_old_numbers(queries: Queries) -> None:
    await queries.run(_FREE, age=2 * KEPT_SECONDS * SECOND)


def _hash(workspace: str) -> str:
    return hashlib.sha256(workspace.encode()).hexdigest()


async def delete_through(queries: Queries, workspace: str, number: int) -> None:
    await queries.run(_DELETE_THROUGH, workspace=workspace, through=number)


def _version(row: Row) -> Version:
    return Version(
        number=row["number"],
        source=row["source"],
        comment=row["comment"],
        create_time=timestamp(row["create_time"]),
        author=row["author"],
        key_id=row["key_id"],
        call_writing_tools=bool(row["call_writing_tools"]),
    )
