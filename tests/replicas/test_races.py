"""Two healthy routers that share a conversation."""

import asyncio
import re

from tests.replicas.pair import frozen
from tests.router.office import Hold, agent, calling, prompt, said, status
from tests.support.waiting import eventually

LEASE_SECONDS = 60


async def test_two_messages_5_ms_apart_on_two_replicas_are_both_kept_and_answered_one_turn_at_a_time(pair):
    here, there = await pair.open_office(agent("Ana"))
    working, overlaps = set(), []

    async def repeat_all_that_was_said(call):
        who = re.search(r"de (\d+)", prompt(call))[1]
        if who in working:
            overlaps.append(who)
        working.add(who)
        await asyncio.sleep(0.1)
        working.discard(who)
        return " e ".join(re.findall("primeira|segunda", "\n".join(t for role, t in call.messages if role == "user")))

    async def burst(address):
        first = here.start(f"primeira de {address}", address)
        await asyncio.sleep(0.005)
        turns = await asyncio.gather(first, there.send(f"segunda de {address}", address))
        return turns, await there.history(address)

    pair.model.play(Ana=repeat_all_that_was_said)
    for turns, history in await asyncio.gather(*(burst(f"55319888800{n:02}") for n in range(20))):
        # At 5 ms, either may reach the database first, and the two may share a turn.
        earlier, later = [text.split()[0] for text in history if " de " in text]
        assert {earlier, later} == {"primeira", "segunda"}
        assert history[-1] == f"{earlier} e {later}"
        assert sorted(map(status, turns)) in (["completed", "completed"], ["completed", "merged"])
        replies = [text for turn in turns for _, text in said(turn)]
        assert sorted(replies) == sorted(text for text in history if " de " not in text)
    assert overlaps == []


async def test_a_message_on_the_other_replica_waits_for_the_turn_in_flight_and_then_sees_it(pair):
    here, there = await pair.open_office(agent("Ana"))
    pair.model.play(Ana=[hold := Hold("Qual o valor?"), "Anotado."])
    first = here.start("manda o pix")
    await hold.reached()
    accepted = await there.enqueue("e o CNPJ")
    hold.release()

    assert said(await first) == [("Ana", "Qual o valor?")]
    assert said(await here.outcome(accepted)) == [("Ana", "Anotado.")]
    assert [prompt(call) for call in pair.model.calls] == ["manda o pix", "manda o pix\nQual o valor?\ne o CNPJ"]


async def test_one_request_id_on_both_replicas_at_once_is_one_turn(pair):
    offices = await pair.open_office(agent("Ana"))
    for n in range(10):
        address = f"55319888800{n:02}"
        one, other = await asyncio.gather(*(office.send("sim", address, request_id=address) for office in offices))
        assert one == other
        assert await offices[0].history(address) == ["sim", "ok"]
    assert len(pair.model.calls) == 10


async def test_an_operator_who_writes_through_the_other_replica_discards_the_draft(pair):
    offices = await pair.open_office(agent("Ana"))
    pair.model.play(Ana=[calling("add_note", text="rascunho"), hold := Hold("rascunho")])
    with frozen(pair.routers[1]):
        waiting = offices[0].start("oi")
        await hold.reached()
    await offices[1].RecordMessage(conversation_id=(await offices[1].conversation()).id, text="Eu assumo.", pause=True)
    hold.release()

    assert status(await waiting) == "paused"
    await eventually(pair.is_idle)
    assert await offices[0].history() == ["oi", "Eu assumo."]
    assert await offices[0].records("note") == []
