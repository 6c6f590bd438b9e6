"""Part of step 3. Transcribes a turn's audio before it is routed, and readies its files for the agents."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from repasse.internal.v1.executor_pb2 import PromptFile
from repasse.internal.v1.router_pb2 import Checkpoint
from repasse.v1.router_pb2 import Message
from repasse.v1.turn_pb2 import REMARK_KIND_FILE_UNREAD, TrailStep
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..agents.member import Member
from ..agents.trail import Trail
from ..media import transcripts
from ..media.transcription import Transcriber, TranscriptionFailure
from ..media.vision import Vision, wanted
from .claim import Claim


@dataclass(frozen=True)
class Attachments:
    transcriber: Transcriber
    vision: Vision

    async def transcribe_message(
        self, claim: Claim, file: WorkspaceFile, root: Member, trail: Trail, checkpoint: Checkpoint, *, may_wait: bool
    ) -> dict[str, TranscriptionFailure]:
        """Its calls go into `checkpoint` too, so that a turn that then waits for a provider keeps their cost."""

        def record(step: TrailStep) -> None:
            step.agent, step.agent_path = root.agent.name, root.path
            trail.add(step)
            if step.model_call.passing:
                checkpoint.failed_calls += 1
            else:
                checkpoint.steps.append(step)

        spoken = [pending.message for pending in claim.pending if transcripts.lacking(pending.message)]
        each = (
            self.transcriber.transcribe_message(claim.state, file, message, record, may_wait=may_wait)
            for message in spoken
        )
        return {id_: why for untranscribed in await asyncio.gather(*each) for id_, why in untranscribed.items()}

    @asynccontextmanager
    async def files_for_agents(
        self,
        claim: Claim,
        history: Sequence[Message],
        untranscribed: Mapping[str, TranscriptionFailure],
        root: Member,
        trail: Trail,
    ) -> AsyncIterator[dict[str, PromptFile]]:
        messages, reasons = [pending.message for pending in claim.pending], {i: u.why for i, u in untranscribed.items()}
        async with self.vision.shown(claim.state.workspace, messages, history, reasons) as shown:
            for id_ in dict.fromkeys(attachment.media_id for attachment in wanted(messages, ())):
                if why := shown[id_].unread:
                    detail = (
                        f" ({untranscribed[id_].detail})" if id_ in untranscribed and untranscribed[id_].detail else ""
                    )
                    trail.remark(root, REMARK_KIND_FILE_UNREAD, f"{id_}: {why}{detail}")
            yield shown
