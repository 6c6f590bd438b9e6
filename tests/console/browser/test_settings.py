"""Limits and secrets, which a second tab or a second try could overwrite."""

from playwright.async_api import expect

from repasse.internal.v1.config_pb2 import ReadSecretsRequest
from repasse.v1.config_pb2 import SetSecretRequest
from tests.console.browser.steps import click, field


async def test_two_tabs_set_different_limits_and_both_hold_but_the_same_one_is_refused(office, sit):
    first, second = [await sit("/settings/limits", role="operator") for _ in range(2)]
    await field(first, "Monthly cap, in US dollars").fill("50")
    await click(first, "Save")
    await field(second, "Model calls in a turn").fill("8")
    await click(second, "Save")
    await expect(second.locator("dd")).to_have_text(["$50.00", "8", "No limit"])

    await field(first, "Model calls in a turn").fill("5")
    await field(first, "Tokens in a response").fill("900")
    await click(first, "Save")
    await expect(first.locator("#problem")).to_contain_text("Someone else changed that limit")
    await expect(first.locator("dd")).to_have_text(["$50.00", "8", "No limit"])
    await click(first, "Save")
    await expect(first.locator("dd")).to_have_text(["$50.00", "5", "900"])


async def test_saving_a_secret_under_a_taken_name_asks_first(office, sit, axe):
    async def colleague_sets(value):
        await office.stack.config.SetSecret(SetSecretRequest(workspace=office.workspace, name="ERP", value=value))

    async def stored():
        request = ReadSecretsRequest(workspace=office.workspace, names=["ERP"])
        return (await office.stack.peers.config_internal.ReadSecrets(request)).secrets["ERP"]

    page = await sit("/secrets")
    await colleague_sets("theirs")
    await page.locator("input[name=name][required]").fill("ERP")
    await field(page, "Value").fill("mine")
    await click(page, "Save")
    await expect(page.locator("main").get_by_role("alert")).to_contain_text("ERP already exists")
    assert (await stored(), await axe(page)) == ("theirs", [])

    await colleague_sets("newer")
    await click(page, "Replace its value")
    assert await stored() == "newer"
    await click(page, "Replace its value")
    await expect(page.locator("#toasts")).to_contain_text("Secret saved")
    assert await stored() == "mine"
