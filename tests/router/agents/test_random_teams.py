"""Random teams of every type and mode, and a model that misbehaves at random, cannot break the rules."""

import itertools
import random

import pytest

from repasse.team import agents
from repasse.v1.turn_pb2 import FAILURE_REASON_INTERNAL
from tests.router.office import BROKEN, agent, caller, calling, seconds, status, transfer, workflow
from tests.support.fake_model import Answer

STAGES = ["Triagem", "SDR*", "Closer", "Desqualificado"]
MODES = ["AGENT_MODE_CHAT", "AGENT_MODE_TASK", "AGENT_MODE_SINGLE_TURN"]
SEEDS = range(40)


def random_agent(dice, names, depth, parent=None):
    name, fields = f"A{next(names)}", {}
    if dice.random() < 0.2:
        fields["retry"] = {"attempts": 2, "initial_delay": seconds(0)}
    if parent not in (None, "llm") and dice.random() < 0.3:
        fields["on_error"] = "ON_ERROR_CONTINUE"
    if depth == 0 or (parent and dice.random() < 0.4):
        modes = MODES if parent == "llm" else MODES[::2]
        return agent(name, mode=dice.choice(modes), hand_to_human=dice.random() < 0.1, **fields)
    kind = dice.choice(["llm", "llm", "llm", "sequential", "parallel", "loop"])
    count = 1 if kind == "loop" else dice.randint(2, 3)
    children = [random_agent(dice, names, depth - 1, kind) for _ in range(count)]
    if kind == "loop":
        innermost = not any(member.max_iterations for member in agents.subtree(children[0]))
        fields |= {"max_iterations": dice.randint(1, 3), "allow_exit": innermost and dice.random() < 0.5}
    if kind != "llm":
        return workflow(kind, name, *children, **fields)
    for child, stage in zip(children[1:], dice.sample(STAGES, 2), strict=False):
        if dice.random() < 0.3:
            child.act_when.stages.append(stage)
    if dice.random() < 0.3:
        children[0].on_error, children[0].fallback_agent = "ON_ERROR_FALLBACK", children[1].name
    if dice.random() < 0.6:
        fields["routing_only"] = {"fallback": dice.choice(children).name, "corrections": dice.randint(0, 2)}
        fields["shortcuts"] = {"speculate": dice.random() < 0.5}
    return agent(name, *children, **fields)


def random_team(seed):
    dice = random.Random(seed)
    root = random_agent(dice, itertools.count(), depth=3)
    root.funnel, root.max_model_calls = "Comercial", agents.calls_to_finish(root) + dice.choice([2, 5, 30])
    return root


def misbehave(dice, members):
    def answer(call):
        name = caller(call)
        words = f"<words of {name}>"
        children = [child.name for child in members[name].sub_agents] or [name]
        return dice.choice(
            [
                *[words] * 4,
                *[transfer(dice.choice(children))] * 3,
                transfer(dice.choice(list(members))),
                Answer(words, calls=[("transfer_to_agent", {"agent_name": dice.choice(children)})]),
                Answer(calls=[("transfer_to_agent", "{not json")]),
                calling("move_deal", stage=dice.choice(["SDR", "Closer", "Nenhuma"])),
                calling("exit_loop", result=words),
                calling("hand_to_human", reason="porque sim"),
                calling("no_such_tool"),
                Answer(""),
                Answer(status=529),
                Answer(raw="{}"),
                BROKEN,
            ]
        )

    return answer


def behave(members):
    """Whoever may only route picks a child that it is offered, and everyone else answers."""

    def answer(call):
        member = members[caller(call)]
        if not agents.is_routing_only(member):
            return f"<words of {member.name}>"
        return transfer(next(child.name for child in member.sub_agents if not child.act_when.stages))

    return answer


def test_the_seeds_cover_every_type_and_mode():
    members = [member for seed in SEEDS for member in agents.subtree(random_team(seed))]
    assert (len({member.type for member in members}), len({member.mode for member in members} - {0})) == (4, 3)


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_rules_hold(open_team, model, seed):
    root = random_team(seed)
    members = {member.name: member for member in agents.subtree(root)}
    silent = [f"<words of {name}>" for name, member in members.items() if agents.is_routing_only(member)]
    office = await open_team(root)
    model.answer = misbehave(random.Random(seed), members)
    for number in range(3):
        before = len(model.calls)
        turn = await office.send(request_id=f"r{number}")
        assert status(turn) in ("completed", "failed")
        assert turn.error.reason != FAILURE_REASON_INTERNAL
        assert len(model.calls) - before <= root.max_model_calls
        assert turn.usage.model_calls <= root.max_model_calls
        for step in turn.trail:
            if step.HasField("transfer"):
                assert agents.child_named(members[step.agent], step.transfer.to)
        transcribed = str(turn) + "".join(str(call.body) for call in model.calls[before:])
        assert not any(words in transcribed for words in silent)
        assert await office.send(request_id=f"r{number}") == turn
        await office.ResumeConversation(conversation_id=turn.conversation_id)
    assert len(await office.records("turn")) == 3

    # The rules above would also hold for an engine that failed every turn.
    model.answer = behave(members)
    turn = await office.send(request_id="well behaved")
    assert status(turn) == "completed", turn.error
    assert "<words of" in turn.replies[0].text
