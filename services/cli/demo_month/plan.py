"""Who writes to each office, and when. The same seed gives the same people and stories every time."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, cycle, product

from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import Sender

from . import stories
from .steps import Step
from .stories import Story

DAYS = 45
"""So that the reports have a last month even on the 31st."""
ATTENDANTS = "Bia", "Téo"
_SEED = 7
_STRIDE = 17


@dataclass
class Lead:
    workspace: str
    number: int
    name: str
    source: MessageSource | None
    attendant: str
    conversation_id: str = ""
    last_reply_id: str = ""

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
    subjects, happenings = cycle(stories.SUBJECTS), list[PlannedStep]()

    def opened(story: Story) -> Story:
        return stories.opening(next(subjects)), *story

    serafim = [opened(story) for times, story in stories.SERAFIM for _ in range(times)]
    pacheco = [story for times, story in stories.PACHECO for _ in range(times)]
    today = [(ago, opened(story)) for ago, story in stories.SERAFIM_LATELY]
    today += [(50 + 400 * index, (greeting,)) for index, greeting in enumerate(stories.GREETINGS)]
    starts = [
        *(("serafim", *each) for each in _spread(serafim, now, chance)),
        *(("pacheco", *each) for each in _spread(pacheco, now, chance)),
        *(("serafim", story, now - timedelta(minutes=ago) - _offsets(story)[-1]) for ago, story in today),
    ]
    names = chance.sample([" ".join(each) for each in product(stories.FIRST_NAMES, stories.SURNAMES)], len(starts))
    # The first of them writes again, from another number.
    starts.append(("serafim", stories.FROM_A_NEW_NUMBER, now - timedelta(hours=4)))
    for number, ((workspace, story, start), name) in enumerate(zip(starts, [*names, names[0]], strict=True), 1):
        [source] = chance.choices(stories.SOURCES, stories.SOURCE_WEIGHTS)
        lead = Lead(workspace, number, name, source if workspace == "serafim" else None, ATTENDANTS[number % 2])
        happenings += [PlannedStep(start + at, lead, step) for at, step in zip(_offsets(story), story, strict=True)]
    return sorted((each for each in happenings if each.time < now), key=lambda each: each.time)


def _spread(told: Sequence[Story], now: datetime, chance: random.Random) -> Iterator[tuple[Story, datetime]]:
    """Evenly over the days before today, in working hours. Neighbours, which are alike, fall far apart."""
    for index, story in enumerate(told):
        day = now - timedelta(days=DAYS - 1 - index * _STRIDE % (DAYS - 1))
        yield story, day.replace(hour=chance.randrange(8, 15), minute=chance.randrange(60))


def _offsets(story: Story) -> list[timedelta]:
    return list(accumulate(timedelta(minutes=step.minutes) for step in story))
