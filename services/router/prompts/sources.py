"""The texts in which a reply's facts may be found, by who wrote them. What a model wrote in this turn is none."""

from repasse.internal.v1.executor_pb2 import ReplyCheck
from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT
from repasse.v1.router_pb2 import AUTHOR_CONTACT

from ..agents.context import Context
from ..agents.member import Member
from .history import HISTORY_CHARS, QUOTE_CHARS, readable, source_as_data


def fill_check(check: ReplyCheck, member: Member, context: Context) -> None:
    inputs, record = context.inputs, context.inputs.record
    assert record is not None, "a one-off job is not checked"
    check.checks.CopyFrom(member.checks)
    check.of_text, check.of_loop_exit = context.may_reply, context.exit_may_reply
    check.follow_up = not (inputs.messages or context.tells_outcome)
    check.handed = (context.handed or "") if context.exit_may_reply else ""
    check.instruction, check.was_handed = member.agent.instruction, bool(context.notes)
    new_files = (inputs.files.get(one.media_id) for message in inputs.messages for one in message.attachments)
    check.has_picture = any(file and file.content for file in new_files)
    check.instructions.extend(filter(None, context.evidence.instructions))
    check.earlier_answers.extend(inputs.memory.answers)

    given = [context.given, inputs.address, record.email, *inputs.variables.values(), *inputs.shown_fields.values()]
    given += source_as_data(record.source).values()
    hearsay = [inputs.memory.summary, record.name, *(one.instruction for one in inputs.scheduled if not one.agent)]
    for note in record.notes:
        if note.actor.kind == ACTOR_KIND_AGENT:
            hearsay.append(note.text)
        elif member.reads_staff_notes:
            given.append(note.text)
    said, room = [], HISTORY_CHARS + len(inputs.text)
    for message in reversed((*inputs.history, *inputs.messages)):
        if room > 0:
            said.append(
                (message.author != AUTHOR_CONTACT, text := "\n".join([readable(message), *message.choices])[:room])
            )
            room -= len(text)
        if message.HasField("source"):
            given += source_as_data(message.source).values()
        hearsay.append(message.quoted_text[:QUOTE_CHARS])
    for is_ours, text in reversed(said):
        check.messages.add(assistant=is_ours, text=text)
    check.given.extend(filter(None, given))
    check.hearsay.extend(filter(None, hearsay))
