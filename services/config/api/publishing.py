"""How a file becomes the draft or a version.

Checking can be slow, so it comes first. Then one transaction, under the workspace's lock, stores all or nothing.
Files are compared as messages, never as bytes, because maps are serialised in no fixed order.
"""

from google.protobuf.field_mask_pb2 import FieldMask

from repasse.internal.v1.config_pb2 import PrepareFileRequest, PrepareFileResponse
from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.auth import CALLER
from ...runtime.database import Database, Queries
from ...runtime.errors import Aborted, FailedPrecondition, InvalidArgument
from ...runtime.workspaces import COPY_OF, is_sandbox, sandbox_of
from ...team.faults import KNOWLEDGE_FIELDS, refuse
from ...team.message_templates import keep_only_templates
from ...team.names import id_of, name_of
from ...team.rows import ROW_ID, RowIds, rows_in
from ..rules.renames import dropped_roots, names_after
from ..storage import documents, drafts, embeddings, versions, webhooks, workspaces
from .checking import Checked, Checker
from .stranding import Stranding

SANDBOX_VERSIONS = 20
_OPERATIONS = FieldMask(paths=["webhooks", "retention"])


class Publisher:
    def __init__(self, database: Database, checker: Checker, stranding: Stranding) -> None:
        self._database, self._checker, self._stranding = database, checker, stranding

    async def update_draft(self, workspace: str, request: pb.UpdateDraftRequest) -> pb.UpdateDraftResponse:
        file, given = request.file, request.row_ids
        checked = await self._checker.check(workspace, file)
        if checked.is_oversize:
            refuse(checked.report.faults)
        if given and (set(given) - dict(rows_in(file)).keys() or not all(map(ROW_ID.fullmatch, given.values()))):
            raise InvalidArgument.at("row_ids", "give 12 lower-case hex digits, by the path of a row of `file`")
        draft = await drafts.get(self._database, workspace, request.etag)
        row_ids = await self._checker.row_ids(workspace, file, given, draft)
        async with self._database.transaction() as queries:
            await workspaces.get(queries, workspace, lock=True)
            await drafts.get(queries, workspace, request.etag)
            await documents.add(queries, workspace, checked.new_documents)
            if file != draft.file or (given and row_ids != dict(draft.row_ids)):
                draft = await drafts.save(queries, workspace, file, row_ids)
        return pb.UpdateDraftResponse(draft=draft, faults=checked.report.faults, warnings=checked.report.warnings)

    async def publish_file(self, workspace: str, request: pb.PublishRequest) -> pb.PublishResponse:
        file, comment, force = request.file, request.comment, request.force
        checked = await self._accept(workspace, file)
        await self._keep_conversations(workspace, file, request, checked)
        row_ids = await self._row_ids(workspace, file, {}, force=force)
        async with self._database.transaction() as queries:
            current = await _current(queries, workspace, lock=True)
            if current.number and current.source != pb.VERSION_SOURCE_FILE and file != current.file and not force:
                how = "a rollback" if current.source == pb.VERSION_SOURCE_ROLLBACK else "the console or the draft"
                raise FailedPrecondition(
                    f"version {current.number} came from {how}, and this file would undo it; "
                    "bring its changes into the file, then publish with `--force`",
                    reason="VERSION_NOT_FROM_FILE",
                )
            await documents.add(queries, workspace, checked.new_documents)
            await _carry_draft(queries, workspace, current, file, row_ids, force=force)
            version = await _succeed(queries, workspace, current, file, pb.VERSION_SOURCE_FILE, comment, row_ids)
        return pb.PublishResponse(version=version, created=version is not current, warnings=checked.report.warnings)

    async def publish_draft(self, workspace: str, request: pb.PublishRequest) -> pb.PublishResponse:
        etag, comment = request.draft_etag, request.comment
        file = (await drafts.get(self._database, workspace, etag)).file
        checked = await self._accept(workspace, file)
        await self._keep_conversations(workspace, file, request, checked)
        async with self._database.transaction() as queries:
            current = await _current(queries, workspace, lock=True)
            row_ids = (await drafts.get(queries, workspace, etag)).row_ids
            version = await _succeed(queries, workspace, current, file, pb.VERSION_SOURCE_DRAFT, comment, row_ids)
        return pb.PublishResponse(version=version, created=version is not current, warnings=checked.report.warnings)

    async def roll_back(self, workspace: str, number: int) -> pb.Version:
        earlier = await versions.get(self._database, workspace, number)
        file, before = earlier.file, await _current(self._database, workspace)
        _carry_connections(before, file, number)
        # Going back for a prompt's sake must not bring back a shorter retention, and delete what cannot be restored.
        _OPERATIONS.MergeMessage(before.file, file, replace_message_field=True, replace_repeated_field=True)
        # The operator may since have withdrawn a provider or a command that the version uses.
        await self._accept(workspace, file)
        kept = "connections", *_OPERATIONS.paths
        given = {path: id_ for path, id_ in earlier.row_ids.items() if not path.startswith(kept)}
        row_ids = await self._row_ids(workspace, file, given, force=False)
        async with self._database.transaction() as queries:
            current = await _current(queries, workspace, lock=True)
            if changed := [name for name in kept if getattr(current.file, name) != getattr(before.file, name)]:
                raise Aborted(f"someone changed `{changed[0]}` meanwhile; roll back again", reason="ETAG_MISMATCH")
            await _carry_draft(queries, workspace, current, file, row_ids, force=False)
            comment = f"Back to version {number}"
            return await _succeed(queries, workspace, current, file, pb.VERSION_SOURCE_ROLLBACK, comment, row_ids)

    async def publish_sandbox(self, workspace: str, request: pb.PublishSandboxRequest) -> pb.Version:
        origin: pb.Version | pb.Draft
        if number := request.version:
            origin, source = await versions.get(self._database, workspace, number), pb.VERSION_SOURCE_ROLLBACK
        else:
            origin, source = await drafts.get(self._database, workspace), pb.VERSION_SOURCE_DRAFT
        file, ids = origin.file, {at: id_ for at, id_ in origin.row_ids.items() if at.startswith("contact_fields")}
        refuse((await self._check_for_trial(workspace, file)).report.faults)
        keep_only_templates(file)
        file.workspace = twin = sandbox_of(workspace)
        for root in () if request.keep_follow_ups else file.agents:
            root.ClearField("follow_ups")
        async with self._database.transaction() as queries:
            current, writing = await _current(queries, twin, lock=True), request.call_writing_tools
            comment = f"{COPY_OF}{number}" if number else ""
            version = await _succeed(queries, twin, current, file, source, comment, ids, call_writing_tools=writing)
            await versions.delete_through(queries, twin, version.number - SANDBOX_VERSIONS)
        return version

    async def prepare(self, workspace: str, request: PrepareFileRequest) -> PrepareFileResponse:
        draft = pb.Draft(file=request.file) if request.HasField("file") else await drafts.get(self._database, workspace)
        file = draft.file
        checked = await self._check_for_trial(workspace, file)
        if checked.is_oversize:
            refuse(checked.report.faults)
        response = PrepareFileResponse(faults=checked.report.faults)
        async with self._database.transaction() as queries:
            current = await _current(queries, workspace, lock=True)
            await documents.add(queries, workspace, checked.new_documents)
            if request.embed and not any(fault.field.startswith(KNOWLEDGE_FIELDS) for fault in response.faults):
                response.embedding = await embeddings.plan_trial(queries, workspace, file)
        response.version.CopyFrom(pb.Version(file=file, names=names_after(current, file, draft.row_ids)))
        return response

    async def _row_ids(self, workspace: str, file: WorkspaceFile, given: RowIds, *, force: bool) -> RowIds:
        """Those of a file that is published past the draft. They go on from the draft's, if it will hold the file."""
        draft, current = await drafts.get(self._database, workspace), await _current(self._database, workspace)
        earlier = draft if force or draft.file in (file, current.file) else current
        return await self._checker.row_ids(workspace, file, given, earlier)

    async def _check_for_trial(self, workspace: str, file: WorkspaceFile) -> Checked:
        """A half-written connection or webhook need not keep a team from being tried."""
        file.ClearField("webhooks")
        checked = await self._checker.check(workspace, file)
        checked.report.faults[:] = [one for one in checked.report.faults if not one.field.startswith("connections")]
        return checked

    async def _accept(self, workspace: str, file: WorkspaceFile) -> Checked:
        checked = await self._checker.check(workspace, file)
        refuse(checked.report.faults)
        return checked

    async def _keep_conversations(
        self, workspace: str, file: WorkspaceFile, request: pb.PublishRequest, checked: Checked
    ) -> None:
        if not request.abandon_conversations:
            dropped = dropped_roots(await _current(self._database, workspace), file)
            checked.report.warnings.extend(await self._stranding.refuse_roots_in_use(workspace, dropped))


def _carry_connections(current: pb.Version, file: WorkspaceFile, number: int) -> None:
    """Going back to an earlier team must not disconnect a number, or bring back one that was given up."""
    file.ClearField("connections")
    file.connections.extend(current.file.connections)
    roots, names = [root.id for root in file.agents], names_after(current, file).agents
    for connection in file.connections:
        if not connection.agent and len(roots) > 1:
            connection.agent = current.file.agents[0].id
        if connection.agent and (name := name_of(names, id_of(current.names.agents, connection.agent))):
            connection.agent = name
        if connection.agent and connection.agent not in roots:
            raise FailedPrecondition(
                f"a rollback keeps the current connections, and version {number} has no root agent "
                f"{connection.agent!r} to answer {connection.name!r}; change or remove that connection first",
                reason="CONNECTION_WITHOUT_AGENT",
            )


async def _current(queries: Queries, workspace: str, *, lock: bool = False) -> pb.Version:
    """The current version. Before the first, that is a version 0 which holds the blank draft."""
    number = (await workspaces.get(queries, workspace, lock=lock)).current_version
    return await versions.get(queries, workspace, number) if number else pb.Version(file=drafts.blank(workspace))


async def _carry_draft(
    queries: Queries, workspace: str, current: pb.Version, file: WorkspaceFile, row_ids: RowIds, *, force: bool
) -> None:
    """The draft follows what is published, unless someone has edits in it."""
    draft = (await drafts.get(queries, workspace)).file
    if draft != file and (force or draft == current.file):
        await drafts.save(queries, workspace, file, row_ids)


async def _succeed(
    queries: Queries,
    workspace: str,
    current: pb.Version,
    file: WorkspaceFile,
    source: "pb.VersionSource.ValueType",
    comment: str,
    row_ids: RowIds,
    *,
    call_writing_tools: bool = False,
) -> pb.Version:
    """The version that holds `file`: `current` itself if it does, or else a new one."""
    await embeddings.plan(queries, workspace, file)
    await webhooks.publish(queries, workspace, file.webhooks)
    # A sandbox's version also says what it is a copy of.
    same_origin = comment == current.comment or not is_sandbox(workspace)
    if file == current.file and call_writing_tools == current.call_writing_tools and same_origin:
        return current
    version = pb.Version(number=current.number + 1, file=file, source=source, comment=comment, row_ids=row_ids)
    version.call_writing_tools = call_writing_tools
    version.names.CopyFrom(names_after(current, file, row_ids))
    version.author, version.key_id = CALLER.get().name, CALLER.get().key_id
    return await versions.add(queries, workspace, version)
