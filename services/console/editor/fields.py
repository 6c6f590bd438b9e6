"""The table behind every form: each part's tabs, and each tab's fields.

A field's label and hint are in the catalogues, under its part's kind and its path.
"""

import zoneinfo
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

from repasse.v1 import workspace_pb2 as pb
from repasse.v1.config_pb2 import ListProvidersResponse

from ...team import agents, events
from ...team.message_templates import HEADER_FILES, templates_for
from ...team.stages import funnel_named
from ..badges import PALETTE
from ..formats import stage_names
from .parts import Part

Test = Callable[[Part], bool]
Choices = Callable[[Part, ListProvidersResponse], Iterable[str]]


@dataclass(frozen=True)
class Field:
    path: str
    widget: str = "text"
    """The name of a macro in `templates/widgets.html`."""
    applies: Test = lambda part: True
    """Where it does not, the field shows only if it has a value or a fault."""
    choices: Choices = lambda part, offer: ()
    example: object = ""
    """Shown while the field is empty."""
    short: bool = False
    rare: bool = False
    """Folded away until it has a value or a finding."""
    rows: tuple["Field", ...] = ()
    """For a list of messages, the fields of each."""
    under: str = ""
    """The path of the switch that turns this field on."""
    inherited: bool = False
    """Left unset, an enum is as above, and not its first value."""
    declared_in: str = ""
    """The section of the file whose names are the choices."""


def inherited_model(part: Part) -> str:
    return next((above.message.model for above in reversed(part.lineage) if above.message.model), "")


def can_route(part: Part) -> bool:
    return bool(part.message.sub_agents and inherited_model(part))


def _llm(part: Part) -> bool:
    return agents.is_llm(part.message)


def _speaks(part: Part) -> bool:
    return agents.speaks(part.message)


def _root(part: Part) -> bool:
    return part.parent is None


def _child(part: Part) -> bool:
    return part.parent is not None


def _chosen(part: Part) -> bool:
    return part.parent is not None and _llm(part.parent)


def _loop(part: Part) -> bool:
    return bool(part.message.type == pb.AGENT_TYPE_LOOP)


def _in_funnel(part: Part) -> bool:
    return bool(part.lineage[0].message.funnel)


def _both(first: Test, second: Test) -> Test:
    return lambda part: first(part) and second(part)


def _stages(part: Part, _: object) -> list[str]:
    return stage_names(funnel_named(part.file, part.lineage[0].message.funnel))


def _templates(part: Part, _: object) -> list[str]:
    return list(templates_for(part.file, part.lineage[0].message, None))


def _children(part: Part, _: object) -> list[str]:
    return [child.name for child in part.message.sub_agents]


def _siblings(part: Part, _: object) -> list[str]:
    return [agent.name for index, agent in enumerate(part.siblings) if index != part.index]


def _models(part: Part, offer: ListProvidersResponse) -> list[str]:
    used = {agent.model for root in part.file.agents for agent in agents.subtree(root)}
    return [*sorted(used), *(f"{provider}/" for provider in offer.providers)]


def _requirable(part: Part, _: object) -> list[str]:
    return ["name", "email", *(field.key for field in part.file.contact_fields)]


def _roots(part: Part, _: object) -> list[str]:
    return [root.id for root in part.file.agents]


def _service(name: str, *fields: Field) -> tuple[Field, ...]:
    """A connection shows every service's tab until one of them is filled in."""

    def applies(part: Part) -> bool:
        return part.message.WhichOneof("service") in (None, name)

    return tuple(replace(field, path=f"{name}.{field.path}", applies=applies) for field in fields)


@cache
def _time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())


_SCHEMA = '{"type": "object", "properties": {"cpf": {"type": "string"}}, "required": ["cpf"]}'
_ICONS = ("💬", "🧭", "👋", "🤝", "💼", "📅", "💳", "⚖️", "🔎", "✍️", "🛠️", "⭐")
_STAGE = (
    Field("name", short=True),
    Field("kind", "select", short=True),
    Field("description", "area", rare=True),
    Field("requires", "checks", choices=_requirable, rare=True),
)
_CONTACT_FIELD = (
    Field("key", example="cpf", short=True),
    Field("type", "select", short=True),
    Field("description"),
    Field("choices", "lines", short=True, rare=True),
    Field("agent_access", "select", short=True, rare=True),
    Field("per_deal", "switch", rare=True),
)
_FOLLOW_UP = (
    Field("stages", "patterns", choices=_stages),
    Field("after", example="4h", short=True),
    Field("move_to", "select", choices=_stages, short=True),
    Field("instruction", "area"),
    Field("template", "select", choices=_templates, short=True, rare=True),
    Field("allowed_hours.start", example="08:00", short=True, rare=True),
    Field("allowed_hours.end", example="20:00", short=True, rare=True),
    Field("allowed_hours.days", "checks", rare=True),
)
_WRITING = (
    Field("writes", "select", choices=lambda *_: ("True", "False"), short=True, rare=True),
    Field("approval", "switch", rare=True),
    Field("approval.when", "code", under="approval", rare=True),
    Field("approval.within", example="24h", under="approval", short=True, rare=True),
)
_MCP_ACCESS = (
    Field("name", "select", declared_in="mcp_servers", short=True),
    Field("allow", "lines", short=True),
    *_WRITING,
)
_RULE = (
    Field("agent", short=True),
    Field("transfer_to", short=True),
    Field("contains", "lines", short=True),
    Field("stages", "lines", short=True),
    Field("say", "area"),
    Field("delay", short=True, rare=True),
    Field("calls", "rows", rows=(Field("tool", short=True), Field("arguments", "code", short=True)), rare=True),
)
_TEMPLATE = (
    Field("name", short=True),
    Field("language", example="pt_BR", short=True),
    Field("parameters", "lines", example="{{contact.name}}", short=True),
    Field("stages", "lines", short=True),
    Field("text", "area"),
    Field("only_by_name", "switch"),
    Field("named_parameters", "pairs", rare=True),
    Field("header.parameters", "lines", short=True, rare=True),
    Field("header.named_parameters", "pairs", rare=True),
    *(Field(f"header.{kind}", rare=True) for kind in HEADER_FILES),
    Field("buttons.urls", "pairs", rare=True),
    Field("buttons.codes", "pairs", rare=True),
)
_TOOL_TIMEOUT = Field("timeout", example=f"{agents.TOOL_TIMEOUT_SECONDS:g}s", short=True, rare=True)

TABS: dict[str, dict[str, tuple[Field, ...]]] = {
    "agents": {
        "identity": (
            Field("name", short=True),
            Field("role", short=True),
            Field("description", "area"),
            Field("type", "cards"),
            Field("max_iterations", applies=_loop, short=True),
            Field("allow_exit", "switch", _loop),
            Field("icon", choices=lambda *_: _ICONS, short=True),
            Field("color", "colors", choices=lambda *_: PALETTE, short=True),
            Field("id", applies=_root, short=True),
            Field("renamed_from", applies=_root, short=True, rare=True),
        ),
        "behaviour": (
            Field("model", "model", _llm, _models),
            Field("instruction", "prompt", _llm),
            Field("fallback_models", "lines", _llm),
            Field("memory", "switch", _root),
            Field("memory.model", applies=_root, choices=_models, under="memory"),
            Field("read_staff_notes", "switch"),
            Field("temperature", applies=_llm, example=agents.TEMPERATURE, short=True, rare=True),
            Field("top_p", applies=_llm, example=agents.TOP_P, short=True, rare=True),
            Field("max_tokens", applies=_llm, short=True, rare=True),
            Field("output_key", short=True, rare=True),
            Field("user_message_template", "area", _llm, example="{{message}}", rare=True),
            Field("variables", "pairs", _root, rare=True),
        ),
        "tools": (
            Field("crm.tools", "checks", _speaks),
            Field("crm.move_to", "patterns", _both(_speaks, _in_funnel), _stages),
            Field("hand_to_human", "switch", _speaks),
            Field("may_stay_silent", "switch", _speaks),
            Field("may_schedule", "switch", _speaks),
            Field("may_offer_choices", "switch", _speaks),
            Field("files", "checks", _speaks, declared_in="files"),
            Field("tools", "checks", _speaks, declared_in="tools"),
            Field("skills", "checks", _speaks, declared_in="skills"),
            Field("mcp_servers", "rows", _speaks, rows=_MCP_ACCESS, rare=True),
        ),
        "knowledge": (Field("knowledge", "checks", _speaks, declared_in="knowledge"),),
        "checks": (
            Field("checks.facts", "select", inherited=True),
            Field("checks.never_say", "lines"),
            Field("checks.claims", "rows", rows=(Field("says", "lines", short=True), Field("needs", short=True))),
            Field("checks.rules", "lines"),
            Field("checks.holding_reply", "area", example=agents.HOLDING_REPLY),
            Field("checks.model", choices=_models, rare=True),
        ),
        "routing": (
            Field("funnel", "select", _root, declared_in="funnels", short=True),
            Field("act_when.description", "area", _chosen),
            Field("act_when.stages", "patterns", _both(_chosen, _in_funnel), _stages),
            Field("act_when.intents", "lines", _chosen, short=True),
            Field("act_when.keywords", "lines", _chosen, short=True),
            Field("act_when.always", "switch", _chosen, rare=True),
            Field("mode", "mode", _child, rare=True),
        ),
        "sub_agents": (
            Field("sub_agents", "agents"),
            Field("routing_only", "routing_only", _llm),
            Field("routing_only.fallback", "select", _llm, _children, short=True, under="routing_only"),
            Field("shortcuts.keywords", "switch", _llm, under="routing_only"),
            Field("shortcuts.learn", "switch", _llm, under="routing_only"),
            Field("routing_only.corrections", applies=_llm, example=1, short=True, rare=True, under="routing_only"),
            Field("shortcuts.learn_agreement", applies=_llm, example=0.98, short=True, rare=True, under="routing_only"),
            Field("shortcuts.speculate", "switch", _llm, rare=True, under="routing_only"),
        ),
        "follow_ups": (Field("follow_ups", "rows", _root, rows=_FOLLOW_UP),),
        "advanced": (
            Field("debounce", applies=_root, example=f"{agents.DEBOUNCE_SECONDS:g}s", short=True),
            Field("resume_after", applies=_root, short=True),
            Field("staff_within", applies=_root, example="15m", short=True),
            Field("answer_within", applies=_root, example="15m", short=True),
            Field("failure_reply", "area", _both(_root, _llm)),
            Field("timeout", short=True),
            Field("retry.attempts", short=True),
            Field("on_error", "select", _child, short=True),
            Field("fallback_agent", "select", _child, _siblings, short=True),
            Field("retry.initial_delay", example="1s", short=True, rare=True),
            Field("max_debounce", applies=_root, short=True, rare=True),
            Field("history_messages", applies=_root, example=40, short=True, rare=True),
            Field("max_model_calls", applies=_root, example=100, short=True, rare=True),
            Field("bot_cap.turns", applies=_root, example=60, short=True, rare=True),
            Field("bot_cap.per", applies=_root, example="10m", short=True, rare=True),
            Field("input_schema", "code", example=_SCHEMA, rare=True),
            Field("output_schema", "code", example=_SCHEMA, rare=True),
        ),
    },
    "funnels": {
        "": (
            Field("name"),
            Field("stages", "rows", rows=_STAGE),
            Field("vocabulary", "rows", rows=_STAGE, rare=True),
            Field("new_deal_after.lost", example="30d", short=True, rare=True),
            Field("new_deal_after.won", short=True, rare=True),
        )
    },
    "tools": {
        "": (
            Field("name", short=True),
            Field("method", "select", short=True),
            Field("description", "area"),
            Field("url", example="https://api.example.com/orders/{{args.cpf}}"),
            Field("headers", "pairs"),
            Field("parameters", "code", example=_SCHEMA),
            Field("body", "code", example='{"phone": "{{contact.address}}"}', rare=True),
            *_WRITING,
            _TOOL_TIMEOUT,
        )
    },
    "mcp_servers": {
        "": (
            Field("name"),
            Field("url", example="https://mcp.example.com/mcp"),
            Field("headers", "pairs"),
            Field("stdio", "select", choices=lambda _, offer: offer.mcp_commands, short=True, rare=True),
            _TOOL_TIMEOUT,
        )
    },
    "skills": {"": (Field("name"), Field("description", "area"), Field("body", "long"))},
    "knowledge": {"": (Field("name"), Field("description", "area"), Field("documents", "documents"))},
    "files": {"": (Field("name"), Field("description", "area"), Field("sha256", "file"), Field("path"))},
    "connections": {
        "identity": (Field("name", short=True), Field("agent", "select", choices=_roots, short=True)),
        "whatsapp": _service(
            "whatsapp",
            Field("phone_number_id"),
            Field("access_token", example="{{secret.WA_TOKEN}}"),
            Field("app_secret", example="{{secret.WA_APP}}"),
            Field("verify_token", example="{{secret.WA_VERIFY}}"),
            Field("api_url", rare=True),
            Field("templates", "rows", rows=_TEMPLATE),
        ),
        "evolution": _service(
            "evolution",
            Field("url", example="https://evolution.example.com"),
            Field("instance"),
            Field("api_key", example="{{secret.EVOLUTION_KEY}}"),
            Field("webhook_token", example="{{secret.EVOLUTION_WEBHOOK}}"),
            Field("api_sends_pause", "switch"),
            Field("templates", "rows", rows=_TEMPLATE, rare=True),
        ),
        "chatwoot": _service(
            "chatwoot",
            Field("url", example="https://chatwoot.example.com"),
            Field("account_id", example="1"),
            Field("access_token", example="{{secret.CHATWOOT_TOKEN}}"),
            Field("webhook_secret", example="{{secret.CHATWOOT_WEBHOOK}}"),
            Field("templates", "rows", rows=_TEMPLATE, rare=True),
        ),
    },
    "webhooks": {
        "": (
            Field("name"),
            Field("url", example="https://erp.example.com/repasse"),
            Field("secret", example="{{secret.WEBHOOK}}"),
            Field("events", "checks", choices=lambda *_: events.TYPES),
            Field("body", "code", example='{"text": "{{contact.name}}: {{link}}"}', rare=True),
            Field("headers", "pairs", rare=True),
            Field("batch_size", example=1, short=True, rare=True),
        )
    },
    "scripts": {"": (Field("name"), Field("rules", "rows", rows=_RULE))},
    "settings": {
        "region": (
            Field("time_zone", choices=lambda *_: _time_zones(), example=agents.TIME_ZONE, short=True),
            Field("default_region", example="BR", short=True),
            Field("currency.code", example="BRL", short=True),
            Field("currency.per_dollar", example=5.4, short=True),
        ),
        "contacts": (Field("contact_fields", "rows", rows=_CONTACT_FIELD), Field("opt_out_words", "lines")),
        "models": (
            Field("transcription_model", example="openai/gpt-transcribe"),
            Field("embedding_model", example="openai/text-embedding-3-small"),
        ),
        "retention": (
            Field("retention.messages", short=True),
            Field("retention.media", short=True),
            Field("trail_retention", short=True),
            Field("retention.events", example="30d", short=True, rare=True),
            Field("retention.jobs", short=True, rare=True),
            Field("retention.versions", example="30d", short=True, rare=True),
        ),
    },
}
