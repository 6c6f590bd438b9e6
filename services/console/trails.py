"""Why a turn failed, or its reply was held, in the reader's language."""

from repasse.v1 import turn_pb2 as pb

from ..team.causes import worded
from ..translation import N_, _

_FAILURES = {
    pb.FAILURE_REASON_MODEL: N_("The model gave no usable answer."),
    pb.FAILURE_REASON_TIMEOUT: N_("The agent's time ran out."),
    pb.FAILURE_REASON_BUDGET: N_("A limit on model calls or on spending was reached."),
    pb.FAILURE_REASON_SCHEMA: N_("What the agent was handed, or its result, does not match its schema."),
    pb.FAILURE_REASON_UNAVAILABLE: N_("One of Repasse's services could not be reached."),
    pb.FAILURE_REASON_ABANDONED: N_("The server stopped each time that it ran the turn."),
    pb.FAILURE_REASON_CONFIGURATION: N_("The team cannot run as it is published."),
    pb.FAILURE_REASON_INTERNAL: N_("Repasse met a fault of its own."),
    pb.FAILURE_REASON_CHECK: N_("The reply was held for a person."),
}


def why_failed(reason: "pb.FailureReason.ValueType") -> str:
    return _(_FAILURES[reason]) if reason in _FAILURES else ""


def faults_of(held: pb.HeldReply) -> list[str]:
    """One that was stored with no causes stays in English."""
    sentences = [worded(cause) for cause in held.causes]
    return sentences if sentences and all(sentences) else list(held.faults)
