"""People, limits, webhooks and connections, as each role finds them."""

import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from repasse.config.api.publishing import Publisher
from repasse.config.storage.secrets import Vault
from repasse.console.settings.webhooks import reason_of
from repasse.internal.v1.config_pb2 import ReadSecretsRequest
from repasse.runtime.errors import Unavailable
from repasse.v1.config_pb2 import GetWorkspaceRequest, ListApiKeysRequest, ListSecretsRequest, SetSecretRequest
from repasse.v1.workspace_pb2 import EvolutionConnection
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.console.channels import stack as stack
from tests.console.office import team
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually


def shown_key(page):
    [key] = page.texts("*[@id='made']//code")
    return key


async def keys(office):
    return (await office.stack.config.ListApiKeys(ListApiKeysRequest(workspace=office.workspace))).api_keys


async def test_a_key_is_shown_once_and_works_with_its_role_until_it_is_revoked(person, new_person, office):
    form = await person.open("/settings")
    key = shown_key(await form.submit("Create the key", name="Téo <b>", role="builder"))
    assert "already has a key" in (await form.submit("Create the key", name="teo <b>", role="builder")).text
    page = await person.open("/settings")
    assert key not in page.text
    builder = await new_person(key)
    assert (await builder.open("/settings")).texts("nav[@class='tabs']/a") == [
        *("Connections", "Webhooks", "Secrets", "Limits")
    ]
    assert (await builder.open("/settings/people")).status == 403

    page = await page.submit("Replace", key=(await keys(office))[1].id, days="1")
    assert shown_key(page) != key and "Replaced. Works until" in page.text
    assert (await builder.open("/settings")).status == 200
    assert "1 key that no longer works" in (await page.submit("Revoke the key of Téo <b>")).text

    async def is_out():
        return (await builder.open("/settings")).url.path == "/sign-in"

    await eventually(is_out)


async def test_an_owner_does_not_lock_themselves_out_unawares(person, office):
    page = await person.open("/settings/people")
    [question] = [button.get("data-confirm") for button in page.find("button[@data-confirm]")]
    assert "your own key" in question and "No other owner is left" in question
    assert (await page.submit("Revoke the key of console", own="")).status == 409

    page = await page.submit("Replace")
    old, new = await keys(office)
    assert old.revoke_time.seconds - new.create_time.seconds >= 590
    assert page.find(f"li[@id='{new.id}']//span[@class='pill added']")
    assert (await page.submit("Revoke the key of console", key=old.id, own="")).url.path == "/settings/people"
    page = await person.open("/settings/people")
    assert (await page.submit("Revoke the key of console")).url.path == "/sign-in"


async def test_the_operator_sets_limits_in_their_language_and_an_owner_only_sees_them(person, new_person, office):
    operator = await new_person()
    await (await operator.open("/sign-in")).submit("Sign in", key=ADMIN_KEY, workspace=office.workspace)
    operator.http.headers["accept-language"] = "pt-BR"
    page = await (await operator.open("/settings/limits")).submit("Salvar", dollars="1.000,5", tokens="4.000")
    assert page.find("input[@name='dollars']")[0].get("value") == "1000,5"
    for wrong in ("0", "-1", "muito", "NaN", "1e999999999", "2,5"):
        assert "Tokens por resposta: informe um número" in (await page.submit("Salvar", tokens=wrong)).text, wrong
    limits = (await office.stack.config.GetWorkspace(GetWorkspaceRequest(workspace=office.workspace))).workspace.limits
    assert (limits.monthly_cost_micros, limits.max_model_calls, limits.max_tokens) == (1_000_500_000, 0, 4_000)
    page = await person.open("/settings/limits")
    assert (page.texts("dd"), page.find("main//form")) == (["$1,000.50", "No limit", "4,000"], [])


async def set_secret(office, name, value):
    await office.stack.config.SetSecret(SetSecretRequest(workspace=office.workspace, name=name, value=value))


def showing(person, path, text):
    async def look():
        page = await person.open(path)
        return page if text in page.text else None

    return eventually(look)


async def test_a_webhook_that_was_switched_off_says_why_and_is_resumed(person, office):
    statuses = [410]

    async def receive(request):
        return web.Response(status=statuses[-1])

    app = web.Application()
    app.router.add_post("/", receive)
    async with TestServer(app, host="127.0.0.1") as erp:
        await set_secret(office, "SIGNING", "whsec_" + base64.b64encode(b"k" * 24).decode())
        file = team()
        file.webhooks.add(name="erp", url=str(erp.make_url("/")), secret="{{secret.SIGNING}}")
        await office.publish(file)
        await office.move("Closer")
        page = await showing(person, "/settings/webhooks", "Switched off")
        assert "The address answered with the error 410." in page.text
        statuses.append(204)
        await page.submit("Resume")
        await showing(person, "/settings/webhooks", "Working")
    assert reason_of("the secret ERP is not set") == "The secret ERP is not set."


async def test_a_connection_shows_its_address_and_what_it_lacks(person, new_person, office, stack, serve):
    assert "No connections yet" in (await person.open("/settings/connections")).text
    file, address = team(), f"{stack.settings.channels_url}/channels/{office.workspace}/loja"
    file.connections.add(name="loja").evolution.MergeFrom(
        EvolutionConnection(
            url="http://127.0.0.1:1", instance="loja", api_key="{{secret.EVO}}", webhook_token="{{secret.EVO}}"
        )
    )
    await office.publish(file)
    page = await showing(person, "/settings/connections", "The secret EVO is not set.")
    assert page.texts("main//code") == [address]
    await set_secret(office, "EVO", "a-long-enough-token")
    await showing(person, "/settings/connections", "Waiting for its first message")
    async with serve(channels_url=f"http://127.0.0.1:{free_port()}") as url:
        page = await (await new_person(office.key, url)).open("/settings/connections")
        assert (page.status, "their health is unknown" in page.text) == (200, True)


VALUES = {"phone_number_id": "1001", "access_token": "EAAG", "app_secret": "abc", "api_url": "http://127.0.0.1:9"}
SETUP = "/settings/connections/whatsapp/setup"


async def secrets_in(office):
    names = [
        one.name
        for one in (await office.stack.config.ListSecrets(ListSecretsRequest(workspace=office.workspace))).secrets
    ]
    request = ReadSecretsRequest(workspace=office.workspace, names=names)
    return dict((await office.stack.peers.config_internal.ReadSecrets(request)).secrets)


async def connect(person, **typed):
    return await (await person.open("/settings/connections/new")).submit("Connect", **VALUES | typed)


async def test_wrong_values_for_a_number_are_marked_and_store_nothing(person, office):
    await set_secret(office, "WA_TOKEN", "theirs")
    for field, value in (
        ("name", "Minha Loja"),
        ("agent", "gone"),
        ("phone_number_id", "5531999990001"),
        ("phone_number_id", "+55 31"),
        ("access_token", "WA_TOKEN"),
        ("app_secret", "{{secret.WA_TOKEN}}"),
        ("api_url", "graph"),
    ):
        page = await connect(person, **{field: value})
        assert page.status == 400 and page.find(f"*[@id='{field}.notes']/b"), field
    assert (await secrets_in(office), (await office.draft()).connections) == ({"WA_TOKEN": "theirs"}, [])


@pytest.mark.parametrize("step", [(Vault, "write"), (Publisher, "update_draft"), (Publisher, "publish_draft")])
async def test_a_form_that_fails_halfway_or_is_sent_twice_connects_once(person, office, monkeypatch, step):
    async def away(*_):
        raise Unavailable("the database is away")

    form = await person.open("/settings/connections/new")
    with monkeypatch.context() as patch:
        patch.setattr(*step, away)
        assert (await form.submit("Connect", **VALUES)).status == 503
    for _ in range(2):
        [token] = (await form.submit("Connect", **VALUES)).texts("*[@id='token']")
    stored, live = await secrets_in(office), await office.live()
    assert sorted(stored.values()) == sorted(["EAAG", "abc", token])
    assert (live.number, len(live.file.connections), live.file) == (2, 1, await office.draft())

    assert "Another connection already has this" in (await connect(person, name="whatsapp", access_token="new")).text
    assert await secrets_in(office) == stored


async def test_a_number_waits_for_the_review_of_a_draft_that_has_other_changes(person, office):
    file = team()
    file.agents[0].sub_agents[0].instruction = "Half written"
    await office.put_in_draft(file)
    assert "Review the draft" in (await connect(person)).text
    draft = await office.draft()
    assert ((await office.live()).number, (await office.agent(0)).instruction) == (1, "Half written")

    draft.agents[0].sub_agents[0].instruction = "Qualify."
    await office.put_in_draft(draft)
    page = await (await person.open("/settings/connections")).follow("Finish the setup")
    draft.connections[0].whatsapp.phone_number_id = "1002"
    await office.put_in_draft(draft)
    page = await page.submit("Publish the connection")
    assert (page.status, (await office.live()).number) == (409, 1)
    assert (await page.submit("Publish the connection")).texts("*[@id='token']")
    assert (await office.live()).file == draft


async def test_a_verify_token_is_shown_only_while_it_holds_and_no_shared_secret_is_renewed(person, new_person, office):
    [first] = (await connect(person)).texts("*[@id='token']")
    page = await (await new_person(office.key)).open(SETUP)
    [second] = (await page.submit("Make a new token")).texts("*[@id='token']")
    assert (await page.submit("Make a new token")).status == 409
    assert first != second and second in (await secrets_in(office)).values()

    page, file = await person.open(SETUP), await office.draft()
    assert not page.find("*[@id='token']")
    file.connections[0].whatsapp.app_secret = file.connections[0].whatsapp.verify_token
    await office.put_in_draft(file)
    assert "something else uses too" in (await page.submit("Make a new token")).text
    assert second in (await secrets_in(office)).values()


async def test_a_token_that_meta_refuses_is_named_and_replaced_in_one_step(person, office, stack):
    file = team()
    file.agents[0].debounce.FromSeconds(0)
    await office.publish(file)
    async with WhatsApp() as meta:
        meta.webhook_url = f"{stack.settings.channels_url}/channels/{office.workspace}/whatsapp"
        values = {"phone_number_id": meta.number_id, "app_secret": meta.app_secret, "api_url": f"{meta.origin}/v26.0"}
        await connect(person, access_token=meta.access_token[:-1], **values)
        await meta.tell(meta.text("Oi"))
        page = await showing(person, SETUP, "Meta refused the access token")
        assert "usual causes" not in page.text
        assert (await page.submit("Replace the access token", value="two words")).status == 400
        after = await page.submit("Replace the access token", value=f" {meta.access_token} ")
        assert after.url.path == SETUP
        assert (await page.submit("Replace the access token", value="late")).status == 409
        assert meta.access_token in (await secrets_in(office)).values()
        await showing(person, SETUP, "The number is connected")


async def test_a_team_on_a_script_says_so_and_leads_to_its_model(person, office):
    await connect(person)
    assert ["on a script" in (await person.open(path)).text for path in (SETUP, "/playground")] == [False, False]
    file = await office.draft()
    file.scripts.add(name="canned").rules.add(say="Olá!")
    file.agents[0].sub_agents[1].model = "scripted/canned"
    await office.put_in_draft(file)
    assert "on a script" not in (await person.open(SETUP)).text
    await (await person.open("/review")).submit("Publish")
    for path in (SETUP, "/playground"):
        page = await person.open(path)
        assert "Real models" not in page.text
        assert "scripted/canned" in (await page.follow("Choose a model")).value("model")


async def test_a_workspace_is_named_as_its_business_is(new_person, office):
    operator = await new_person()
    await (await operator.open("/sign-in")).submit("Sign in", key=ADMIN_KEY, workspace=office.workspace)
    form = await operator.open("/workspaces")
    assert (await form.submit("Create the workspace", name="!?", example="")).status == 400
    page = await form.submit("Create the workspace", name=" Clínica Sorriso", example="")
    assert page.texts("span[@class='workspace']") == ["clinica-sorriso"]


async def test_an_address_that_meta_cannot_reach_says_so_and_takes_a_tunnels(person, new_person, office, serve):
    page, path = await connect(person), f"/channels/{office.workspace}/whatsapp"
    assert "Meta cannot reach this address" in page.text
    for wrong in ("http://bot.example.com", "https://localhost", "https://192.168.0.2", "https://[", "bot"):
        assert (await page.submit("Use this address", tunnel=wrong)).status == 400, wrong
    page = await page.submit("Use this address", tunnel=f"https://bot.example.com{path}")
    assert (page.texts("*[@id='address']"), "cannot reach" in page.text) == ([f"https://bot.example.com{path}"], False)
    async with serve(channels_url=None) as url:
        page = await (await new_person(office.key, url)).open(SETUP)
        assert "no address to show" in page.text and path not in page.text
