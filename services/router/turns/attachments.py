"""Part of step 3. Hears a turn's audio before it is routed, and readies its files for the agents."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from repasse.internal.v1.executor_pb2 import PromptFile
from repasse.internal.v1.router_pb2 import Progress
from repasse.v1.router_pb2 import Message
from repasse.v1.turn_pb2 import REMARK_KIND_FILE_UNREAD, TrailStep
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..agents.member import Member
from ..agents.trail import Trail
from ..media import transcripts
from ..media.transcription import Hearing, Unheard
from ..media.vision import Seeing, wanted
from .claim import Claim


@dataclass(frozen=True)
class Senses:
    hearing: Hearing
    seeing: Seeing

    async def hear(
        self, claim: Claim, file: WorkspaceFile, root: Member, trail: Trail, progress: Progress, *, may_wait: bool
    ) -> dict[str, Unheard]:
        """Its calls go into `progress` too, so that a turn that then waits for a provider keeps their cost."""

        def record(step: TrailStep) -> None:
            step.agent, step.agent_path = root.agent.name, root.path
            trail.add(step)
            if step.model_call.passing:
                progress.failed_calls += 1
            else:
                progress.steps.append(step)

        spoken = [pending.message for pending in claim.pending if transcripts.lacking(pending.message)]
        each = (self.hearing.hear(claim.state, file, message, record, may_wait=may_wait) for message in spoken)
        return {id_: why for unheard in await asyncio.gather(*each) for id_, why in unheard.items()}

    @asynccontextmanager
    async def see(
        self, claim: Claim, history: Sequence[Message], unheard: Mapping[str, Unheard], root: Member, trail: Trail
    ) -> AsyncIterator[dict[str, PromptFile]]:
        messages, reasons = [pending.message for pending in claim.pending], {i: u.why for i, u in unheard.items()}
        async with self.seeing.shown(claim.state.workspace, messages, history, reasons) as shown:
            for id_ in dict.fromkeys(attachment.media_id for attachment in wanted(messages, ())):
                if why := shown[id_].unread:
                    detail = f" ({unheard[id_].detail})" if id_ in unheard and unheard[id_].detail else ""
                    trail.remark(root, REMARK_KIND_FILE_UNREAD, f"{id_}: {why}{detail}")
            yield shown
