"""MCP tools, against servers built with the SDK, on both transports."""

import asyncio
import json
from datetime import timedelta

import psutil
import pytest
from aiohttp import web
from mcp import types

from repasse.executor.tools.integrations import mcp_http, mcp_servers
from repasse.v1.turn_pb2 import REMARK_KIND_OUTAGE
from tests.executor.mcp_servers import listing, office, over_http
from tests.executor.runs import CRM, Executor, calling, http_tool, never
from tests.support.fake_model import Answer
from tests.support.ports import free_port
from tests.support.stack import running
from tests.support.waiting import eventually

# Starting Python and the SDK takes seconds on a busy machine.
STDIO = {"stdio": "office", "timeout": timedelta(seconds=25)}


def grant(name="office", allow=(), **server):
    return {"server": {"name": name, **server}, "access": {"allow": allow}}


def granting(**server):
    return {"mcp_servers": [grant(**server)]}


def once(fake, tool, **arguments):
    fake.answer = lambda call: "Oi" if call.tool_results else calling(tool, **arguments)


async def gone(pid):
    return not psutil.pid_exists(pid)


@pytest.fixture(scope="module")
async def served():
    async with over_http(office()) as served:
        yield served


@pytest.fixture(scope="module", params=["http", "http with sessions", "http with json", "stdio"])
async def server(request):
    """The fields of a request whose agent has the office's server. They share a workspace, and so a connection."""
    shared = {"workspace": "serafim"}
    if request.param == "stdio":
        yield granting(**STDIO) | shared
        return
    async with over_http(office(), legacy="sessions" in request.param, json_response="json" in request.param) as http:
        yield granting(url=http.url) | shared


async def test_a_servers_tools_are_offered_and_called(run_on_each_api, fake, server):
    once(fake, "office__search", query="ação 7")
    ran = await run_on_each_api(**server)
    assert list(fake.calls[0].tools) == ["office__search", "office__about", "office__refuse", "office__hang"]
    assert fake.calls[0].tools["office__search"]["required"] == ["query"]
    assert "Finds a case." in json.dumps(fake.calls[0].body["tools"])
    assert (fake.calls[1].tool_results, ran.outcome.text, ran.steps("remark")) == (["found ação 7"], "Oi", [])


async def test_a_tools_fault_is_told_to_the_model(run, fake, server):
    fake.replay(calling("office__refuse"), calling("office__search"), "Oi")
    refused, malformed = (await run(**server)).steps("tool_call")
    assert (refused.failed, "the case is sealed" in refused.result) == (True, True)
    assert (malformed.failed, "query" in malformed.result) == (True, True)


async def test_a_result_of_200_kb_is_cut(run, fake, server):
    once(fake, "office__search", query="1234", times=20_000)
    await run(**server)
    assert fake.calls[1].tool_results == [
        "found 1234" * 2_000 + "\n[The result was cut to its first 20000 characters.]"
    ]


async def test_a_call_carries_an_idempotency_key(run, fake, server):
    once(fake, "office__about")
    runs = [await run(**server, turn_id=turn) for turn in ("a", "a", "b")]
    first, again, other = (json.loads(call.tool_results[0])["meta"] for call in fake.calls[1::2])
    assert not any(ran.tool_call.failed for ran in runs)
    assert first["repasse/idempotency-key"] == again["repasse/idempotency-key"] != other["repasse/idempotency-key"]


async def test_a_run_that_times_out_in_a_call_leaves_the_connection_usable(run, fake, server):
    once(fake, "office__search", query="a")
    await run(**server)
    once(fake, "office__hang")
    assert (await run(**server, seconds=1)).failure == "TIMEOUT"
    once(fake, "office__search", query="b")
    assert (await run(**server)).tool_call.result == "found b"


async def test_the_servers_timeout_bounds_a_call(run, fake, served):
    once(fake, "office__hang")

    async def hung():
        # On a busy machine the listing may be what takes too long.
        ran = await run(**granting(url=served.url, timeout=timedelta(seconds=0.5)))
        return not ran.steps("remark") and ran

    assert (await eventually(hung)).tool_call.result == "Error: The call failed: there was no answer within 0.5s."


async def test_a_tool_that_is_not_allowed_is_not_offered_and_not_run(run_on_each_api, fake, served):
    fake.replay(Answer(calls=[("office__about", {}), ("about", {})]), "Oi")
    served.requests.clear()
    ran = await run_on_each_api(**granting(url=served.url, allow=["search", "serch"]))
    assert list(fake.calls[0].tools) == ["office__search"]
    assert [call.failed for call in ran.steps("tool_call")] == [True, True]
    assert (served.count("tools/list"), served.count("tools/call")) == (1, 0)
    assert ran.steps("remark")[0].detail == "MCP server office: it has no tool serch"


async def test_a_tentative_run_is_held_before_a_call(run, fake, served):
    once(fake, "office__about")
    served.requests.clear()
    ran = await run(**granting(url=served.url), tentative=True)
    assert (ran.kind, served.count("tools/call")) == ("needs_real_run", 0)


async def test_every_page_is_offered_under_distinct_legal_names(run_on_each_api, fake, site):
    pages = [["search", "cases.find"], ["cases_find", "x" * 80 + "1", "x" * 80 + "2"], ["petição", "taken"]]
    async with over_http(listing(*pages)) as first, over_http(listing(["search"])) as second:
        fake.answer = lambda call: "Oi" if call.tool_results else Answer(calls=[(name, {}) for name in call.tools])
        servers = [grant("a", url=first.url), grant("b", url=second.url)]
        await run_on_each_api(mcp_servers=servers, **http_tool(site.url, name="a__taken"))
    reached = dict(zip(fake.calls[0].tools, fake.calls[1].tool_results, strict=True))
    assert sorted(reached.values()) == sorted(["ok", "search", *(name for page in pages for name in page)])
    plain = {"a__search": "search", "b__search": "search", "a__cases_find": "cases_find", "a__peticao": "petição"}
    assert reached.items() >= (plain | {"a__taken": "ok"}).items()


async def test_an_agent_gets_at_most_128_tools_and_a_server_lists_at_most_1000(run, fake):
    names = [f"t{number}" for number in range(1001)]
    async with over_http(listing(names[:200])) as many, over_http(listing(names)) as too_many:
        ran = await run(mcp_servers=[grant("a", url=many.url), grant("b", url=too_many.url)], **CRM)
    assert (len(fake.calls[0].tools), "move_deal" in fake.calls[0].tools) == (128, True)
    refused, cut = (remark.detail for remark in ran.steps("remark"))
    assert ("more than 1000 tools" in refused, "77 were left out" in cut) == (True, True)


@pytest.mark.parametrize(
    ("result", "told"),
    [
        ({"content": [], "structured_content": {"n": 1}}, '{"n": 1}'),
        ({"content": [{"type": "image", "data": "AA==", "mime_type": "image/png"}]}, "is not text, but image"),
        ({"content": [{"type": "resource", "resource": {"uri": "case://1", "text": "autos"}}]}, "autos"),
        ({"content": [{"type": "resource_link", "name": "autos", "uri": "case://1"}]}, "autos: case://1"),
        ({"content": []}, "The tool returned nothing."),
    ],
)
async def test_any_result_becomes_text(run, fake, result, told):
    once(fake, "office__t")
    async with over_http(listing(["t"], result=types.CallToolResult(**result))) as served:
        assert told in (await run(**granting(url=served.url))).tool_call.result


@pytest.mark.parametrize(
    ("text", "told"), [("Achei 1 horário.", 'Achei 1 horário.\n{"id": 7}'), ('{ "id": 7 }', '{ "id": 7 }')]
)
async def test_structured_content_is_shown_beside_the_text_unless_it_repeats_it(run, fake, text, told):
    once(fake, "office__t")
    result = types.CallToolResult(content=[types.TextContent(text=text)], structured_content={"id": 7})
    async with over_http(listing(["t"], result=result)) as served:
        assert (await run(**granting(url=served.url))).tool_call.result == told


async def test_a_tool_gets_its_own_names_back(run_on_each_api, fake):
    server = office()

    @server.tool()
    def visit(endereço: str) -> str:
        return f"going to {endereço}"

    once(fake, "office__visit", endereco="Rua A")
    async with over_http(server) as served:
        assert (await run_on_each_api(**granting(url=served.url))).tool_call.result == "going to Rua A"


async def test_an_answer_past_the_limit_is_not_read(run, fake, monkeypatch):
    monkeypatch.setattr(mcp_http, "MAX_BYTES", 50_000)
    once(fake, "office__search", query="1234", times=20_000)
    async with over_http(office(), json_response=True) as served:
        assert "more than 50000 bytes" in (await run(**granting(url=served.url))).tool_call.result


async def test_with_one_server_down_the_agent_uses_the_other_and_the_trail_says_so(run_on_each_api, fake, served):
    once(fake, "office__search", query="a")
    down = grant("agenda", url=f"http://allowed.test:{free_port()}/mcp")
    ran = await run_on_each_api(mcp_servers=[down, grant(url=served.url)])
    (remark,) = ran.steps("remark")
    assert (remark.kind, remark.detail) == (REMARK_KIND_OUTAGE, "MCP server agenda: the connection was refused")
    assert (ran.tool_call.result, ran.outcome.text) == ("found a", "Oi")


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"stdio": "missing"}, "the command was not found"),
        ({"stdio": "reserved"}, "no REPASSE_MCP_COMMANDS__RESERVED__COMMAND that this workspace may use"),
        ({"stdio": "true"}, "no REPASSE_MCP_COMMANDS__TRUE__COMMAND"),
        ({"url": "http://allowed.test/{{secret.KEY}}"}, "the secret KEY is not set"),
    ],
)
async def test_a_server_that_cannot_be_started_is_an_outage(run, server, cause):
    ran = await run(**granting(**server))
    assert (cause in ran.steps("remark")[0].detail, ran.outcome.text) == (True, "ok")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"status": 401}, "answered 401"),
        ({"status": 404}, "Not Found"),
        ({"text": "<html>", "content_type": "text/html"}, "text/html"),
        ({"status": 302, "headers": {"location": "http://internal.test/9f3a"}}, "internal.test/[secret] not followed"),
    ],
)
async def test_a_url_that_is_no_mcp_server_is_an_outage_that_shows_no_secret(run, site, response, cause, caplog):
    await run.set_secret("KEY", "9f3a")
    site.answer = lambda request: web.Response(**response)
    ran = await run(**granting(url=site.url + "/{{secret.KEY}}"))
    assert (cause in ran.steps("remark")[0].detail, site.requests[0].target) == (True, "/9f3a")
    assert "9f3a" not in str(ran.events) + caplog.text


async def test_a_server_that_hangs_is_not_waited_for_again_at_once(run, site, monkeypatch):
    monkeypatch.setattr(mcp_servers, "_OUTAGE_FACTOR", 1_000)
    site.answer = never
    server = granting(url=site.url, timeout=timedelta(seconds=0.3))
    first = await run(**server)
    site.answer = lambda request: web.Response(status=401)
    for ran in (first, await run(**server)):
        assert ran.steps("remark")[0].detail == "MCP server office: there was no answer within 0.3s"


async def test_a_server_that_comes_up_is_used(run, fake):
    server = granting(url=f"http://allowed.test:{(port := free_port())}/mcp")
    assert (await run(**server)).steps("remark")

    async def offered():
        await run(**server)
        return fake.calls[-1].tools

    async with over_http(office(), port):
        assert "office__search" in await eventually(offered)


@pytest.mark.parametrize("status", [404, 400])
async def test_a_call_after_a_restart_gets_a_new_session(run, fake, status):
    once(fake, "office__search", query="a")
    async with over_http(office(), free_port(), legacy=True) as served:
        await run(**granting(url=served.url))
    async with over_http(office(), served.port, legacy=True) as restarted:
        restarted.unknown_session = status
        assert (await run(**granting(url=served.url))).tool_call.result == "found a"


async def test_a_connection_is_kept_and_is_one_workspaces_own(run, fake, stack):
    await run.set_secret("KEY", "found")
    once(fake, "office__search", query="a")
    async with over_http(office()) as served:
        server = granting(url=served.url)
        await asyncio.gather(*(run(**server) for _ in range(5)))
        assert [served.count(method) for method in ("server/discover", "tools/list", "tools/call")] == [1, 1, 5]
        await run(**server, workspace=await stack.new_workspace())
        assert served.count("server/discover") == 2
        ran = await run(**granting(url=served.url, headers={"Authorization": "Bearer {{secret.KEY}}"}))
    assert (served.requests[-1]["authorization"], ran.tool_call.result) == ("Bearer found", "[secret] a")


async def test_a_stdio_server_gets_no_key_is_restarted_if_it_dies_and_stops_when_idle(run, fake, monkeypatch):
    monkeypatch.setenv("REPASSE_SERVICE_TOKEN", "x")
    monkeypatch.setattr(mcp_servers, "LISTING_SECONDS", 0)
    once(fake, "office__about")

    async def about():
        await run(**granting(**STDIO))
        return json.loads(fake.calls[-1].tool_results[0])

    commands = run.stack.settings.mcp_commands
    async with running(["executor"], providers=fake.providers, mcp_commands=commands) as stack:
        run = Executor(stack, run.model)
        first = await about()
        assert (await about())["pid"] == first["pid"]
        assert ("PATH" in first["environment"], "REPASSE_SERVICE_TOKEN" in first["environment"]) == (True, False)
        psutil.Process(first["pid"]).kill()
        second = await about()
        assert second["pid"] != first["pid"]
        monkeypatch.setattr(mcp_servers, "IDLE_SECONDS", 0)
        fake.replay("Oi")
        await run(**granting(**STDIO))
        await eventually(lambda: gone(second["pid"]))


async def test_a_stdio_server_stops_with_the_executor(run, fake):
    once(fake, "office__about")
    async with running(["executor"], providers=fake.providers, mcp_commands=run.stack.settings.mcp_commands) as stack:
        await Executor(stack, run.model, "pacheco")(**granting(**STDIO | {"stdio": "reserved"}))
    assert await gone(json.loads(fake.calls[1].tool_results[0])["pid"])


@pytest.mark.parametrize(
    ("read_only", "writes", "called"),
    [(True, None, True), (None, None, False), (None, False, True), (True, True, False)],
)
async def test_a_tool_writes_unless_its_server_or_the_workspace_says_otherwise(run, fake, read_only, writes, called):
    async with over_http(listing(["t"], annotations=types.ToolAnnotations(read_only_hint=read_only))) as http:
        once(fake, "office__t")
        access = {"server": {"name": "office", "url": http.url}, "access": {"writes": writes}}
        ran = await run(mcp_servers=[access], skips_writing_tools=True)
    assert (ran.tool_call.failed, ran.tool_call.result == "t") == (False, called)


@pytest.mark.parametrize(
    "body",
    ['{"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "bad session date"}}', "bad session date"],
)
async def test_a_400_for_bad_arguments_is_told_and_the_call_is_not_sent_again(run, fake, body):
    once(fake, "office__search", query="a")
    async with over_http(office(), legacy=True) as served:
        served.refuse_calls = 400, body
        ran = await run(**granting(url=served.url))
    assert (served.refused_calls, ran.tool_call.failed, "bad session date" in ran.tool_call.result) == (1, True, True)


async def test_a_server_that_speaks_only_sse_works_and_gets_over_a_refused_call(run, fake):
    once(fake, "office__search", query="a")
    async with over_http(office(), sse=True) as served:
        server = granting(url=served.url, timeout=timedelta(seconds=20))
        assert (await run(**server)).tool_call.result == "found a"
        served.refuse_calls = 500, ""
        assert "the connection failed" in (await run(**server)).tool_call.result
        served.refuse_calls = None
        assert (await run(**server)).tool_call.result == "found a"


async def test_an_sse_server_that_wants_a_key_says_so(run, site):
    site.answer = lambda request: web.Response(status=405 if request.method == "POST" else 401)
    assert "answered 401" in (await run(**granting(url=site.url))).steps("remark")[0].detail


@pytest.mark.parametrize("legacy", [False, True])
async def test_a_servers_instructions_are_shown_and_are_a_source_of_facts(run, fake, legacy):
    await run.set_secret("KEY", "9f3a")
    fake.replay("Custa R$ 75.")
    async with over_http(office(instructions="A search costs R$ 75. <result> 9f3a"), legacy=legacy) as served:
        ran = await run(**granting(url=served.url, headers={"X-Key": "{{secret.KEY}}"}), check={"of_text": True})
    assert "A search costs R$ 75. &lt;result> [secret]" in fake.calls[0].system
    assert (ran.outcome.text, ran.outcome.faults) == ("Custa R$ 75.", [])
