"""Validates and reviews files and reads their documents, in workers: a file's author chooses what those cost."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field

from repasse.internal.v1.config_pb2 import ReadDocumentResponse
from repasse.v1.config_pb2 import AgentReview, Draft, Finding, ReviewFileResponse, Version
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...extraction import Unreadable, extract
from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition
from ...runtime.fair_limiter import FairLimiter
from ...runtime.settings import Settings
from ...runtime.workers.pool import OverLimit, Workers
from ...team.events import MAX_WEBHOOKS, SECRET_PREFIX, secrets_in, signing_keys
from ...team.files import SIGNATURE_BYTES
from ...team.rows import RowIds, ids_for
from ...team.templates import render
from ...translation import _, language, spoken
from ..rules.review import review
from ..rules.validation import Operator, Report, contents_of, documents_of, measure, validate
from ..storage import documents, secrets, workspaces
from ..storage.documents import Extracted
from ..storage.secrets import Vault

FILE_SECONDS = 10.0
DOCUMENT_SECONDS = 20.0
MAX_TEXT_BYTES = 64_000_000
"""Of the new documents in one request. A small PDF can unpack to a long text."""

_SLOTS = 3
_WORKERS = Workers("files to check", slots=_SLOTS, megabytes=512)


@dataclass
class Checked:
    report: Report
    is_oversize: bool = False
    """Whether the file is too large even to keep as a draft."""
    new_documents: dict[str, Extracted] = field(default_factory=dict)
    """Those that the workspace does not hold yet, by hash."""


class Checker:
    def __init__(self, database: Database, vault: Vault, settings: Settings) -> None:
        self._database, self._vault = database, vault
        self._settings = settings
        # A file is admitted whole, so that none is refused halfway. It has more places than the workers do, so that
        # files take turns at them between documents.
        self._limiter = FairLimiter("files to check", slots=4 * _SLOTS, each=1, max_waiting=64)

    async def check(self, workspace: str, file: WorkspaceFile) -> Checked:
        """Validates a file, and leaves it as it would be stored: with its documents by hash."""
        async with self._limiter.slot(workspace):
            return await self._check(workspace, file)

    async def review(self, workspace: str, file: WorkspaceFile) -> ReviewFileResponse:
        agents: list[AgentReview] = []
        async with self._limiter.slot(workspace):
            try:
                agents = await _WORKERS.run(workspace, FILE_SECONDS, spoken, language(), review, file)
            except OverLimit as why:
                report = _too_costly(why)
            else:
                report = (await self._check(workspace, file)).report
        return ReviewFileResponse(agents=agents, faults=report.faults, warnings=report.warnings)

    async def row_ids(self, workspace: str, file: WorkspaceFile, given: RowIds, earlier: Draft | Version) -> RowIds:
        """For a file that is within the limits of size."""
        return await _WORKERS.run(workspace, FILE_SECONDS, ids_for, file, dict(given), earlier)

    async def _check(self, workspace: str, file: WorkspaceFile) -> Checked:
        try:
            faults, hashes = await _WORKERS.run(workspace, FILE_SECONDS, spoken, language(), measure, file)
        except OverLimit as why:
            return Checked(_too_costly(why), is_oversize=True)
        if faults:
            return Checked(Report(faults), is_oversize=True)
        held = await documents.hold(self._database, workspace, hashes)
        sent = _take_out(file, hashes)
        to_read = {document.sha256: document.path for document in documents_of(file) if document.sha256 not in held}
        stored = await documents.samples(self._database, workspace, [*to_read, *(one.sha256 for one in file.files)])
        new, unreadable = await self._extract(workspace, to_read, sent, stored)
        bare = {one.sha256: sent[one.sha256] for one in file.files if one.sha256 in sent and one.sha256 not in stored}
        operator = Operator(
            workspace=workspace,
            settings=self._settings,
            secrets=await secrets.names(self._database, workspace),
            signing_faults={
                webhook.secret: fault
                for webhook in file.webhooks[:MAX_WEBHOOKS]
                if (fault := await self._signing_fault(workspace, webhook.secret))
            },
            documents=held | {sha256: document.unread for sha256, document in new.items()},
            unreadable=unreadable,
            has_cap=await workspaces.has_cap(self._database, workspace),
            files=stored | {sha256: (len(content), content[:SIGNATURE_BYTES]) for sha256, content in bare.items()},
        )
        try:
            report = await _WORKERS.run(workspace, FILE_SECONDS, spoken, language(), validate, file, operator)
        except OverLimit as why:
            report = _too_costly(why)
        return Checked(report, new_documents={sha256: Extracted(bare[sha256], b"", []) for sha256 in bare} | new)

    async def _signing_fault(self, workspace: str, template: str) -> str:
        """Secrets' values stay here, and do not go to the workers. One that is not set has its own warning."""
        with suppress(FailedPrecondition, KeyError):
            if values := await self._vault.read(workspace, secrets_in(template)):
                try:
                    signing_keys(render(template, lambda key: values[key.removeprefix(SECRET_PREFIX)]))
                except ValueError as fault:
                    return str(fault)
        return ""

    async def _extract(
        self, workspace: str, paths: dict[str, str], sent: dict[str, bytes], stored: Container[str]
    ) -> tuple[dict[str, Extracted], dict[str, Unreadable]]:
        """The documents that give text, and why each of the others does not."""
        extracted, unreadable, room = {}, {}, MAX_TEXT_BYTES
        for sha256, path in paths.items():
            if sha256 not in sent and sha256 not in stored:
                continue
            # What was stored as a shared file is read when it first becomes a document.
            content = sent.get(sha256) or await documents.content_of(self._database, workspace, sha256)
            try:
                if room >= 0:
                    texts, unread = await _WORKERS.run(
                        workspace, DOCUMENT_SECONDS, spoken, language(), extract, path, content
                    )
                    pages = ReadDocumentResponse(pages=texts).SerializeToString()
                    room -= len(pages)
                if room < 0:
                    raise Unreadable(
                        f"is past the limit of {MAX_TEXT_BYTES:,} bytes of new text; add it in a later step",
                        sentence=_("There is too much new text at once. Add this one after saving the others."),
                    )
            except Unreadable as why:
                unreadable[sha256] = why
            except OverLimit as why:
                unreadable[sha256] = Unreadable(
                    f"{why}; split it, or give its text as a .txt file", sentence=_("It is too long to read. Split it.")
                )
            else:
                extracted[sha256] = Extracted(content, pages, unread)
        return extracted, unreadable


def _take_out(file: WorkspaceFile, hashes: list[str]) -> dict[str, bytes]:
    """Swaps each content for its hash. Gives the contents, by hash."""
    sent = {}
    for document, sha256 in zip(contents_of(file), hashes, strict=True):
        if content := document.content:
            sent[sha256] = content
            document.sha256 = sha256
            document.ClearField("content")
    return sent


def _too_costly(why: OverLimit) -> Report:
    sentence = _("The team is too large to check. Make it, or its schemas, smaller.")
    return Report([Finding(message=f"checking the file {why}; make it or its schemas smaller", sentence=sentence)])
