"""What an LLM agent's model is told, and which tools it gets."""

from collections.abc import Sequence
from operator import add

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.router_pb2 import AUTHOR_CONTACT
from repasse.v1.turn_pb2 import REMARK_KIND_EMPTY_KEY

from ...runtime.settings import SCRIPTED
from ...runtime.times import timestamp
from ...team import agents, tools
from ...team.fields import filled_by, template_values
from ...team.folding import fold
from ...team.prompt_tags import defused, marked
from ...team.stages import matches
from ...team.templates import FIELD_PREFIX, YIELDING_KEYS, keys_in, render
from ..agents.context import Context, Note
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..follow_ups.schedule import MAX_WAITING
from .caching import history_for
from .history import WEEKDAYS, marks_of, readable
from .situation import before_history, fixed_notes, situation
from .sources import fill_check
from .window import FILES_BACK

PROMPT_CHARS = 5_000_000
"""For the instruction and the input together: more than any model reads, and less than a request to a run carries."""

_MUST_TRANSFER = (
    "Never answer the contact. Only call transfer_to_agent, with the colleague who best suits the latest message. "
    "One on the same subject stays with whoever spoke last."
)
_MAY_TRANSFER = "Answer the contact yourself, or call transfer_to_agent if a colleague suits the latest message better."
_TASKS = " A task's result comes back to you inside <result>: use it to answer, as the contact has not seen it."


def run_request(member: Member, context: Context) -> RunRequest:
    agent, inputs = member.agent, context.inputs
    offered = agents.offered_children(agent)
    shown, may_cache, is_quick = history_for(member, context)
    template = agent.user_message_template if inputs.messages else ""
    filled = fill(template, member, context).strip()
    request = RunRequest(
        workspace=inputs.workspace,
        turn_id=inputs.turn_id,
        agent=agent.name,
        agent_path=member.path,
        rounds=context.rounds,
        temperature=agent.temperature if agent.HasField("temperature") else agents.TEMPERATURE,
        top_p=agent.top_p if agent.HasField("top_p") else agents.TOP_P,
        max_tokens=agent.max_tokens,
        summary=before_history(member, inputs, shown),
        history=shown.messages,
        input=_input(inputs, filled),
        # The next turn's history has the contact's words, and not what a template made of them.
        cached_messages=len(shown.messages) + (not filled) if may_cache else 0,
        is_quick=is_quick,
        handed=_handed(agent.instruction, template, context),
        one_off=inputs.record is None,
        routing_only=agents.is_routing_only(agent),
        stage=inputs.stage,
        now=timestamp(inputs.time),
        tentative=context.tentative,
        may_wait=context.may_wait,
        show_prompts=any(message.show_prompts for message in inputs.messages),
    )
    set_models(request, member.model, member.fallback_models, inputs.file)
    for child in offered:
        task = child.mode == pb.AGENT_MODE_TASK
        request.targets.add(name=child.name, task=task, brief_schema=child.input_schema if task else "")
    if not request.routing_only:
        _grant_tools(request, agent, context)
        if inputs.record is not None:
            fill_check(request.check, member, context)
            if script := _script_of(member.checks.model, inputs.file):
                request.check.script.CopyFrom(script)
        if inputs.files:
            _show_files(request, inputs)
    may_transfer = _MAY_TRANSFER + _TASKS * any(target.task for target in request.targets)
    request.instruction = _paragraphs(
        fill(agent.instruction, member, context),
        _roster(offered, _MUST_TRANSFER if request.routing_only else may_transfer),
        fixed_notes(member, inputs, as_data=bool(request.output_schema)),
    )
    request.situation = situation(member, inputs, offered, shown, request.input)
    return request


def set_models(request: RunRequest, model: str, fallback_models: Sequence[str], file: pb.WorkspaceFile) -> None:
    request.model = model
    if script := _script_of(model, file):
        request.script.CopyFrom(script)
    for fallback in fallback_models:
        request.fallback_models.add(model=fallback, script=_script_of(fallback, file))


def _script_of(model: str, file: pb.WorkspaceFile) -> pb.Script | None:
    provider, _, name = model.partition("/")
    scripts = file.scripts if provider.lower() == SCRIPTED else ()
    return next((script for script in scripts if fold(script.name) == fold(name)), None)


def fill(template: str, member: Member, context: Context) -> str:
    """A text that passes `PROMPT_CHARS` will be refused, so it grows no further."""
    inputs, room = context.inputs, PROMPT_CHARS

    def bounded(key: str) -> str:
        nonlocal room
        value = defused(value_of(key)) if room >= 0 else ""
        room -= len(value)
        return value

    def value_of(key: str) -> str:
        match key:
            case "message":
                return inputs.text
            case "contact.name":
                return inputs.record.name if inputs.record else ""
            case "contact.tags":
                return ", ".join(inputs.record.tags) if inputs.record else ""
            case "deal.stage":
                return inputs.stage
            case "today":
                return inputs.now.date().isoformat()
            case "contact.address":
                return inputs.address
        if key.startswith(FIELD_PREFIX):
            return inputs.shown_fields.get(key.removeprefix(FIELD_PREFIX), "")
        if key not in context.outputs and key not in inputs.variables:
            if key in YIELDING_KEYS and all(agent.output_key != key for agent in agents.subtree(inputs.root)):
                return f"{inputs.now:%H:%M}" if key == "now" else WEEKDAYS[inputs.now.weekday()]
            context.trail.remark(member, REMARK_KIND_EMPTY_KEY, key)
        return context.outputs.get(key, inputs.variables.get(key, ""))

    return render(template, bounded)


def _input(inputs: TurnInputs, filled: str) -> str:
    """With no template, it is letter for letter what later prompts have in their history."""
    marks = marks_of(inputs.messages, inputs.history, inputs.now) if inputs.record else [""] * len(inputs.messages)
    if filled:
        return "".join(marks) + filled
    texts = (defused(readable(one).strip() if inputs.record else readable(one)) for one in inputs.messages)
    return _paragraphs(*map(add, marks, texts))


def _handed(instruction: str, template: str, context: Context) -> str:
    if not context.notes:
        return ""
    read = {context.outputs.get(key) for key in (*keys_in(instruction), *keys_in(template))}
    return _paragraphs(*(_told(note, read) for note in context.notes))


def _told(note: Note, read: set[str | None]) -> str:
    """A result that the agent's templates have given it is not given again."""
    if (answer := note.answer) and read.issuperset(answer.parts or [answer.text]):
        return marked(note.mark, f"From {answer.speaker.agent.name}: given above.")
    return marked(note.mark, note.text)


def _show_files(request: RunRequest, inputs: TurnInputs) -> None:
    """Each goes once, with the last message that has it. The prompt's history ends where the turn's does."""
    left = dict(inputs.files)
    places = [(request.input_files, message) for message in inputs.messages]
    earlier = zip(reversed(request.history), reversed(inputs.history), strict=False)
    places += [(line.files, message) for line, message in earlier if message.author == AUTHOR_CONTACT]
    for files, message in places:
        files.extend(left.pop(one.media_id) for one in message.attachments if one.media_id in left)
    # A file that the next prompt will lack changes that prompt from there on.
    for index, line in enumerate(request.history[: 2 - FILES_BACK]):
        if any(file.content for file in line.files):
            request.cached_messages = min(request.cached_messages, index)


def _grant_tools(request: RunRequest, agent: pb.Agent, context: Context) -> None:
    inputs, file = context.inputs, context.inputs.file
    request.output_schema = agent.output_schema or context.result_schema
    request.skills.extend(skill for skill in file.skills if skill.name in agent.skills)
    request.knowledge.extend(base for base in file.knowledge if base.name in agent.knowledge)
    for access in agent.mcp_servers:
        request.mcp_servers.add(server=next(s for s in file.mcp_servers if s.name == access.name), access=access)
    if agent.tools:
        request.http_tools.extend(tool for tool in file.tools if tool.name in agent.tools)
        request.tool_values.update({**inputs.variables, **_contact_values(inputs)})
        for saved in context.saved:
            request.tool_values.update(template_values(saved))
    request.answers.extend(context.evidence.answers)
    request.skips_writing_tools = inputs.skips_writing_tools
    if inputs.stand_ins is not None:
        request.stand_ins.CopyFrom(inputs.stand_ins)
    request.embedding_model = file.embedding_model
    patterns = agent.crm.move_to or ["*"]
    stages = [stage for stage in inputs.stages if any(matches(pattern, stage.name) for pattern in patterns)]
    withheld = {
        tools.CHOICES.name: bool(request.output_schema),
        tools.MOVE_DEAL.name: len(inputs.stages) < 2 or not stages,
        tools.CANCEL_FOLLOW_UP.name: not inputs.reminders,
    }
    granted = [*tools.granted_to(agent), *[tools.EXIT_LOOP] * context.may_exit_loop]
    request.built_in_tools.extend(
        tool.name
        for tool in granted
        if not withheld.get(tool.name) and (inputs.record is not None or not tool.needs_contact)
    )
    if inputs.record is None:
        return
    request.files.extend(shared for shared in file.files if shared.name in agent.files)
    request.time_zone = file.time_zone or agents.TIME_ZONE
    # Follow-ups that set follow-ups could write to a silent contact for ever.
    if inputs.messages and not inputs.record.opted_out:
        request.max_reminders = MAX_WAITING - len(inputs.scheduled) + len(inputs.reminders)
    request.reminders.extend(inputs.reminders)
    if agent.may_schedule:
        request.templates.extend(inputs.templates.values())
    request.deal_kind = inputs.record.deal.kind
    if tools.MOVE_DEAL.name in request.built_in_tools:
        request.stage_details.extend(stages)
        request.stages.extend(stage.name for stage in stages)
    # An outcome that is told must not lead to the same question again.
    request.room_for_approvals = inputs.room_for_approvals if inputs.messages else 0
    request.contact_files.extend(sent.media_id for _, sent in inputs.contact_files)
    request.contact_fields.extend(file.contact_fields)
    request.default_region = file.default_region
    values = [("name", inputs.record.name), ("email", inputs.record.email), *inputs.fields.items()]
    request.filled.extend(key for key, value in values if value.strip())
    request.filled.extend(key for saved in context.saved for key in filled_by(saved))


def _contact_values(inputs: TurnInputs) -> dict[str, str]:
    """No model reads these, so they hold the fields that agents may not see too."""
    record = inputs.record or ContactRecord()
    named = {"contact.id": record.contact_id, "contact.address": inputs.address, "contact.name": record.name}
    return named | {FIELD_PREFIX + key: value for key, value in inputs.fields.items()}


def _roster(offered: list[pb.Agent], rule: str) -> str:
    return "\n".join([rule, "Your colleagues:", *map(introduce, offered)]) if offered else ""


def introduce(agent: pb.Agent) -> str:
    when = agent.act_when
    inputs = {
        "Role": agent.role,
        "Description": agent.description,
        "Choose when": when.description,
        "Scope": "suits any message" if when.always else "",
        "Stages": "; ".join(when.stages),
        "Intents": "; ".join(when.intents),
        "Keywords": "; ".join(when.keywords),
        "Mode": "does a task from your brief" if agent.mode == pb.AGENT_MODE_TASK else "",
    }
    return "\n".join([f"- {agent.name}", *(f"  {label}: {text.strip()}" for label, text in inputs.items() if text)])


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())
