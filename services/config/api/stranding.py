"""Asks the CRM whether a version would strand deals. It is config's one call to another service, and may fail."""

import asyncio
import logging
from typing import TYPE_CHECKING

from repasse.v1.config_pb2 import Finding
from repasse.v1.crm_pb2 import CountDealsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database
from ...runtime.errors import NotFound, RepasseError
from ...translation import _
from ..rules.stranding import dropped_stages, warnings
from ..storage import versions, workspaces

if TYPE_CHECKING:
    from repasse.v1.crm_pb2_grpc import CrmServiceAsyncStub

log = logging.getLogger(__name__)

_SECONDS = 5


class Stranding:
    def __init__(self, database: Database, crm: "CrmServiceAsyncStub") -> None:
        self._database, self._crm = database, crm

    async def current(self, workspace: str) -> WorkspaceFile:
        """Empty if nothing is published."""
        try:
            number = (await workspaces.get(self._database, workspace)).current_version
        except NotFound:
            return WorkspaceFile()
        return (await versions.get(self._database, workspace, number)).file if number else WorkspaceFile()

    async def warnings(self, workspace: str, current: WorkspaceFile, file: WorkspaceFile) -> list[Finding]:
        """The CRM is asked only about funnels that lose a stage."""
        found: list[Finding] = []
        try:
            async with asyncio.timeout(_SECONDS):
                for funnel, gone in dropped_stages(current, file).items():
                    try:
                        counted = await self._crm.CountDeals(CountDealsRequest(workspace=workspace, funnel=funnel))
                    except NotFound:  # The CRM learns of a funnel with its first use.
                        continue
                    found += warnings(workspace, file, funnel, gone, counted.deals)
        except (RepasseError, TimeoutError) as error:
            log.info("cannot count the deals in dropped stages: %r", error)
            found.append(
                Finding(
                    field="funnels",
                    message="this version drops stages, and the CRM did not say whether they hold deals; "
                    "if they do, move them with `repasse deals move`",
                    sentence=_("This version drops stages, and the deals in them could not be counted."),
                )
            )
        return found
