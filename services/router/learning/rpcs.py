"""`GetRoutingReport`: decisions by reason, where each orchestrator's learning stands, and the checks' verdicts."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from repasse.v1 import routing_pb2 as pb
from repasse.v1.turn_pb2 import TRANSFER_REASON_KEYWORD, TRANSFER_REASON_LEARNED, TRANSFER_REASON_STAGE
from repasse.v1.usage_pb2 import GetUsageRequest
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database, Row
from ...runtime.rpc.peers import Peers
from ...runtime.workspaces import is_sandbox
from ...team import agents
from ..agents.member import Member
from ..usage.rpcs import days_of
from . import examples, learners
from .audits import Audits
from .decisions import AUDIT, HELD, MENDED, PASSED, VERDICTS, Decisions, now_in
from .rules import learner_id, learners_in, setup_of

_SAVE_A_CALL = TRANSFER_REASON_STAGE, TRANSFER_REASON_KEYWORD, TRANSFER_REASON_LEARNED
# An orchestrator is in the first of these that any of its children is in.
_STATES = (
    pb.LEARNING_STATE_DECIDING,
    pb.LEARNING_STATE_DRIFTED,
    pb.LEARNING_STATE_LOW_AGREEMENT,
    pb.LEARNING_STATE_FEW_CHECKS,
    pb.LEARNING_STATE_FEW_EXAMPLES,
    pb.LEARNING_STATE_NEEDS_BRIEF,
)


def _counts(rows: Iterable[Row]) -> pb.RoutingCounts:
    times: Counter[int] = Counter()
    all_audited = all_agreed = 0
    for _, _, reason, count, audited, agreed in rows:
        times[reason] += count
        all_audited, all_agreed = all_audited + audited, all_agreed + agreed
    counts = pb.RoutingCounts(
        calls_saved=sum(times[reason] for reason in _SAVE_A_CALL),
        audits=times.pop(AUDIT, 0),
        agreement=all_agreed / all_audited if all_audited else None,
    )
    for reason, count in sorted(times.items()):
        counts.decisions.add(reason=reason, count=count)
    return counts


def _replies(rows: Iterable[Row]) -> Iterator[pb.ReplyCounts]:
    by_agent: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for root, path, verdict, count, *_ in rows:
        by_agent[root, path][verdict] = count
    for (root, path), own in by_agent.items():
        yield pb.ReplyCounts(agent_id=root, agent_path=path, passed=own[PASSED], mended=own[MENDED], held=own[HELD])


async def _learning(database: Database, id_: str, root: Agent, member: Member) -> pb.Learning:
    learning, audits = pb.Learning(required_agreement=agents.learn_agreement(member.agent)), Audits(random.Random())
    learner = await learners.get(database, id_)
    if learner and learner.thresholds.has_classifier:
        learning.train_time.FromMicroseconds(learner.trained_at)
        taught = {name: child.shown.examples for name, child in learner.thresholds.children.items()}
        audits.follow(learner.thresholds, (await examples.since(database, id_, learner.through))[1])
    else:
        taught = await examples.by_choice(database, id_)
    holds = audits.holds_for(setup_of(member, root), learning.required_agreement)
    for child in agents.offered_children(member.agent):
        shown = learning.children.add(name=child.name, examples=taught.get(child.name, 0), audit_rate=1)
        if not agents.is_learnable(child, member.agent):
            shown.state = pb.LEARNING_STATE_NEEDS_BRIEF
        elif holds:
            shown.MergeFrom(audits.thresholds.children[child.name].shown)
            shown.audit_rate = audits.rate_of(child.name)
        else:
            trained = shown.examples and learning.HasField("train_time")
            shown.state = pb.LEARNING_STATE_FEW_CHECKS if trained else pb.LEARNING_STATE_FEW_EXAMPLES
    learning.examples = sum(child.examples for child in learning.children)
    learning.state = min((child.state for child in learning.children), key=_STATES.index)
    return learning


@dataclass(frozen=True)
class LearningRpcs:
    database: Database
    peers: Peers
    decisions: Decisions

    async def GetRoutingReport(self, request: pb.GetRoutingReportRequest) -> pb.GetRoutingReportResponse:
        workspace, file = request.workspace, (await self.peers.versions.current(request.workspace, fresh=True)).file
        period = GetUsageRequest(**{field.name: value for field, value in request.ListFields()})
        first, last = days_of(period, now := now_in(file))
        counted = await self.decisions.between(workspace, first, last)
        rows = [row for row in counted if row["reason"] not in VERDICTS]
        replies = _replies(row for row in counted if row["reason"] in VERDICTS)
        response = pb.GetRoutingReportResponse(total=_counts(rows), replies=replies)
        response.start_time.FromDatetime(datetime.combine(first, time(), now.tzinfo))
        response.end_time.FromDatetime(datetime.combine(last + timedelta(days=1), time(), now.tzinfo))

        learning = {} if is_sandbox(workspace) else learners_in(file)
        own_rows = defaultdict(list)
        for row in rows:
            own_rows[row["agent_id"], row["agent_path"]].append(row)
        for key in sorted({*own_rows, *learning}):
            response.orchestrators.add(
                agent_id=key[0],
                agent_path=key[1],
                counts=_counts(own_rows[key]),
                learning=await _learning(self.database, learner_id(workspace, *key), *learning[key])
                if key in learning
                else None,
            )
        return response
