"""A model server on loopback that speaks all three APIs, and refuses what the hosted ones refuse."""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.fake_model_apis import APIS, OPAQUE, Refused, require
from tests.support.fake_model_embeddings import embeddings_answer, texts_in, vectors_of
from tests.support.fake_model_media import audio_in, without_files, words_in

KEY = "sk-fake-model-key"


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments, as a dict or as raw text."""
    status: int = 200
    thinking: bool = False
    """Adds a thinking block, a reasoning item or a signature, which must come back unchanged in that loop only."""
    stop: str = ""
    """`length` or `refusal`, in each API's own words; `pause_turn` for Anthropic."""
    raw: str | None = None
    """The whole body, in place of a well-formed one."""
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    hang_up: bool = False
    """Drops the connection with no answer."""
    compressed: bool = False


@dataclass
class Call:
    api: str
    model: str
    body: dict
    headers: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)
    system: str = ""
    messages: list = field(default_factory=list)
    """Without the summary and the situation."""
    summary: str = ""
    """The `<earlier_summary>` that starts an agent's first message."""
    situation: str = ""
    """The `<conversation_state>` that ends a message of the user's side."""
    tools: dict = field(default_factory=dict)
    tool_results: list = field(default_factory=list)
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    files: list = field(default_factory=list)

    without_files = without_files

    def take_summary(self):
        if self.situation and self.messages and self.messages[0][1].startswith("<earlier_summary>"):
            self.summary, _, text = self.messages[0][1].partition("</earlier_summary>")
            self.messages[:1] = [("user", text.lstrip())] if text else []


class FakeModel:
    """Set `answer` to a function, sync or async, from a Call to an Answer or a plain text.

    `embed` is its like for `/embeddings`: from a request's texts, which `embedded` keeps, to an Answer or vectors.
    `hear` is for `/audio/transcriptions`: from a file, which `heard` keeps, to an Answer or a text.
    """

    def __init__(self):
        self.calls, self.refusals = [], []
        self._issued = {}
        self.reset()

    def reset(self):
        self.calls.clear()
        self.refusals.clear()
        self.answer = lambda call: "ok"
        self.embedded = []
        self.embed = vectors_of
        self.heard = []
        self.hear = words_in

    def replay(self, *answers):
        """Gives these answers in order, and the last one from then on."""
        left = list(answers)
        self.answer = lambda call: left.pop(0) if len(left) > 1 else left[0]

    async def __aenter__(self):
        app = web.Application(client_max_size=2**27)
        for api in APIS:
            app.router.add_post(api.path, self._handler(api))
        app.router.add_post("/v1/embeddings", self._embeddings)
        app.router.add_post("/v1/audio/transcriptions", self._transcriptions)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.providers = {
            "chat": {"api": "chat", "base_url": f"{self.url}/v1", "api_key": KEY},
            "responses": {"api": "responses", "base_url": f"{self.url}/v1", "api_key": KEY},
            "claude": {"api": "anthropic", "base_url": self.url, "api_key": KEY},
        }
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def _handler(self, api):
        async def handle(request):
            if KEY not in (request.headers.get("x-api-key"), request.headers.get("authorization", "")[7:]):
                return _error(401, "wrong key")
            text = await request.text()
            body = json.loads(text)
            call = Call(api.name, body.get("model", ""), body, request.headers, request.query)
            self.calls.append(call)
            try:
                require(request.content_type == "application/json", "the body must be JSON")
                require(len(text) <= 32_000_000 or api.name != "anthropic", "the request exceeds 32 MB")
                api.read(call)
                call.take_summary()
                self._check_opaque_blocks(api, body, text)
            except (Refused, LookupError, TypeError) as refusal:
                self.refusals.append(f"{api.name}: {refusal!r}")
                return _error(400, str(refusal))
            try:
                answer = self.answer(call)
                answer = await answer if inspect.isawaitable(answer) else answer
            except asyncio.CancelledError:
                call.cancelled.set()
                raise
            return self._respond(api, request, body, Answer(answer) if isinstance(answer, str) else answer)

        return handle

    async def _embeddings(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return _error(401, "wrong key")
        body = await request.json()
        try:
            self.embedded.append(texts := texts_in(body))
        except Refused as refusal:
            self.refusals.append(f"embeddings: {refusal!r}")
            return _error(400, str(refusal))
        answer = self.embed(texts)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Answer):
            return self._respond(None, request, body, answer)
        return web.json_response(embeddings_answer(body, answer))

    async def _transcriptions(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return _error(401, "wrong key")
        try:
            self.heard.append(audio := audio_in(await request.post()))
        except (Refused, LookupError) as refusal:
            self.refusals.append(f"transcriptions: {refusal!r}")
            return _error(400, str(refusal))
        answer = self.hear(audio)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Answer):
            return self._respond(None, request, {}, answer)
        return web.json_response({"text": answer, "usage": {"type": "tokens", "input_tokens": 7, "output_tokens": 3}})

    def _respond(self, api, request, body, answer):
        if answer.hang_up:
            request.transport.abort()
        if answer.raw is not None:
            return web.Response(
                text=answer.raw, status=answer.status, headers=answer.headers, content_type="application/json"
            )
        if answer.status != 200:
            return _error(answer.status, f"the fake model was told to answer {answer.status}", answer.headers)
        serial = len(self._issued)
        token = f"{OPAQUE}{serial}-" if answer.thinking else None
        ids = [f"fakecall_{serial}_{index}_" for index in range(len(answer.calls))]
        response, blocks = api.write(answer, ids, token)
        self._issued[serial] = (_context(api, body), blocks) if token else None
        sent = web.json_response(response)
        if answer.compressed:
            sent.enable_compression(web.ContentCoding.gzip)
        return sent

    def _check_opaque_blocks(self, api, body, text):
        """A response that comes back, known by a block or by a call's id, is whole and follows what it followed."""
        for serial in {int(found) for found in re.findall(rf"(?:{OPAQUE}|fakecall_)(\d+)[-_]", text)}:
            if issued := self._issued.get(serial):
                (settings, before), blocks = issued
                now, items = _context(api, body)
                require((now, items[: len(before)]) == (settings, before), "an opaque block is out of its loop")
                echoed = api.blocks_at(items, len(before))
                require(all(block in echoed for block in blocks), "an opaque block was dropped or changed")


def _context(api, body):
    return [api.name, *map(body.get, ("model", "system", "instructions", "tools"))], body[api.items]


def _error(status, message, headers=None):
    return web.json_response(
        {"type": "error", "error": {"type": "fake_error", "message": message}}, status=status, headers=headers
    )
