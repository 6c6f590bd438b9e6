"""Stores the funnels that the published versions declare, and reads them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from sqlalchemy import bindparam, or_, select

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.cache import Cache
from ...runtime.database import Database, Row, insert
from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.versions import KEPT_SECONDS, Versions
from ...team.names import FieldKeys
from ..rules.funnels import KnownFunnel, KnownStage, arrange, declared_stages, funnel_not_found
from ..rules.names import key_of
from . import moves
from .field_keys import KEYS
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
    select(*stages.c["key", "name", "version", "in_vocabulary", "created"], stages.c.kind.label("stage_kind"))
    .add_columns(funnels.c.key.label("funnel_key"), funnels.c.name.label("funnel_name"))
    .join_from(funnels, stages)
    .where(funnels.c.workspace == bindparam("workspace"))
    .order_by(funnels.c.version.desc(), funnels.c.position, stages.c.version.desc(), stages.c.position)
)
ONE = _ALL.where(funnels.c.key == bindparam("funnel"))


class Funnels:
    """Calls the config service, so none of its methods may run inside a transaction."""

    def __init__(self, database: Database, versions: Versions) -> None:
        self._database, self._versions = database, versions
        self._declared = Cache(self._declare, size=10_000, seconds=KEPT_SECONDS)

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
        KEYS.set(FieldKeys(version))
        return version.number

    async def file(self, workspace: str, version: int = 0) -> WorkspaceFile:
        """A version's file: by default the current one's, which is empty if none is published."""
        if not (version := version or await self.follow_current(workspace)):
            return WorkspaceFile()
        KEYS.set(FieldKeys(found := await self._versions.numbered(workspace, version)))
        return found.file

    async def current(self, workspace: str, name: str, *, stage: str = "", fresh: bool = False) -> KnownFunnel:
        """If the funnel or `stage` is unknown, it may have been published an instant ago, so this looks again."""
        funnel = await self._read(workspace, name, await self.follow_current(workspace, fresh=fresh))
        if not fresh and (funnel is None or (stage and funnel.find(stage) is None)):
            return await self.current(workspace, name, fresh=True)
        if funnel is None:
            raise funnel_not_found(name, [other.name for other in await self.all(workspace)])
        return funnel

    async def all(self, workspace: str) -> list[KnownFunnel]:
        version = await self.follow_current(workspace, fresh=True)
        rows = await self._database.rows(_ALL, workspace=workspace)
        return [funnel_in(list(own), workspace, version) for _, own in groupby(rows, lambda row: row["funnel_key"])]

    async def _read(self, workspace: str, name: str, version: int) -> KnownFunnel | None:
        rows = await self._database.rows(ONE, workspace=workspace, funnel=key_of(name))
        return funnel_in(rows, workspace, version) if rows else None

    async def _declare(self, version: tuple[str, int]) -> None:
        workspace, number = version
        file = (await self._versions.numbered(workspace, number)).file
        async with self._database.transaction() as transaction:
            await moves.lock_workspace(transaction, workspace)
            for position, funnel in enumerate(file.funnels):
                key = key_of(funnel.name)
                await transaction.run(
                    _DECLARE_FUNNEL, workspace=workspace, version=number, key=key, name=funnel.name, position=position
                )
                for index, stage in enumerate(declared_stages(funnel, number)):
                    await transaction.run(
                        _DECLARE_STAGE, workspace=workspace, funnel=key, position=index, **asdict(stage)
                    )


def funnel_in(rows: Sequence[Row], workspace: str, version: int) -> KnownFunnel:
    """The funnel whose stages `ONE` read, as a caller at `version` sees it."""
    known = [
        KnownStage(row["key"], row["name"], row["stage_kind"], row["version"], row["in_vocabulary"], row["created"])
        for row in rows
    ]
    return KnownFunnel(workspace, rows[0]["funnel_key"], rows[0]["funnel_name"], *arrange(known, version))
