"""Transcribes the audio that no turn did: what came during a pause, what staff sent, and what met an outage."""

from repasse.v1.router_pb2 import AUTHOR_CONTACT

from ...runtime.database import Database
from ...runtime.jobs import Job, JobFailed, JobKind, Postponed, Runner
from ...runtime.times import SECOND
from ...runtime.versions import Versions
from ..conversations import storage as conversations
from ..usage import ledger
from . import transcription, transcripts
from .transcription import Transcriber


class Transcriptions:
    def __init__(self, database: Database, versions: Versions, transcriber: Transcriber, runner: Runner) -> None:
        self._database, self._versions, self._transcriber = database, versions, transcriber
        runner.register(transcripts.JOB, JobKind(self._transcribe, seconds=transcription.SECONDS + 30, attempts=12))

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
        if transcription.CAPPED in untranscribed.values():
            raise Postponed(ledger.CAPPED_SECONDS)
        if any(result.may_pass for result in untranscribed.values()):
            raise JobFailed(f"{file.transcription_model} gave no transcript")
        return None
