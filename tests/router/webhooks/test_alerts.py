"""The manual's alerts reach stand-ins of Telegram, Slack and ntfy, and a long wait is told of once."""

import asyncio
import re
from collections import defaultdict
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from repasse.client.files import load_text
from repasse.team.events import TYPES, body_keys
from repasse.v1.config_pb2 import SetSecretRequest
from tests.router.office import PHONE, Offices, agent, calling, seconds
from tests.support.waiting import eventually

DOCS = Path(__file__).parents[3] / "docs"
SECRETS = {"TELEGRAM": "123:abc", "TELEGRAM_CHAT": "-100", "SLACK": "xyz", "NTFY": "tk_1"}
HAND_OVER = calling("hand_to_human", reason="pediu", message="Já chamo alguém.")


@pytest.fixture(scope="module")
async def chats():
    """Each takes only its own path, key and fields, as JSON."""
    got = defaultdict(asyncio.Queue)

    def taking(name, *fields, authorization=None):
        async def take(request):
            body = await request.json()
            is_sound = request.content_type == "application/json" and all(body.get(field) for field in fields)
            if not is_sound or "ana_b" in body.get("text", "") or request.headers.get("Authorization") != authorization:
                raise web.HTTPBadRequest
            got[name].put_nowait(body)
            return web.Response(text="ok")

        return take

    app = web.Application()
    app.router.add_post("/bot123:abc/sendMessage", taking("telegram", "chat_id", "text"))
    app.router.add_post("/services/T0123/B0456/xyz", taking("slack", "text"))
    app.router.add_post("/", taking("ntfy", "topic", "message", authorization="Bearer tk_1"))
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}", got


@pytest.fixture(scope="module")
async def stack(services, new_storage):
    own = {"allowed_tool_hosts": ["127.0.0.1"], "console_url": "https://console.example.com/", "lease_seconds": 1}
    async with services(**own, **new_storage()) as stack:
        yield stack


async def overdue(office):
    return [event for event in (await office.ListEvents(page_size=500)).events if event.type == "conversation.overdue"]


async def test_a_name_stays_text_and_mentions_nobody(stack, chats, model):
    url, got = chats
    written = re.search(r"## Alert staff.*?```yaml\n(.*?)```", (DOCS / "guides/events.md").read_text(), re.DOTALL)[1]
    webhooks = load_text(re.sub(r"https://[\w.]+", url, written)).file.webhooks
    office = await Offices(stack)(agent("Sofia", hand_to_human=True, staff_within=seconds(0.2)), webhooks=webhooks)
    for name, value in SECRETS.items():
        await stack.config.SetSecret(SetSecretRequest(workspace=office.workspace, name=name, value=value))
    model.play(Sofia=HAND_OVER)
    name = 'Zé", "chat_id": "1\\\n<!channel> @everyone [x](https://a.com) {{link}}'
    await office.send(contact={"address": PHONE, "name": name})

    shown = 'Zé", "chat_id": "1\\ ‹!channel› ＠everyone ［x］(https:／／a․com) {{link}}'
    link = f"https://console.example.com/inbox/{(await office.conversation()).id}"
    async with asyncio.timeout(30):
        assert await got["telegram"].get() == {"chat_id": "-100", "text": f"{shown} precisa de alguém: {link}"}
        assert await got["slack"].get() == {"text": f"<!here> {shown} espera há 0 min: {link}"}
        assert await got["ntfy"].get() == {"topic": "loja", "message": f"{shown} espera há 0 min", "click": link}
        await office.send(address="+55 31 97777-0000")
        assert (await got["telegram"].get())["text"].startswith("+55 31 97777-0000 precisa")
        for later in ("slack", "ntfy"):
            await got[later].get()


async def test_an_alert_that_is_refused_is_shown_and_holds_up_no_other(stack, chats, model):
    url, got = chats
    alert = {"events": ["conversation.needs_person"], "body": '{"text": "{{contact.name}}"}'}
    webhook = {"name": "slack", "url": f"{url}/services/T0123/B0456/xyz", **alert}
    office = await Offices(stack)(agent("Sofia", hand_to_human=True), webhooks=[webhook])
    model.play(Sofia=HAND_OVER)
    await office.send(contact={"address": "1", "name": "ana_b"})

    async def failure():
        return (await office.ListWebhooks()).webhooks[0].failure

    assert await eventually(failure) == "an alert was skipped: the endpoint answered 400"
    await office.send(contact={"address": "2", "name": "Bia"})
    assert await asyncio.wait_for(got["slack"].get(), 30) == {"text": "Bia"}


async def test_each_wait_is_overdue_once_and_only_past_its_own_roots_limit(stack, model):
    limits = {"quick": {"staff_within": seconds(0.2)}, "usual": {}, "never": {"staff_within": {}}}
    office = await Offices(stack)(*(agent("Sofia", id=id_, hand_to_human=True, **own) for id_, own in limits.items()))
    model.play(Sofia=HAND_OVER)

    async def announced(count):
        async def have_come():
            return len(events := await overdue(office)) >= count and events

        return await eventually(have_come)

    for root in ("usual", "never", "quick"):
        await office.send(address=root, agent_id=root)
    (first,), own = await announced(1), (await office.conversation("quick")).id
    assert (first.conversation_id, dict(first.data)) == (own, {"reason": "handed_over", "minutes": "0"})
    # A message changes nothing of the wait, and another contact's shows that a later round has run.
    await office.send(address="quick", agent_id="quick")
    await office.send(address="other", agent_id="quick")
    assert [event.conversation_id == own for event in await announced(2)] == [True, False]
    await office.MarkConversation(conversation_id=own, done=True)
    await office.send(address="quick", agent_id="quick")
    assert [event.conversation_id == own for event in await announced(3)] == [True, False, True]


def test_a_body_may_use_the_data_that_the_manual_lists():
    lines = (DOCS / "reference/events.md").read_text().splitlines()
    for type_ in TYPES:
        (row,) = (line for line in lines if line.startswith("| `") and f"`{type_}`" in line.split("|")[1])
        data = [key.removeprefix("data.") for key in body_keys([type_]) if key.startswith("data.")]
        assert [key for key in data if f"`{key}`" not in row] == []
        assert bool(data) == bool(row.split("|")[3].strip())
