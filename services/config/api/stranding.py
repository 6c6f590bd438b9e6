"""Asks the CRM and the router whether a version would strand deals or conversations. Either call may fail."""

import asyncio
import logging

from repasse.internal.v1.router_service_pb2 import FindAgentsInUseRequest
from repasse.v1.config_pb2 import Finding
from repasse.v1.crm_pb2 import CountDealsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound, RepasseError
from ...runtime.rpc.peers import Peers
from ...translation import _
from ..rules.stranding import dropped_stages, warnings
from ..storage import versions, workspaces

log = logging.getLogger(__name__)

_SECONDS = 5


class Stranding:
    def __init__(self, database: Database, peers: Peers) -> None:
        self._database, self._crm, self._router = database, peers.crm, peers.router_internal

    async def refuse_roots_in_use(self, workspace: str, dropped: dict[str, str]) -> list[Finding]:
        """If the router does not say, it only warns: a later `renamed_from` still finds the conversations."""
        if not dropped:
            return []
        try:
            request = FindAgentsInUseRequest(workspace=workspace, ids=dropped)
            in_use = (await self._router.FindAgentsInUse(request, timeout=_SECONDS)).ids
        except RepasseError:
            message = "this version drops a root agent, and the router did not say whether it has conversations"
            sentence = _("This version drops a main agent, and its conversations could not be counted.")
            return [
                Finding(field="agents", message=f"{message}; if it was renamed, add `renamed_from`", sentence=sentence)
            ]
        if in_use:
            name = dropped[in_use[0]]
            raise FailedPrecondition(
                f"the root agent {name!r} has conversations, and this version drops it; if it has a new id, give it "
                f"`renamed_from: {name}`, or else publish with `--abandon-conversations`",
                reason="AGENT_IN_USE",
            )
        return []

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
