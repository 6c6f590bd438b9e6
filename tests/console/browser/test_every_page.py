"""Every page, for people who use a screen reader, a phone, dark colours or Portuguese."""

import pytest
from playwright.async_api import expect

from repasse.console.app import create_app
from repasse.v1.campaigns_pb2 import CreateCampaignRequest
from repasse.v1.crm_pb2 import ListContactsRequest
from tests.console.clinic import BASE, DOCUMENT, clinic, flag_reply
from tests.console.office import ROOT, SOFIA
from tests.console.test_campaigns import add_leads, team_with
from tests.router.sale import OFFER

NOT_PAGES = {"/", "/events", "/queue", "/token", "/healthz", "/export", "/documents/{sha256}", "/media/{media}"}
NOT_PAGES |= {"/workspaces/new", "/contacts/export", "/contacts/{contact}/export"}
NOT_PAGES |= {"/playground/steps", "/playground/media/{media}"}


@pytest.mark.slow
@pytest.mark.timeout(300)
async def test_every_page_passes_axe_and_fits_a_small_phone(office, sit, axe, stack):
    file = team_with(OFFER)
    file.knowledge.extend(clinic().knowledge)
    await office.publish(file)
    turn = await office.receive("x" * 300, name="N" * 200)
    flag = await flag_reply(office, turn, note="Dry.", better_reply="Hello!")
    await add_leads(office, "N" * 150, "", "Bia")
    request = CreateCampaignRequest(workspace=office.workspace, name="Volta", template="oferta", per_day=1)
    request.audience.stages.append("Closer")
    campaign = (await stack.router.CreateCampaign(request)).campaign
    other = (await stack.crm.ListContacts(ListContactsRequest(workspace=office.workspace, query="Bia"))).contacts[0]
    contact = f"/contacts/{(await office.contact()).id}"
    examples = {
        "/inbox/{conversation}": [f"/inbox/{turn.conversation_id}?turn={turn.id}"],
        "/contacts/{contact}": [contact],
        "/contacts/{contact}/erase": [f"{contact}/erase"],
        "/contacts/{contact}/merge": [f"{contact}/merge", f"{contact}/merge?other={other.id}&taken=true"],
        "/campaigns/preview": ["/campaigns/preview?template=vendas/oferta&funnel=Sales"],
        "/campaigns/{campaign}": [f"/campaigns/{campaign.id}"],
        "/improve/flags/{flag}": [f"/improve/flags/{flag.id}"],
        "/improve/knowledge/{base}": [f"{BASE}?q=cleaning"],
        "/improve/knowledge/{base}/document": [DOCUMENT],
        "/settings/connections/{connection}/setup": ["/settings/connections/vendas/setup"],
        "/team": [ROOT],
        "/team/{slug}": [f"{SOFIA}?tab=routing", "/team/funnels.0"],
        "/versions/{number}": ["/versions/1"],
        "/versions/{number}/rollback": ["/versions/1/rollback"],
    }
    routes = [route.path for route in create_app(stack.settings).routes if "GET" in getattr(route, "methods", ())]
    paths = [path for route in routes if route not in NOT_PAGES for path in examples.get(route, [route])]
    page, faults = await sit(role="operator", language="pt-BR"), []
    for path in paths:
        await page.set_viewport_size({"width": 1280, "height": 720})
        await page.emulate_media(color_scheme="light")
        assert (await page.goto(path)).status == 200, f"{path} needs an example, or a place in NOT_PAGES"
        faults += [(path, *fault) for fault in await axe(page, "color-contrast")]
        await page.set_viewport_size({"width": 320, "height": 720})
        await page.emulate_media(color_scheme="dark")
        faults += [(path, "dark", *fault) for fault in await axe(page)]
        faults += [(path, "spills", spilt) for spilt in await page.evaluate(_SPILT)]
        faults += [(path, "breaks", word) for word in await page.evaluate(_BROKEN_WORDS)]
    assert faults == []


async def test_with_large_text_the_whole_top_bar_stays_in_sight(office, sit):
    page = await sit("/inbox", name="Maria Aparecida dos Santos", language="pt-BR")
    for pixels in (14, 18, 24, 28):
        await page.evaluate("(size) => (document.documentElement.style.fontSize = size)", f"{pixels}px")
        await expect(page.locator("#account")).to_be_in_viewport(ratio=1)
        assert (await page.locator("#account .clip").bounding_box())["width"] > 2 * pixels
        assert await page.evaluate(_SPILT) == []


# The page must not scroll sideways, and no label in the top bar may run over its neighbour.
_SPILT = """[document.documentElement, ...document.querySelectorAll('.top nav, .top nav a')]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.outerHTML.slice(0, 60))"""
# Only a word far longer than Portuguese has may go on in the next line.
_BROKEN_WORDS = r"""() => {
  const [texts, range, broken] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range(), []];
  while (texts.nextNode()) {
    if (texts.currentNode.parentElement.closest(".unseen, .one-line, .top, .skip, code, textarea")) continue;
    for (const word of texts.currentNode.data.matchAll(/(?<!\S)\p{L}{2,18}(?=[.,:]?(\s|$))/gu)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""
