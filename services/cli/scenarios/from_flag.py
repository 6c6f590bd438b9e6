"""Turns a flag into a scenario: its conversation up to the flagged turn, which must now go better."""

import re
from contextlib import suppress

from repasse.internal.v1.scenario_pb2 import Expectation, Scenario
from repasse.v1 import flags_pb2 as pb
from repasse.v1.replay_pb2 import ExplainTurnRequest

from ...client import Client, NotFound
from ...executor.checks.facts import Fact, facts_in
from ...team.agents import subtree
from ...team.folding import fold_text
from ...team.tools import NOTE_UNANSWERED
from ..failures import CommandError
from .fetching import Past, fetch, workspaces_to_try
from .recording import scenario_of

_QUOTED_CHARS = 1_500
_NO_CENTS = re.compile(r"[.,]00$")
"""`R$ 850` is also within `R$ 850,00`."""


async def scenario_of_flag(client: Client, id_: str, workspace: str) -> tuple[Scenario, Past]:
    for name in await workspaces_to_try(client, workspace):
        with suppress(NotFound):
            flag = (await client.router.GetFlag(pb.GetFlagRequest(workspace=name, id=id_))).flag
            break
    else:
        raise CommandError(f"no flag has the id {id_[:100]!r}{f' in {workspace!r}' if workspace else ''}")
    turn = (await client.router.ExplainTurn(ExplainTurnRequest(workspace=name, turn_id=flag.turn_id))).turn
    scenario = scenario_of(past := await fetch(client, flag.conversation_id, name, turn), turn.id)
    scenario.name, step = f"Flag {flag.id}", scenario.steps[-1]
    step.note = "\n".join(filter(None, (step.note, flag.note and f"What was wrong: {flag.note}")))
    # The earlier steps only lead there, and nothing else of a turn that went wrong is worth expecting.
    for earlier in scenario.steps:
        was_held = earlier.expect.held
        earlier.ClearField("expect")
        if was_held:
            earlier.expect.held = True
    step.expect.CopyFrom(_expectation(flag))
    if step.expect.judge:
        scenario.judge_model = next(agent.model for agent in subtree(past.team_names.root) if agent.model)
    if NOTE_UNANSWERED.name not in past.team_names.built_in_tools:
        step.expect.ClearField("no_calls")
    return scenario, past


def _expectation(flag: pb.Flag) -> Expectation:
    if flag.kind == pb.FLAG_KIND_HELD:
        return Expectation(held=False, silent=False)
    if flag.kind == pb.FLAG_KIND_UNANSWERED:
        expect = Expectation(judge=f"The reply answers this, and does not say that it cannot: {_cut(flag.question)}")
        expect.no_calls.add(tool=NOTE_UNANSWERED.name)
        return expect
    if wanted := _only_in(flag.better_reply, flag.reply):
        # A text is found within a longer one too, so `R$ 20` cannot be ruled out beside `R$ 200`.
        wrong = _only_in(flag.reply, flag.better_reply)
        return Expectation(
            has=wanted, lacks=[one for one in wrong if fold_text(one) not in fold_text(flag.better_reply)]
        )
    if flag.better_reply.strip():
        return Expectation(judge=f"The reply says the same as this, in any words: {_cut(flag.better_reply)}")
    if flag.note.strip():
        return Expectation(judge=f"The reply gives no cause for this complaint: {_cut(flag.note)}")
    return Expectation(lacks=[_cut(flag.reply)])


def _only_in(text: str, other: str) -> list[str]:
    """Its amounts, links and codes that the other lacks, as it writes them."""
    theirs = set(map(_value_of, facts_in(other)))
    own = (fact for fact in facts_in(text) if fact.kind != "count" and _value_of(fact) not in theirs)
    return list(dict.fromkeys(fact.written if fact.key else _NO_CENTS.sub("", fact.written) for fact in own))


def _value_of(fact: Fact) -> object:
    return fact.key or fact.values[:1]


def _cut(text: str) -> str:
    return text[:_QUOTED_CHARS]
