"""What someone does in a browser, and the delays that a test puts in their way."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect


async def click(page, name, role="button"):
    await page.get_by_role(role, name=re.compile(rf"^{name}( Has a \w+)?$")).first.click()
    await idle(page)


async def press(page, key):
    await page.keyboard.press(key)
    await idle(page)


async def tab_to(page, target):
    for _ in range(60):
        await page.keyboard.press("Tab")
        if await target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def field(page, label):
    return page.get_by_label(label, exact=True)


async def live(page):
    """Waits until the page has its stream of events, and no banner, whose going would move what a pointer aims at."""
    await expect(page.locator("body.live")).to_be_attached()
    await expect(page.locator("#banner")).to_be_hidden()


async def idle(page):
    """Waits until every action and visit has been answered and drawn."""
    await expect(page.locator("[aria-busy], body.loading")).to_have_count(0)


@asynccontextmanager
async def holding(page, method, path="", *, lose=False):
    """The server does what is asked, but its answers wait until the block ends. With `lose`, they never come.

    Gives an event that is set once the server has answered.
    """
    answered, released = asyncio.Event(), asyncio.Event()

    async def hold(route):
        if released.is_set() or route.request.method != method:
            return await route.fallback()
        try:
            response = await route.fetch(max_redirects=0)
        finally:
            answered.set()
        await released.wait()
        return await (route.abort() if lose else route.fulfill(response=response))

    await page.route(re.compile(f"^http://[^/]+(?!.*/(events|static)){re.escape(path)}"), hold)
    try:
        yield answered
    finally:
        released.set()


async def too_quick_to_notice(page):
    """From now on, each press comes at the very moment at which the page last changed."""
    await page.evaluate("{ const now = Date.now(); Date.now = () => now }")


async def notice(page):
    """Gives the person time to take in what is on show."""
    await page.evaluate("{ const { now } = Date; Date.now = () => now() + 2000 }")


def answering(page, *answers):
    """Says yes or no to each of the page's next questions, and then no. Gives the list that they are put in."""
    asked, left = [], list(answers)

    async def answer(dialog):
        asked.append(dialog.message)
        await (dialog.accept() if left and left.pop(0) else dialog.dismiss())

    page.on("dialog", answer)
    return asked
