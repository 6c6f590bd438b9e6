import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.console.relay import relay_to
from tests.support.stack import ADMIN_KEY

expect.set_options(timeout=30_000)
# Tests make requests fail on purpose.
_FAILED_REQUEST = ("Failed to load", "htmx:afterRequest", "htmx:sendError")
# A toast fades unless it is hovered, and no test may depend on being quicker than that.
_TOASTS_STAY = """{
  const { matches } = Element.prototype;
  Element.prototype.matches = function (selector) {
    return matches.call(this, selector.startsWith(":hover") ? `.toast, ${selector}` : selector);
  };
}"""


@pytest.fixture(scope="package")
async def launch(need):
    """`await launch(PROGRAM, ...)` starts the first of those that is installed."""
    async with async_playwright() as playwright:

        def start(*programs):
            path = need(next(filter(None, map(shutil.which, programs)), None), "Chromium")
            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            return playwright.chromium.launch(executable_path=path, args=[only_loopback])

        yield start


@pytest.fixture(scope="package")
async def browser(launch):
    """The headless shell draws no window around a page, and takes a third of the processor time."""
    return await launch("chromium-headless-shell", "chromium")


@pytest.fixture(scope="package")
def axe(need):
    """`await axe(page)` lists what axe-core finds serious or critical, by all its rules or by those named."""
    script = Path(__file__).with_name("node_modules") / "axe-core" / "axe.min.js"
    need(script.exists(), "axe-core")

    async def check(page, *only):
        if not await page.evaluate("'axe' in window"):
            await page.evaluate(script.read_text())
        options = {"resultTypes": ["violations"], **({"runOnly": only} if only else {})}
        found = await page.evaluate("async (options) => (await axe.run(options)).violations", options)
        serious = (each for each in found if each["impact"] in ("serious", "critical"))
        return [(each["id"], node["html"][:200]) for each in serious for node in each["nodes"]]

    return check


@pytest.fixture
async def sit(browser, console, empty_office):
    """`await sit("/inbox", role="attendant")` gives the page of someone who has signed in, in a browser of their own.

    The test fails on a script's error, a broken content policy, or a request to another host.
    """
    faults = []

    def watch(page, url):
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda said: (
                said.type == "error" and not said.text.startswith(_FAILED_REQUEST) and faults.append(said.text)
            ),
        )
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))

    async with AsyncExitStack() as people:

        async def arrive(path=None, *, role="owner", name="Bia", language="en-US", width=1280, url=console, **options):
            viewport = {"width": width, "height": 720}
            context = await browser.new_context(base_url=url, locale=language, viewport=viewport, **options)
            await people.enter_async_context(context)
            await context.add_init_script(_TOASTS_STAY)
            context.on("page", lambda page: watch(page, url))
            key = ADMIN_KEY if role == "operator" else (await empty_office.key_of(name, role)).key
            token = (await (await context.request.get("/sign-in")).text()).split('name="csrf" value="')[1].split('"')[0]
            form = {"csrf": token, "key": key, "workspace": empty_office.workspace}
            await context.request.post("/sign-in", form=form, max_redirects=0)
            page = await context.new_page()
            if path:
                await page.goto(path)
            return page

        yield arrive
    assert faults == []


@pytest.fixture
async def page(sit):
    return await sit("/")


@pytest.fixture
async def network(console):
    """Sit at `url=f"http://{network.address}"`, and `with network.cut():` the browser cannot reach the console."""
    async with relay_to(console) as relay:
        yield relay


@pytest.fixture
async def services(stack, serve):
    """Sit at `url=services.console`, and `with services.cut():` that console cannot reach the services."""
    async with relay_to(stack.address) as relay, serve(address=relay.address) as relay.console:
        yield relay
