"""Webhooks get every event, signed and in order, whatever their endpoints do."""

import asyncio
import base64
import json
from collections import defaultdict

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from repasse.router.webhooks.rules import PostFailed, WebhookState
from repasse.runtime.times import SECOND
from repasse.v1 import config_pb2
from tests.router.events.test_events import Follower
from tests.router.office import Offices, agent
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually

SECRET, NEWER = (f"whsec_{base64.b64encode(letter * 32).decode()}" for letter in (b"a", b"b"))
OK = b"HTTP/1.1 204 No Content\r\n\r\n"


def answer(status, *headers, length=0):
    return "\r\n".join((f"HTTP/1.1 {status} X", f"content-length: {length}", *headers, "", "")).encode()


class Receiver:
    """Each path has a list of answers, whose last repeats. None is no answer."""

    def __init__(self):
        self.answers, self.posts = {}, defaultdict(list)

    async def serve(self, reader, writer):
        try:
            while True:
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                path, headers = (
                    start.split()[1][1:],
                    dict(line.lower().split(": ", 1)[:1] + line.split(": ", 1)[1:] for line in lines),
                )
                self.posts[path].append((await reader.readexactly(int(headers["content-length"])), headers))
                answers = self.answers.get(path, [OK])
                writer.write((answers.pop(0) if len(answers) > 1 else answers[0]) or b"")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def webhook(self, name, **fields):
        return {"name": name, "url": f"http://{self.host}/{name}", "secret": "{{secret.SIGN}}", **fields}

    async def payloads(self, path, count, secret=SECRET):
        async def have_come():
            return len(self.posts[path]) >= count

        await eventually(have_come)
        return [Webhook(secret).verify(*post) for post in self.posts[path]]


@pytest.fixture(scope="module")
async def listening():
    receiver = Receiver()
    server = await asyncio.start_server(receiver.serve, "127.0.0.1", 0)
    receiver.host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield receiver
    server.close()


@pytest.fixture(scope="module")
async def posting_stack(services, new_storage, listening):
    async with services(allowed_tool_hosts=[listening.host], **new_storage()) as stack:
        yield stack


@pytest.fixture
def receiver(listening):
    listening.answers, listening.posts = {}, defaultdict(list)
    return listening


@pytest.fixture
async def office(posting_stack, model):
    office = await Offices(posting_stack)(agent("Sofia"))
    await set_secret(office, SECRET)
    yield office
    await office.publish(agent("Sofia"))


async def set_secret(office, value, name="SIGN"):
    await office.stack.config.SetSecret(config_pb2.SetSecretRequest(workspace=office.workspace, name=name, value=value))


async def statuses(office, ready):
    async def read():
        found = {each.name: each for each in (await office.ListWebhooks()).webhooks}
        return ready(found) and found

    return await eventually(read)


async def test_each_gets_its_events_from_its_publication_while_another_hangs(office, receiver):
    await office.send(address="before")
    follower = Follower(office, (await office.ListEvents(cursor="now")).cursor)
    await set_secret(office, f"{NEWER} {SECRET}")
    await set_secret(office, "a/b", "PATH")
    receiver.answers = {
        "hangs": [None],
        "flaky": [OK, answer(503), OK],
        "endless": [answer(200, length=10**9) + b"x" * 70_000],
    }
    turns = receiver.webhook("turns", events=["turn.ended"], url=f"http://{receiver.host}/{{{{secret.PATH}}}}")
    webhooks = [*map(receiver.webhook, ("all", *receiver.answers)), turns, receiver.webhook("batches", batch_size=2)]
    await office.publish(agent("Sofia"), webhooks=webhooks)

    turn = await office.send()
    ids = [event.id for event in await follower.read()]
    assert [each["id"] for each in await receiver.payloads("all", 3)] == ids
    assert [each["id"] for each in await receiver.payloads("endless", 3, NEWER)] == ids
    assert [each["id"] for each in await receiver.payloads("flaky", 4)] == [ids[0], ids[1], *ids[1:]]
    (ended,) = await receiver.payloads("a%2Fb", 1)
    assert ended == {
        "id": ids[2],
        "type": "turn.ended",
        "timestamp": follower.events[2].create_time.ToJsonString(),
        "workspace": office.workspace,
        "contact_id": follower.events[0].contact_id,
        "conversation_id": turn.conversation_id,
        "data": {"agent": "Sofia", "replies": "1", "status": "completed", "turn_id": turn.id},
    }
    body, headers = receiver.posts["all"][0]
    assert headers["webhook-id"] == ids[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"created", b"erased"), headers)

    async def batched():
        found = [[each["id"] for each in json.loads(body)["data"]["events"]] for body, _ in receiver.posts["batches"]]
        return sum(map(len, found)) >= 3 and found

    batches = await eventually(batched)
    assert ([id_ for batch in batches for id_ in batch], max(map(len, batches)) <= 2) == (ids, True)
    assert {each["id"] for each in await receiver.payloads("hangs", 1)} == {ids[0]}


async def test_one_that_fails_says_why_and_resumes_where_it_stopped(office, receiver):
    await set_secret(office, "hunter2", "PLAIN")
    receiver.answers = {name: [answer(410)] for name in ("gone", "skips", "edited")}
    receiver.answers["moved"] = [answer(307, f"location: http://{receiver.host}/elsewhere")]
    webhooks = [
        *map(receiver.webhook, receiver.answers),
        receiver.webhook("plain", secret="{{secret.PLAIN}}"),
        receiver.webhook("unset", secret="{{secret.UNSET}}"),
        # The same receiver, under a name that the operator has not allowed.
        receiver.webhook("private", url=f"http://{receiver.host.replace('127.0.0.1', 'localhost')}/private"),
    ]
    await office.publish(agent("Sofia"), webhooks=webhooks)
    first = (await office.CreateContact(address="first")).contact.id

    found = await statuses(office, lambda found: all(each.failure for each in found.values()))
    assert {name: (each.disabled, each.failure.partition(";")[0]) for name, each in found.items()} == {
        **dict.fromkeys(("gone", "skips", "edited"), (True, "the endpoint answered 410")),
        "moved": (False, "the endpoint answered 307, and redirects are not followed"),
        "plain": (False, "the signing secret does not start with whsec_"),
        "unset": (False, "the secret UNSET is not set"),
        "private": (False, "localhost is not a public address, and REPASSE_ALLOWED_TOOL_HOSTS does not list it"),
    }
    assert not {"elsewhere", "plain", "unset", "private"} & set(receiver.posts)

    receiver.answers = {}
    await office.ResumeWebhook(name="gone")
    await office.ResumeWebhook(name="skips", skip_missed=True)
    second = (await office.CreateContact(address="second")).contact.id
    await office.ResumeWebhook(name="skips", skip_missed=True)
    webhooks[2]["url"] += "2"
    await office.publish(agent("Sofia"), webhooks=webhooks[:3])
    await office.ListWebhooks()
    assert [each["contact_id"] for each in await receiver.payloads("gone", 3)] == [first, first, second]
    assert [each["contact_id"] for each in await receiver.payloads("skips", 2)] == [first, second]
    assert [each["contact_id"] for each in await receiver.payloads("edited2", 2)] == [first, second]
    await statuses(
        office, lambda found: all(each.last_success_time.seconds and not each.failure for each in found.values())
    )
    with refused("WEBHOOK_NOT_FOUND"):
        await office.ResumeWebhook(name="moved")


async def test_one_whose_events_were_deleted_is_switched_off_and_not_left_with_a_silent_gap(office, receiver):
    receiver.answers = {"late": [answer(410), OK]}
    await office.publish(agent("Sofia"), webhooks=[receiver.webhook("late")])
    await office.CreateContact(address="first")
    await statuses(office, lambda found: found["late"].disabled)
    await sql(office.stack, "crm", f"DELETE FROM crm_events WHERE workspace = '{office.workspace}'")
    await sql(
        office.stack, "crm", f"UPDATE crm_event_heads SET deleted_through = head WHERE workspace = '{office.workspace}'"
    )

    await office.ResumeWebhook(name="late")
    assert "retention.events" in (await statuses(office, lambda found: found["late"].disabled))["late"].failure
    kept = (await office.CreateContact(address="second")).contact.id
    await office.ResumeWebhook(name="late")
    assert (await receiver.payloads("late", 2))[1]["contact_id"] == kept


def test_waits_double_to_five_minutes_until_it_is_switched_off():
    state, waits = WebhookState("id", *[0] * 9, "", False, now=SECOND), []
    while not state.disabled:
        state.fail(PostFailed("no", retry_after=20 if state.failures == 1 else 0), 1_000)
        assert not state.may_post
        waits.append(max(0, state.retry_at - state.now) // SECOND)
        state.now = state.retry_at
    assert waits == [1, 20, 4, 8, 16, 32, 64, 128, 256, 300, 300, 0]
