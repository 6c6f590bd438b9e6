"""What a run will do, and when. The same plan always gives the same timeline."""

import itertools
import random
from dataclasses import dataclass

REPLICAS = {"config": 1, "crm": 1, "router": 2, "executor": 2}
DATABASE, PROVIDER = "postgresql", "provider"


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    messages: int = 10_000
    conversations: int = 200
    seconds: float = 300
    faults: int = 30
    database_restarts: int = 3
    lease: float = 15
    model_failures: float = 0.1
    outage: float = 120
    """Seconds for which the provider answers nothing but 503, in the middle of the run."""
    pgbouncer: bool = False
    channels: bool = False
    """Whether the messages come as WhatsApp's webhooks, and the replies go to its send endpoint."""
    patience: float = 90
    """How long to wait at the end, with no message getting its answer, before calling the rest lost."""
    victims: tuple = ()
    """The processes that suffer. With none named, all do."""
    actions: tuple = ("kill", "freeze")
    special_runs: float = 0.02
    """With `channels`, the share of runs for each of: an amount that is mended, one that is held, and an approval."""

    @property
    def replicas(self):
        return REPLICAS | ({"channels": 2} if self.channels else {})

    @property
    def outage_start(self):
        return max(0, (self.seconds - self.outage) / 2)


SHORT = Plan(messages=400, conversations=20, seconds=12, faults=12, database_restarts=2, lease=2, outage=2)


@dataclass(frozen=True)
class Message:
    id: str
    """Its `request_id`, and its text too."""
    address: str
    enqueued: bool
    """Whether it goes through `EnqueueMessage`, and not `SendMessage`."""
    gap: float = 0
    """Seconds since the previous message of its burst."""
    repeats: tuple = ()
    """Seconds from the first send to each duplicate."""


@dataclass(frozen=True)
class Burst:
    at: float
    messages: tuple


@dataclass(frozen=True)
class Fault:
    at: float
    action: str
    victim: str
    seconds: float = 0
    """How long the victim stays dead or frozen."""


@dataclass(frozen=True)
class CampaignStart:
    at: float


def timeline(plan):
    chance = random.Random(plan.seed)
    faults = list(_faults(plan, chance))
    # Just before each fault, so that it strikes a campaign that is sending.
    starts = [CampaignStart(max(0, fault.at - 2)) for fault in faults] or [CampaignStart(0)]
    return sorted([*faults, *_bursts(plan, chance), *starts * plan.channels], key=lambda event: event.at)


def leads(plan):
    """The campaigns' audience."""
    return [f"55319{66_000_000 + n}" for n in range(max(2, plan.messages // 10))]


def _bursts(plan, chance):
    addresses = itertools.cycle(f"55319888{n:05}" for n in range(plan.conversations))
    numbers = iter(range(plan.messages))
    while burst := list(itertools.islice(numbers, chance.choice((1, 1, 1, 2, 3, 5)))):
        address, at = next(addresses), chance.uniform(0, plan.seconds)
        # A call ends the wait of the turn before it. So around the outage each conversation keeps to one way.
        near_outage = plan.outage and -4 * plan.lease < at - plan.outage_start < plan.outage
        share = 1 if plan.channels else int(address) % 2 if near_outage else 0.5
        yield Burst(at, tuple(_message(plan, chance, n, address, chance.random() < share) for n in burst))


def _message(plan, chance, number, address, enqueued):
    # A duplicate races the original, or comes while its turn runs, or after its answer.
    delays = chance.choices((0, 0.2, plan.lease), k=chance.choices((0, 1, 2), (80, 15, 5))[0])
    return Message(f"message-{number}", address, enqueued, chance.choice((0.005, 0.2)), tuple(delays))


def _faults(plan, chance):
    # Dealt from shuffled decks, so that every victim suffers every action before any suffers one again.
    everyone = [f"{service}-{n}" for service, count in plan.replicas.items() for n in range(count)]
    deck, dealt = list(itertools.product(plan.actions, plan.victims or everyone)), []
    while len(dealt) < plan.faults:
        dealt += chance.sample(deck, len(deck))
    for (action, victim), at in zip(dealt, _spread(plan, chance, plan.faults), strict=False):
        seconds = plan.lease * chance.uniform(1, 1.2) + 1 if action == "freeze" else chance.uniform(0, plan.lease / 5)
        yield Fault(at, action, victim, seconds)
    for action, at in zip(itertools.cycle(("crash", "restart")), _spread(plan, chance, plan.database_restarts)):
        yield Fault(at, action, DATABASE)
    if plan.outage:
        yield Fault(plan.outage_start, "outage", PROVIDER, plan.outage)


def _spread(plan, chance, count):
    """One moment in each of `count` equal spans, with traffic before the first and after the last."""
    return [plan.seconds * (0.1 + 0.8 * (n + chance.random()) / count) for n in range(count)]
