"""What learned routing decides of labelled conversations, and how it meets a swap of two labels."""

import asyncio
import json
import statistics
import time
from collections import Counter
from typing import NamedTuple

from repasse.router.agents.inputs import TurnInputs
from repasse.router.learning.classifier import Classifier
from repasse.router.learning.rules import example_of, learners_in, setup_of
from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.router_pb2 import Message
from repasse.v1.routing_pb2 import GetRoutingReportRequest
from repasse.v1.turn_pb2 import TRANSFER_REASON_LEARNED
from tests.load import workload
from tests.load.copies import connected
from tests.load.engine import published

_CONTACTS_AT_ONCE = 16
_STRETCH = 500
_POINT = 250


class Decision(NamedTuple):
    label: str
    chosen: str
    learned: bool

    @property
    def right(self):
        return self.chosen == self.label


async def run(bench):
    async with bench.deployment() as deployment:
        return [await _measure(deployment, path, bench.sizes.lessons) for path in bench.labelled]


async def _measure(deployment, path, lessons):
    conversations = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    labels = Counter(turn["agent"] for turns in conversations for turn in turns)
    (one, _), (other, _) = labels.most_common(2)
    swap, halfway = {one: other, other: one}, labels.total() // 2
    async with published(*deployment, root=_team(labels)) as engine:
        decisions = await _play(engine, conversations, {}, halfway)
        cpu_ms = await _cpu_ms(engine, [turns[0]["text"] for turns in conversations])
    async with published(*deployment, root=_team(labels)) as engine:
        swapped = await _play(engine, conversations, swap, halfway)

    right = [decision.right for decision in decisions if decision.learned]
    stretches = (statistics.fmean(right[at : at + _STRETCH]) for at in range(len(right) - _STRETCH + 1))
    share, agreement = _shares(decisions[lessons:])
    old_way = [
        at for at, each in enumerate(swapped[halfway:], 1) if each.learned and swap.get(each.label) == each.chosen
    ]
    last_share, last_agreement = _shares([each for each in swapped[-2 * _STRETCH :] if each.label in swap])
    return {
        "file": path.name,
        "messages": len(decisions),
        "children": len(labels),
        "share": share,
        "agreement": agreement,
        "worst_stretch": min(stretches, default=None),
        "cpu_ms": cpu_ms,
        "curve": _curve(decisions, labels),
        "swap": {
            "labels": list(swap),
            "at": halfway,
            "wrong": len(old_way),
            "last_wrong": max(old_way, default=0),
            "last_share": last_share,
            "last_agreement": last_agreement,
            "curve": _curve(swapped, swap),
        },
    }


def _team(labels):
    """A request's variables tell the mock model what to answer. The classifier never sees them."""
    return {
        "id": "triage",
        "name": "triage",
        "model": f"mock/{workload.MODEL}",
        "instruction": "Choose <<{{label}}>>",
        "variables": {"label": "", "reply": ""},
        "routing_only": {"fallback": min(labels)},
        "shortcuts": {"learn": True},
        "sub_agents": [{"name": label, "description": label, "instruction": "Say <<{{reply}}>>"} for label in labels],
    }


async def _play(engine, conversations, swap, swap_at):
    """The decisions in the order of their messages, which come as fast as they are answered."""
    decisions, waiting = [], enumerate(conversations)

    async def play():
        for number, turns in waiting:
            for said in turns:
                at = len(decisions)
                decisions.append(None)
                label = swap.get(said["agent"], said["agent"]) if at >= swap_at else said["agent"]
                variables = {"label": label, "reply": said.get("reply") or workload.REPLY}
                turn = await engine.client.send(
                    engine.workspace, said["text"], contact=f"contact-{number}", variables=variables
                )
                (transfer,) = (step.transfer for step in turn.trail if step.HasField("transfer"))
                decision = decisions[at] = Decision(label, transfer.to, transfer.reason == TRANSFER_REASON_LEARNED)
                assert turn.usage.model_calls == 2 - decision.learned and (decision.learned or decision.right), turn

    await asyncio.gather(*(play() for _ in range(_CONTACTS_AT_ONCE)))
    report = await engine.client.router.GetRoutingReport(GetRoutingReportRequest(workspace=engine.workspace))
    assert report.total.calls_saved == sum(decision.learned for decision in decisions), report
    return decisions


async def _cpu_ms(engine, texts):
    """Of making an example and predicting, with the classifier that the run left."""
    async with connected(engine.database_url) as connection:
        stored = await connection.fetchval(
            "SELECT classifier FROM router_learners WHERE workspace = $1", engine.workspace
        )
    if stored is None:
        return float("nan")
    file = (
        await engine.client.config.GetVersion(GetVersionRequest(workspace=engine.workspace, version=1))
    ).version.file
    ((root, member),) = learners_in(file).values()
    classifier, offered, start = Classifier(stored), {child.name for child in root.sub_agents}, time.thread_time()
    for text in texts:
        facts = TurnInputs(engine.workspace, "turn", file, root, [Message(text=text)], [Message(text=workload.REPLY)])
        setup_of(member, root)
        classifier.predict(example_of(member, facts, None), offered)
    return (time.thread_time() - start) * 1000 / len(texts)


def _shares(decisions):
    """The part that was learned, and the part of that which was right."""
    right = [decision.right for decision in decisions if decision.learned]
    return len(right) / len(decisions) if decisions else None, statistics.fmean(right) if right else None


def _curve(decisions, labels):
    return [
        (
            min(at + _POINT, len(decisions)),
            *_shares([each for each in decisions[at : at + _POINT] if each.label in labels]),
        )
        for at in range(0, len(decisions), _POINT)
    ]
