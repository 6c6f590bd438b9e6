"""Compares the backend's log of a conversation with the public API's record of it. It sees nothing else."""

import math
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise

from repasse.v1 import turn_pb2 as pb
from repasse.v1.flags_pb2 import FLAG_KIND_HELD
from repasse.v1.router_pb2 import (
    AUTHOR_AGENT,
    AUTHOR_CONTACT,
    DELIVERY_STATE_SENT,
    NOTICE_KIND_TURN_FAILED,
    WAITING_REASON_HELD,
)
from tests.chaos.faults import uncut
from tests.chaos.team import HOLDING, INJECTED, INVENTED, STAGES, run_in


def lost(log, record):
    stored = {message.request_id for message in record.messages}
    turns = {turn.id: turn for turn in record.turns}
    for sent in log.sent:
        id_, outcome = sent.message.id, record.outcomes.get(sent.message.id)
        if refusals := [result for result in sent.results if isinstance(result, Exception)]:
            yield f"{id_} was refused: {refusals[0]!r}"
        elif id_ not in stored:
            yield f"{id_} is not in the history"
        elif outcome is None or outcome.id not in turns:
            yield f"{id_} has no outcome"
        elif len(sent.results) <= len(sent.message.repeats):
            yield f"a call with {id_} never returned"
        elif turns[outcome.id].status != pb.TURN_STATUS_FAILED and id_ not in _answered_by(turns[outcome.id].replies):
            yield f"the turn of {id_} did not answer it"
    received = {reply.id for reply in (*_returned(log), *_delivered(log, record))}
    told = {delivery.turn_id for delivery in log.deliveries if delivery.notice.kind == NOTICE_KIND_TURN_FAILED}
    by_outbox = {delivery.turn_id for delivery in log.deliveries}
    for turn in record.turns:
        if not turn.replies or not received >= {reply.id for reply in turn.replies}:
            yield f"the reply of {turn.id} never reached the backend"
        elif turn.status == pb.TURN_STATUS_FAILED and turn.id in by_outbox - told:
            yield f"the backend was not told that {turn.id} failed"
    taken = {reply.id for reply in _taken(log, record)}
    for reply in _replies(record):
        if reply.id in taken and reply.delivery_state != DELIVERY_STATE_SENT:
            yield f"WhatsApp took {reply.id}, which staff do not see as sent"


def answered_twice(log, record):
    stored = Counter(message.request_id for message in record.messages if message.author == AUTHOR_CONTACT)
    # A reply may come again under its own id, by which the backend knows it.
    replies = {
        (reply.id, reply.text): reply for reply in (*_replies(record), *_returned(log), *_delivered(log, record))
    }
    answers = Counter(_answered_by(replies.values()))
    for sent in log.sent:
        id_ = sent.message.id
        outcomes = [turn for turn in (*sent.results, record.outcomes.get(id_)) if isinstance(turn, pb.Turn) and turn.id]
        if stored[id_] > 1:
            yield f"{id_} was stored {stored[id_]} times"
        elif answers[id_] > 1:
            yield f"{id_} has {answers[id_]} replies"
        elif any(outcome != outcomes[0] for outcome in outcomes):
            yield f"{id_} was given different outcomes"
    holders = Counter(outcome.id for outcome in record.outcomes.values() if outcome.replies)
    yield from (f"{count} messages were given the reply of {id_}" for id_, count in holders.items() if count > 1)
    for id_ in {reply.id for reply in _returned(log)} & {reply.id for reply in _delivered(log, record)}:
        yield f"{id_} went both to a call and to the outbox"


def out_of_order(log, record):
    sent = {sent.message.id: sent for sent in log.sent}
    history = [sent[message.request_id] for message in record.messages if message.author == AUTHOR_CONTACT]
    latest = -math.inf
    for each in history:
        if each.accepted_at < latest:
            yield f"{each.message.id} stands behind a message that was sent after it had been accepted"
        latest = max(latest, each.sent_at)

    unanswered, last, drafts = [], None, {turn.id: _draft_of(turn) for turn in _held(record)}
    for message in record.messages:
        if message.author == AUTHOR_CONTACT:
            unanswered.append(message.request_id)
            continue
        run = (shown := run_in(message.text)) or drafts.get(message.turn_id)
        if run and run.answers != unanswered:
            yield f"{message.id} answers {run.answers}, but stands after {unanswered}"
        elif run and run.follows != last:
            yield f"{message.id} was written without seeing the reply before it"
        unanswered, last = [], shown and shown.number

    places = {message.id: place for place, message in enumerate(record.messages)}
    for earlier, later in pairwise(dict.fromkeys(reply.id for reply in _delivered(log, record) if reply.id in places)):
        if places[earlier] > places[later]:
            yield f"{earlier} left the outbox before {later}"


def crm_changes(log, record):
    replies = _replies(record)
    runs = [(reply.turn_id, run) for reply in replies if (run := run_in(reply.text))]
    notes = [(note.actor.turn_id, note.text) for note in record.notes]
    yield from _differences("note", [(turn_id, run.text) for turn_id, run in runs if run.notes], notes)
    moves = [(move.actor.turn_id, move.stage) for move in record.moves if move.from_stage]
    yield from _differences("move", [(turn_id, run.moves_to) for turn_id, run in runs if run.moves_to], moves)
    stage = STAGES[0]
    for turn_id, run in runs:
        if run.stage != stage:
            yield f"{turn_id} found the deal in {run.stage}, though the turns before had left it in {stage}"
        stage = run.moves_to or run.stage
    if record.messages and record.stages != [stage]:
        yield f"the contact's deals are in {record.stages}, not in {stage}"


def unexplained_failures(log, record):
    for turn in record.turns:
        injected = (
            turn.error.reason == pb.FAILURE_REASON_MODEL or turn.error.passing
        ) and INJECTED in turn.error.message
        if turn.status != pb.TURN_STATUS_COMPLETED and not (injected or _was_rightly_held(turn)):
            status, reason = pb.TurnStatus.Name(turn.status), pb.FailureReason.Name(turn.error.reason)
            yield f"{turn.id} ended as {status}, {reason}: {turn.error.message}"


def apologies(log, record):
    failed = {one.id: one for one in record.turns if one.status == pb.TURN_STATUS_FAILED and not _was_rightly_held(one)}
    for id_ in failed.keys() if log.sends else failed.keys() & {delivery.turn_id for delivery in log.deliveries}:
        yield f"{id_} apologised through the outbox: {failed[id_].error.message}"


def unchecked(log, record):
    """That WhatsApp got each holding reply once is for `lost` and `unexplained_repeats`, as with any reply."""
    amount = INVENTED.strip()
    yield from (f"WhatsApp took an invented amount: {send.text}" for send in log.sends if amount in send.text)
    yield from (f"{message.id} has an invented amount" for message in record.messages if amount in message.text)
    held, replies = _held(record), _replies(record)
    flagged = Counter(flag.turn_id for flag in record.flags if flag.kind == FLAG_KIND_HELD)
    changed = {change.actor.turn_id for change in (*record.notes, *(move for move in record.moves if move.from_stage))}
    for turn in held:
        if (said := [reply.text for reply in replies if reply.turn_id == turn.id]) != [HOLDING]:
            yield f"{turn.id} was held, and said {said}"
        if not _draft_of(turn):
            yield f"{turn.id} was held, and has no draft with the amount"
        if (flags := flagged.pop(turn.id, 0)) != 1:
            yield f"{turn.id} was held, and has {flags} flags"
        if turn.id in changed:
            yield f"{turn.id} was held, and changed the CRM"
    yield from (f"{id_} was not held, and has a flag" for id_ in flagged)
    # Nobody ends these waits.
    waits = [(one.waiting_reason, one.held_reply.turn_id) for one in record.conversations]
    if held and waits != [(WAITING_REASON_HELD, held[-1].id)]:
        yield f"{held[-1].id} was held, and does not wait in the queue"
    if not held and any(send.text == HOLDING for send in log.sends):
        yield "WhatsApp took a holding reply, and no turn was held"


def unexplained_repeats(log, record, cuts):
    """Of a reply's copies, all but one must have been taken just as a fault struck."""
    copies = defaultdict(list)
    for reply, send in zip(_taken(log, record), log.sends, strict=True):
        copies[reply.id, reply.text].append(send.at)
    for (_, text), times in copies.items():
        if len(times) > 1 and (count := len(uncut(times, cuts))) > 1:
            yield f"{text} was sent {count} times with no crash near, of {times}"


APOLOGIES, REPEATS = "Apologies through the outbox", "Repeated sends that no crash explains"
LOST, TWICE, DISORDER = "Lost", "Answered twice", "Out of order"
CRM, FAILURES = "CRM changes lost or doubled", "Failed turns that no model failure explains"
UNCHECKED = "Invented amounts let out, or wrongly held"
_CHECKS = {
    LOST: lost,
    TWICE: answered_twice,
    DISORDER: out_of_order,
    CRM: crm_changes,
    FAILURES: unexplained_failures,
    APOLOGIES: apologies,
}


def checks(cuts=None):
    """What finds each kind of violation. Only a run through the channels service has `cuts`."""
    of_channels = {UNCHECKED: unchecked, REPEATS: partial(unexplained_repeats, cuts=cuts)}
    return _CHECKS if cuts is None else _CHECKS | of_channels


def found_by(find, logs, records):
    return [f"{address}: {what}" for address, log in logs.items() for what in find(log, records[address])]


def check(logs, records, cuts=None):
    """What is wrong, in words, under each kind of violation."""
    return {kind: found_by(find, logs, records) for kind, find in checks(cuts).items()}


def _held(record):
    return [turn for turn in record.turns if turn.error.reason == pb.FAILURE_REASON_CHECK]


def _draft_of(turn):
    """The run whose invented amount was held, if there is one."""
    text = turn.held_reply.draft.text
    return run_in(text.removeprefix(INVENTED)) if text.startswith(INVENTED) else None


def _was_rightly_held(turn):
    return turn.error.reason == pb.FAILURE_REASON_CHECK and _draft_of(turn)


def _replies(record):
    return [message for message in record.messages if message.author == AUTHOR_AGENT]


def _returned(log):
    return [reply for sent in log.sent for turn in sent.results if isinstance(turn, pb.Turn) for reply in turn.replies]


def _delivered(log, record):
    return _taken(log, record) + [delivery.reply for delivery in log.deliveries if delivery.HasField("reply")]


def _taken(log, record):
    """The reply of each send. WhatsApp gets no reply's id, but no two runs write the same text.

    Holding replies are alike, so one is taken for the next reply if that is one, and otherwise for a copy of the last.
    """
    replies, taken, furthest = _replies(record), [], -1
    places = {reply.text: place for place, reply in enumerate(replies)}
    holding = [place for place, reply in enumerate(replies) if reply.text == HOLDING]
    for send in log.sends:
        place = places.get(send.text)
        if send.text == HOLDING:
            place = max((one for one in holding if one <= furthest + 1), default=min(holding, default=None))
        furthest = max(furthest, -1 if place is None else place)
        taken.append(pb.Reply(id="" if place is None else replies[place].id, text=send.text))
    return taken


def _answered_by(replies):
    return [id_ for reply in replies if (run := run_in(reply.text)) for id_ in run.answers]


def _differences(kind, asked, made):
    missing, surplus = Counter(asked) - Counter(made), Counter(made) - Counter(asked)
    yield from (f"the {kind} of {turn_id} is missing" for turn_id, _ in missing.elements())
    yield from (f"{turn_id} has a {kind} too many, or one from a discarded run" for turn_id, _ in surplus.elements())
    if asked != made and not (missing or surplus):
        yield f"the {kind}s are not in the order of their turns"
