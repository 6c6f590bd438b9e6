"""The turns that no new message starts: after a silence, at a set time, and to answer what waits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ContactRecord, CrmChange
from repasse.v1 import turn_pb2 as pb
from repasse.v1.crm_pb2 import ACTOR_KIND_FOLLOW_UP, Actor, Deal
from repasse.v1.router_pb2 import NOTICE_KIND_FOLLOW_UP_MISSED, NOTICE_KIND_WINDOW_CLOSED, Notice, ScheduledFollowUp
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, FollowUp, WhatsAppTemplate

from ...team.causes import cause
from ...team.folding import fold
from ...team.message_templates import TemplateUnusable, filled_in, stand_in_for, templates_of
from ...team.reminders import subject_of
from ..agents.context import Context
from ..agents.member import Member
from ..agents.results import Answer
from ..agents.walk import run_team
from ..approvals import rules as approvals
from ..conversations.state import State
from ..prompts.history import unanswered
from ..prompts.run_request import fill
from ..queue import rules as queue
from ..replies.channel_formats import DEFAULT_CHANNEL, has_no_window, window_is_closed
from .rules import is_for_a_lost_deal

_PLANNED = (
    "A message to the contact was planned for now. Write it. "
    "If what it is about has since been changed or cancelled in the conversation, go by the conversation."
)


class ProactiveResult(NamedTuple):
    result: Answer | pb.TurnError
    notice: Notice | None = None
    goes_in_a_pause: bool = False


async def after_silence(state: State, rule: FollowUp, record: ContactRecord, context: Context) -> ProactiveResult:
    """An ordinary turn in the stage that the deal is about to enter, in which a note stands for the message."""
    inputs, root = context.inputs, Member.of_root(context.inputs.root)
    context.trail.remark(root, pb.REMARK_KIND_FOLLOW_UP, cause(pb.CAUSE_KIND_SILENCE, stage=record.deal.stage))
    moved = ContactRecord()
    moved.CopyFrom(record)
    for stage in inputs.stages:
        if fold(stage.name) == fold(rule.move_to):
            moved.deal.stage, moved.deal.kind = stage.name, stage.kind or STAGE_KIND_OPEN
    move = CrmChange(actor=Actor(kind=ACTOR_KIND_FOLLOW_UP), move_deal=moved.deal.stage)
    # A rule knows of no reason against a return that the contact asked for.
    move.keep_reminders = moved.deal.kind == STAGE_KIND_LOST
    moving = Answer("", root, changes=(move,) if rule.move_to else ())
    if not (rule.instruction or rule.template):
        return ProactiveResult(moving)
    context = replace(context, inputs=replace(inputs, record=moved))
    if rule.template and (not rule.instruction or _needs_a_template(state, context)):
        result, notice, _ = _named_template(rule.template, context)
    else:
        note = f"The contact has gone quiet. Write the next message to them.\n{fill(rule.instruction, root, context)}"
        context = replace(context, given=rule.instruction).with_note("follow_up", note)
        result, notice, _ = await _within_window(state, context)
    return ProactiveResult(result.following([moving]) if isinstance(result, Answer) else result, notice)


async def at_set_time(
    state: State, scheduled: ScheduledFollowUp, record: ContactRecord, earlier: Sequence[Deal], context: Context
) -> ProactiveResult:
    """`earlier` are the deals that the record's has succeeded."""
    root = Member.of_root(context.inputs.root)
    if not (scheduled.instruction or scheduled.template):
        return await _answer_waiting(state, context)
    context.trail.remark(root, pb.REMARK_KIND_FOLLOW_UP, cause(pb.CAUSE_KIND_SET_TIME))
    if scheduled.approval_id:
        return await _tell_outcome(state, scheduled, context)
    if record.opted_out:
        context.trail.remark(root, pb.REMARK_KIND_OPTED_OUT)
        return _missed(root, subject_of(scheduled), queue.MISSED_FOR_AN_OPT_OUT)
    if any(is_for_a_lost_deal(scheduled, deal) for deal in (record.deal, *earlier)):
        return _missed(root, subject_of(scheduled), queue.MISSED_FOR_A_LOSS)
    if scheduled.template and (not scheduled.instruction or state.paused or _needs_a_template(state, context)):
        return _named_template(scheduled.template, context)._replace(goes_in_a_pause=True)
    note = f"{_PLANNED}\n{scheduled.instruction}"
    context = replace(context, given="" if scheduled.agent else scheduled.instruction)
    outcome = await _within_window(state, context.with_note("follow_up", note), scheduled.instruction)
    if isinstance(outcome.result, pb.TurnError):
        # The follow-up ends with its turn, so the backend's notice is all that is left of it.
        outcome.result.message += f". It was to say: {scheduled.instruction}"
    return outcome


async def _tell_outcome(state: State, scheduled: ScheduledFollowUp, context: Context) -> ProactiveResult:
    """The contact asked for it, so an opt-out does not stop it."""
    note = f"Earlier you asked for approval of a call. Do not make it again. {scheduled.instruction}"
    for call in approvals.calls_in(state):
        if call.approval.id == scheduled.approval_id:
            context.evidence.answers.append(approvals.answer_of(call))
            note += f"\nIts arguments: {call.approval.arguments}"
            note += f"\nThe tool answered: {call.answer}" if call.answer else ""
    context = replace(context, given=scheduled.instruction, tells_outcome=True).with_note("follow_up", note)
    return await _within_window(state, context, scheduled.instruction)


async def _answer_waiting(state: State, context: Context) -> ProactiveResult:
    """What the contact wrote since the business last did stands for the turn's messages."""
    inputs, root = context.inputs, Member.of_root(context.inputs.root)
    context.trail.remark(root, pb.REMARK_KIND_FOLLOW_UP, cause(pb.CAUSE_KIND_HANDED_BACK))
    if not (waiting := unanswered(inputs.history)):
        return ProactiveResult(Answer("", root))
    inputs = replace(inputs, messages=waiting, history=[one for one in inputs.history if one not in waiting])
    return await _within_window(state, replace(context, inputs=inputs))


async def _within_window(state: State, context: Context, instruction: str = "") -> ProactiveResult:
    inputs, root = context.inputs, Member.of_root(context.inputs.root)
    if not _needs_a_template(state, context):
        return ProactiveResult(await run_team(context))
    context.trail.remark(root, pb.REMARK_KIND_WINDOW_CLOSED)
    templates = templates_of(inputs.connection) if inputs.connection and state.channel == DEFAULT_CHANNEL else ()
    if (template := stand_in_for(inputs.stage, templates)) and not (inputs.record and inputs.record.opted_out):
        with suppress(TemplateUnusable):
            return _sending(template, context)
    # A backend sends a template of its own for this. A connection fails it, and says why.
    detail = "a follow-up is due, but the contact last wrote more than 24 hours ago"
    detail += f". It was to say: {instruction}" if instruction else ""
    return ProactiveResult(Answer("", root), Notice(kind=NOTICE_KIND_WINDOW_CLOSED, detail=detail, stage=inputs.stage))


def _needs_a_template(state: State, context: Context) -> bool:
    return window_is_closed(state) and not has_no_window(context.inputs.connection, state.thread)


def _named_template(name: str, context: Context) -> ProactiveResult:
    try:
        if (template := context.inputs.templates.get(name)) is None:
            raise TemplateUnusable(f"the connection has no template {name!r}")
        return _sending(template, context)
    except TemplateUnusable as why:
        return _missed(Member.of_root(context.inputs.root), f"[template] {name}", str(why))


def _sending(template: WhatsAppTemplate, context: Context) -> ProactiveResult:
    inputs = context.inputs
    filled = filled_in(template, inputs.record.name if inputs.record else "", inputs.fields)
    return ProactiveResult(Answer("", Member.of_root(inputs.root), template=filled))


def _missed(root: Member, what: str, cause: str) -> ProactiveResult:
    return ProactiveResult(Answer("", root), Notice(kind=NOTICE_KIND_FOLLOW_UP_MISSED, detail=what, cause=cause))
