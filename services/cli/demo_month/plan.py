"""Who writes to each office, and when. The same seed gives the same people and stories every time."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, cycle

from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import Sender

from . import stories
from .steps import Step
from .stories import Story

DAYS = 30
ATTENDANTS = "Bia", "Téo"
_SEED = 7


@dataclass
class Lead:
    workspace: str
    number: int
    name: str
    source: MessageSource | None
    attendant: str
    conversation_id: str = ""

    @property
    def sender(self) -> Sender:
        """No Brazilian mobile number goes on with a zero after its first nine."""
        return Sender(address=f"553190000{self.number:04}", name=self.name)


@dataclass(frozen=True)
class PlannedStep:
    time: datetime
    lead: Lead
    step: Step


def plan(now: datetime) -> list[PlannedStep]:
    """Oldest first. A story that would end after `now` is left where it stands."""
    chance = random.Random(_SEED)
    first_names = cycle(chance.sample(stories.FIRST_NAMES, len(stories.FIRST_NAMES)))
    subjects, happenings = cycle(stories.SUBJECTS), list[PlannedStep]()

    def opened(story: Story) -> Story:
        return stories.opening(next(subjects)), *story

    serafim = [opened(story) for times, story in stories.SERAFIM for _ in range(times)]
    pacheco = [story for times, story in stories.PACHECO for _ in range(times)]
    today = [(ago, opened(story)) for ago, story in stories.SERAFIM_TODAY]
    today += [(50 + 400 * index, (greeting,)) for index, greeting in enumerate(stories.GREETINGS)]
    starts = [
        *(("serafim", *each) for each in _spread(serafim, now, chance)),
        *(("pacheco", *each) for each in _spread(pacheco, now, chance)),
        *(("serafim", story, now - timedelta(minutes=ago) - _offsets(story)[-1]) for ago, story in today),
    ]
    for number, (workspace, story, start) in enumerate(starts, 1):
        name = f"{next(first_names)} {chance.choice(stories.SURNAMES)}"
        [source] = chance.choices(stories.SOURCES, stories.SOURCE_WEIGHTS)
        lead = Lead(workspace, number, name, source if workspace == "serafim" else None, ATTENDANTS[number % 2])
        happenings += [PlannedStep(start + at, lead, step) for at, step in zip(_offsets(story), story, strict=True)]
    return sorted((each for each in happenings if each.time < now), key=lambda each: each.time)


def _spread(told: Sequence[Story], now: datetime, chance: random.Random) -> Iterator[tuple[Story, datetime]]:
    """Over the days before today, in working hours."""
    for story in told:
        day = now - timedelta(days=chance.randrange(1, DAYS))
        yield story, day.replace(hour=chance.randrange(8, 15), minute=chance.randrange(60))


def _offsets(story: Story) -> list[timedelta]:
    return list(accumulate(timedelta(minutes=step.minutes) for step in story))
