"""Records what became of deliveries, on the messages that they carried."""

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database, Queries
from ..campaigns import recipients
from ..conversations import messages
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..events import payloads
from ..events.storage import Owner
from ..queue import rules as queue
from . import states as delivery_states
from . import storage as deliveries

_DETAIL_CHARS = 2_000


class Recorded(NamedTuple):
    failed: int
    """How many messages have newly failed."""
    connections: set[str]
    """Those whose streams now have more room."""


async def acknowledge(database: Database, workspace: str, ids: list[str]) -> Recorded:
    async with database.transaction() as transaction:
        taken_out = await deliveries.take_out(transaction, workspace, ids)
        for id_, (owner, _) in taken_out.items():
            if not id_.startswith("notice_"):
                owner.emit(transaction, "delivery.updated", **payloads.of_delivery(id_, pb.DELIVERY_STATE_SENT))
                await recipients.note_state(transaction, id_, pb.DELIVERY_STATE_SENT)
    return Recorded(0, {taken.connection for taken in taken_out.values()})


async def withdraw(database: Database, held: deliveries.Held) -> None:
    async with database.transaction() as transaction:
        await conversations.lock_own(transaction, held.workspace, [held.conversation_id])
        for id_, (owner, _) in (await deliveries.take_out(transaction, held.workspace, [held.id])).items():
            if not id_.startswith("notice_"):
                await messages.withdraw(transaction, [delivery_states.part_of(id_)[0]])
                owner.emit(transaction, "delivery.updated", **payloads.of_delivery(id_, None))
                await recipients.note_withdrawn(transaction, id_)


async def record(
    database: Database, workspace: str, reports: list[pb.DeliveryReport], *, only_waiting: bool = False
) -> Recorded:
    """Takes the deliveries out of the outbox too."""
    async with database.transaction() as transaction:
        # Conversations, then deliveries, then messages: the order in which a pause and an erasure lock them.
        notices = await _noteworthy_notices(transaction, workspace, reports)
        failing = [delivery_states.part_of(each.id)[0] for each in reports if each.state == pb.DELIVERY_STATE_FAILED]
        homes = await messages.conversations_of(transaction, failing) if failing else {}
        homes |= {id_: notice.conversation_id for id_, notice in notices.items()}
        own = await conversations.lock_own(transaction, workspace, list(homes.values())) if homes else set()
        notices = {id_: notice for id_, notice in notices.items() if notice.conversation_id in own}
        taken_out = await deliveries.take_out(transaction, workspace, [report.id for report in reports])
        by_message: dict[str, list[pb.DeliveryReport]] = defaultdict(list)
        for report in reports:
            if report.id in taken_out or not only_waiting:
                by_message[delivery_states.part_of(report.id)[0]].append(report)
        failed = 0
        for message, parts, owner in await messages.lock_outgoing(transaction, workspace, list(by_message)):
            if await _move_on(transaction, owner, message, parts, by_message.pop(message.id), taken_out):
                failed += 1
                if not recipients.is_a_campaigns(message.id):
                    await _call_a_person(transaction, homes[message.id])
        for id_ in notices.keys() & by_message.keys():
            failed += await _add_to_history(transaction, notices[id_], by_message[id_])
        return Recorded(failed, {taken.connection for taken in taken_out.values()})


async def _noteworthy_notices(
    transaction: Queries, workspace: str, reports: list[pb.DeliveryReport]
) -> dict[str, pb.Delivery]:
    """Those that failed, or for which a template was sent."""
    ids = [
        each.id
        for each in reports
        if each.id.startswith("notice_") and (each.state == pb.DELIVERY_STATE_FAILED or _names_a_template(each))
    ]
    if not ids:
        return {}
    closed = pb.Notice(kind=pb.NOTICE_KIND_WINDOW_CLOSED)
    notices = {id_: pb.Delivery(id=id_, conversation_id=id_.partition("@")[2], notice=closed) for id_ in ids}
    return notices | {delivery.id: delivery for delivery in await deliveries.find(transaction, workspace, ids)}


async def _move_on(
    transaction: Queries,
    owner: Owner,
    message: pb.Message,
    stored: str,
    reports: list[pb.DeliveryReport],
    taken_out: Container[str],
) -> bool:
    """Whether the message has newly failed."""
    if message.withdrawn:
        return False
    # A message that its caller sends has no states until it is reported.
    parts = stored or delivery_states.all_in(pb.DELIVERY_STATE_WAITING, 1)
    for report in reports:
        number = delivery_states.part_of(report.id)[1]
        if report.id in taken_out:
            parts += delivery_states.all_in(pb.DELIVERY_STATE_WAITING, number + 1 - len(parts))
        if number < len(parts):
            parts = delivery_states.moved_on(parts, number, report.state)
    failed = delivery_states.has_failed(parts)
    if parts != stored:
        message.delivery_detail = (message.delivery_detail or _why(reports)) if failed else ""
        await messages.save_parts(transaction, message, parts)
        await recipients.note_state(transaction, message.id, int(parts[0]), message.delivery_detail)
    waited = [delivery_states.part_of(report.id)[1] for report in reports if report.id in taken_out]
    for number, state in delivery_states.advances(stored, parts, waited):
        owner.emit(
            transaction,
            "delivery.updated",
            **payloads.of_delivery(delivery_states.part_id(message.id, number), state),
        )
    if newly_failed := failed and not delivery_states.has_failed(stored):
        owner.emit(transaction, "delivery.failed", message_id=message.id)
    return newly_failed


async def _call_a_person(transaction: Queries, conversation_id: str) -> None:
    state = await conversations.get(transaction, conversation_id)
    assert state is not None
    queue.join((change := Change(state)).state, pb.WAITING_REASON_UNDELIVERABLE)
    await change.write(transaction)


async def _add_to_history(transaction: Queries, delivery: pb.Delivery, reports: list[pb.DeliveryReport]) -> bool:
    """Whether it failed. It does not count as the conversation's last message, so it moves no follow-up."""
    state = await conversations.get(transaction, delivery.conversation_id)
    assert state is not None
    message = pb.Message(id=delivery.id, author=pb.AUTHOR_OPERATOR, turn_id=delivery.turn_id)
    parts = delivery_states.all_in(pb.DELIVERY_STATE_WAITING, 1)
    for report in reports:
        parts = delivery_states.moved_on(parts, 0, report.state)
    if template := next(filter(_names_a_template, reports), None):
        message.text = f"[template] {template.detail[:_DETAIL_CHARS]}"
    else:
        kind = pb.NoticeKind.Name(delivery.notice.kind).removeprefix("NOTICE_KIND_").replace("_", " ").lower()
        message.text = f"[{kind}] {delivery.notice.detail}".strip()
    if failed := delivery_states.has_failed(parts):
        message.delivery_detail = _why(reports)
    (change := Change(state)).state.tick()
    change.add_message(message, withdrawn=failed, parts=parts)
    if failed:
        change.emit("delivery.failed", message_id=message.id)
    # Other notices were not meant for the contact.
    if failed and delivery.notice.kind == pb.NOTICE_KIND_WINDOW_CLOSED:
        queue.join(change.state, pb.WAITING_REASON_UNDELIVERABLE)
    return await change.write(transaction) and failed


def _names_a_template(report: pb.DeliveryReport) -> bool:
    """Only a closed window's notice has its conversation in its id."""
    return report.state == pb.DELIVERY_STATE_SENT and bool(report.detail) and "@" in report.id


def _why(reports: list[pb.DeliveryReport]) -> str:
    """Never empty: it is what tells a failed message from a withdrawn one."""
    details = (report.detail for report in reports if report.state == pb.DELIVERY_STATE_FAILED and report.detail)
    return next(details, "no reason was given")[:_DETAIL_CHARS]
