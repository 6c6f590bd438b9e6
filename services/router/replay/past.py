"""Reads a past turn back into the claim that it was, or says why it cannot be."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.executor_pb2 import ToolAnswer
from repasse.internal.v1.router_pb2 import Recording
from repasse.v1 import crm_pb2 as crm
from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import AUTHOR_CONTACT
from repasse.v1.turn_pb2 import REMARK_KIND_FOLLOW_UP, TURN_STATUS_PAUSED, Turn
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, Agent, Funnel

from ...runtime.database import Database
from ...runtime.paging import MAX_SIZE
from ...runtime.rpc.peers import Peers
from ...runtime.times import timestamp
from ...team.folding import fold
from ...team.names import FieldKeys, root_with_id
from ...team.outcomes import AFTER_SILENCE, TO_ANSWER_WAITING, calls_in, why_followed_up
from ...team.stages import funnel_named
from ...team.tools import BUILT_IN
from ...translation import N_, _
from ..conversations import messages
from ..conversations import storage as conversations
from ..conversations.state import State
from ..turns.claim import MESSAGES_PER_TURN, Claim
from ..turns.storage import StoredTurn, latest_trails
from .recording import checksum, family_in

_NO_RECORDING = N_(
    "The turn kept no recording, as before an upgrade. It gets today's fields, tags and variables, no notes or "
    "reminders, and its tools' results as the trail has them."
)


class NotReplayable(Exception):
    """Says why."""


class Past(NamedTuple):
    turn: Turn
    recording: Recording
    claim: Claim
    family: list[State]
    caveats: list[str]

    @property
    def record(self) -> ContactRecord | None:
        return self.recording.record if self.recording.HasField("record") else None


async def load(database: Database, peers: Peers, stored: StoredTurn) -> Past:
    """Raises NotReplayable."""
    turn = stored.turn
    if turn.status == TURN_STATUS_PAUSED:
        raise NotReplayable(_("the AI was paused, so it has no answer to compare"))
    if (today := await conversations.get(database, turn.conversation_id)) is None:
        raise NotReplayable(_("its conversation has been erased"))
    if not turn.trail:
        raise NotReplayable(_("it has no trail: that has expired, or no agent ran"))
    recording = stored.recording or await _approximate(database, peers, today, stored)
    family = family_in(recording, today, stored.through)
    state = next(one for one in family if one.id == today.id)
    pending = await messages.pending(database, state, stored.through, MESSAGES_PER_TURN)
    state.turn_follows_up = any(step.remark.kind == REMARK_KIND_FOLLOW_UP for step in turn.trail)
    if not (pending or state.turn_follows_up):
        raise NotReplayable(_("it was a follow-up that failed before it began, or its messages have been deleted"))
    caveats = [] if stored.recording else [_(_NO_RECORDING)]
    if stored.recording:
        history = await messages.history(database, family, state.clock, recording.history_messages)
        if recording.checksum != checksum([one.message for one in history] + [one.message for one in pending]):
            caveats.append(_("Some of its messages have since been edited, withdrawn, transcribed or deleted."))
        if len(await latest_trails(database, family, recording.trails)) < recording.trails:
            caveats.append(_("The trails of earlier turns have expired, with what their tools answered."))
        if await _drop_changed_notes(peers, today.workspace, recording.record):
            caveats.append(_("A note that it read has since been edited or deleted, and is left out."))
    return Past(turn, recording, Claim(state, turn.id, pending), family, caveats)


def enter_funnel(past: Past, funnel: Funnel | None) -> None:
    """As the CRM would, once a team with another funnel is published."""
    record = past.record
    if record is None or fold(record.deal.funnel) == fold(funnel.name if funnel else ""):
        return
    record.ClearField("deal")
    if funnel:
        record.deal.CopyFrom(crm.Deal(funnel=funnel.name, stage=funnel.stages[0].name, kind=STAGE_KIND_OPEN))
        past.caveats.append(
            _("The contact had no deal in %(funnel)s, and starts in its first stage.", funnel=funnel.name)
        )


def follow_renamed_fields(past: Past, old: Version, new: Version) -> None:
    if record := past.record:
        fields = FieldKeys(new).shown(FieldKeys(old).stored(record.fields))
        record.fields.clear()
        record.fields.update(fields)


async def _drop_changed_notes(peers: Peers, workspace: str, record: ContactRecord) -> bool:
    """What someone has taken out of the notes is not shown or sent to a model again. Says whether there was any."""
    asked, texts = (
        crm.ListNotesRequest(workspace=workspace, contact_id=record.contact_id, page_size=MAX_SIZE),
        dict[str, str](),
    )
    while record.notes:
        listed = await peers.crm.ListNotes(asked)
        texts |= {note.id: note.text for note in listed.notes}
        if not listed.next_page_token:
            break
        asked.page_token = listed.next_page_token
    for note in (changed := [note for note in record.notes if texts.get(note.id) != note.text]):
        record.notes.remove(note)
    return bool(changed)


async def _approximate(database: Database, peers: Peers, today: State, stored: StoredTurn) -> Recording:
    """From what is stored anyway."""
    turn, through, recording = stored.turn, stored.through, Recording(answers=_answers_in(stored.turn))
    if (why := why_followed_up(turn)) == TO_ANSWER_WAITING:
        recording.scheduled.add(due_time=timestamp(through))
    elif not why.startswith(AFTER_SILENCE):
        raise NotReplayable(_("it was a reminder, and kept no recording of its instruction"))
    family = await conversations.family(database, today.workspace, today.id)
    latest = await messages.history(database, family, through, MESSAGES_PER_TURN)
    written = (one.position[1] for one in latest if one.message.author == AUTHOR_CONTACT)
    sent_at = max(written, default=0)
    for state in family:
        kept = recording.states.add(id=state.id, now=through, clock=through, contact_sent_at=sent_at)
        kept.answered_through = stored.after if state.id == today.id else through
        kept.address, kept.connection, kept.thread = state.address, state.connection, state.thread
        kept.variables, kept.outputs = state.variables, state.outputs
        if state.summary and state.summary_sequence < through:
            kept.summary, kept.summary_place = state.summary, state.summary_place
            kept.summary_sequence = state.summary_sequence
    if today.contact_id:
        await _add_record(peers, today, stored, recording)
    return recording


async def _add_record(peers: Peers, today: State, stored: StoredTurn, recording: Recording) -> None:
    workspace, turn = today.workspace, stored.turn
    found = await peers.crm.GetContact(crm.GetContactRequest(workspace=workspace, contact_id=today.contact_id or ""))
    contact, version = found.contact, await peers.versions.numbered(workspace, turn.version)
    funnel = funnel_named(version.file, (root_with_id(version, today.agent_id) or Agent()).funnel)
    about = {name: getattr(contact, name) for name in ("name", "email", "fields", "tags", "source")}
    recording.record.CopyFrom(ContactRecord(contact_id=contact.id, **about))
    if funnel is None:
        return
    stage = funnel.stages[0].name
    asked = crm.ListDealMovesRequest(workspace=workspace, contact_id=contact.id, page_size=MAX_SIZE)
    while (listed := await peers.crm.ListDealMoves(asked)).moves:
        asked.cursor = listed.cursor
        for move in (move for move in listed.moves if fold(move.funnel) == fold(funnel.name)):
            if move.actor.turn_id == turn.id:
                recording.moved_to = move.stage
            elif today.own_clock.shown_at(move.move_time.ToMicroseconds()) <= stored.through:
                stage = move.stage
    kind = next((one.kind for one in (*funnel.stages, *funnel.vocabulary) if one.name == stage), None)
    recording.record.deal.CopyFrom(crm.Deal(funnel=funnel.name, stage=stage, kind=kind or STAGE_KIND_OPEN))


def _answers_in(turn: Turn) -> Iterator[ToolAnswer]:
    for call in calls_in([turn]):
        # Arguments that were cut fit no call.
        with suppress(ValueError, RecursionError):
            if call.tool not in BUILT_IN and isinstance(json.loads(arguments := call.arguments or "{}"), dict):
                text = call.result.removeprefix("Error: ") if call.failed else call.result
                yield ToolAnswer(tool=call.tool, arguments=arguments, text=text, failed=call.failed)
