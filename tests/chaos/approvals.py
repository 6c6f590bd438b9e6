"""A tool that needs approval, two people who race to decide, and what is wrong with what came of it."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web

from repasse.client import RepasseError, Unavailable
from repasse.v1.router_pb2 import DecideApprovalRequest
from tests.channels.stand_ins.server import StandIn
from tests.chaos.backend import persist
from tests.chaos.faults import uncut
from tests.chaos.team import TOOL, WORKSPACE, run_in

VIOLATION = "Approvals wrongly decided, called or told"
STAFF = ("Rita", "Davi")
# What each of the two says. With no votes, the time runs out.
_VOTES = ((True, True), (False, False), (), (True, False), (False, True))
_POLL_SECONDS = 0.5


class Call(NamedTuple):
    arguments: dict
    key: str
    at: float


@dataclass
class Vote:
    approve: bool
    at: float
    result: str = "no answer"
    """`won`, or the error's reason."""


@dataclass
class Desk:
    """What the staff and the tool's server saw."""

    votes: dict = field(default_factory=dict)
    """For each approval that was listed, by its id."""
    calls: list = field(default_factory=list)

    def outcome_of(self, approval_id):
        won = [vote.approve for vote in self.votes.get(approval_id, ()) if vote.result == "won"]
        return "done" if any(won) else "refused" if won else "expired"


class Tool(StandIn):
    """It is slow to answer, so that crashes do fall between a call and its record."""

    def __init__(self, desk):
        super().__init__()
        self._desk = desk

    def routes(self):
        return [web.post("/", self._call)]

    def declared(self, plan):
        return {
            "name": TOOL,
            "description": "Dá um desconto.",
            "method": "HTTP_METHOD_POST",
            "url": f"{self.origin}/",
            "parameters": '{"type": "object", "properties": {"run": {"type": "integer"}}}',
            # Both outlast a freeze.
            "timeout": {"seconds": 120},
            "approval": {"within": {"seconds": round(4 * plan.lease)}},
        }

    async def _call(self, request):
        with suppress(ConnectionResetError):  # Its sender was killed halfway through the request.
            self._desk.calls.append(Call(await request.json(), request.headers["Idempotency-Key"], time.monotonic()))
        await asyncio.sleep(random.uniform(0.05, 0.3))
        return web.json_response({"ok": True})


class Staff:
    def __init__(self, desk, clients, start):
        """A client for each person, and what starts a task."""
        self._desk, self._clients, self._start, self._deciding = desk, clients, start, []

    async def work(self):
        dealt = itertools.cycle(_VOTES)
        while True:
            with suppress(Unavailable):
                async for approval in self._clients[0].approvals(WORKSPACE):
                    if approval.id not in self._desk.votes:
                        votes = self._desk.votes[approval.id] = [Vote(yes, time.monotonic()) for yes in next(dealt)]
                        pairs = zip(self._clients, votes, strict=False)
                        self._deciding += [self._start(_decide(client, approval.id, vote)) for client, vote in pairs]
            await asyncio.sleep(_POLL_SECONDS)

    async def finish(self, seconds):
        if self._deciding:
            await asyncio.wait(self._deciding, timeout=seconds)


async def _decide(client, id_, vote):
    try:
        request = DecideApprovalRequest(workspace=WORKSPACE, id=id_, approve=vote.approve)
        await persist(client.router.DecideApproval, request)
        vote.result = "won"
    except RepasseError as error:
        vote.result = error.reason or repr(error)


def untold(record):
    """The approvals whose outcome the history does not have yet."""
    told = _told(record)
    return [one for turn in record.turns for one in turn.approvals if json.loads(one.arguments).get("run") not in told]


def violations(desk, records, spans):
    """`spans` are the times at which a fault could have parted a call from its record."""
    calls, unclaimed = defaultdict(list), set(desk.votes)
    for call in desk.calls:
        calls[json.dumps(call.arguments)].append(call)
    for address, record in records.items():
        told = _told(record)
        for turn in record.turns:
            runs = [run for reply in turn.replies if (run := run_in(reply.text))]
            asked = [{"run": run.number} for run in runs if run.asks]
            if (opened := [json.loads(approval.arguments) for approval in turn.approvals]) != asked:
                yield f"{address}: {turn.id} asked for {asked}, and has the approvals {opened}, as of a discarded run"
            for approval, arguments in zip(turn.approvals, opened, strict=True):
                unclaimed.discard(approval.id)
                made, heard = calls.pop(json.dumps(arguments), []), told.pop(arguments.get("run"), [])
                for what in _of_one(desk, approval.id, made, heard, spans):
                    yield f"{address}: {approval.id} {what}. Votes: {desk.votes.get(approval.id)}. Calls: {made}"
        yield from (f"{address}: was told of an approval that run {number} did not get" for number in told)
    yield from (f"{id_} was listed, and belongs to no turn" for id_ in unclaimed)
    yield from (f"a call had arguments that nobody approved: {made}" for made in calls.values())


def _of_one(desk, id_, calls, told, spans):
    votes, outcome = desk.votes.get(id_, ()), desk.outcome_of(id_)
    results = Counter(vote.result for vote in votes)
    if results["won"] > 1:
        yield "was won by both"
    elif results.keys() - ({"won", "ALREADY_DECIDED"} if results["won"] else {"APPROVAL_EXPIRED"}):
        yield "gave a decider an answer that does not fit"
    if calls and (outcome != "done" or calls[0].at < min(vote.at for vote in votes)):
        yield "was called without a yes"
    if outcome == "done" and not calls:
        yield "was never called after its yes"
    if len({call.key for call in calls}) > 1:
        yield "was called again under another key"
    if len(uncut([call.at for call in calls], spans)) > 1:
        yield "was called again with no fault near"
    if told != [outcome]:
        yield f"was {outcome}, and the contact was told {told}"


def _told(record):
    """The outcomes in the history, by the number of the run that asked."""
    told = defaultdict(list)
    for message in record.messages:
        if (run := run_in(message.text)) and run.tells:
            told[run.tells[0]].append(run.tells[1])
    return told
