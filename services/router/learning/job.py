"""The job that keeps an orchestrator's classifier in step with its examples."""

import hashlib
from collections.abc import Iterable
from functools import partial

from repasse.internal.v1.learning_pb2 import Thresholds

from ...runtime.database import Database, Row
from ...runtime.jobs import Job, JobFailed, JobKind, Runner
from ...runtime.settings import Settings
from ...runtime.tasks import Tasks
from ...runtime.versions import Versions
from ...runtime.workers.pool import OverLimit, Workers
from ...team import agents
from . import examples, learners
from .rules import TRAINING_JOB, learners_in, setup_of
from .worker import train_and_calibrate

_PROCESSOR_SECONDS = 60
_ATTEMPTS = 4


class Trainings:
    def __init__(
        self, database: Database, versions: Versions, settings: Settings, runner: Runner, tasks: Tasks
    ) -> None:
        self._database, self._versions, self._every = database, versions, settings.learn_every
        self._workers = Workers("trainings", slots=1, megabytes=1_500)
        runner.register(TRAINING_JOB, JobKind(self._work, seconds=180, attempts=_ATTEMPTS))
        tasks.every(settings.lease_seconds / 3, partial(learners.ask_for_due_checks, database))

    async def _work(self, job: Job) -> float | None:
        database, id_ = self._database, job.subject
        if (learner := await learners.get(database, id_)) is None:
            return None
        await learners.put_off_check(database, id_)
        file = (await self._versions.current(job.workspace, fresh=True)).file
        if (found := learners_in(file).get((learner.agent_id, learner.agent_path))) is None:
            # A turn on the old version may still add an example, so the row stays until a check finds none.
            if await examples.delete_all(database, id_):
                await learners.save(database, id_, learner, 0, Thresholds(), None)
            else:
                await learners.remove(database, id_)
            return None

        rows, (root, member), before = await examples.all_of(database, id_), found, learner.thresholds
        setup, agreement = setup_of(member, root), agents.learn_agreement(member.agent)
        seen = [row for row in rows if row["sequence"] <= learner.through]
        has_changed, has_lost = (before.setup, before.agreement) != (setup, agreement), before.digest != _digest(seen)
        if len(rows) - len(seen) < self._every and not (before.setup and (has_changed or has_lost)):
            return None
        if has_lost and before.has_classifier and job.attempts >= _ATTEMPTS:
            # Training keeps failing, and the classifier must not outlive the words that it was taught.
            await learners.save(database, id_, learner, 0, Thresholds(), None)
            return 0

        # Only now: trimmed between trainings, a full set would lose an example to each new one, and so train for ever.
        await examples.trim(database, id_)
        rows = await examples.all_of(database, id_)
        children = [child.name for child in agents.offered_children(member.agent)]
        material = [tuple(row)[2:] for row in rows]
        try:
            judged, classifier = await self._workers.run(
                job.workspace, _PROCESSOR_SECONDS, train_and_calibrate, material, setup, children, agreement
            )
        except OverLimit as error:
            raise JobFailed(f"the training {error}") from None
        thresholds = Thresholds.FromString(judged)
        thresholds.digest, thresholds.has_classifier = _digest(rows), classifier is not None
        await learners.save(database, id_, learner, rows[-1]["sequence"] if rows else 0, thresholds, classifier)
        # Examples may have come, or been erased, meanwhile.
        return 0


def _digest(rows: Iterable[Row]) -> str:
    return hashlib.sha256("".join([row["id"] for row in rows]).encode()).hexdigest()
