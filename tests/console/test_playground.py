"""The playground's contact, its clock, its tools, and whose chat is whose."""

import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from repasse.v1.router_pb2 import ScheduleFollowUpRequest
from repasse.v1.workspace_pb2 import FIELD_TYPE_CPF
from tests.console.office import team
from tests.support.fake_model import Answer
from tests.support.stack import running
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def stack(model_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    async with running(data_dir=folder, providers=model_server.providers, allowed_tool_hosts="127.0.0.1") as services:
        yield services


def said(page):
    return page.texts("div[@class='messages']//p[@class='text']")


async def chat(page, text):
    await page.submit("Send", text=text)
    return await page.person.open("/playground")


async def test_a_chat_starts_at_any_stage_and_a_skip_shows_its_follow_ups_once(person, office, model):
    file = team()
    file.contact_fields.add(key="cpf", type=FIELD_TYPE_CPF)
    file.agents[0].follow_ups.add(stages=["Closer"], after={"seconds": 7_200}, move_to="Contract", instruction="Nudge.")
    file.agents[0].follow_ups.add(stages=["Contract"], after={"seconds": 3 * 86_400}, move_to="Won")
    await office.put_in_draft(file)
    page = await person.open("/playground")
    assert "CPF: This is not a valid CPF" in (await page.submit("Apply", **{"field.cpf": "123"})).text
    page = await page.submit("Apply", stage="Closer", tags="vip, antigo", **{"field.cpf": "123.456.789-09"})
    page = await chat(await page.submit("Apply", tags="vip"), "Oi")
    assert "Desk → Aurora Owns the stage Closer" in page.text
    assert "vip" in page.text and "antigo" not in page.text and "12345678909" in page.text

    assert said(await page.submit("+1 hour")) == ["Oi", "ok"]
    [to_the_follow_up] = page.texts("button[@id='skip.due']")
    for _ in range(2):
        skipped = await page.submit(to_the_follow_up)
        assert said(skipped) == ["Oi", "ok", "ok"]
    assert "Follow-up of" in skipped.text and "In this chat it is" in skipped.text
    page = await skipped.submit("+1 week")
    assert (len(page.find("section[@class='turn unprompted']")), page.texts("summary/span")) == (2, ["Won", "vip"])


async def test_each_sign_in_keeps_its_own_chat(person, new_person, office):
    own = await chat(await person.open("/playground"), "Mine")
    colleague = await new_person(office.key)
    assert said(await chat(await colleague.open("/playground"), "Theirs")) == ["Theirs", "ok"]
    assert said(await colleague.open(own.url.path_qs)) == ["Mine", "ok"]
    assert said(await colleague.open("/playground")) == ["Theirs", "ok"]
    assert said(await person.open("/playground?version=1")) == ["Mine", "ok"]
    assert said(await own.follow("New chat")) == said(await person.open("/playground")) == []


async def test_a_tool_that_writes_is_called_only_while_the_switch_is_on(person, new_person, office, model):
    booked = []

    async def book(request):
        booked.append(request.headers["Repasse-Sandbox"])
        return web.Response(text="booked")

    async def flip(page):
        [form] = page.find("form[@id='writing']")
        return await page.person.open(
            form.get("action"), {one.get("name"): one.get("value") for one in form.findall("input")}
        )

    async def ask(page):
        model.replay(Answer(calls=[("book", {})]), "Done.")
        return await chat(page, "Book it")

    (app := web.Application()).router.add_post("/", book)
    async with TestServer(app) as agenda:
        file = team()
        file.tools.add(name="book", description="Books.", method="HTTP_METHOD_POST", url=str(agenda.make_url("/")))
        file.agents[0].sub_agents[0].tools.append("book")
        await office.put_in_draft(file)
        page = await ask(await person.open("/playground"))
        assert ("What would have been sent" in page.text, booked) == (True, [])
        page = await ask(await flip(page))
        assert (len(page.find("input[@id='writes'][@checked]")), booked) == (1, ["true"])
        page = await ask(await flip(page))
        assert (page.find("input[@id='writes'][@checked]"), booked) == ([], ["true"])
        page = await ask(await (await flip(page)).follow("New chat"))
        assert booked == ["true"]

        # A follow-up comes just after this chat has turned the switch off, and a colleague's has turned it on.
        model.replay("Hello.")
        page = await flip(await chat(await flip(page), "Hi"))
        colleague = await new_person(office.key)
        await flip(await colleague.open("/playground"))
        model.replay(Answer(calls=[("book", {})]), "Reminded.")
        twin, contact = f"{office.workspace}~sandbox", {"address": page.url.query["chat"]}
        soon = ScheduleFollowUpRequest(workspace=twin, contact=contact, instruction="Book it.")
        soon.due_time.FromMilliseconds(int(time.time() * 1000) + 300)
        await office.stack.router.ScheduleFollowUp(soon)

        async def reminded():
            return "Reminded." in said(await person.open("/playground"))

        await eventually(reminded)
        assert booked == ["true"]
