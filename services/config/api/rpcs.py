"""The config service's RPCs: each checks its request and hands it on."""

from contextlib import AbstractContextManager

from repasse.v1 import config_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OWNER
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.auth import CALLER
from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.fields import check_text
from ...runtime.paging import page_size
from ...runtime.settings import Settings
from ...runtime.times import seconds_in
from ...runtime.versions import KEPT_SECONDS
from ...runtime.workspaces import SLUG, SLUG_RULE, is_sandbox, owning_workspace, sandbox_of
from ...team import limits
from ...translation import ENGLISH, PORTUGUESE, speaking
from ..rules.outline import outline_of
from ..rules.validation import SECRET_NAME
from ..rules.validation.spending import check_limits, merged_limits
from ..storage import api_keys, documents, drafts, secrets, versions, workspaces
from ..storage.secrets import Vault
from .checking import Checker
from .departures import Departures
from .publishing import Publisher
from .stranding import Stranding

_MAX_COMMENT_CHARS = 1_000
_MAX_SECRET_CHARS = 16_384
_MAX_GRACE_DAYS = 30


class ConfigRpcs:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        settings: Settings,
        stranding: Stranding,
        checker: Checker,
        publisher: Publisher,
        departures: Departures,
    ) -> None:
        self._stranding, self._departures = stranding, departures
        self._database = database
        self._vault = vault
        self._settings = settings
        self._checker, self._publisher = checker, publisher
        self._outlines = Cache(self._outline, size=1_000, seconds=KEPT_SECONDS)

    async def CreateWorkspace(self, request: pb.CreateWorkspaceRequest) -> pb.CreateWorkspaceResponse:
        if not SLUG.fullmatch(request.workspace):
            raise InvalidArgument.at("workspace", SLUG_RULE)
        return pb.CreateWorkspaceResponse(workspace=await workspaces.create(self._database, request.workspace))

    async def GetWorkspace(self, request: pb.GetWorkspaceRequest) -> pb.GetWorkspaceResponse:
        workspace = await workspaces.get(self._database, request.workspace)
        outline = (
            await self._outlines.get((workspace.name, workspace.current_version)) if workspace.current_version else None
        )
        return pb.GetWorkspaceResponse(workspace=workspace, outline=outline)

    async def ListWorkspaces(self, request: pb.ListWorkspacesRequest) -> pb.ListWorkspacesResponse:
        page, token = await workspaces.page(self._database, page_size(request.page_size), request.page_token)
        return pb.ListWorkspacesResponse(workspaces=page, next_page_token=token)

    async def SetWorkspaceLimits(self, request: pb.SetWorkspaceLimitsRequest) -> pb.SetWorkspaceLimitsResponse:
        check_limits(request.limits)
        name, wanted = await self._real(request.workspace), request.limits
        async with self._database.transaction() as queries:
            current = (await workspaces.get(queries, name, lock=True)).limits
            if request.HasField("seen_limits"):
                wanted = merged_limits(request.seen_limits, wanted, current)
            return pb.SetWorkspaceLimitsResponse(workspace=await workspaces.set_limits(queries, name, wanted))

    async def GetCaller(self, request: pb.GetCallerRequest) -> pb.GetCallerResponse:
        await self._home(request.workspace)
        caller = CALLER.get()
        return pb.GetCallerResponse(key_id=caller.key_id, name=caller.name, role=caller.role)

    async def ListPeople(self, request: pb.ListPeopleRequest) -> pb.ListPeopleResponse:
        return pb.ListPeopleResponse(names=await api_keys.people(self._database, await self._home(request.workspace)))

    async def CreateApiKey(self, request: pb.CreateApiKeyRequest) -> pb.CreateApiKeyResponse:
        check_text("name", request.name, limits.NAME)
        role = request.role or ROLE_OWNER
        if role not in (ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OWNER):
            raise InvalidArgument.at("role", "must be attendant, builder or owner")
        record, key = await api_keys.create(self._database, await self._real(request.workspace), request.name, role)
        return pb.CreateApiKeyResponse(api_key=record, key=key)

    async def ListApiKeys(self, request: pb.ListApiKeysRequest) -> pb.ListApiKeysResponse:
        home = await self._home(request.workspace)
        page, token = await api_keys.page(self._database, home, page_size(request.page_size), request.page_token)
        return pb.ListApiKeysResponse(api_keys=page, next_page_token=token)

    async def RotateApiKey(self, request: pb.RotateApiKeyRequest) -> pb.RotateApiKeyResponse:
        grace = seconds_in(request.grace)
        if not 0 <= grace <= _MAX_GRACE_DAYS * 86_400:
            raise InvalidArgument.at("grace", f"must be from 0 to {_MAX_GRACE_DAYS} days")
        record, key = await api_keys.rotate(self._database, await self._real(request.workspace), request.id, grace)
        return pb.RotateApiKeyResponse(api_key=record, key=key)

    async def RevokeApiKey(self, request: pb.RevokeApiKeyRequest) -> pb.RevokeApiKeyResponse:
        workspace = await self._real(request.workspace)
        return pb.RevokeApiKeyResponse(api_key=await self._departures.revoke(workspace, request.id))

    async def GetDraft(self, request: pb.GetDraftRequest) -> pb.GetDraftResponse:
        return pb.GetDraftResponse(draft=await drafts.get(self._database, await self._real(request.workspace)))

    async def UpdateDraft(self, request: pb.UpdateDraftRequest) -> pb.UpdateDraftResponse:
        check_text("etag", request.etag, limits.NAME, required=True)
        if not request.HasField("file"):
            raise InvalidArgument.at("file", "is required")
        with _speaking(request.language_code):
            return await self._publisher.update_draft(await self._real(request.workspace), request)

    async def ValidateFile(self, request: pb.ValidateFileRequest) -> pb.ValidateFileResponse:
        with _speaking(request.language_code):
            report = (await self._checker.check(request.workspace, await self._file_or_draft(request))).report
        return pb.ValidateFileResponse(faults=report.faults, warnings=report.warnings)

    async def ReviewFile(self, request: pb.ReviewFileRequest) -> pb.ReviewFileResponse:
        with _speaking(request.language_code):
            workspace, file = request.workspace, await self._file_or_draft(request)
            review = await self._checker.review(workspace, file)
            # A file that has no review is past the limits of size.
            if review.agents:
                review.warnings.extend(
                    await self._stranding.warnings(workspace, await self._stranding.current(workspace), file)
                )
            return review

    async def Publish(self, request: pb.PublishRequest) -> pb.PublishResponse:
        check_text("comment", request.comment, _MAX_COMMENT_CHARS)
        workspace = await self._real(request.workspace)
        if not (request.HasField("file") or request.draft_etag):
            raise InvalidArgument.at("file", "is required, unless `draft_etag` is given to publish the draft")
        with _speaking(request.language_code):
            before = await self._stranding.current(workspace)
            publish = self._publisher.publish_file if request.HasField("file") else self._publisher.publish_draft
            done = await publish(workspace, request)
            done.warnings.extend(await self._stranding.warnings(workspace, before, done.version.file))
            return done

    async def Rollback(self, request: pb.RollbackRequest) -> pb.RollbackResponse:
        workspace = await self._real(request.workspace)
        before = await self._stranding.current(workspace)
        version = await self._publisher.roll_back(workspace, request.version)
        return pb.RollbackResponse(
            version=version, warnings=await self._stranding.warnings(workspace, before, version.file)
        )

    async def PublishSandbox(self, request: pb.PublishSandboxRequest) -> pb.PublishSandboxResponse:
        version = await self._publisher.publish_sandbox(await self._real(request.workspace), request)
        return pb.PublishSandboxResponse(sandbox=sandbox_of(request.workspace), version=version)

    async def GetVersion(self, request: pb.GetVersionRequest) -> pb.GetVersionResponse:
        workspace = await workspaces.get(self._database, request.workspace)
        number = request.version or workspace.current_version
        if not number:
            raise FailedPrecondition(
                f"workspace {workspace.name!r} has no published version; run `repasse apply FILE`",
                reason="NOT_PUBLISHED",
            )
        return pb.GetVersionResponse(version=await versions.get(self._database, workspace.name, number))

    async def ListVersions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        name = (await workspaces.get(self._database, request.workspace)).name
        page, token = await versions.page(self._database, name, page_size(request.page_size), request.page_token)
        return pb.ListVersionsResponse(versions=page, next_page_token=token)

    async def GetDocument(self, request: pb.GetDocumentRequest) -> pb.GetDocumentResponse:
        home = await self._home(request.workspace)
        return pb.GetDocumentResponse(content=await documents.content_of(self._database, home, request.sha256))

    async def SetSecret(self, request: pb.SetSecretRequest) -> pb.SetSecretResponse:
        if not SECRET_NAME.fullmatch(request.name):
            raise InvalidArgument.at("name", "use 1-64 letters, digits or '_'")
        check_text("value", request.value, _MAX_SECRET_CHARS, required=True)
        workspace = await self._real(request.workspace)
        return pb.SetSecretResponse(secret=await self._vault.write(workspace, request.name, request.value))

    async def ListSecrets(self, request: pb.ListSecretsRequest) -> pb.ListSecretsResponse:
        home = await self._home(request.workspace)
        page, token = await secrets.page(self._database, home, page_size(request.page_size), request.page_token)
        return pb.ListSecretsResponse(secrets=page, next_page_token=token)

    async def DeleteSecret(self, request: pb.DeleteSecretRequest) -> pb.DeleteSecretResponse:
        await secrets.remove(self._database, await self._real(request.workspace), request.name)
        return pb.DeleteSecretResponse()

    async def ListProviders(self, request: pb.ListProvidersRequest) -> pb.ListProvidersResponse:
        home = await self._home(request.workspace)
        return pb.ListProvidersResponse(
            providers=self._settings.providers_of(home), mcp_commands=self._settings.mcp_commands_of(home)
        )

    async def _outline(self, version: tuple[str, int]) -> WorkspaceFile:
        return outline_of((await versions.get(self._database, *version)).file)

    async def _home(self, workspace: str) -> str:
        """The workspace, which must exist, whose keys, secrets and documents serve the one named."""
        return (await workspaces.get(self._database, owning_workspace(workspace))).name

    async def _real(self, workspace: str) -> str:
        """The workspace named, which must exist and be no sandbox twin."""
        home = await self._home(workspace)
        if workspace != home:
            raise FailedPrecondition(
                f"a sandbox changes only through PublishSandbox, and has no draft; use the workspace {home!r}",
                reason="SANDBOX_READ_ONLY",
            )
        return home

    async def _file_or_draft(self, request: pb.ValidateFileRequest | pb.ReviewFileRequest) -> WorkspaceFile:
        """A file can be checked before its workspace exists, so that a faulty one leaves nothing behind."""
        if request.HasField("file") and not is_sandbox(request.workspace):
            return request.file
        return (await drafts.get(self._database, await self._real(request.workspace))).file


def _speaking(code: str) -> AbstractContextManager[None]:
    """Takes a BCP 47 tag, whose region makes no difference."""
    match code.lower().replace("_", "-").partition("-")[0]:
        case "" | "en":
            return speaking(ENGLISH)
        case "pt":
            return speaking(PORTUGUESE)
    raise InvalidArgument.at("language_code", "use en or pt-BR")
