"""What an LLM agent's model is told, and which tools it gets."""

from collections.abc import Sequence

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.router_pb2 import AUTHOR_CONTACT
from repasse.v1.turn_pb2 import REMARK_KIND_EMPTY_KEY

from ...runtime.settings import SCRIPTED
from ...runtime.times import SECOND
from ...team import agents
from ...team.folding import fold
from ...team.prompt_tags import defused, marked
from ...team.stages import matches
from ...team.templates import FIELD_PREFIX, YIELDING_KEYS, keys_in, render
from ..agents.context import Context, Note
from ..agents.inputs import TurnFacts
from ..agents.member import Member
from ..follow_ups.schedule import MOST_WAITING
from ..sandbox.clock import lead
from .history import WEEKDAYS, marks_of, readable
from .situation import LEGEND, situation

PROMPT_CHARS = 5_000_000
"""For the instruction and the input together: more than any model reads, and less than a request to a run carries."""

_MUST_TRANSFER = (
    "You never answer the contact. Your only action is to call transfer_to_agent with the colleague who best suits "
    "the contact's latest message. A message that goes on with the same subject stays with whoever spoke last."
)
_MAY_TRANSFER = "Answer the contact yourself, or call transfer_to_agent if a colleague suits the latest message better."
_TASKS = " A task's result comes back to you inside <result>: use it to answer, as the contact has not seen it."


def run_request(member: Member, context: Context) -> RunRequest:
    agent, facts = member.agent, context.facts
    offered = agents.offered_children(agent)
    request = RunRequest(
        workspace=facts.workspace,
        turn_id=facts.turn_id,
        agent=agent.name,
        agent_path=member.path,
        rounds=context.rounds,
        temperature=agent.temperature if agent.HasField("temperature") else agents.TEMPERATURE,
        top_p=agent.top_p if agent.HasField("top_p") else agents.TOP_P,
        max_tokens=agent.max_tokens,
        history=() if agent.mode == pb.AGENT_MODE_SINGLE_TURN else facts.shown_history.messages,
        input=_input(member, context),
        routing_only=agents.is_routing_only(agent),
        stage=facts.stage,
        tentative=context.tentative,
        may_wait=context.may_wait,
        show_prompts=any(message.show_prompts for message in facts.messages),
    )
    set_models(request, member.model, member.fallback_models, facts.file)
    for child in offered:
        task = child.mode == pb.AGENT_MODE_TASK
        request.targets.add(name=child.name, task=task, brief_schema=child.input_schema if task else "")
    if not request.routing_only:
        _grant_tools(request, agent, context)
        if facts.files:
            _show_files(request, facts)
    may_transfer = _MAY_TRANSFER + _TASKS * any(target.task for target in request.targets)
    request.instruction = _paragraphs(
        fill(agent.instruction, member, context),
        _roster(offered, _MUST_TRANSFER if request.routing_only else may_transfer),
        LEGEND if facts.record and not request.routing_only else "",
    )
    request.situation = _paragraphs(*situation(member, facts, offered, as_data=bool(request.output_schema)))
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
    facts, room = context.facts, PROMPT_CHARS

    def bounded(key: str) -> str:
        nonlocal room
        value = defused(value_of(key)) if room >= 0 else ""
        room -= len(value)
        return value

    def value_of(key: str) -> str:
        match key:
            case "message":
                return facts.text
            case "contact.name":
                return facts.record.name if facts.record else ""
            case "contact.tags":
                return ", ".join(facts.record.tags) if facts.record else ""
            case "deal.stage":
                return facts.stage
            case "today":
                return facts.now.date().isoformat()
            case "contact.address":
                return facts.address
        if key.startswith(FIELD_PREFIX):
            return facts.shown_fields.get(key.removeprefix(FIELD_PREFIX), "")
        if key not in context.outputs and key not in facts.variables:
            if key in YIELDING_KEYS and all(agent.output_key != key for agent in agents.subtree(facts.root)):
                return f"{facts.now:%H:%M}" if key == "now" else WEEKDAYS[facts.now.weekday()]
            context.trail.remark(member, REMARK_KIND_EMPTY_KEY, key)
        return context.outputs.get(key, facts.variables.get(key, ""))

    return render(template, bounded)


def _input(member: Member, context: Context) -> str:
    agent, facts = member.agent, context.facts
    template = agent.user_message_template if facts.messages else ""
    marks = marks_of(facts.messages, facts.history, facts.now) if facts.record else [""] * len(facts.messages)
    if filled := fill(template, member, context).strip():
        said = "".join(marks) + filled
    else:
        said = "\n".join(above + defused(readable(one)) for above, one in zip(marks, facts.messages, strict=True))
    if not context.notes:
        return said
    read = {context.outputs.get(key) for key in (*keys_in(agent.instruction), *keys_in(template))}
    return _paragraphs(said, *(_told(note, read) for note in context.notes))


def _told(note: Note, read: set[str | None]) -> str:
    """A result that the agent's templates have given it is not given again."""
    if (answer := note.answer) and read.issuperset(answer.parts or [answer.text]):
        return marked(note.mark, f"From {answer.speaker.agent.name}: given above.")
    return marked(note.mark, note.text)


def _show_files(request: RunRequest, facts: TurnFacts) -> None:
    """Each goes once, with the last message that has it. The prompt's history ends where the turn's does."""
    left = dict(facts.files)
    places = [(request.input_files, message) for message in facts.messages]
    earlier = zip(reversed(request.history), reversed(facts.history), strict=False)
    places += [(line.files, message) for line, message in earlier if message.author == AUTHOR_CONTACT]
    for files, message in places:
        files.extend(left.pop(one.media_id) for one in message.attachments if one.media_id in left)


def _grant_tools(request: RunRequest, agent: pb.Agent, context: Context) -> None:
    facts, file = context.facts, context.facts.file
    request.output_schema = agent.output_schema or context.result_schema
    request.exit_loop = context.may_exit_loop
    request.skills.extend(skill for skill in file.skills if skill.name in agent.skills)
    request.knowledge.extend(base for base in file.knowledge if base.name in agent.knowledge)
    for access in agent.mcp_servers:
        request.mcp_servers.add(server=next(s for s in file.mcp_servers if s.name == access.name), allow=access.allow)
    if agent.tools:
        request.http_tools.extend(tool for tool in file.tools if tool.name in agent.tools)
        request.tool_values.update({**facts.variables, **_contact_values(facts)})
    request.embedding_model = file.embedding_model
    if facts.record is None:
        return
    request.hand_to_human, request.stay_silent = agent.hand_to_human, agent.may_stay_silent
    request.offer_choices = agent.may_offer_choices and not request.output_schema
    request.files.extend(shared for shared in file.files if shared.name in agent.files)
    # A model that is given no tool at all may be one that takes none.
    request.opt_out = pb.CRM_TOOL_NONE not in agent.crm.tools
    request.schedule, request.time_zone = agent.may_schedule, file.time_zone or agents.TIME_ZONE
    if facts.skips:
        request.skipped_seconds = lead(facts.skips) // SECOND
    # Follow-ups that set follow-ups could write to a silent contact for ever.
    request.room_to_schedule = (
        MOST_WAITING - len(facts.scheduled) if facts.messages and not facts.record.opted_out else 0
    )
    granted = [tool for tool in agents.CRM_TOOLS if not agent.crm.tools or tool in agent.crm.tools]
    if pb.CRM_TOOL_MOVE_DEAL in granted and len(facts.stages) > 1:
        patterns = agent.crm.move_to or ["*"]
        request.stage_details.extend(s for s in facts.stages if any(matches(pattern, s.name) for pattern in patterns))
        request.stages.extend(stage.name for stage in request.stage_details)
    request.contact_fields.extend(file.contact_fields)
    request.default_region = file.default_region
    values = [("name", facts.record.name), ("email", facts.record.email), *facts.fields.items()]
    request.filled.extend(key for key, value in values if value.strip())
    request.filled.extend(sorted(context.filled))
    request.crm_tools.extend(tool for tool in granted if tool != pb.CRM_TOOL_MOVE_DEAL or request.stages)


def _contact_values(facts: TurnFacts) -> dict[str, str]:
    """No model reads these, so they hold the fields that agents may not see too."""
    record = facts.record or ContactRecord()
    fields = dict.fromkeys((field.key for field in facts.file.contact_fields), "") | facts.fields
    named = {"contact.id": record.contact_id, "contact.address": facts.address, "contact.name": record.name}
    return named | {FIELD_PREFIX + key: value for key, value in fields.items()}


def _roster(offered: list[pb.Agent], rule: str) -> str:
    return "\n".join([rule, "Your colleagues:", *map(introduce, offered)]) if offered else ""


def introduce(agent: pb.Agent) -> str:
    when = agent.act_when
    facts = {
        "Role": agent.role,
        "Description": agent.description,
        "Choose when": when.description,
        "Scope": "suits any message" if when.always else "",
        "Stages": "; ".join(when.stages),
        "Intents": "; ".join(when.intents),
        "Keywords": "; ".join(when.keywords),
        "Mode": "does a task from your brief" if agent.mode == pb.AGENT_MODE_TASK else "",
    }
    return "\n".join([f"- {agent.name}", *(f"  {label}: {text.strip()}" for label, text in facts.items() if text)])


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())
