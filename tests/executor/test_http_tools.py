"""HTTP tools, against a server on loopback."""

import asyncio
import gzip
import json
from base64 import b64encode, urlsafe_b64encode
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from aiohttp import web

from repasse.executor.tools.tool import RESULT_CHARS
from repasse.runtime.errors import Unavailable
from tests.executor.runs import CRM, Executor, calling, http_tool, never
from tests.executor.sites import redirect
from tests.support.fake_model import Answer
from tests.support.ports import free_port
from tests.support.stack import running

POST = {"method": "HTTP_METHOD_POST"}
SECRET = 'tok/en+ "ç&9f3a'
XML = '<?xml version="1.0" encoding="ISO-8859-1"?><fase>análise</fase>'
HTML = '<meta charset="cp850"><p>análise</p>'
AWKWARD = ['a/b?c=d&e#f "g" \\', "{{secret.TOKEN}}", "%2e%2e", "@other.test", "ação 😀", '", "admin": true, "x": "']


async def test_a_tool_is_offered_called_and_its_answer_told(run_on_each_api, fake, site):
    site.answer = lambda request: web.json_response({"fase": "perícia"})
    fake.replay(calling("consulta", numero="123"), "Está na perícia.")
    ran = await run_on_each_api(**http_tool(f"{site.url}/processos/{{{{args.numero}}}}", "numero"))
    assert fake.calls[0].tools == {"consulta": {"type": "object", "properties": {"numero": {}}}}
    assert [request[:2] for request in site.requests] == [("GET", "/processos/123")]
    assert json.loads(fake.calls[1].tool_results[0]) == {"fase": "perícia"}
    assert (ran.outcome.text, ran.tool_call.tool, ran.tool_call.failed) == ("Está na perícia.", "consulta", False)


@pytest.mark.parametrize("value", AWKWARD)
async def test_arguments_and_variables_stay_data_in_the_url_the_headers_and_the_body(run, fake, site, value):
    await run.set_secret("TOKEN", SECRET)
    fake.replay(calling("consulta", a=value), "Oi")
    tool = http_tool(
        site.url + "/p/{{args.a}}/{{loja}}?q={{args.a}}&z=1",
        "a",
        headers={"X-A": "<{{args.a}}>", "X-Key": "{{secret.TOKEN}}"},
        body='{"a": "<{{args.a}}>", "b": ["{{loja}}"]}',
        **POST,
    )
    await run(**tool, tool_values={"loja": value})
    (request,) = site.requests
    target = urlsplit(request.target)
    assert [unquote(segment) for segment in target.path.split("/")] == ["", "p", value, value]
    assert parse_qsl(target.query) == [("q", value), ("z", "1")]
    assert (request.headers["x-a"], request.headers["x-key"]) == (f"<{value}>", SECRET)
    assert json.loads(request.body) == {"a": f"<{value}>", "b": [value]}


@pytest.mark.parametrize("value", ["..", ".", "", "../admin", "a\\..", "..;x"])
async def test_a_value_cannot_lead_to_another_path(run, fake, site, value):
    fake.replay(calling("consulta", id=value), "Oi")
    ran = await run(**http_tool(site.url + "/pedidos/{{args.id}}", "id", method="HTTP_METHOD_DELETE"))
    assert (ran.tool_call.failed, site.requests) == (True, [])
    assert "args.id goes in the URL's path" in ran.tool_call.result


async def test_a_line_break_cannot_add_a_header(run, fake, site):
    fake.replay(calling("consulta", a="x\r\nX-Admin: 1"), "Oi")
    ran = await run(**http_tool(site.url, "a", headers={"X-A": "{{args.a}}"}))
    assert ("line break" in ran.tool_call.result, site.requests) == (True, [])


async def test_a_string_that_is_one_key_keeps_the_values_type_and_a_missing_one_is_left_out(run, fake, site):
    fake.replay(calling("consulta", n=10, itens=[{"a": None}], campo="de"), "Oi")
    body = {"de": "{{contact.id}}", "n": "{{args.n}}", "i": "{{args.itens}}", "t": "n={{args.n}}", "o": "{{args.obs}}"}
    body |= {"{{args.campo}}": "x", "fixo": 1.5}
    tool = http_tool(site.url, "n itens obs campo", body=json.dumps(body), method="HTTP_METHOD_PUT")
    await run(**tool, tool_values={"contact.id": "c1"})
    assert json.loads(site.requests[0].body) == {"de": "c1", "n": 10, "i": [{"a": None}], "t": "n=10", "fixo": 1.5}
    assert (site.requests[0].method, site.requests[0].headers["content-type"]) == ("PUT", "application/json")


@pytest.mark.parametrize("method", ["GET", "DELETE", "POST", "PATCH"])
async def test_other_arguments_go_in_the_query_or_the_body_and_displace_nothing(run, fake, site, method):
    fake.replay(calling("consulta", id=7, q="a&b", uf=["MG", "SP"], ativo=True, de="outro"), "Oi")
    tool = http_tool(site.url + "/{{args.id}}?de={{contact.id}}", "id q uf ativo de", method=f"HTTP_METHOD_{method}")
    await run(**tool, tool_values={"contact.id": "c1"})
    (request,) = site.requests
    if method in ("GET", "DELETE"):
        assert (request.method, request.target, request.body) == (method, "/7?de=c1&q=a%26b&uf=MG&uf=SP&ativo=true", "")
    else:
        assert (request.method, request.target) == (method, "/7?de=c1")
        assert json.loads(request.body) == {"q": "a&b", "uf": ["MG", "SP"], "ativo": True}


@pytest.mark.parametrize(
    ("arguments", "fault"), [({}, "'n' is a required"), ({"n": "1"}, "$.n"), ({"n": 1, "admin": True}, "no admin")]
)
async def test_arguments_that_miss_the_schema_are_not_sent(run, fake, site, arguments, fault):
    fake.replay(calling("consulta", **arguments), "Oi")
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    ran = await run(**http_tool(site.url, parameters=json.dumps(schema)))
    assert (fault in ran.tool_call.result, site.requests) == (True, [])


async def test_a_tool_with_no_schema_takes_no_arguments(run_on_each_api, fake, site):
    fake.replay(calling("consulta", a=1), calling("consulta"), "Oi")
    ran = await run_on_each_api(**http_tool(site.url, parameters=""))
    assert ([call.failed for call in ran.steps("tool_call")], len(site.requests)) == ([True, False], 1)


@pytest.mark.parametrize("status", [200, 401])
async def test_a_secret_that_the_server_echoes_reaches_no_prompt_and_no_trail(run, fake, site, status):
    await run.set_secret("TOKEN", f"{SECRET}\n")
    echoes = [SECRET, quote(SECRET, safe=""), json.dumps(SECRET), json.dumps(SECRET).replace("/", "\\/")]
    site.answer = lambda request: web.Response(status=status, text=" ".join(echoes))
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url, headers={"Authorization": "Bearer {{secret.TOKEN}}"}))
    assert site.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert ran.tool_call.result.endswith('[secret] [secret] "[secret]" "[secret]"')
    assert "9f3a" not in str(ran.events) + str([call.body for call in fake.calls])


async def test_a_secret_is_hidden_in_base64_wherever_it_starts(run, fake, site):
    await run.set_secret("TOKEN", secret := "sk-???>>>~~~9f3a7c1e")
    wholes = [(before + secret + after).encode() for before in ("", "a", "u:", "me:") for after in ("", ":x")]
    echoes = [encode(whole).decode() for whole in wholes for encode in (b64encode, urlsafe_b64encode)]
    site.answer = lambda request: web.Response(text=" ".join([*echoes, *(quote(echo, safe="") for echo in echoes)]))
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url + "?k={{secret.TOKEN}}"))
    assert ran.tool_call.result.count("[secret]") == 2 * len(echoes)


@pytest.mark.parametrize(("scheme", "pair"), [("", "clinica:senha-9f3a"), ("Basic ", "sk_live_9f3a:")])
async def test_a_basic_credential_is_hidden_when_it_comes_back_decoded(run, fake, site, scheme, pair):
    await run.set_secret("TOKEN", scheme + (encoded := b64encode(pair.encode()).decode()))
    site.answer = lambda request: web.Response(text=f"{encoded} {pair} {pair.strip(':').split(':')[-1]} clinica")
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url, headers={"Authorization": "{{secret.TOKEN}}"}))
    assert ran.tool_call.result.endswith("[secret] [secret] [secret] clinica")


async def test_cutting_a_result_leaves_no_part_of_a_secret(run, fake, site):
    secret = "Z" * 99 + "!"
    await run.set_secret("TOKEN", secret)

    async def stop_inside_the_secret(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write((secret * 300 + secret[:50]).encode())
        await never(request)

    site.answer = stop_inside_the_secret
    fake.replay(calling("consulta"), "Oi")
    await run(**http_tool(site.url + "?k={{secret.TOKEN}}"))
    (told,) = fake.calls[1].tool_results
    assert ("[secret]" in told, "Z" in told, "was cut" in told) == (True, False, True)


async def test_a_workspace_reads_only_its_own_secrets(run, fake, site, stack):
    await run.set_secret("TOKEN", "abc")
    fake.answer = lambda call: "Oi" if call.tool_results else calling("consulta")
    tool = http_tool(site.url + "?k={{secret.TOKEN}}")
    await run(**tool)
    await run(**tool, workspace=f"{run.workspace}~sandbox")
    ran = await run(**tool, workspace=await stack.new_workspace())
    assert [request.target for request in site.requests] == ["/?k=abc"] * 2
    assert ran.tool_call.result == "Error: The call failed: the secret TOKEN is not set."


async def test_config_being_down_is_no_agents_failure_and_the_spent_call_is_still_reported(run, fake, site):
    fake.replay(calling("consulta"))
    events = []
    async with running(["executor"], providers=fake.providers, config_address=f"127.0.0.1:{free_port()}") as stack:
        with pytest.raises(Unavailable):
            async for event in Executor(stack, run.model).stream(**http_tool(site.url + "?k={{secret.TOKEN}}")):
                events.append(event)
    assert [step.WhichOneof("kind") for event in events for step in event.steps] == ["model_call"]


async def test_the_idempotency_key_is_the_same_only_for_the_same_call(run, fake, site):
    async def key(run=run, arguments='{"a": 1, "b": 2}', name="consulta", **fields):
        fake.replay(Answer(calls=[(name, arguments)]), "Oi")
        await run(**http_tool(site.url, "a b", name=name), **fields)
        return site.requests[-1].headers["idempotency-key"]

    first = await key()
    assert await key(arguments='{"b":2,"a":1}') == first
    others = [
        await key(arguments='{"a": 1}'),
        await key(name="outra"),
        await key(turn_id="turn-2"),
        await key(agent_path="Atendimento/Aurora"),
        await key(rounds=[2]),
        await key(replace(run, workspace="pacheco")),
    ]
    assert len({first, *others}) == 7


async def test_a_result_of_200_kb_is_cut_and_the_model_is_told(run_on_each_api, fake, site):
    site.answer = lambda request: "é" * 100_000
    fake.replay(calling("consulta"), "Oi")
    ran = await run_on_each_api(**http_tool(site.url))
    assert fake.calls[1].tool_results == ["é" * RESULT_CHARS + "\n[The result was cut to its first 20000 characters.]"]
    assert len(ran.tool_call.result) == 2_000


@pytest.mark.parametrize(
    ("response", "told"),
    [
        ({"status": 204}, "The server answered 204, with no text."),
        ({"status": 404, "text": "não achei"}, "Error: The server answered 404. não achei"),
        ({"body": "ação".encode("latin-1"), "content_type": "text/plain", "charset": "iso-8859-1"}, "ação"),
        ({"body": XML.encode("latin-1"), "content_type": "text/xml"}, XML),
        ({"body": XML.encode("utf-16"), "content_type": "application/xml"}, XML),
        ({"body": HTML.encode("cp850"), "content_type": "text/html"}, HTML),
        ({"body": '{"a": "análise"}'.encode("cp1252"), "content_type": "application/json"}, '{"a": "análise"}'),
        ({"body": "análise".encode("utf-8-sig"), "content_type": "text/csv"}, "análise"),
        ({"body": b"abc", "content_type": "text/plain", "charset": "hex"}, "abc"),
        ({"body": gzip.compress(b"a\0b"), "headers": {"content-encoding": "gzip"}}, "ab"),
        ({"body": b"%PDF", "content_type": "application/pdf"}, "[The answer is not text, but application/pdf.]"),
    ],
)
async def test_any_answer_becomes_text_for_the_model(run, fake, site, response, told):
    site.answer = lambda request: web.Response(**response)
    fake.replay(calling("consulta"), "Oi")
    assert (await run(**http_tool(site.url))).tool_call.result == told


@pytest.mark.parametrize(
    "response",
    [
        {"body": b"x", "headers": {"content-encoding": "gzip"}},
        {"status": 302, "headers": {"location": "http://["}},
        {"status": 302, "headers": {"location": "ftp://allowed.test/"}},
        {"status": 302, "headers": {"location": "http://allowed.test:99999/"}},
    ],
)
async def test_a_malformed_answer_is_a_tool_error(run, fake, site, response):
    site.answer = lambda request: web.Response(**response)
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url))
    assert (ran.tool_call.failed, ran.outcome.text) == (True, "Oi")


async def test_a_server_that_is_slow_down_or_unknown_is_a_tool_error(run, fake, site):
    site.answer = never
    fake.answer = lambda call: "Oi" if call.tool_results else calling("consulta")
    slow = await run(**http_tool(site.url, timeout=timedelta(seconds=0.1)))
    down = await run(**http_tool(f"http://allowed.test:{free_port()}"))
    unknown = await run(**http_tool("http://unknown.test"))
    assert [ran.tool_call.result.removeprefix("Error: The call failed: ") for ran in (slow, down, unknown)] == [
        "there was no answer within 0.1s.",
        "the connection was refused.",
        "the host's name does not resolve.",
    ]


async def test_cancelling_the_run_cancels_the_request(run, fake, site):
    arrived, dropped = asyncio.Event(), asyncio.Event()

    async def hang(request):
        arrived.set()
        try:
            await never(request)
        finally:
            dropped.set()

    site.answer = hang
    fake.replay(calling("consulta"))
    running = asyncio.create_task(run(**http_tool(site.url, timeout=timedelta(minutes=5))))
    await arrived.wait()
    running.cancel()
    assert await asyncio.wait_for(dropped.wait(), 10)


async def test_a_cookie_is_not_kept(run, fake, site):
    site.answer = lambda request: web.Response(text="ok", headers={"set-cookie": "session=ana"})
    fake.replay(calling("consulta"), calling("consulta"), "Oi")
    await run(**http_tool(site.url))
    assert [request.headers.get("cookie") for request in site.requests] == [None, None]


@pytest.mark.parametrize(
    ("status", "host", "followed"),
    [
        (307, "allowed.test", [("POST", "k", "{}")]),
        (302, "other.test", [("GET", None, "")]),
        (307, "other.test", []),
    ],
)
async def test_a_redirect_takes_the_headers_and_body_to_no_other_server(run, fake, site, status, host, followed):
    site.answer = lambda request: "ok" if request.path == "/b" else redirect(status, f"http://{host}:{site.port}/b")
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url, headers={"X-Key": "k"}, **POST))
    assert [(request.method, request.headers.get("x-key"), request.body) for request in site.requests[1:]] == followed
    assert ran.tool_call.failed == (not followed)


async def test_redirects_end(run, fake, site):
    site.answer = lambda request: redirect(302, "/again")
    fake.replay(calling("consulta"), "Oi")
    ran = await run(**http_tool(site.url))
    assert ("more than 5 times" in ran.tool_call.result, len(site.requests)) == (True, 6)


async def test_a_tentative_run_is_held_before_an_outside_tool_and_keeps_nothing(run_on_each_api, fake, site):
    fake.replay(calling("add_tag", tag="a"), Answer("Vou ver.", [("add_tag", {"tag": "b"}), ("consulta", {})]))
    ran = await run_on_each_api(**http_tool(site.url), **CRM, tentative=True)
    assert (ran.kind, list(ran.outcome.changes), site.requests) == ("needs_real_run", [], [])
    assert "Vou ver" not in str(ran.events)


async def test_a_tentative_run_that_calls_nothing_outside_ends_as_any_other(run, fake, site):
    fake.replay(calling("add_tag", tag="a"), "Oi")
    ran = await run(**http_tool(site.url), **CRM, tentative=True)
    assert (ran.outcome.text, ran.outcome.changes[0].add_tag) == ("Oi", "a")


async def test_an_answer_that_is_cut_inside_a_character_keeps_its_encoding(run, fake, site):
    async def stop_inside_a_character(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(("ç" * (RESULT_CHARS + 2)).encode()[:-1])
        await never(request)

    site.answer = stop_inside_a_character
    fake.replay(calling("consulta"), "Oi")
    await run(**http_tool(site.url))
    assert fake.calls[1].tool_results[0].startswith("ç" * RESULT_CHARS + "\n[The result was cut")


@pytest.mark.parametrize(
    ("key", "path", "fields"),
    [
        ("contact.fields.cpf", "/{{KEY}}", {}),
        ("contact.fields.cpf", "?cpf={{KEY}}", {}),
        ("contact.fields.cpf", "", {"headers": {"X-Cpf": "{{KEY}}"}}),
        ("contact.fields.cpf", "", {"body": '{"cpf": "{{KEY}}"}', "approval": {}}),
        ("contact.name", "", {"body": '{"a": ["{{KEY}}"]}'}),
        ("loja", "", {"body": '{"{{KEY}}": 1}'}),
        ("args.a", "/{{KEY}}", {}),
        ("args.a", "?q=cpf:{{KEY}}", {}),
        ("args.a", "", {"body": '{"a": "n={{KEY}}"}'}),
    ],
)
async def test_a_key_with_no_value_is_never_sent_empty(run, fake, site, key, path, fields):
    fake.replay(calling("consulta"), "Oi")
    tool = json.loads(json.dumps(http_tool(site.url + path, "a", **POST, **fields)).replace("KEY", key))
    ran = await run(**tool, tool_values={"contact.name": "", "loja": " "}, room_for_approvals=1)
    assert (f"{key} has no value" in ran.tool_call.result, site.requests, ran.outcome.approvals) == (True, [], [])


async def test_an_omitted_argument_leaves_its_place_out(run, fake, site):
    fake.replay(calling("consulta", b="", q="outro"), "Oi")
    url, headers = site.url + "/?q={{args.a}}&b={{args.b}}", {"X-A": "{{args.a}}"}
    await run(**http_tool(url, "a b q", headers=headers))
    assert (site.requests[0].target, "x-a" in site.requests[0].headers) == ("/?b=", False)


async def test_the_model_mends_a_missing_field_by_saving_it(run, fake, site):
    fake.replay(calling("consulta"), calling("update_contact", fields={"cpf": "123"}), calling("consulta"), "Oi")
    await run(**http_tool(site.url, body='{"cpf": "{{contact.fields.cpf}}"}', **POST), **CRM)
    assert "Save it with update_contact" in fake.calls[1].tool_results[0]
    assert [request.body for request in site.requests] == ['{"cpf":"123"}']
