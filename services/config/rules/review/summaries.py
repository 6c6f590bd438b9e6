"""How an agent works, in plain words."""

import math
from collections.abc import Iterable, Iterator, Sequence

from google.protobuf.duration_pb2 import Duration

from repasse.v1 import workspace_pb2 as pb

from ....runtime.times import duration
from ....team import agents
from ....team.events import names_the_contact
from ....team.folding import fold
from ....team.message_templates import connections_of, templates_of
from ....team.stages import funnel_named, silences_before_a_new_deal
from ....team.tools import granted_to, writes
from ....translation import N_, _, ngettext, number
from ..tree import AgentNode


def summary_of(node: AgentNode, file: pb.WorkspaceFile, webhooks: Sequence[str] = ()) -> str:
    sentences = [*_work(node), *_place(node), *_abilities(node.agent), *_checks(node, file), *_failures(node)]
    if stages := [stage for rule in node.agent.follow_ups for stage in rule.stages]:
        sentences.append(_("Follows up a silence in %(stages)s.", stages=_stages(stages)))
    if node.parent is None:
        sentences += (*_connections(node.agent, file), *_returns(node.agent, file))
    if webhooks:
        sentences.append(_("Events are posted to %(webhooks)s.", webhooks=_all(webhooks)))
        sentences += _alerts(node.agent, file)
    return " ".join(sentences)


def _alerts(root: pb.Agent, file: pb.WorkspaceFile) -> Iterator[str]:
    told = [webhook.name for webhook in file.webhooks if "conversation.overdue" in webhook.events]
    if told and (seconds := agents.staff_within(root)):
        yield _(
            "A wait of %(span)s for a person is posted to %(webhooks)s.",
            span=_span(duration(seconds)),
            webhooks=_all(told),
        )
    if named := [webhook.name for webhook in file.webhooks if names_the_contact(webhook.body)]:
        yield _("Contacts' names or numbers go to %(webhooks)s.", webhooks=_all(named))


def _connections(root: pb.Agent, file: pb.WorkspaceFile) -> Iterator[str]:
    if connections := connections_of(file, root):
        yield _("Answers whoever writes to %(connections)s.", connections=_any(one.name for one in connections))
    for template in (
        template for one in connections if not one.HasField("evolution") for template in templates_of(one)
    ):
        if template.stages:
            yield _(
                "Past the 24-hour window, the template %(name)s stands in for any follow-up, reminder or reply "
                "in %(stages)s.",
                name=template.name,
                stages=_stages(template.stages),
            )
        elif not template.only_by_name:
            yield _(
                "Past the 24-hour window, the template %(name)s stands in for any other follow-up, reminder or reply.",
                name=template.name,
            )


def _returns(root: pb.Agent, file: pb.WorkspaceFile) -> Iterator[str]:
    if root.HasField("resume_after"):
        yield _(
            "A pause ends after %(span)s in which nobody wrote, unless the conversation waits, is assigned "
            "or is in Chatwoot.",
            span=_span(root.resume_after),
        )
    elif root.funnel or connections_of(file, root) or any(agent.hand_to_human for agent in agents.subtree(root)):
        yield _("A pause lasts until a person ends it, even if the contact comes back months later.")
    if root.funnel and (funnel := funnel_named(file, root.funnel)):
        silences = silences_before_a_new_deal(funnel)
        yield _(
            "After a lost deal and %(span)s of silence, a message opens a new one.",
            span=_span(silences[pb.STAGE_KIND_LOST]),
        )
        if pb.STAGE_KIND_WON in silences:
            yield _("After a won deal, it takes %(span)s.", span=_span(silences[pb.STAGE_KIND_WON]))


def _span(span: Duration) -> str:
    seconds = span.seconds
    if seconds % 86_400 == 0:
        return ngettext("%(num)s day", "%(num)s days", seconds // 86_400)
    if seconds % 3_600 == 0:
        return ngettext("%(num)s hour", "%(num)s hours", seconds // 3_600)
    if seconds % 60 == 0:
        return ngettext("%(num)s minute", "%(num)s minutes", seconds // 60)
    return ngettext("%(num)s second", "%(num)s seconds", seconds)


def _stages(patterns: Iterable[str]) -> str:
    def said(pattern: str) -> str:
        if not pattern.endswith("*"):
            return pattern
        return (
            _("any stage that starts with “%(start)s”", start=start)
            if (start := pattern[:-1].strip())
            else _("any stage")
        )

    return _any(map(said, patterns))


def _work(node: AgentNode) -> Iterator[str]:
    agent = node.agent
    names = _all(child.name for child in agent.sub_agents)
    if agents.is_llm(agent):
        yield from _llm_work(node)
    elif not agent.sub_agents:
        yield _("Has no sub-agent to run yet.")
    elif agent.type == pb.AGENT_TYPE_PARALLEL:
        yield _("Runs %(agents)s at once, and joins their results.", agents=names)
    elif agent.type != pb.AGENT_TYPE_LOOP:
        yield _("Runs %(agents)s, in that order; the last result counts.", agents=names)
    else:
        yield _("Repeats %(agents)s, each round on the last one's result.", agents=names)
        if agent.allow_exit:
            yield _("Rounds: up to %(rounds)s, as it may exit early.", rounds=agent.max_iterations or "?")
        else:
            yield _("Rounds: %(rounds)s.", rounds=agent.max_iterations or "?")


def _llm_work(node: AgentNode) -> Iterator[str]:
    agent, routes = node.agent, agents.is_routing_only(node.agent)
    offered = [child.name for child in agents.offered_children(agent)]
    if routes:
        yield _("Only routes, and never speaks to the contact.")
    if by_stage := [child.name for child in agent.sub_agents if child.act_when.stages]:
        yield _("The deal's stage chooses %(agents)s, with no model call.", agents=_any(by_stage))
    if not routes:
        yield (
            _("Answers the contact, or transfers to %(agents)s.", agents=_any(offered)) if offered else _own_work(node)
        )
        return
    if agent.shortcuts.keywords:
        yield _("A keyword can decide with no model call.")
    if agent.shortcuts.learn:
        yield _(
            "It learns from its model, and decides with no model call where they agree %(share)s%% of the time.",
            share=math.floor(round(agents.learn_agreement(agent) * 100, 6)),
        )
    if offered:
        yield _("Its model chooses %(agents)s.", agents=_any(offered))
    if agent.shortcuts.speculate:
        yield _("Whoever spoke last starts working while it decides.")
    if agent.routing_only.fallback:
        yield _("If nothing decides, %(agent)s answers.", agent=agent.routing_only.fallback)


def _own_work(node: AgentNode) -> str:
    blind = node.agent.mode == pb.AGENT_MODE_SINGLE_TURN
    parent = node.parent.agent if node.parent else None
    if parent is not None and not agents.is_llm(parent):
        if blind:
            return _("Does its part of %(agent)s, without the history.", agent=parent.name or "?")
        return _("Does its part of %(agent)s.", agent=parent.name or "?")
    if parent is not None and node.agent.mode == pb.AGENT_MODE_TASK:
        if agents.is_routing_only(parent):
            return _("Answers the contact from a brief by %(agent)s.", agent=parent.name or "?")
        return _("Does a task for %(agent)s and hands the result back.", agent=parent.name or "?")
    return _("Answers from this turn's messages alone, without the history.") if blind else _("Answers the contact.")


def _place(node: AgentNode) -> Iterator[str]:
    agent, fallback = node.agent, node.parent.agent.routing_only.fallback if node.parent else ""
    if agent.act_when.stages:
        yield _("Acts when the deal is in %(stages)s.", stages=_stages(agent.act_when.stages))
    if fallback and fold(fallback) == fold(agent.name):
        yield _("Also acts when nothing else decides.")


def _abilities(agent: pb.Agent) -> Iterator[str]:
    if tools := [*agent.tools, *(server.name for server in agent.mcp_servers), *agent.skills, *agent.knowledge]:
        yield _("Can use %(tools)s.", tools=_all(tools))
    yield from (_(tool.ability) for tool in granted_to(agent) if tool.ability)
    if agent.files:
        yield _("Can send %(files)s.", files=_all(agent.files))
    if agent.read_staff_notes:
        yield _("The staff's notes are read by it and by any agent below it.")
    if agent.HasField("memory"):
        yield _("Keeps a summary of long conversations, which costs a model call now and then.")
    if agent.output_schema:
        yield _("Its result is JSON that matches a schema.")
    if agent.output_key:
        yield _("Saves its result as %(key)s.", key="{{" + agent.output_key + "}}")


def _checks(node: AgentNode, file: pb.WorkspaceFile) -> Iterator[str]:
    agent, checks = node.agent, node.checks
    if not agents.speaks(agent):
        return
    own = [tool for tool in file.tools if tool.name in agent.tools]
    waiting = [tool.name for tool in own if tool.HasField("approval")]
    if waiting := waiting + [access.name for access in agent.mcp_servers if access.HasField("approval")]:
        yield _("A person approves calls to %(tools)s.", tools=_all(waiting))
    if not node.may_have_last_word:
        return
    if checks.facts == pb.FACT_CHECK_OFF:
        yield _("The facts in its replies are not checked.")
    elif checks.facts == pb.FACT_CHECK_OURS:
        yield _(
            "Amounts, links and codes in its replies are checked, and an amount cannot come from the contact alone."
        )
    else:
        yield _("Amounts, links and codes in its replies are checked.")
    if checks.never_say:
        yield _("Never says %(phrases)s.", phrases=_any(f"“{phrase}”" for phrase in checks.never_say))
    for claim in checks.claims:
        yield _(
            "Says %(phrases)s only after %(tool)s.",
            phrases=_any(f"“{one}”" for one in claim.says),
            tool=claim.needs or "?",
        )
    if checks.rules:
        yield _("A model judges each reply by the rules, which costs one more call.")
    backed = {claim.needs for claim in checks.claims}
    if unbacked := [tool.name for tool in own if writes(tool) and tool.name not in backed]:
        yield _(
            "It could say that %(tools)s worked when it did not. To prevent that, add a claim to its checks.",
            tools=_all(unbacked),
        )


def _failures(node: AgentNode) -> Iterator[str]:
    agent = node.agent
    if agents.is_llm(agent) and node.fallback_models:
        yield _("If its model is down, it goes on with %(models)s.", models=_any(node.fallback_models))
    if agent.HasField("answer_within") and (minutes := agents.answer_within(agent) / 60):
        yield _(
            "In an outage, a queued message waits up to %(minutes)s min for a model.",
            minutes=number(float(f"{minutes:.4g}")),
        )
    elif agent.HasField("answer_within"):
        yield _("In an outage, a queued message does not wait for a model.")
    if agents.attempts(agent) > 1:
        yield _("Gets %(attempts)s attempts.", attempts=agents.attempts(agent))
    if agent.on_error == pb.ON_ERROR_CONTINUE:
        yield _("If it fails, the work goes on without it.")
    if agent.on_error == pb.ON_ERROR_FALLBACK:
        yield _("If it fails, %(agent)s takes over.", agent=agent.fallback_agent or "?")


def _all(names: Iterable[str]) -> str:
    return _joined(names, N_("%(others)s and %(last)s"))


def _any(names: Iterable[str]) -> str:
    return _joined(names, N_("%(others)s or %(last)s"))


def _joined(names: Iterable[str], pattern: str) -> str:
    *others, last = [name or "?" for name in names] or ["?"]
    return _(pattern, others=", ".join(others), last=last) if others else last
