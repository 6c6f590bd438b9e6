"""What the ledger counts, for the executor that counts it and the router that keeps it."""

from typing import NamedTuple

from repasse.internal.v1.ledger_pb2 import LedgerLine, SpendLimits

from ..runtime.errors import FailedPrecondition
from ..runtime.tally import TallyLine

NANOS_IN_A_MICRO = 1_000


class Counts(NamedTuple):
    """A line's totals. They travel in this order, so a new one goes at the end."""

    cost_nanos: int = 0
    """Billionths of a US dollar, since a short call can cost less than a millionth."""
    model_calls: int = 0
    unpriced_calls: int = 0
    reported_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_discount_nanos: int = 0
    """By how much calls cost less than with no cache. Totals only grow, so those that cost more have their own."""
    cache_premium_nanos: int = 0


class CapReached(FailedPrecondition):
    def __init__(self) -> None:
        why = "the workspace has reached its monthly cap; no model is called until it is raised or the month ends"
        super().__init__(why, reason="CAP_REACHED")


def is_spent(spend_limits: SpendLimits) -> bool:
    return spend_limits.HasField("left_nanos") and spend_limits.left_nanos <= 0


def to_wire(line: TallyLine) -> LedgerLine:
    workspace, period, agent, model = map(str, line.key)
    return LedgerLine(id=line.id, workspace=workspace, period=period, agent=agent, model=model, totals=line.totals)


def from_wire(line: LedgerLine) -> TallyLine:
    totals = Counts(*line.totals[: len(Counts._fields)])
    return TallyLine((line.workspace, line.period, line.agent, line.model), line.id, totals)
