"""Counts every workspace's routing decisions, and the checks' verdicts on its replies, by day in a tally."""

from collections.abc import Sequence
from datetime import date, datetime

from sqlalchemy import BigInteger, bindparam, cast, func, select

from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1.config_pb2 import Version
from repasse.v1.turn_pb2 import REMARK_KIND_CHECK, TURN_STATUS_COMPLETED, TransferReason, Turn
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database, Row
from ...runtime.database.tallies import tally_in
from ...runtime.times import now_at
from ...runtime.workspaces import is_sandbox
from ...team import agents
from ...team.names import name_of
from ..conversations.state import State
from .tables import decisions

c = decisions.c
_KEY = c.agent_id, c.agent_path, c.reason
_SUMS = (
    select(*_KEY, *(cast(func.sum(total), BigInteger) for total in (c.times, c.audited, c.agreed)))
    .where(c.workspace == bindparam("workspace"), c.day.between(bindparam("first"), bindparam("last")))
    .group_by(*_KEY)
    .order_by(*_KEY)
)
AUDIT = TransferReason.Value("TRANSFER_REASON_UNSPECIFIED")
"""Stands in the place of a reason. An audit is also counted as the model's decision that it is."""
PASSED, MENDED, HELD = VERDICTS = -1, -2, -3
"""These stand in the place of a reason too, on the lines of the agent that wrote the reply."""
_PATH_CHARS = 500
"""A longer one may not fit PostgreSQL's index, and its line would then hold up every workspace's counts."""


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.tally = tally_in(database, decisions)

    def count(self, state: State, version: Version, turn_result: TurnResult) -> None:
        if is_sandbox(state.workspace):
            return
        key = state.workspace, now_in(version.file).date().isoformat(), name_of(version.names.agents, state.agent_id)
        for step in turn_result.turn.trail:
            if step.HasField("transfer"):
                self.tally.add((*key, step.agent_path[:_PATH_CHARS], step.transfer.reason), 1, 0, 0)
        for labelled in turn_result.examples:
            if labelled.audits:
                agreed = labelled.audits * (labelled.predicted == labelled.example.choice)
                self.tally.add((*key, labelled.example.agent_path[:_PATH_CHARS], AUDIT), 1, labelled.audits, agreed)
        if verdict := _verdict_on(turn_result.turn):
            self.tally.add((*key, verdict[0][:_PATH_CHARS], verdict[1]), 1, 0, 0)

    async def between(self, workspace: str, first: date, last: date) -> Sequence[Row]:
        """A root, a path, a reason and its count. For audits, also the predictions that they stand for and bear out."""
        await self.tally.flush()
        return await self._database.rows(_SUMS, workspace=workspace, first=str(first), last=str(last))


def _verdict_on(turn: Turn) -> tuple[str, int] | None:
    """The path of the agent that wrote the turn's reply, and how it fared. No agent wrote a template or an apology."""
    if turn.HasField("held_reply"):
        return turn.held_reply.draft.agent_path, HELD
    written = [reply for reply in turn.replies if not reply.HasField("template")]
    if not written or turn.status != TURN_STATUS_COMPLETED:
        return None
    had_fault = any(step.remark.kind == REMARK_KIND_CHECK for step in turn.trail)
    return written[-1].agent_path, MENDED if had_fault else PASSED


def now_in(file: WorkspaceFile) -> datetime:
    return now_at(agents.zone_of(file))
