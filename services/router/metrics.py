"""The router's metrics. Every label takes its values from an enum, or from what the operator has set up."""

from prometheus_client import Counter, Gauge, Histogram

from repasse.v1 import turn_pb2 as pb

from ..runtime.telemetry import SECONDS_BUCKETS

TURN_SECONDS = Histogram("repasse_turn_seconds", "Time from a turn's claim to its release", buckets=SECONDS_BUCKETS)
RESTARTS = Counter(
    "repasse_turn_restarts", "Turns that started over, because their router released them or its lease expired"
)
IN_FLIGHT = Gauge("repasse_turns_in_flight", "Turns that this replica is running")
WAITING = Gauge(
    "repasse_turns_waiting",
    "Turns that wait for a provider that is down, in the whole database. Take the `max` across replicas",
)
UNANSWERED = Gauge(
    "repasse_unanswered_messages", "Messages with no outcome yet, in the whole database. Take the `max` across replicas"
)
OUTBOX_AGE = Gauge(
    "repasse_outbox_age_seconds",
    "Age of the database's oldest unacknowledged delivery, but for follow-ups that wait their turn. Take the `max` "
    "across replicas",
)
FAILED_DELIVERIES = Counter("repasse_failed_deliveries", "Messages and notices that will not arrive", ["cause"])
for _cause in ("reported", "expired", "connection_removed"):
    FAILED_DELIVERIES.labels(_cause)
WEBHOOK_POSTS = Counter("repasse_webhook_posts", "Posts of events to workspaces' webhooks", ["outcome"])
for _outcome in ("accepted", "failed"):
    WEBHOOK_POSTS.labels(_outcome)
WEBHOOKS = Gauge(
    "repasse_troubled_webhooks",
    "Webhooks that are being retried or were switched off, in the whole database. Take the `max` across replicas",
    ["state"],
)
for _state in ("failing", "disabled"):
    WEBHOOKS.labels(_state)
EVENT_STREAMS = Gauge("repasse_event_streams", "Calls of StreamEvents that this replica is serving")
MEDIA_BYTES = Counter("repasse_media_stored_bytes", "Bytes of the files that were uploaded")
FILES_DECODED = Counter(
    "repasse_files_decoded", "Images and PDFs opened for agents. `outcome` is `ready` or `unreadable`", ["outcome"]
)
MEDIA_STORE_FAULTS = Counter("repasse_media_store_faults", "Requests that the media store failed")
CAP_USED = Gauge(
    "repasse_cap_used",
    "The share of its monthly cap that is spent, for each workspace that has a cap and was used in the last hour. "
    "Take the `max` across replicas",
    ["workspace"],
)
CAPPED_TURNS = Counter("repasse_capped_turns", "Turns that a monthly cap stopped")
APPROVALS = Counter("repasse_approvals", "Approvals that entered each state", ["state"])
for _state in ("pending", "approved", "refused", "expired", "done", "failed"):
    APPROVALS.labels(_state)
_FAULTY = Counter("repasse_faulty_replies", "Turns in which a reply failed a check", ["outcome"])
_MENDED, _HELD = _FAULTY.labels("mended"), _FAULTY.labels("held")
_CORRECTIONS = Counter("repasse_corrections", "Times that a routing-only agent was asked again")
_TURNS = Counter("repasse_turns", "Turns that ended", ["status"])
_TRANSFERS = Counter("repasse_transfers", "Routing decisions", ["reason"])

_TURNS_BY_STATUS = {
    pb.TURN_STATUS_COMPLETED: _TURNS.labels("completed"),
    pb.TURN_STATUS_FAILED: _TURNS.labels("failed"),
    pb.TURN_STATUS_PAUSED: _TURNS.labels("paused"),
}
_TRANSFERS_BY_REASON = {
    reason: _TRANSFERS.labels(name.removeprefix("TRANSFER_REASON_").lower())
    for name, reason in pb.TransferReason.items()
    if reason
}


def count(turn: pb.Turn) -> None:
    _TURNS_BY_STATUS[turn.status].inc()
    if turn.HasField("held_reply"):
        _HELD.inc()
    elif turn.replies and any(step.remark.kind == pb.REMARK_KIND_CHECK for step in turn.trail):
        _MENDED.inc()
    for step in turn.trail:
        if step.HasField("transfer"):
            _TRANSFERS_BY_REASON[step.transfer.reason].inc()
        elif step.HasField("remark") and step.remark.kind == pb.REMARK_KIND_CORRECTION:
            _CORRECTIONS.inc()
