"""Funnels: what the published versions declare, and the stages that have come to exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import bindparam, or_, select

from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, Funnel, Stage

from ..runtime.cache import Cache
from ..runtime.database import Database, Row, insert
from ..runtime.errors import FailedPrecondition, InvalidArgument, NotFound
from ..runtime.fields import check_text
from ..runtime.versions import Versions
from ..team import limits
from . import moves
from .names import key_of
from .tables import funnels, stages

_funnel, _stage = insert(funnels), insert(stages)
_DECLARE_FUNNEL = _funnel.on_conflict_do_update(
    index_elements=["workspace", "key"],
    set_={name: _funnel.excluded[name] for name in ("name", "position", "version")},
    where=funnels.c.version < _funnel.excluded.version,
)
_DECLARE_STAGE = _stage.on_conflict_do_update(
    index_elements=["workspace", "funnel", "key"],
    set_={
        **{name: _stage.excluded[name] for name in ("name", "kind", "position", "version", "in_vocabulary")},
        "created": or_(stages.c.created, _stage.excluded.created),
    },
    where=stages.c.version < _stage.excluded.version,
)
_ALL = (
    select(stages, funnels.c.name.label("funnel_name"), funnels.c.version.label("funnel_version"))
    .join_from(funnels, stages)
    .where(funnels.c.workspace == bindparam("workspace"))
    .order_by(funnels.c.version.desc(), funnels.c.position, stages.c.version.desc(), stages.c.position)
)
_ONE = _ALL.where(funnels.c.key == bindparam("funnel"))


@dataclass(frozen=True)
class StoredFunnel:
    workspace: str
    key: str
    name: str
    stages: Sequence[Row]
    vocabulary: Sequence[Row]

    def find(self, name: str) -> Row | None:
        key = key_of(name)
        return next((stage for stage in (*self.stages, *self.vocabulary) if stage["key"] == key), None)

    def stage(self, name: str) -> Row:
        check_text("stage", name, limits.NAME, required=True)
        if (stage := self.find(name)) is None:
            valid = ", ".join(stage["name"] for stage in (*self.stages, *self.vocabulary))
            raise InvalidArgument.at("stage", f"{name!r} is not in the funnel {self.name!r}; use one of: {valid}")
        return stage

    def to_message(self) -> Funnel:
        return Funnel(
            name=self.name,
            stages=[Stage(name=stage["name"], kind=stage["kind"]) for stage in self.stages],
            vocabulary=[Stage(name=stage["name"], kind=stage["kind"]) for stage in self.vocabulary],
        )


class Funnels:
    """Calls the config service, so none of its methods may run inside a transaction."""

    def __init__(self, database: Database, versions: Versions) -> None:
        self._database, self._versions = database, versions
        self._declared = Cache(self._declare, size=10_000)

    async def follow(self, workspace: str, version: int) -> None:
        """Stores what a version declares, the first time that this replica meets it."""
        if version < 1:
            raise InvalidArgument.at("version", "is required with a funnel")
        await self._declared.get((workspace, version))

    async def follow_current(self, workspace: str, *, fresh: bool = False) -> int:
        """Gives the current version's number, or 0 if none is published."""
        try:
            version = await self._versions.current(workspace, fresh=fresh)
        except FailedPrecondition:
            return 0
        await self.follow(workspace, version.number)
        return version.number

    async def in_version(self, workspace: str, name: str, version: int) -> StoredFunnel | None:
        await self.follow(workspace, version)
        return await self._read(workspace, name, version)

    async def current(self, workspace: str, name: str, *, stage: str = "", fresh: bool = False) -> StoredFunnel:
        """If the funnel or `stage` is unknown, it may have been published an instant ago, so this looks again."""
        funnel = await self._read(workspace, name, await self.follow_current(workspace, fresh=fresh))
        if not fresh and (funnel is None or (stage and funnel.find(stage) is None)):
            return await self.current(workspace, name, fresh=True)
        if funnel is None:
            raise funnel_not_found(name, [other.name for other in await self.all(workspace)])
        return funnel

    async def all(self, workspace: str) -> list[StoredFunnel]:
        version = await self.follow_current(workspace, fresh=True)
        rows = await self._database.rows(_ALL, workspace=workspace)
        return [_arrange(list(group), version) for _, group in groupby(rows, lambda row: row["funnel"])]

    async def _read(self, workspace: str, name: str, version: int) -> StoredFunnel | None:
        rows = await self._database.rows(_ONE, workspace=workspace, funnel=key_of(name))
        return _arrange(rows, version) if rows else None

    async def _declare(self, version: tuple[str, int]) -> None:
        workspace, number = version
        file = (await self._versions.numbered(workspace, number)).file
        common = {"workspace": workspace, "version": number}
        async with self._database.transaction() as transaction:
            await moves.lock_workspace(transaction, workspace)
            for position, funnel in enumerate(file.funnels):
                key = key_of(funnel.name)
                await transaction.run(_DECLARE_FUNNEL, **common, key=key, name=funnel.name, position=position)
                for index, stage in enumerate((*funnel.stages, *funnel.vocabulary)):
                    await transaction.run(
                        _DECLARE_STAGE,
                        **common,
                        funnel=key,
                        key=key_of(stage.name),
                        name=stage.name,
                        kind=stage.kind or STAGE_KIND_OPEN,
                        position=index,
                        in_vocabulary=index >= len(funnel.stages),
                        created=index < len(funnel.stages),
                    )


def funnel_not_found(name: str, known: Sequence[str] = ()) -> NotFound:
    mend = f"use one of: {', '.join(known)}" if known else "declare it under `funnels` and publish"
    return NotFound(f"there is no funnel {name!r}; {mend}", reason="FUNNEL_NOT_FOUND")


def _arrange(rows: Sequence[Row], version: int) -> StoredFunnel:
    """Declared stages keep the file's order. Of the others, open ones follow the last open one, and closed ones end."""
    first, latest = rows[0], rows[0]["funnel_version"]
    declared, opening, closing, vocabulary = [], [], [], []
    for row in rows:
        if row["version"] == latest and not row["in_vocabulary"]:
            declared.append(row)
        elif row["created"] and row["kind"] == STAGE_KIND_OPEN:
            opening.append(row)
        elif row["created"]:
            closing.append(row)
        elif row["version"] >= min(version, latest):
            vocabulary.append(row)
    cut = max(index for index, row in enumerate(declared, 1) if row["kind"] == STAGE_KIND_OPEN)
    ordered = [*declared[:cut], *opening, *declared[cut:], *closing]
    return StoredFunnel(first["workspace"], first["funnel"], first["funnel_name"], ordered, vocabulary)
