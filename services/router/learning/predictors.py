"""The classifiers that this replica's turns ask, kept up to date in the background with what every replica has seen."""

import asyncio
import importlib
import random
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from repasse.v1.routing_pb2 import RoutingExample

from ...runtime.cache import RENEW_SECONDS, Cache
from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.tasks import Tasks
from ...team import agents
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from . import examples, learners
from .audits import Audits
from .rules import Prediction, learner_id, setup_of

if TYPE_CHECKING:
    from .classifier import Classifier

_MAX_BYTES = 128_000_000
_IN_USE_SECONDS = 3_600


@dataclass
class _InUse:
    workspace: str
    used: float = 0
    audits: Audits = field(default_factory=lambda: Audits(random.Random()))
    learner: learners.Learner | None = None
    latest: tuple[int, int | None] | None = None
    """The times of the last training and the last example, when they were last read."""
    asked_for: tuple[str, float] | None = None
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class Predictors:
    def __init__(self, database: Database, every: int, tasks: Tasks) -> None:
        self._database, self._every = database, every
        self._in_use: dict[str, _InUse] = {}
        self._classifiers = Cache(self._load, size=_MAX_BYTES, weigh=lambda found: found.size if found else 1)
        tasks.every(RENEW_SECONDS, self.renew)

    async def predict(
        self, member: Member, inputs: TurnInputs, example: RoutingExample, *, teaches: bool
    ) -> Prediction:
        id_ = learner_id(inputs.workspace, inputs.root.id, member.path)
        criteria = setup_of(member, inputs.root), agents.learn_agreement(member.agent)
        try:
            if (own := await self._open(id_, member, inputs, teaches=teaches)) is None or own.learner is None:
                return Prediction()
            thresholds = own.learner.thresholds
            if (
                teaches
                and thresholds.setup
                and criteria not in (own.asked_for, (thresholds.setup, thresholds.agreement))
            ):
                own.asked_for = criteria
                await learners.ask_for_training(self._database, inputs.workspace, id_)
            classifier = (
                await self._classifiers.get((id_, own.learner.trained_at)) if thresholds.has_classifier else None
            )
        except Unavailable:
            return Prediction()
        offered = {child.name: child for child in agents.offered_children(member.agent)}
        if classifier is None or (predicted := classifier.predict(example, offered)) is None:
            return Prediction()
        if not (own.audits.holds_for(*criteria) and agents.is_learnable(offered[predicted[0]], member.agent)):
            return Prediction(*predicted)
        return own.audits.predict(*predicted) if teaches else Prediction(*predicted, own.audits.is_trusted(*predicted))

    async def renew(self) -> None:
        """One statement, and more only for the orchestrators that have news."""
        since = time.monotonic() - _IN_USE_SECONDS
        for id_ in [id_ for id_, own in self._in_use.items() if own.used < since]:
            self._drop(id_)
        if not (in_use := dict(self._in_use)):
            return
        latest = {row[0]: (row[1], row[2]) for row in await learners.latest(self._database, list(in_use))}
        for id_, own in in_use.items():
            if id_ not in latest:
                self._drop(id_)
            elif own.latest != latest[id_]:
                async with own.reading:
                    await self._read(id_, own, trained=own.learner is None or own.learner.trained_at != latest[id_][0])
                own.latest = latest[id_]

    async def _open(self, id_: str, member: Member, inputs: TurnInputs, *, teaches: bool) -> _InUse | None:
        if id_ not in self._in_use:
            if teaches:
                await learners.add(self._database, id_, inputs.workspace, inputs.root.id, member.path)
            elif await learners.get(self._database, id_) is None:
                return None
        own = self._in_use.get(id_) or self._in_use.setdefault(id_, _InUse(inputs.workspace))
        own.used = time.monotonic()
        if own.learner is None:
            async with own.reading:
                if own.learner is None:
                    await self._read(id_, own, trained=True)
        return own

    async def _read(self, id_: str, own: _InUse, *, trained: bool) -> None:
        before = own.learner
        if (learner := await learners.get(self._database, id_) if trained else before) is None:
            return
        if trained and learner.thresholds.has_classifier:
            await self._classifiers.get((id_, learner.trained_at))
        new, comparisons = await examples.since(self._database, id_, learner.through)
        own.learner = learner
        own.audits.follow(learner.thresholds, comparisons)
        if before and before.trained_at != learner.trained_at:
            self._classifiers.forget((id_, before.trained_at))
            own.asked_for = None
        if new >= self._every:
            await learners.ask_for_training(self._database, own.workspace, id_)

    def _drop(self, id_: str) -> None:
        if (own := self._in_use.pop(id_, None)) and own.learner:
            self._classifiers.forget((id_, own.learner.trained_at))

    async def _load(self, key: tuple[str, int]) -> "Classifier | None":
        if (stored := await learners.classifier(self._database, key[0])) is None:
            return None
        # numpy takes a tenth of a second to import, which other turns should not wait for.
        await asyncio.to_thread(importlib.import_module, ".classifier", __package__)
        from .classifier import Classifier

        return Classifier(stored)
