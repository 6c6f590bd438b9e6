"""Transcribes a message's audio and keeps the words on the message, where everything else reads them."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ApplyChangesRequest, CrmChange
from repasse.internal.v1.executor_pb2 import TranscribeRequest
from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT, Actor
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Attachment, Message
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET, TrailStep
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database
from ...runtime.fair_limiter import FairLimiter
from ...runtime.jobs import Job, JobFailed, JobKind, Postponed, Runner
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, duration
from ...runtime.versions import Versions
from ...team.opt_out import is_stop_word
from ...team.spending import is_spent
from ..conversations import storage as conversations
from ..conversations.state import State
from ..usage import ledger
from ..usage.ledger import Ledger
from . import storage as media
from . import transcripts
from .decoding import Decoders, Unreadable, seconds_of
from .files import Files

MAX_BYTES = 25_000_000
MAX_MINUTES = 60
SECONDS = 120
"""For all the tries at one file."""
_FAILED = "it could not be transcribed"


class TranscriptionFailure(NamedTuple):
    why: str
    """For the agent, as what follows "because"."""
    detail: str = ""
    """For the trail."""
    outage: bool = False
    """The provider is down."""
    may_pass: bool = False


CAPPED = TranscriptionFailure("the workspace has reached its monthly cap", may_pass=True)


class Transcriber:
    def __init__(
        self, database: Database, peers: Peers, ledger: Ledger, files: Files, decoders: Decoders, retry_seconds: float
    ) -> None:
        self._database, self._peers, self._files, self._decoders = database, peers, files, decoders
        self._ledger, self._retry_seconds = ledger, retry_seconds
        self._limiter = FairLimiter("transcriptions", slots=32, each=16, max_waiting=1_000_000)

    async def transcribe_message(
        self,
        state: State,
        file: WorkspaceFile,
        message: Message,
        record: Callable[[TrailStep], None],
        *,
        may_wait: bool,
    ) -> dict[str, TranscriptionFailure]:
        """Changes the message in place too. Gives what is left with no words, by id."""
        audio = {attachment.media_id: attachment for attachment in transcripts.lacking(message)}
        if not file.transcription_model:
            return dict.fromkeys(
                audio, TranscriptionFailure("you have no way to hear audio", "set transcription_model")
            )
        transcribe = partial(self._transcribe, state.workspace, file.transcription_model, record, may_wait)
        results = dict(zip(audio, await asyncio.gather(*map(transcribe, audio.values())), strict=True))
        transcribed = {id_: text for id_, text in results.items() if isinstance(text, str)}
        untranscribed = {id_: result for id_, result in results.items() if isinstance(result, TranscriptionFailure)}
        transcripts.fill(message, transcribed)
        # Before the words are stored, after which nothing looks at them again.
        if transcribed and state.contact_id and says_stop(message, file):
            change = CrmChange(actor=Actor(kind=ACTOR_KIND_AGENT, name=state.agent_id), opt_out=True)
            opt_out = ApplyChangesRequest(
                workspace=state.workspace,
                contact_id=state.contact_id,
                turn_id=f"{message.id}/opt_out",
                changes=[change],
            )
            await while_unavailable(partial(self._peers.crm_internal.ApplyChanges, opt_out), self._retry_seconds)
        done = not any(result.may_pass for result in untranscribed.values())
        if transcribed or done:
            await while_unavailable(
                partial(transcripts.save, self._database, message.id, transcribed, done), self._retry_seconds
            )
        return untranscribed

    async def _transcribe(
        self, workspace: str, model: str, record: Callable[[TrailStep], None], may_wait: bool, audio: Attachment
    ) -> str | TranscriptionFailure:
        find = partial(media.find, self._database, workspace, [audio.media_id])
        stored = (await while_unavailable(find, self._retry_seconds)).get(audio.media_id)
        if stored and stored.size > MAX_BYTES:
            return TranscriptionFailure(f"it has more than {MAX_BYTES // 1_000_000} MB")
        async with self._limiter.slot(workspace):
            if is_spent(
                spend_limits := await while_unavailable(
                    partial(self._ledger.spend_limits, workspace), self._retry_seconds
                )
            ):
                return CAPPED
            try:
                content = await self._files.read(stored) if stored else b""
            except Unreadable as error:
                return TranscriptionFailure(str(error), may_pass=True)
            if not content:
                return TranscriptionFailure("it is not stored")
            request = TranscribeRequest(
                workspace=workspace,
                model=model,
                content=content,
                mime_type=audio.mime_type,
                timeout=duration(SECONDS),
                may_wait=may_wait,
                spend_limits=spend_limits,
            )
            try:
                request.seconds = await self._decoders.run(workspace, seconds_of, content)
                if request.seconds > MAX_MINUTES * 60:
                    return TranscriptionFailure(f"it is longer than {MAX_MINUTES} minutes")
                call = partial(self._peers.executor.Transcribe, request, timeout=SECONDS + 10)
                response = await while_unavailable(call, self._retry_seconds)
            except Unreadable as error:
                return TranscriptionFailure(str(error))
        self._ledger.take(response.lines)
        for step in response.steps:
            record(step)
        if response.failure.reason == FAILURE_REASON_BUDGET:
            return CAPPED
        if response.HasField("failure"):
            failure = response.failure
            return TranscriptionFailure(_FAILED, failure.message, outage=failure.passing, may_pass=failure.passing)
        return response.text or TranscriptionFailure("no words could be made out in it")


def says_stop(message: Message, file: WorkspaceFile) -> bool:
    said = " ".join((message.text, *(attachment.text for attachment in message.attachments)))
    return message.author == AUTHOR_CONTACT and is_stop_word(said, file)


class Transcriptions:
    """The job for audio that no turn transcribed: what came during a pause, what staff sent, and what met an outage."""

    def __init__(self, database: Database, versions: Versions, transcriber: Transcriber, runner: Runner) -> None:
        self._database, self._versions, self._transcriber = database, versions, transcriber
        runner.register(transcripts.JOB, JobKind(self._transcribe, seconds=SECONDS + 30, attempts=12))

    async def _transcribe(self, job: Job) -> float | None:
        if (found := await transcripts.message_of(self._database, job.subject)) is None:
            return None
        message, conversation_id, sequence = found
        file = (await self._versions.current(job.workspace)).file
        if not file.transcription_model or not (state := await conversations.get(self._database, conversation_id)):
            return None
        if message.author == AUTHOR_CONTACT and sequence > state.answered_through:
            # Its turn is still to come, or under way.
            raise Postponed(transcripts.TURN_GOES_FIRST / SECOND)
        untranscribed = await self._transcriber.transcribe_message(
            state, file, message, lambda step: None, may_wait=True
        )
        if CAPPED in untranscribed.values():
            raise Postponed(ledger.CAPPED_SECONDS)
        if any(result.may_pass for result in untranscribed.values()):
            raise JobFailed(f"{file.transcription_model} gave no transcript")
        return None
