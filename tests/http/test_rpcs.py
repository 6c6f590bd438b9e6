"""RPCs as JSON give what gRPC gives, and a faulty request gets a clear error."""

import asyncio
import base64
import io
import json

import aiohttp
import pytest
from google.protobuf.json_format import ParseDict
from google.rpc.error_details_pb2 import BadRequest

from repasse.v1.router_pb2 import SendMessageResponse
from tests.router.office import PHONE, Hold

ROUTER = "/repasse.v1.RouterService"
SEND, AS_JSON = f"{ROUTER}/SendMessage", {"Content-Type": "application/json"}


async def answer(posting):
    async with posting as response:
        return response.status, await response.json()


def message(office, **fields):
    return {"workspace": office.workspace, "text": "Olá", "contact": {"address": PHONE}, **fields}


async def test_a_turn_is_the_one_that_grpc_gives_in_either_spelling(office, http, model):
    model.play(Sofia="Olá, ação!")
    status, first = await answer(http.post(SEND, json=message(office, request_id="1")))
    assert (status, first["turn"]["replies"][0]["text"], first["turn"]["approvals"]) == (200, "Olá, ação!", [])
    assert await answer(http.post(SEND, json=message(office, requestId="1"))) == (200, first)
    assert ParseDict(first, SendMessageResponse()).turn == await office.send("Olá", request_id="1")
    assert len(model.calls) == 1


async def test_a_refusal_has_its_reason_and_its_fields(office, http):
    status, error = await answer(http.post(SEND, json=message(office, text="")))
    faults = next(detail for detail in error["details"] if detail["type"] == "google.rpc.BadRequest")
    (fault,) = BadRequest.FromString(base64.b64decode(faults["value"] + "==")).field_violations
    assert (status, error["code"], fault.field) == (400, "invalid_argument", "text")
    status, error = await answer(
        http.post(f"{ROUTER}/GetTurn", json={"workspace": office.workspace, "requestId": "none"})
    )
    assert (status, error["code"], error["reason"]) == (404, "not_found", "TURN_NOT_FOUND")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not JSON"),
        (b"[]", "body: must be a JSON object"),
        (b"workspace=loja", "not JSON"),
        (b"{'workspace': 'loja'}", "line 1 column 2"),
        (b'{"text": "a", "text": "b"}', "a key twice"),
        (b'{"request_id": "a", "requestId": "b"}', "requestId: is given twice"),
        (b'{"attachments": [{"knid": 1}]}', "attachments.knid: is no field of Attachment"),
        (b'{"contact": "5531"}', "contact: must be a JSON object"),
        (b'{"contact": {"address": 5531}}', "contact.address: must be text"),
        (b'{"variables": [1], "sentAt": 1e999}', "not a SendMessageRequest"),
        (b'{"variables": {"\\ud800": 1}}', "not a SendMessageRequest"),
        (b'{"text": "\\ud800"}', "surrogate"),
        (b'{"\\ud800": 1}', "is no field"),
        ('{"text": "Olá"}'.encode("cp1252"), "not UTF-8"),
        (b'{"text": ' + b"[" * 1_000_000, "100 levels"),
        (b'{"attachments": [' + b"{}," * 2_000_000 + b"{}]}", "100,000 values"),
        (b"{" + b'""' * 2_000_000, "100,000 values"),
        (b'{"text": "' + b'\\"' * 1_000_000, "Unterminated"),
    ],
    ids=range(18),
)
async def test_a_faulty_body_is_named(http, body, words):
    status, error = await answer(http.post(SEND, data=io.BytesIO(body), headers=AS_JSON))
    assert (status, error["code"], words in error["message"]) == (400, "invalid_argument", True), error
    assert len(error["message"]) < 300


async def test_brackets_and_commas_in_a_text_are_no_values_and_a_bom_is_no_fault(office, http):
    body = json.dumps(message(office, text='[{,\\"' * 90_000)).encode("utf-8-sig")
    assert (await answer(http.post(SEND, data=body, headers=AS_JSON)))[0] == 200


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", SEND, {"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ("POST", SEND, {"Content-Encoding": "gzip"}, 501),
        ("POST", SEND, {"Connect-Timeout-Ms": "soon"}, 400),
        ("POST", SEND, {"Authorization": "Bearer chave-é"}, 401),
        ("POST", SEND, {"Authorization": ""}, 401),
        ("GET", SEND, {}, 405),
        ("POST", f"{ROUTER}/StreamMessage", {}, 501),
        ("POST", f"{ROUTER}/Nothing", {}, 404),
        ("POST", "/repasse.internal.v1.ConfigInternalService/ReadSecrets", {}, 404),
        ("GET", "/", {}, 404),
    ],
)
async def test_a_faulty_request_gets_an_error_in_json(office, http, model, method, path, headers, status):
    sent = {"data": json.dumps(message(office)), "headers": AS_JSON | headers, "cookies": {"key": office.key}}
    found, error = await answer(http.request(method, path, **sent))
    assert (found, bool(error["message"]), model.calls) == (status, True, [])


@pytest.mark.parametrize(("key", "length", "status"), [(None, 17 << 20, 413), ("made-up", 15 << 20, 401)])
async def test_a_huge_body_or_a_strangers_large_one_is_refused_before_it_has_come(office, key, length, status):
    reader, writer = await asyncio.open_connection(*office.url.removeprefix("http://").split(":"))
    headers = f"Host: x\r\nAuthorization: Bearer {key or office.key}\r\nContent-Type: application/json"
    writer.write(f"POST {SEND} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n".encode() + b" " * 100_000)
    assert int((await reader.readline()).split()[1]) == status
    writer.close()


async def test_a_turn_goes_on_past_its_callers_deadline(office, http, model):
    model.play(Sofia=(held := Hold("Pronto.")))
    body = message(office, requestId="1")
    waiting = asyncio.ensure_future(answer(http.post(SEND, json=body)))
    await held.reached()
    status, error = await answer(http.post(SEND, json=body, headers={"Connect-Timeout-Ms": "50"}))
    assert (status, error["code"]) == (504, "deadline_exceeded")
    waiting.cancel()
    held.release()
    assert (await answer(http.post(SEND, json=body)))[1]["turn"]["replies"][0]["text"] == "Pronto."
    assert len(model.calls) == 1


async def test_a_file_goes_up_and_down_as_it_is_and_no_browser_runs_it(office, http):
    content, path = b"<script>alert(1)</script>" * 100_000, f"/media/{office.workspace}"
    named = {"params": {"file_name": 'ação";x.html'}, "headers": {"Content-Type": "text/html"}}
    _, stored = await answer(http.post(path, data=io.BytesIO(content), **named))
    async with http.get(f"{path}/{stored['mediaId']}") as response:
        saved_as = response.content_disposition
        assert (await response.read(), saved_as.type, saved_as.filename) == (content, "attachment", 'ação";x.html')
        assert response.headers["Content-Security-Policy"] == "sandbox"
    assert (await office.GetMedia(media_id=stored["mediaId"])).content == content


async def test_bytes_that_are_not_base64_are_not_stored_as_something_else(office, http):
    sent = [{"workspace": office.workspace, "content": each} for each in ("data:text/plain;base64,b2k=", "olá", "b2k=")]
    assert [(await answer(http.post(f"{ROUTER}/UploadMedia", json=each)))[0] for each in sent] == [400, 400, 200]


async def test_an_upload_that_stalls_meets_its_deadline_and_a_strangers_is_refused_at_once(office, http):
    async def stalling():
        yield b"a"
        await asyncio.Event().wait()

    for headers, status in (({"Connect-Timeout-Ms": "100"}, 504), ({"Authorization": "Bearer no"}, 401)):
        assert (await answer(http.post(f"/media/{office.workspace}", data=stalling(), headers=headers)))[0] == status


async def test_files_have_the_rules_of_their_rpcs(office, http):
    path, form = f"/media/{office.workspace}", aiohttp.FormData()
    form.add_field("file", b"oi", filename="a.txt")
    refusals = [
        http.post(path, data=b""),
        http.post(path, data=form),
        http.post(path, data=b"oi", params={"filename": "a.txt"}),
        http.post("/media/another", data=b"oi"),
        http.get("/media/another/media_1"),
        http.get(f"{path}/media_1"),
        http.get(f"{path}/media_1", headers={"Authorization": ""}),
    ]
    assert [(await answer(each))[0] for each in refusals] == [400, 415, 400, 403, 403, 404, 401]
