"""Each kind of violation, planted in a clean conversation, is found."""

import pytest

from repasse.client import AlreadyExists
from repasse.v1 import turn_pb2 as pb
from repasse.v1.crm_pb2 import DealMove, Note
from repasse.v1.flags_pb2 import FLAG_KIND_HELD, Flag
from repasse.v1.router_pb2 import (
    AUTHOR_AGENT,
    AUTHOR_CONTACT,
    DELIVERY_STATE_SENT,
    WAITING_REASON_HELD,
    Conversation,
    Delivery,
    EnqueueMessageResponse,
    Message,
)
from tests.chaos import plan
from tests.chaos.backend import Log, Sent
from tests.chaos.checker import APOLOGIES, CRM, DISORDER, FAILURES, LOST, REPEATS, TWICE, UNCHECKED, check
from tests.chaos.meta import Send
from tests.chaos.records import Record
from tests.chaos.team import HOLDING, INJECTED, INVENTED, Run

RUNS = (
    Run(1, ["m0"], None, "Triagem", notes=True, moves_to="Closer"),
    Run(2, ["m1"], 1, "Closer", notes=True),
    Run(3, ["m2"], 2, "Closer"),
)


def conversation(runs=RUNS):
    """Three turns of one message each. The first two reply through the outbox."""
    log, record = Log(), Record(stages=["Closer"])
    for n, run in enumerate(runs):
        reply, enqueued, actor = pb.Reply(id=f"r{n}", text=run.text), n < 2, {"turn_id": f"t{n}"}
        turn = {"id": f"t{n}", "status": pb.TURN_STATUS_COMPLETED, "replies": [reply]}
        result = EnqueueMessageResponse() if enqueued else pb.Turn(**turn)
        log.sent.append(Sent(plan.Message(f"m{n}", "ana", enqueued), n, n + 0.5, [result]))
        log.deliveries += [Delivery(id=reply.id, reply=reply, turn_id=f"t{n}")] * enqueued
        record.outcomes[f"m{n}"] = pb.Turn(**turn)
        record.turns.append(pb.Turn(**turn))
        record.messages.append(Message(id=f"m{n}", author=AUTHOR_CONTACT, request_id=f"m{n}"))
        record.messages.append(Message(id=reply.id, author=AUTHOR_AGENT, text=reply.text, turn_id=f"t{n}"))
        record.notes += [Note(text=run.text, actor=actor)] * run.notes
        record.moves += [DealMove(from_stage=run.stage, stage=run.moves_to, actor=actor)] * bool(run.moves_to)
    return log, record


def found(log, record, cuts=None):
    return {kind: " ".join(what) for kind, what in check({"ana": log}, {"ana": record}, cuts).items() if what}


def fail(turn, reason, message):
    turn.MergeFrom(pb.Turn(status=pb.TURN_STATUS_FAILED, error={"reason": reason, "message": message}))


def test_a_clean_conversation_passes_even_with_a_late_second_offer_and_an_injected_failure():
    log, record = conversation()
    log.deliveries.append(log.deliveries[0])
    fail(record.turns[2], pb.FAILURE_REASON_MODEL, f"{INJECTED} 400")
    assert found(log, record) == {}


PLANTED = [
    (LOST, "m0 was refused", lambda log, _: log.sent[0].results.append(AlreadyExists("no"))),
    (LOST, "m2 is not in the history", lambda _, record: record.messages.pop(4)),
    (LOST, "m1 has no outcome", lambda _, record: record.outcomes["m1"].Clear()),
    (LOST, "m0 never returned", lambda log, _: log.sent[0].results.clear()),
    (LOST, "the turn of m1 did not answer it", lambda _, record: record.outcomes["m1"].CopyFrom(record.turns[0])),
    (LOST, "t1 never reached the backend", lambda log, _: log.deliveries.pop()),
    (LOST, "not told that t0 failed", lambda _, record: fail(record.turns[0], pb.FAILURE_REASON_MODEL, INJECTED)),
    (TWICE, "m0 was stored 2 times", lambda _, record: record.messages.append(record.messages[0])),
    (TWICE, "m0 has 2 replies", lambda log, _: log.deliveries.append(Delivery(reply={"text": RUNS[0].text}))),
    (TWICE, "m2 was given different outcomes", lambda log, _: log.sent[2].results.append(pb.Turn(id="other"))),
    (TWICE, "2 messages were given the reply", lambda _, record: record.outcomes["m1"].CopyFrom(record.turns[0])),
    (TWICE, "r2 went both", lambda log, record: log.deliveries.append(Delivery(reply=record.turns[2].replies[0]))),
    (DISORDER, "m1 stands behind", lambda log, _: setattr(log.sent[0], "sent_at", 1.9)),
    (DISORDER, "but stands after", lambda _, record: record.messages.insert(1, record.messages.pop(2))),
    (DISORDER, "r1 left the outbox before r0", lambda log, _: log.deliveries.reverse()),
    (CRM, "the note of t1 is missing", lambda _, record: record.notes.pop()),
    (CRM, "t0 has a note too many", lambda _, record: record.notes.append(record.notes[0])),
    (CRM, "from a discarded run", lambda _, record: setattr(record.notes[1], "text", RUNS[1]._replace(number=9).text)),
    (CRM, "notes are not in the order", lambda _, record: record.notes.reverse()),
    (CRM, "the move of t0 is missing", lambda _, record: record.moves.pop()),
    (CRM, "t0 has a move too many", lambda _, record: record.moves.append(record.moves[0])),
    (CRM, "deals are in", lambda _, record: record.stages.append("Triagem")),
    (APOLOGIES, "t1 apologised", lambda _, record: fail(record.turns[1], pb.FAILURE_REASON_MODEL, INJECTED)),
    (FAILURES, "ABANDONED", lambda _, record: fail(record.turns[2], pb.FAILURE_REASON_ABANDONED, "")),
    (FAILURES, "connection failed", lambda _, r: fail(r.turns[2], pb.FAILURE_REASON_MODEL, "the connection failed")),
]


@pytest.mark.parametrize(("kind", "words", "plant"), PLANTED, ids=[words for _, words, _ in PLANTED])
def test_a_planted_violation_is_found(kind, words, plant):
    log, record = conversation()
    plant(log, record)
    assert words in found(log, record)[kind]


@pytest.mark.parametrize(
    ("kind", "words", "saw"),
    [(DISORDER, "without seeing the reply before it", {"follows": 1}), (CRM, "found the deal", {"stage": "Triagem"})],
)
def test_a_turn_that_did_not_wait_for_the_one_before_it_is_found(kind, words, saw):
    assert words in found(*conversation((*RUNS[:2], RUNS[2]._replace(**saw))))[kind]


CUTS = [(10.2, 10.2), (50, 55)]


def through_whatsapp(runs=RUNS):
    """The replies are taken at 0, 10 and 20 s. A replica dies just after the second."""
    log, record = conversation(runs)
    log.deliveries, log.sends = [], [Send(run.text, 10 * n) for n, run in enumerate(runs)]
    for sent in log.sent:
        sent.results = [200]
    for reply in record.messages[1::2]:
        reply.delivery_state = DELIVERY_STATE_SENT
    return log, record


def test_a_send_may_be_repeated_once_for_each_crash_that_cut_it():
    log, record = through_whatsapp()
    log.sends += [Send(RUNS[1].text, 52), Send(RUNS[1].text, 70)]
    assert found(log, record, CUTS) == {}


PLANTED_SENDS = [
    (LOST, "t1 never reached", lambda log, _: log.sends.pop(1)),
    (LOST, "r0, which staff do not see as sent", lambda _, record: record.messages[1].ClearField("delivery_state")),
    (TWICE, "m0 has 2 replies", lambda log, _: log.sends.append(Send(RUNS[0]._replace(number=9).text, 10))),
    (DISORDER, "r2 left the outbox before r1", lambda log, _: log.sends.reverse()),
    (REPEATS, "was sent 2 times", lambda log, _: log.sends.append(Send(RUNS[0].text, 15))),
    (REPEATS, "2 times with no crash", lambda log, _: log.sends.extend(Send(RUNS[1].text, at) for at in (15, 16))),
    (APOLOGIES, "t2 apologised", lambda _, record: fail(record.turns[2], pb.FAILURE_REASON_MODEL, INJECTED)),
]


@pytest.mark.parametrize(("kind", "words", "plant"), PLANTED_SENDS, ids=[words for _, words, _ in PLANTED_SENDS])
def test_a_planted_violation_is_found_among_whatsapps_sends(kind, words, plant):
    log, record = through_whatsapp()
    plant(log, record)
    assert words in found(log, record, CUTS)[kind]


def with_held_replies():
    """The first and the last are held."""
    runs = Run(1, ["m0"], None, "Triagem"), Run(2, ["m1"], None, "Triagem", True, "Closer"), RUNS[2]
    log, record = through_whatsapp(runs)
    for n in (0, 2):
        turn = record.turns[n]
        fail(turn, pb.FAILURE_REASON_CHECK, "held")
        turn.held_reply.draft.text = INVENTED + runs[n].text
        turn.replies[0].text = record.messages[2 * n + 1].text = HOLDING
        log.sends[n] = Send(HOLDING, 10 * n)
        record.flags.append(Flag(kind=FLAG_KIND_HELD, turn_id=turn.id))
    record.conversations.append(Conversation(waiting_reason=WAITING_REASON_HELD, held_reply={"turn_id": "t2"}))
    return log, record


def test_held_replies_pass_even_with_a_holding_reply_that_a_crash_repeated():
    log, record = with_held_replies()
    log.sends.append(Send(HOLDING, 52))
    assert found(log, record, CUTS) == {}


PLANTED_HOLDS = [
    (UNCHECKED, "WhatsApp took an invented", lambda log, _: log.sends.append(Send(INVENTED + RUNS[0].text, 30))),
    (UNCHECKED, "r1 has an invented", lambda _, record: setattr(record.messages[3], "text", INVENTED)),
    (UNCHECKED, "t2 was held, and said []", lambda _, record: record.messages.pop()),
    (UNCHECKED, "has no draft", lambda _, record: record.turns[0].ClearField("held_reply")),
    (UNCHECKED, "has 0 flags", lambda _, record: record.flags.pop()),
    (UNCHECKED, "t1 was not held", lambda _, record: record.flags.append(Flag(kind=FLAG_KIND_HELD, turn_id="t1"))),
    (UNCHECKED, "does not wait", lambda _, record: record.conversations[0].ClearField("waiting_reason")),
    (UNCHECKED, "changed the CRM", lambda _, record: record.notes.append(Note(actor={"turn_id": "t0"}))),
    (UNCHECKED, "no turn was held", lambda _, record: record.turns.clear()),
    (LOST, "t2 never reached", lambda log, _: log.sends.insert(0, log.sends.pop())),
    (REPEATS, "was sent 2 times", lambda log, _: log.sends.append(Send(HOLDING, 30))),
    (DISORDER, "but stands after", lambda _, r: setattr(r.turns[0].held_reply.draft, "text", INVENTED + RUNS[1].text)),
]


@pytest.mark.parametrize(("kind", "words", "plant"), PLANTED_HOLDS, ids=[words for _, words, _ in PLANTED_HOLDS])
def test_a_planted_violation_is_found_among_held_replies(kind, words, plant):
    log, record = with_held_replies()
    plant(log, record)
    assert words in found(log, record, CUTS)[kind]
