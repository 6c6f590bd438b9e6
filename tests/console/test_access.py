"""Signing in, the cookie and the CSRF check."""

import asyncio
import re
from dataclasses import replace

import psutil
import pytest
from pydantic import SecretStr

from repasse.console.app import create_app
from repasse.console.sessions import COOKIE
from repasse.v1.config_pb2 import CreateApiKeyRequest, RevokeApiKeyRequest
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

PUBLIC = {"/sign-in", "/language", "/sign-out", "/events", "/healthz", "/static"}


def routes(stack, method):
    found = [route for route in create_app(stack.settings).routes if method in getattr(route, "methods", ())]
    assert len(found) > 10
    return [re.sub("{.*?}", "1", route.path) for route in found]


async def test_signing_in_leads_to_the_page_that_was_asked_for(new_person, office):
    page = await (await new_person()).open("/inbox?paused=1")
    assert page.url.path == "/sign-in"
    page = await page.submit("Sign in", key=f" {office.key}\n")
    assert page.url.path_qs == "/inbox?paused=1"
    assert office.workspace in page.text


@pytest.mark.parametrize("elsewhere", ["//127.0.0.1:9/", "http://127.0.0.1:9/", "/\\127.0.0.1:9", "/\t/127.0.0.1:9"])
async def test_signing_in_never_leads_to_another_site(new_person, office, elsewhere):
    page = await (await (await new_person()).open("/sign-in")).submit("Sign in", key=office.key, next=elsewhere)
    assert page.history[0].headers["location"] == "/"


async def test_a_wrong_key_is_refused_and_not_shown_again(new_person, office):
    person = await new_person()
    for key in (office.key[:-4] + "zzzz", "chave-inválida"):
        page = await (await person.open("/sign-in")).submit("Sign in", key=key)
        assert (page.status, "unknown or was revoked" in page.text) == (401, True)
        assert key.encode() not in page.body
    assert (await person.open("/team")).url.path == "/sign-in"


async def test_the_operators_key_may_name_a_workspace(new_person, office):
    page = await (await new_person()).open("/sign-in")
    page = await page.submit("Sign in", key=ADMIN_KEY, workspace="nowhere")
    assert "no workspace of that name" in page.text
    assert (await page.submit("Sign in", key=ADMIN_KEY, workspace=office.workspace)).texts("h1") == ["Desk"]


async def test_the_cookie_hides_the_key_and_stays_away_from_scripts(new_person, office):
    person = await new_person()
    page = await (await person.open("/sign-in")).submit("Sign in", key=office.key)
    cookie = page.history[0].cookies[COOKIE]
    assert office.key not in cookie.value
    assert office.key.encode() not in page.body
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "lax", "")
    behind_tls = await (await new_person()).open("/sign-in", headers={"x-forwarded-proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


async def test_replicas_share_a_sign_in_only_if_they_share_the_secret(serve, new_person, office, console):
    secret = SecretStr("the same on both")
    async with serve(console_secret=secret) as first, serve(console_secret=secret) as second:
        person = await new_person(office.key, first)
        assert (await person.open(f"{second}/team")).texts("h1") == ["Desk"]
        assert (await person.open(f"{console}/team")).url.path == "/sign-in"


async def test_every_page_and_form_needs_a_sign_in(new_person, stack):
    stranger = await new_person()
    for method, data in (("GET", None), ("POST", {})):
        for path in set(routes(stack, method)) - PUBLIC:
            page = await stranger.open(path, data, allow_redirects=False)
            assert page.headers["location"].startswith("/sign-in"), path


async def test_every_form_needs_its_own_sessions_token(person, new_person, office, stack):
    other = await (await new_person(office.key)).open("/team")
    token = other.find("input[@name='csrf']")[0].get("value")
    for path in routes(stack, "POST"):
        for data in ({}, {"csrf": ""}, {"csrf": "é"}, {"csrf": token}):
            assert (await person.open(path, data)).status == 403, path


async def test_a_page_of_another_workspace_gets_no_token(person, office):
    token = (await person.open("/team")).find("input[@name='csrf']")[0].get("value")
    assert (await person.open(f"/token?workspace={office.workspace}")).body.decode() == token
    assert (await person.open("/token?workspace=another")).url.path == "/sign-in"


async def test_signing_out_ends_the_session(person):
    await (await person.open("/team")).submit("Sign out")
    assert (await person.open("/team")).url.path == "/sign-in"


async def test_revoking_the_key_ends_the_session(person, office, stack):
    await stack.config.RevokeApiKey(RevokeApiKeyRequest(workspace=office.workspace, id=office.key_id))

    async def signed_out():
        return (await person.open("/team")).url.path == "/sign-in"

    assert await eventually(signed_out)


async def test_another_workspaces_conversation_and_contact_are_not_found(office, stack, new_person):
    turn = await office.receive("Oi")
    page = await (await new_person()).open("/sign-in")
    page = await page.submit(
        "Sign in", key=ADMIN_KEY, workspace=(elsewhere := await stack.publish(await office.draft()))
    )
    own = await replace(office, workspace=elsewhere).receive("Oi")
    for path in (
        f"/inbox/{turn.conversation_id}",
        f"/inbox/{own.conversation_id}?turn={turn.id}",
        f"/contacts/{(await office.contact()).id}",
    ):
        assert (await page.person.open(path)).status == 404


async def test_people_at_once_share_one_connection_and_each_calls_with_their_own_key(serve, new_person, office, stack):
    def connections():
        port = int(stack.address.rpartition(":")[2])
        return {each.laddr for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == port}

    turn = await office.receive("Oi")
    elsewhere = await stack.publish(await office.draft())
    other_key = (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=elsewhere, name="console"))).key
    async with serve() as url:
        before = connections()
        owner, stranger = await new_person(office.key, url), await new_person(other_key, url)
        opened = connections() - before
        pages = await asyncio.gather(*(each.open(f"/inbox/{turn.conversation_id}") for each in [owner, stranger] * 5))
        # A key on the other person's call would be refused with 403.
        assert [page.status for page in pages] == [200, 404] * 5
        assert len(opened) == 1
        assert connections() - before == opened


async def test_a_mistyped_address_gets_a_page_that_says_so(person):
    for path in ("/nowhere", "/team/agents.7", "/versions/9", "/versions/x", "/export?version=99999999999"):
        page = await person.open(path)
        assert (page.status, page.texts("h1")) == (404, ["That did not work"]), path
    for path in ("/inbox?page=x", "/versions?page=x", "/inbox/%00", "/contacts/%00", "/documents/x"):
        assert (await person.open(path)).status in (400, 404), path


async def test_services_that_are_down_are_reported(serve, new_person, office):
    async with serve(address=f"127.0.0.1:{free_port()}") as url:
        page = await (await (await new_person(url=url)).open("/sign-in")).submit("Sign in", key=office.key)
    assert (page.status, "Repasse is not answering" in page.text) == (503, True)
