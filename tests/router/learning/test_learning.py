"""Learned routing and its report, through the services."""

import asyncio
import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from repasse.internal.v1.learning_pb2 import Classifier
from repasse.router.learning import features
from repasse.runtime.errors import InvalidArgument
from repasse.runtime.jobs import runner
from repasse.runtime.workers.pool import OverLimit, Workers
from repasse.v1 import routing_pb2 as pb
from repasse.v1 import turn_pb2
from tests.router.office import BROKEN, Offices, agent, transfer, transfers, triage
from tests.support.storage import sql
from tests.support.waiting import eventually

BOLETO, PRAZO = "segunda via do boleto", "qual o prazo de entrega"


def shop(instruction="", finance="", **fields):
    shortcuts = {"learn": True, "learn_agreement": 0.8}
    children = agent("Entregas"), agent("Financeiro", instruction=finance)
    return triage(*children, instruction=instruction, shortcuts=shortcuts, **fields)


def by_subject(call):
    return transfer("Financeiro" if "boleto" in call.messages[-1][1] else "Entregas")


def reasons(counts):
    name = turn_pb2.TransferReason.Name
    return {name(each.reason).removeprefix("TRANSFER_REASON_").lower(): each.count for each in counts.decisions}


async def learning(office):
    (orchestrator,) = (await office.GetRoutingReport()).orchestrators
    return orchestrator.learning


async def knows(office, word):
    ((stored,),) = await sql(
        office.stack, "router", f"SELECT classifier FROM router_learners WHERE workspace = '{office.workspace}'"
    )
    known = np.frombuffer(Classifier.FromString(stored).features, "<u4")
    return np.isin(features.count([pb.RoutingExample(text=word)]).features, known).mean() > 0.5


async def test_it_learns_decides_audits_forgets_a_contact_and_starts_over(services, tmp_path, model, monkeypatch):
    model.play(Triagem=by_subject)
    async with services(data_dir=tmp_path, learn_every=26, lease_seconds=15) as stack:
        office, numbers, seen = await Offices(stack, "chat/any")(shop()), itertools.count(), Counter()

        async def ask(text):
            turn = await office.send(text, f"contact-{next(numbers)}")
            ((child, reason),) = transfers(turn)
            assert (child, turn.usage.model_calls) == (
                "Financeiro" if "boleto" in text else "Entregas",
                1 + (reason == "model"),
            )
            seen[reason] += 1
            return reason

        async def reaches(check):
            async def read():
                return check(await learning(office))

            await eventually(read, 90)

        assert (await learning(office)).state == pb.LEARNING_STATE_FEW_EXAMPLES
        await asyncio.gather(*map(ask, [BOLETO, PRAZO] * 12), ask(BOLETO))
        await office.send(f"{BOLETO} xiquexique", "leaver")
        await reaches(lambda now: now.state == pb.LEARNING_STATE_FEW_CHECKS and now.HasField("train_time"))
        # The report can be a moment ahead of the replica, which makes no prediction until it has the classifier.
        while (await learning(office)).state != pb.LEARNING_STATE_DECIDING or not seen["learned"]:
            await asyncio.gather(*map(ask, [BOLETO, PRAZO]))
            await asyncio.sleep(0.05)
        while await ask(BOLETO) != "learned":
            await ask(PRAZO)
        while not (await office.GetRoutingReport()).total.audits:
            await ask(BOLETO)

        question = [{"author": "AUTHOR_CONTACT", "text": BOLETO}]
        while (routed := await office.Route(messages=question)).reason != turn_pb2.TRANSFER_REASON_LEARNED:
            await ask(BOLETO)
        assert (routed.agent, routed.usage.model_calls) == ("Financeiro", 0)
        assert await sql(stack, "router", "SELECT count(*) FROM router_examples") == [(seen["model"] + 1,)]
        total = (await office.GetRoutingReport()).total
        assert reasons(total) == {"model": seen["model"] + 1, "learned": seen["learned"]}
        assert (total.calls_saved, total.agreement) == (seen["learned"], 1)

        (example,) = await office.records("routing_example", "leaver")
        assert (example.text, example.choice) == (f"{BOLETO} xiquexique", "Financeiro")
        assert await knows(office, "xiquexique")
        await office.EraseContact(address="leaver")

        async def has_forgotten():
            return not await knows(office, "xiquexique")

        await eventually(has_forgotten, 90)

        await office.publish(shop(finance="Seja breve."))
        assert (await learning(office)).state == pb.LEARNING_STATE_DECIDING
        await office.publish(shop("Boletos atrasados vão para Entregas."))
        assert (await learning(office)).state == pb.LEARNING_STATE_FEW_CHECKS
        assert {await ask(BOLETO) for _ in range(3)} == {"model"}

        async def fail(*_):
            raise OverLimit("takes too long")

        async def has_no_classifier():
            return await sql(stack, "router", "SELECT 1 FROM router_learners WHERE classifier IS NULL")

        # An erased contact's words go even if no training succeeds.
        monkeypatch.setattr(Workers, "run", fail)
        monkeypatch.setattr(runner, "wait_after", lambda *_: 0)
        await office.EraseContact(address="contact-0")
        await eventually(has_no_classifier, 90)


async def test_only_the_models_valid_decisions_teach_and_only_while_their_messages_last(open_office, model):
    office = await open_office(shop())
    learner = f"(SELECT id FROM router_learners WHERE workspace = '{office.workspace}')"

    async def examples():
        return await sql(office.stack, "router", f"SELECT choice FROM router_examples WHERE learner_id = {learner}")

    async def after_a_check(expected):
        await sql(office.stack, "router", f"UPDATE router_learners SET check_at = 0 WHERE id = {learner}")

        async def read():
            due = f"SELECT 1 FROM router_learners WHERE id = {learner} AND check_at = 0"
            busy = f"{due} UNION SELECT 1 FROM router_jobs WHERE workspace = '{office.workspace}' AND kind = 'training'"
            return await examples() == expected and not await sql(office.stack, "router", busy)

        await eventually(read, 90)
        return await sql(office.stack, "router", f"SELECT trained_at FROM router_learners WHERE id = {learner}")

    model.play(Triagem=BROKEN)
    assert transfers(await office.send(BOLETO, "ana")) == [("Entregas", "fallback")]
    model.play(Triagem=["Olá!", transfer("Financeiro"), transfer("Entregas")])
    assert transfers(await office.send(BOLETO, "bia")) == [("Financeiro", "correction")]
    await office.Route(messages=[{"author": "AUTHOR_CONTACT", "text": BOLETO}])
    assert await examples() == [("Financeiro",)]

    # What a merged contact taught, far past a share; and an example that has gone, as by retention.
    await office.send(PRAZO, "caio")
    await office.send(PRAZO, "dora")
    await office.SendMessage(text=PRAZO, contact={"address": "caio", "aliases": ["dora"]})
    columns = "learner_id, conversation_id, message_id, sequence, choice, body"
    copies = " UNION ALL ".join(f"SELECT '{number}' AS n" for number in range(70))
    await sql(
        office.stack,
        "router",
        f"INSERT INTO router_examples (id, {columns}) SELECT id || n, {columns} FROM router_examples, ({copies}) c "
        f"WHERE learner_id = {learner} AND choice = 'Entregas'",
    )
    await sql(office.stack, "router", "DELETE FROM router_examples WHERE choice = 'Financeiro'")
    trained_at = await after_a_check([("Entregas",)] * 50)
    # One more must start no training, or a busy orchestrator would never stop.
    await office.send(PRAZO, "caio")
    assert await after_a_check([("Entregas",)] * 51) == trained_at

    await office.send(PRAZO, "edu")
    await office.EraseContact(address="caio")
    assert await examples() == [("Entregas",)]

    await office.publish(triage(agent("Entregas"), agent("Financeiro")))
    await after_a_check([])


async def test_the_report_counts_every_workspaces_decisions_by_its_own_days(open_team, model):
    model.play(Triagem=transfer("Geral"))
    team = triage(agent("Geral"), agent("BPC", act_when={"keywords": ["bpc"]}), shortcuts={"keywords": True})
    office = await open_team(team, time_zone="Asia/Tokyo")
    for text in "bpc", "bpc", "oi":
        await office.send(text)
    await office.Route(messages=[{"author": "AUTHOR_CONTACT", "text": "bpc"}])

    report = await office.GetRoutingReport(start_time={"seconds": 86_400})
    (own,) = report.orchestrators
    assert (own.agent_id, own.agent_path, own.counts, own.HasField("learning")) == (
        "team",
        "Triagem",
        report.total,
        False,
    )
    assert (reasons(own.counts), own.counts.calls_saved) == ({"keyword": 2, "model": 1}, 2)
    assert not own.counts.HasField("agreement")
    assert report.start_time.ToJsonString() == "1970-01-01T15:00:00Z"
    assert not (await office.GetRoutingReport(end_time={"seconds": 10**9})).orchestrators
    with pytest.raises(InvalidArgument, match="after start_time"):
        await office.GetRoutingReport(start_time={"seconds": 2}, end_time={"seconds": 1})


def test_the_router_loads_no_library_for_learning():
    check = (
        "import sys, repasse.router.service; sys.exit(' '.join({'numpy', 'scipy', 'sklearn'} & {*sys.modules}) or 0)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
