"""Every page, for people who use a screen reader, a phone, dark colours or Portuguese."""

import pytest

from repasse.console.app import create_app
from tests.console.office import ROOT, SOFIA

NOT_PAGES = {"/", "/events", "/queue", "/token", "/healthz", "/export", "/documents/{sha256}", "/media/{media}"}
NOT_PAGES |= {"/workspaces/new", "/contacts/export", "/contacts/{contact}/export"}
NOT_PAGES |= {"/playground/steps", "/playground/media/{media}"}


@pytest.mark.slow
@pytest.mark.timeout(300)
async def test_every_page_passes_axe_and_fits_a_small_phone(office, sit, axe, stack):
    turn = await office.receive("x" * 300, name="N" * 200)
    examples = {
        "/inbox/{conversation}": [f"/inbox/{turn.conversation_id}?turn={turn.id}"],
        "/contacts/{contact}": [f"/contacts/{(await office.contact()).id}"],
        "/contacts/{contact}/erase": [f"/contacts/{(await office.contact()).id}/erase"],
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
    assert faults == []


# The page must not scroll sideways, and no label in the top bar may run over its neighbour.
_SPILT = """[document.documentElement, ...document.querySelectorAll('.top nav, .top nav a')]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.outerHTML.slice(0, 60))"""
