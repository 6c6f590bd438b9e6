"""Transcribes the audio that no turn did: what came during a pause, what staff sent, and what met an outage."""

from repasse.v1.router_pb2 import AUTHOR_CONTACT

from ...runtime.database import Database
from ...runtime.versions import Versions
from ...team.spending import CapReached
from .. import jobs
from ..conversations import storage as conversations
from ..jobs import Job
from ..runner import JobFailed, JobKind
from . import transcription, transcripts
from .transcription import Transcriber


class Transcriptions:
    def __init__(self, database: Database, versions: Versions, transcriber: Transcriber) -> None:
        self._database, self._versions, self._transcriber = database, versions, transcriber
        self.kind = JobKind(self._transcribe, seconds=transcription.SECONDS + 30, attempts=12)

    async def _transcribe(self, job: Job) -> bool:
        if (found := await transcripts.message_of(self._database, job.subject)) is None:
            return False
        message, conversation_id, sequence = found
        file = (await self._versions.current(job.workspace)).file
        if not file.transcription_model or not (state := await conversations.get(self._database, conversation_id)):
            return False
        if message.author == AUTHOR_CONTACT and sequence > state.answered_through:
            # Its turn is still to come, or under way. Putting the job off also ends this attempt's hold on it.
            await jobs.put_off(self._database, job, transcripts.TURN_GOES_FIRST, 0)
            return False
        untranscribed = await self._transcriber.transcribe_message(
            state, file, message, lambda step: None, may_wait=True
        )
        if transcription.CAPPED in untranscribed.values():
            raise CapReached
        if any(result.may_pass for result in untranscribed.values()):
            raise JobFailed(f"{file.transcription_model} gave no transcript")
        return False
