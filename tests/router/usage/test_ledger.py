"""The ledger against the model server's own count, and the limits that rest on it."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from repasse.client import Client
from repasse.config.storage import embeddings
from repasse.executor.knowledge import embedding
from repasse.executor.knowledge import semantic as meaning
from repasse.router.media import transcripts
from repasse.router.usage import ledger
from repasse.router.usage.rpcs import days_of
from repasse.runtime.workspaces import sandbox_of
from repasse.v1 import config_pb2 as config
from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET, FAILURE_REASON_CONFIGURATION
from repasse.v1.usage_pb2 import GetUsageRequest
from tests.router.office import (
    BROKEN,
    PHONE,
    Hold,
    Office,
    Offices,
    agent,
    calling,
    prompt,
    said,
    seconds,
    status,
    transfer,
    triage,
    using,
    workflow,
)
from tests.router.sale import open_shop
from tests.support.fake_model import Answer
from tests.support.media import attached, voice_note
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually

CALL = 120
"""What 100 tokens in and 10 out cost on a priced model, in micros."""
PROFILES = {
    "all": {"models": "chat/*", "input_price": 1, "output_price": 2},
    "tiny": {"models": "chat/tiny", "input_price": 0.003, "output_price": 0},
    # Of the 100, Claude's API says that 40 were read from the cache and 5 written to it.
    "cached": {
        "models": "claude/cached",
        "input_price": 1,
        "output_price": 2,
        "cache_read_price": 0.1,
        "cache_write_price": 2,
    },
    "dear": {
        "models": "claude/dear",
        "input_price": 1,
        "output_price": 2,
        "cache_read_price": 0.9,
        "cache_write_price": 6.6,
    },
    "offline": {"models": "offline/*", "input_price": 1, "output_price": 1},
}
SENSES = {
    "transcription_model": "chat/ears",
    "embedding_model": "chat/embedder",
    "knowledge": [{"name": "leis", "documents": [{"path": "a.md", "content": b"# Um\n\nTrinta dias."}]}],
}


@pytest.fixture(scope="module")
def start(services, model_server):
    providers = model_server.providers | {"offline": {"api": "chat", "base_url": "http://127.0.0.1:1", "api_key": "x"}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "POLL_SECONDS", 0.05)
        patch.setattr(embeddings, "CAPPED_SECONDS", 0.05)
        patch.setattr(ledger, "CAPPED_SECONDS", 0)
        patch.setattr(meaning, "LOAD_SECONDS", 30)
        patch.setattr(meaning, "QUERY_SECONDS", 30)
        yield lambda **storage: services(**storage, providers=providers, profiles=PROFILES, lease_seconds=30)


@pytest.fixture(scope="module")
async def sqlite_stack(start, tmp_path_factory):
    async with start(data_dir=tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture
def open_team(sqlite_stack, model):
    async def open_one(*roots, limits=None, **fields):
        office = Office(sqlite_stack, await sqlite_stack.new_workspace(), "chat/any")
        await limit(office, **limits or {})
        await office.publish(*roots, **fields)
        return office

    return open_one


async def limit(office, **limits):
    await office.stack.config.SetWorkspaceLimits(
        config.SetWorkspaceLimitsRequest(workspace=office.workspace, limits=limits)
    )
    await office.GetUsage()  # It asks config afresh, which saves waiting for this replica to hear of the change.


async def spoken(office, words):
    return {"text": "", "attachments": [await attached(office, voice_note(words), "audio")]}


async def sandbox(office):
    await office.stack.config.PublishSandbox(config.PublishSandboxRequest(workspace=office.workspace))
    return Office(office.stack, sandbox_of(office.workspace), "")


async def is_idle(office):
    own = f"WHERE workspace = '{office.workspace}'"
    jobs = await sql(office.stack, "router", f"SELECT 1 FROM router_jobs {own} AND kind <> 'maintenance'")
    return not jobs and not await sql(office.stack, "config", f"SELECT 1 FROM config_embeddings {own} AND NOT is_done")


async def limit_events(office):
    events = (await office.ListEvents(page_size=500)).events
    return [(event.type, event.data["cap_micros"]) for event in events if event.type.startswith("limit.")]


async def test_every_request_that_the_model_server_got_is_in_the_ledger(open_team, model):
    ana = agent("Ana", knowledge=["leis"], fallback_models=["chat/spare"])
    roots = [
        triage(ana, agent("Bia"), id="team", shortcuts={"speculate": True}),
        agent("Longa", id="long", history_messages=2, memory={"model": "chat/summary"}),
        agent("Lenta", id="slow", timeout=seconds(0.2), model="chat/slow"),
        agent("Espera", id="waits", model="chat/down"),
        agent("Fora", id="offline", model="offline/any", fallback_models=["chat/any"]),
    ]
    # The zone is known before a document is embedded. Or those calls could be put on another day, and in another month.
    office = await open_team(agent("Ana"), time_zone="Pacific/Kiritimati")
    await office.GetUsage()
    await office.publish(*roots, **SENSES, time_zone="Pacific/Kiritimati")
    await office.GetUsage()
    await eventually(lambda: is_idle(office))

    # A transcription that is tried again, a search by meaning, and then retries and a fallback.
    heard = [Answer(status=503), "férias"]
    model.hear = lambda audio: heard.pop(0)
    model.play(
        Triagem=transfer("Ana"), Ana=[calling("search_knowledge", query="férias"), *[Answer(status=503)] * 2, "ok"]
    )
    assert said(await office.send(**await spoken(office, "férias"), agent_id="team")) == [("Ana", "ok")]
    assert (len(model.heard), model.embedded[-1]) == (2, ["férias"])

    # A wrong guess, which is cut off.
    model.play(Triagem=(deciding := Hold(transfer("Bia"))), Ana=(guessed := Hold()))
    sending = office.start(agent_id="team")
    await guessed.reached()
    deciding.release()
    assert said(await sending) == [("Bia", "ok")]

    # A pause, a timeout, a refusal, a wait for a provider, and a provider that takes no connection.
    model.play(Longa=(held := Hold()))
    sending = office.start(address="paused", agent_id="long")
    await held.reached()
    await office.PauseConversation(conversation_id=(await office.conversation("paused")).id)
    assert status(await sending) == "paused"
    model.play(Lenta=Hold(), Longa=BROKEN, Espera=[*[Answer(status=503)] * 2, "ok"])
    assert [status(await office.job(agent_id=root)) for root in ("slow", "long", "offline")] == [
        "failed",
        "failed",
        "completed",
    ]
    assert status(await office.outcome(await office.enqueue(address="waits", agent_id="waits"))) == "completed"

    # A summary, previews and the sandbox.
    model.play(Triagem=transfer("Bia"))
    for _ in range(4):
        await office.send("uma mensagem", address="long", agent_id="long")
    await office.Route(agent_id="team", messages=[{"author": pb.AUTHOR_CONTACT, "text": "oi"}])
    await office.DraftInstruction(agent_id="long", file=office.file(*roots), model="responses/gpt-6-luna")
    await (await sandbox(office)).send(agent_id="offline")
    await eventually(lambda: is_idle(office))

    usage, counted = await office.GetUsage(), Counter()
    for row in usage.rows:
        counted[row.model.partition("/")[2]] += row.model_calls
    served = Counter(call.model for call in model.calls) + Counter(ears=len(model.heard), embedder=len(model.embedded))
    # On a loaded machine, the short timeout may pass while its request is on the way.
    assert served.pop("slow", 0) <= counted.pop("slow", 0) <= 1
    assert counted == served
    assert served.keys() == {"any", "spare", "down", "summary", "ears", "embedder", "gpt-6-luna"}
    assert {(row.agent, row.model, row.sandbox) for row in usage.rows} >= {
        ("", "chat/ears", False),
        ("", "chat/embedder", False),
        ("Triagem/Ana", "chat/embedder", False),
        ("Triagem/Ana", "chat/spare", False),
        ("Longa/memory", "chat/summary", False),
        ("Fora", "chat/any", True),
    }
    assert usage.rows[-1].day <= usage.last_day <= str(datetime.now(ZoneInfo("Pacific/Kiritimati")).date())
    chats = [row for row in usage.rows if row.model in ("chat/any", "chat/spare", "chat/down")]
    estimated = {row.agent for row in chats if row.cost_micros != CALL * (row.model_calls - row.unreported_calls)}
    assert estimated == {"Triagem/Ana", "Longa"}
    assert sum(row.unreported_calls for row in chats) == 7
    assert (usage.total.unpriced_calls, usage.month_cost_micros) == (1, usage.total.cost_micros)


async def test_fractions_of_a_micro_add_up_and_cache_writes_are_kept_apart(open_team, model):
    roots = agent("Ana", id="tiny", model="chat/tiny"), agent("Bia", id="claude", model="claude/claude-haiku-5-5")
    office = await open_team(*roots, currency={"code": "BRL", "per_dollar": 5.5})
    await asyncio.gather(office.job(agent_id="claude"), *(office.job(agent_id="tiny") for _ in range(10)))
    usage = await office.GetUsage()
    assert (usage.total.cost_micros, usage.total.unpriced_calls, usage.currency.code) == (3, 1, "BRL")
    assert (usage.total.input_tokens, usage.total.cached_input_tokens, usage.total.cache_write_tokens) == (1100, 440, 5)
    assert not (await office.GetUsage(end_time=datetime(2020, 1, 1, tzinfo=UTC))).rows
    with refused("INVALID_ARGUMENT", "end_time"):
        await office.GetUsage(start_time={"seconds": 5}, end_time={"seconds": 5})
    with refused("INVALID_ARGUMENT", "start_time"):
        await office.GetUsage(start_time={"seconds": 1_700_000_000_000})


@pytest.mark.parametrize(("model_name", "saved"), [("chat/any", 0), ("claude/cached", 31), ("claude/dear", -24)])
async def test_the_ledger_says_what_caching_saved_less_what_it_cost(open_team, model, model_name, saved):
    office = await open_team(agent("Ana", model=model_name))
    await asyncio.gather(office.job(), office.job())
    usage = await office.GetUsage()
    assert [each.cache_savings_micros for each in (usage.total, *usage.rows)] == [2 * saved] * 2


@pytest.mark.parametrize(
    ("start", "end", "days"),
    [
        (None, None, ("2026-02-01", "2026-02-28")),
        ("2026-01-01T03:00Z", "2026-02-01T03:00Z", ("2026-01-01", "2026-01-31")),
        ("2026-01-01T02:59Z", "2026-02-01T03:00:00.001Z", ("2025-12-31", "2026-02-01")),
        (None, "2026-01-10T12:00Z", ("2026-01-01", "2026-01-10")),
        ("2026-04-05T12:00Z", None, ("2026-04-05", "2026-04-05")),
    ],
)
def test_a_period_is_the_days_that_it_touches_in_the_workspaces_zone(start, end, days):
    times = {"start_time": start and datetime.fromisoformat(start), "end_time": end and datetime.fromisoformat(end)}
    now = datetime(2026, 3, 1, 1, tzinfo=UTC).astimezone(ZoneInfo("America/Sao_Paulo"))
    assert tuple(map(str, days_of(GetUsageRequest(**times), now))) == days


async def test_at_the_cap_nothing_calls_a_model_until_it_is_raised(open_team, model):
    steps = agent("Ana", on_error="ON_ERROR_CONTINUE", retry={"attempts": 3}), agent("Bia")
    roots = workflow("sequential", "Fluxo", *steps, id="flow"), triage(agent("Caio"), agent("Davi"), id="team")
    office = await open_team(*roots, limits={"monthly_cost_micros": 3 * CALL}, transcription_model="chat/ears")
    model.play(Ana=calling("add_tag", tag="again"))
    stopped = await office.send(agent_id="flow")
    assert (status(stopped), stopped.error.reason, said(stopped)) == ("failed", FAILURE_REASON_BUDGET, [])
    assert model.callers == ["Ana"] * 3

    await office.publish(*roots, **SENSES)
    transcribed = await office.outcome(
        await office.enqueue(**await spoken(office, "Pare"), address="b", agent_id="team")
    )
    routed = await office.Route(agent_id="team", messages=[{"author": pb.AUTHOR_CONTACT, "text": "oi"}])
    tried = await (await sandbox(office)).send(agent_id="team")
    assert {each.error.reason for each in (transcribed, routed, tried)} == {FAILURE_REASON_BUDGET}
    with refused("CAP_REACHED"):
        await office.DraftInstruction(agent_id="team", file=office.file(*roots))
    assert [delivery.notice.kind for delivery in await office.take(2)] == [pb.NOTICE_KIND_TURN_FAILED] * 2
    assert (await office.conversation()).waiting_reason == pb.WAITING_REASON_CAPPED
    assert await office.history() == ["oi"]
    waits = f"SELECT 1 FROM config_embeddings WHERE workspace = '{office.workspace}' AND error LIKE '%cap%'"
    await eventually(lambda: sql(office.stack, "config", waits))
    assert (len(model.calls), model.heard, model.embedded) == (3, [], [])

    await limit(office, monthly_cost_micros=10**6)
    model.play()
    assert said(await office.send(agent_id="flow")) == [("Bia", "ok")]
    await sql(office.stack, "router", "UPDATE router_jobs SET due_at = 0 WHERE attempts = 0")
    await eventually(lambda: is_idle(office))
    assert model.embedded
    assert (await office.contact("b")).opted_out


async def test_an_opt_out_stands_though_the_cap_stops_its_turn(open_team, model):
    office = await open_team(agent("Ana", may_schedule=True), limits={"monthly_cost_micros": 1})
    model.play(Ana=using("opt_out", "Certo."))
    assert (await office.send("não me escreva mais")).error.reason == FAILURE_REASON_BUDGET
    assert (await office.contact(PHONE)).opted_out


async def test_a_currency_needs_a_code_and_a_rate(open_team):
    office = await open_team(agent("Ana"))
    for rate in (0, -1, float("nan"), float("inf")):
        file = office.file(agent("Ana"), currency={"code": "R$", "per_dollar": rate})
        found = await office.stack.config.ValidateFile(
            config.ValidateFileRequest(workspace=office.workspace, file=file)
        )
        assert [fault.field for fault in found.faults] == ["currency.code", "currency.per_dollar"]


async def test_last_months_spending_does_not_count(open_team, model):
    office = await open_team(agent("Ana"), limits={"monthly_cost_micros": CALL})
    values = f"'{office.workspace}', '2020-01', 'line', {10**12}"
    await sql(
        office.stack, "router", f"INSERT INTO router_ledger (workspace, period, line, cost_nanos) VALUES ({values})"
    )
    assert [status(await office.send()) for _ in range(2)] == ["completed", "failed"]


async def test_a_capped_workspace_cannot_use_an_unpriced_model(open_team, model, caplog):
    roots = [
        agent("Ana", id="alone", model="responses/mine"),
        agent("Bia", id="backed", model="responses/mine", fallback_models=["chat/any"]),
    ]
    office = await open_team(*roots, limits={"monthly_cost_micros": 10**6})
    error = (await office.job(agent_id="alone")).error
    assert (error.reason, "REPASSE_PROFILES__RESPONSES_MINE__INPUT_PRICE" in error.message) == (
        FAILURE_REASON_CONFIGURATION,
        True,
    )
    assert error.message in caplog.text
    assert status(await office.job(agent_id="backed")) == "completed"
    assert [call.model for call in model.calls] == ["any"]

    async def warned():
        request = config.ValidateFileRequest(workspace=office.workspace, file=office.file(*roots))
        found = (await office.stack.config.ValidateFile(request)).warnings
        unpriced = [one for one in found if one.reason == config.FINDING_REASON_UNPRICED_MODEL]
        assert all("REPASSE_PROFILES__RESPONSES_MINE__MODELS=responses/mine" in one.message for one in unpriced)
        return [one.field for one in unpriced]

    assert await warned() == ["agents[0].model", "agents[1].model"]
    await limit(office)
    assert await warned() == []


async def test_the_operators_limits_bound_whatever_the_file_says(open_team, model):
    roots = [
        agent("Ana", id="more", max_tokens=9_000, max_model_calls=1_000),
        agent("Bia", id="less", max_tokens=20, model="responses/any"),
        agent("Caio", id="unset", model="claude/claude-haiku-5-5"),
    ]
    office = await open_team(*roots, limits={"max_model_calls": 2, "max_tokens": 50})
    model.play(Ana=calling("add_tag", tag="again"))
    turns = [await office.send(agent_id=root.id) for root in roots]
    assert (turns[0].error.reason, len(turns[0].replies)) == (FAILURE_REASON_BUDGET, 1)
    fields = "max_output_tokens", "max_tokens"
    assert [call.body[field] for call in model.calls for field in fields if field in call.body] == [50, 50, 20, 50]
    with refused("INVALID_ARGUMENT", "limits.monthly_cost_micros"):
        await limit(office, monthly_cost_micros=-1)


async def test_replicas_share_one_cap_announce_it_once_and_keep_their_counts_as_they_stop(
    start, postgres, tmp_path, model
):
    storage = {"database_url": postgres.new_database(), "data_dir": tmp_path}
    async with start(**storage) as one:
        office = await Offices(one)(agent("Ana"))
        await limit(office, monthly_cost_micros=5 * CALL)
        async with start(**storage) as other:
            for _ in range(2):
                assert [status(await each.job()) for each in (office, office.on(other))] == ["completed"] * 2
            assert await eventually(lambda: limit_events(office)) == [("limit.near", "600")]

            # Each in turn stores what it holds, and reads what is stored. Then both begin with one call's worth left.
            assert [(await each.GetUsage()).month_cost_micros for each in (office.on(other), office)][-1] == 4 * CALL
            model.play(Ana=[held := Hold(calling("add_tag", tag="a")), "ok"])
            sending = office.start()
            await held.reached()
            assert status(await office.on(other).job()) == "completed"
        await eventually(lambda: has_reached(office))
        model.play(Ana=calling("add_tag", tag="a"))
        held.release()
        assert (await sending).error.reason == FAILURE_REASON_BUDGET
        assert (await office.job()).error.reason == FAILURE_REASON_BUDGET
    async with start(**storage) as later:
        assert (await office.on(later).job()).error.reason == FAILURE_REASON_BUDGET
        assert (await office.on(later).GetUsage()).total.model_calls == len(model.calls) == 6
        assert await limit_events(office.on(later)) == [("limit.near", "600"), ("limit.reached", "600")]


async def has_reached(office):
    return len(await limit_events(office)) > 1


@pytest.mark.parametrize(
    ("answer", "charged"),
    [
        (Answer(hang_up=True), True),
        (Answer(status=504), True),
        (Answer(raw='{"choices": [{"message": {"content": "ok"}}]}'), True),
        (Answer(status=503), False),
    ],
)
async def test_a_call_with_no_usage_is_charged_by_an_estimate_unless_it_was_refused(open_team, model, answer, charged):
    office = await open_team(agent("Ana", instruction="a" * 4_000, max_model_calls=1, max_tokens=20))
    model.play(Ana=answer)
    await office.job()
    total = (await office.GetUsage()).total
    assert (total.unreported_calls, total.input_tokens) == (1, 0)
    assert total.cost_micros in (range(1_000, 1_200) if charged else [0])


async def test_calls_that_time_out_reach_the_cap(open_team, model):
    office = await open_team(agent("Ana", timeout=seconds(0.2), model="chat/hangs"), limits={"monthly_cost_micros": 10})
    model.play(Ana=Hold())

    async def is_capped():
        return (await office.job()).error.reason == FAILURE_REASON_BUDGET

    await eventually(is_capped)
    assert sum(call.model == "hangs" for call in model.calls) <= 1


async def test_a_transcription_that_is_cut_off_is_charged_too(open_team, model):
    office = await open_team(agent("Ana"), transcription_model="chat/ears")
    answers = [Answer(hang_up=True), BROKEN]
    model.hear = lambda audio: answers.pop(0) if len(answers) > 1 else answers[0]
    await office.send(**await spoken(office, "oi"))
    (row,) = [row for row in (await office.GetUsage()).rows if row.model == "chat/ears"]
    assert (row.cost_micros > 0, row.unreported_calls) == (True, row.model_calls)


async def test_once_the_cap_is_raised_those_who_still_wait_are_answered(
    services, new_storage, tmp_path, model, monkeypatch
):
    monkeypatch.setattr(ledger, "CAPPED_SECONDS", 0.05)
    monkeypatch.setattr(transcripts, "TURN_GOES_FIRST", 1)
    async with services(**new_storage(), profiles=PROFILES, lease_seconds=1, media_url=tmp_path.as_uri()) as stack:
        office = await Offices(stack)(agent("Ana"), transcription_model="chat/ears")
        await office.job()
        await limit(office, monthly_cost_micros=1)
        stopped = [
            await office.enqueue(address="late", channel="whatsapp"),
            await office.enqueue(address="done"),
            await office.enqueue(**await spoken(office, "Pare"), address="stop"),
            await office.enqueue(**await spoken(office, "tem horário?")),
        ]
        for accepted in stopped:
            assert (await office.outcome(accepted)).error.reason == FAILURE_REASON_BUDGET
        await sql(stack, "router", "UPDATE router_conversations SET contact_sent_at = 1 WHERE address = 'late'")
        await office.MarkConversation(conversation_id=(await office.conversation("done")).id, done=True)
        await office.take(len(stopped))

        await limit(office)
        (delivery,) = await office.take(1)
        assert (delivery.address, delivery.reply.text) == (PHONE, "ok")

        async def only_the_late_one_waits():
            waits = [(await office.conversation(address)).waiting_reason for address in (PHONE, "stop", "late")]
            return waits == [pb.WAITING_REASON_UNSPECIFIED] * 2 + [pb.WAITING_REASON_FAILED]

        await eventually(only_the_late_one_waits)
        assert not await sql(stack, "router", "SELECT 1 FROM router_conversations WHERE scheduled_at IS NOT NULL")
        assert ("tem horário?" in prompt(model.calls[-1]), len(model.calls)) == (True, 2)


async def test_turns_conversations_and_wins_carry_their_cost_but_not_for_an_attendant(open_team, model):
    office = await open_shop(open_team)
    model.play(Sofia=[calling("move_deal", stage="Ganho"), "ok"])
    turns = [await office.send(), await office.send(), await office.send(address="other")]
    assert [turn.usage.cost_micros for turn in turns] == [2 * CALL, CALL, CALL]
    assert (await office.conversation()).cost_micros == 3 * CALL
    await office.move("Ganho", "other")

    async def is_counted():
        return (await office.GetFunnelReport()).cost_per_win_micros == 2 * CALL

    await eventually(is_counted)
    request = config.CreateApiKeyRequest(workspace=office.workspace, role="ROLE_ATTENDANT")
    async with Client(office.stack.address, (await office.stack.config.CreateApiKey(request)).key) as client:
        staff = office.on(client)
        shown = [await staff.GetFunnelReport(), await staff.conversation(), await staff.GetTurn(id=turns[0].id)]
    assert "cost_" not in str(shown)
