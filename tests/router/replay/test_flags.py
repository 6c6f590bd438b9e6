"""Flags: those that people raise, those that the engine does, and the grouping of questions."""

import pytest

from repasse.router.flags.rules import grouped
from repasse.v1.flags_pb2 import FLAG_KIND_HELD, FLAG_KIND_UNANSWERED, Flag
from repasse.v1.roles_pb2 import ROLE_ATTENDANT
from tests.router.office import PHONE, agent, calling, using
from tests.router.privacy.test_erasure import everything_stored
from tests.router.test_roles import person
from tests.support.refusals import refused

MANUAL = [{"name": "manual", "documents": [{"path": "m.md", "content": b"# Limpeza\nCusta R$ 200."}]}]


async def listed(office, **fields):
    return list((await office.ListFlags(**fields)).flags)


async def test_an_attendant_flags_a_reply_and_a_builder_resolves_it(open_office):
    office, other = await open_office(agent("Ana")), await open_office(agent("Ana"))
    reply, lia = (await office.send("quanto é?")).replies[0], await person(office, "Lia", ROLE_ATTENDANT)
    await lia.FlagMessage(message_id=reply.id, note="rascunho")
    flag = (await lia.FlagMessage(message_id=reply.id, note="Seco.", better_reply="Olá!", author="Dona")).flag
    assert (flag.question, flag.reply, flag.agent, flag.author) == ("quanto é?", "ok", "Ana", "Lia")
    await office.FlagMessage(message_id=reply.id, author="Rui")
    assert [(one.author, one.note) for one in await listed(lia)] == [("Rui", ""), ("Lia", "Seco.")]
    first = await office.ListFlags(page_size=1, conversation_id=flag.conversation_id)
    assert [one.id for one in await listed(office, page_token=first.next_page_token)] == [flag.id]

    assert [(await office.ResolveFlag(id=flag.id)).resolved for _ in range(2)] == [1, 0]
    assert [one.id for one in await listed(office, resolved=True)] == [flag.id]
    assert [one.author for one in await listed(office)] == ["Rui"]
    told = [event.data["state"] for event in (await office.ListEvents()).events if event.type == "flag.updated"]
    assert told == ["open", "open", "open", "resolved"]
    with refused("NOT_A_REPLY"):
        await office.FlagMessage(message_id=(await office.records("message"))[0].id)
    with refused("MESSAGE_NOT_FOUND"):
        await other.FlagMessage(message_id=reply.id)
    with refused("FLAG_NOT_FOUND"):
        await other.ResolveFlag(id=flag.id)
    with refused("TURN_NOT_FOUND"):
        await other.ReplayTurn(turn_id=flag.turn_id)


async def test_the_engine_flags_a_held_reply_which_is_exported_and_erased(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana="Custa R$ 987, plugh.")
    turn = await office.send()
    (flag,) = await listed(office, kind=FLAG_KIND_HELD)
    assert (flag.turn_id, flag.reply, "R$ 987" in flag.note) == (turn.id, "Custa R$ 987, plugh.", True)
    assert [one.id for one in await office.records("flag")] == [flag.id]
    await office.EraseContact(address=PHONE)
    assert "plugh" not in await everything_stored(office.stack.settings)


async def test_unanswered_questions_are_grouped_the_most_asked_first_with_no_model_call(open_office, model):
    office = await open_office(agent("Ana", knowledge=["manual"]), knowledge=MANUAL)
    for query in ("Tem estacionamento?", "limpeza", "estacionamentos", "vocês têm estacionamento próprio", "convênio"):
        model.play(Ana=using("search_knowledge", "ok", query=query))
        await office.send(address=query)
    noting = calling("note_unanswered", question="Atendem no domingo?", why="🤷" * 2_000)
    model.play(Ana=[calling("search_knowledge", query="fim de semana"), noting, "Não sei."])
    await office.send()
    calls = len(model.calls)
    parking, *others = await listed(office)
    assert (parking.times, parking.like_questions) == (3, ["Tem estacionamento?", "estacionamentos"])
    assert [(one.question, one.times) for one in others] == [("Atendem no domingo?", 1), ("convênio", 1)]
    assert (await office.GetFlag(id=parking.id)).flag == parking
    assert (await office.ResolveFlag(id=parking.id)).resolved == 3
    assert (await listed(office), len(model.calls)) == (others, calls)


async def test_resolving_what_was_seen_leaves_what_came_later(open_office, model):
    office = await open_office(agent("Ana", knowledge=["manual"]), knowledge=MANUAL)
    model.play(Ana=using("search_knowledge", "ok", query="estacionamento"))
    reply = (await office.send()).replies[0]
    (question,), flag = await listed(office), (await office.FlagMessage(message_id=reply.id)).flag
    later = await office.send()
    await office.FlagMessage(message_id=reply.id, note="Pior.")
    with refused("ABORTED"):
        await office.ResolveFlag(id=flag.id, seen_create_time=flag.create_time)
    assert (await office.ResolveFlag(id=question.id, seen_create_time=question.create_time)).resolved == 1
    assert [(one.turn_id, one.note) for one in await listed(office)] == [(flag.turn_id, "Pior."), (later.id, "")]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Quanto custa o clareamento?", "bom dia, quanto custam clareamentos", True),
        ("Gostaria de saber se aceitam Unimed", "aceita unimed?", True),
        ("???", "???", True),
        ("Aceitam o plano Unimed?", "Aceitam o plano Amil?", False),
        ("preço do clareamento dental a laser", "preço do implante dental a laser", False),
        ("bom dia", "???", False),
    ],
)
def test_questions_are_alike_unless_each_names_something_else(one, other, alike):
    assert len(grouped([Flag(kind=FLAG_KIND_UNANSWERED, question=text) for text in (one, other)])) == 2 - alike


def test_a_vague_question_does_not_join_those_that_differ():
    questions = "preço", "preço do implante", "preço do aparelho", "preços de aparelhos"
    groups = grouped(Flag(kind=FLAG_KIND_UNANSWERED, question=text) for text in questions)
    assert [[flag.question for flag in group] for group in groups] == [list(questions[:2]), list(questions[2:])]
