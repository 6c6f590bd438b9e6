"""The stream of events that tabs share."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

from repasse.client.retries import RetryingConnection
from repasse.console.feeds import MAX_CHANGES, Viewer
from repasse.v1.config_pb2 import RevokeApiKeyRequest
from repasse.v1.events_pb2 import Event
from tests.support.waiting import eventually


@asynccontextmanager
async def listening(person, workspace):
    async with person.http.get("/events", params={"workspace": workspace}) as response:
        yield (json.loads(line.removeprefix(b"data: ")) async for line in response.content if line.strip())


async def hear(tab, kind):
    async for event in tab:
        for change in event.get("changes", ()):
            if change["type"] == kind:
                return change
    return event


async def test_fifty_tabs_share_one_call_which_outlasts_the_key_that_made_it(office, new_person, stack, monkeypatch):
    calls, prepare = [], RetryingConnection._prepare

    async def counted(self, rpc, request, timeout):
        calls.append((rpc, request.workspace))
        return await prepare(self, rpc, request, timeout)

    lent = await office.key_of("Ana", "attendant")
    first, others = await new_person(lent.key), await new_person(office.key)
    monkeypatch.setattr(RetryingConnection, "_prepare", counted)
    async with AsyncExitStack() as opened:
        tabs = []
        for person in (first, *[others] * 49):
            tabs.append(await opened.enter_async_context(listening(person, office.workspace)))
            assert (await anext(tabs[-1]))["kind"] == "ready"
        turn = await office.receive("Oi")
        heard = await asyncio.gather(*(hear(tab, "turn.ended") for tab in tabs))
        assert {change["conversation"] for change in heard} == {turn.conversation_id}
        assert [rpc for rpc, workspace in calls if workspace == office.workspace and rpc != "GetCaller"] == [
            "StreamEvents"
        ]

        async def signed_out():
            async with listening(first, office.workspace) as tab:
                return await anext(tab) == {"kind": "lost", "what": "sign-in"}

        await stack.config.RevokeApiKey(RevokeApiKeyRequest(workspace=office.workspace, id=lent.api_key.id))
        await eventually(signed_out)
        await office.receive("Oi")
        assert (await hear(tabs[1], "turn.ended"))["conversation"] == turn.conversation_id
        assert (await hear(tabs[0], "turn.ended"))["kind"] == "lost"


async def test_a_stranger_and_another_workspaces_tab_are_told_to_sign_in(person, new_person, office):
    for who, workspace in ((await new_person(), office.workspace), (person, "another")):
        async with listening(who, workspace) as tab:
            assert [event async for event in tab] == [{"kind": "lost", "what": "sign-in"}]


def test_a_slow_tab_keeps_a_bounded_number_of_changes():
    viewer = Viewer(api=None)
    viewer.tell([Event(type="turn.ended", conversation_id="c")] * 1000)
    assert (len(viewer.changes), viewer.missed) == (1, False)
    viewer.tell(Event(type="turn.ended", conversation_id=str(number)) for number in range(MAX_CHANGES))
    assert (viewer.changes, viewer.missed) == (set(), True)
