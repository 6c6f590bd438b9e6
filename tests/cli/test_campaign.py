"""`repasse campaign`. The tests stand in for the channels service."""

import os
import pty
from pathlib import Path

import pytest

from tests.router.office import Offices
from tests.router.sale import open_shop

SEND = "--stage", "Perdido", "--template", "oferta"


@pytest.fixture
async def shop(stack):
    office = await open_shop(Offices(stack))
    rows = [
        {"address": f"+553198888000{n}", "name": name, "stage": "Perdido"}
        for n, name in enumerate(["[b]Ana", "Bia", ""])
    ]
    await office.ImportContacts(rows=rows)
    return office


async def test_it_shows_the_count_and_a_sample_and_sends_nothing_unasked(repasse, shop):
    command = "campaign", "send", shop.workspace, "volta", *SEND
    shown = (await repasse(*command, "--dry-run", "--per-day", "1", "--hours", "9:00-18:00", "--days", "Mon, tue")).out
    for text in ("2 contacts would get oferta", "Left out: 1, because", "takes 2 days", "Oi, [b]Ana! Sai por R$ 340."):
        assert text in shown
    assert "add --yes" in (await repasse(*command, status=1)).err
    assert "use one of: Novo" in (await repasse(*command, "--stage", "Frio", status=1)).err
    assert "09:00-18:00" in (await repasse(*command, "--hours", "de manhã", status=2)).err
    assert "no campaign yet" in (await repasse("campaign", "list", shop.workspace)).out


async def test_it_says_who_would_be_skipped_and_then_who_was(repasse, shop):
    for number in range(2):
        await shop.RecordMessage(contact={"address": f"+553198888000{number}"}, text="Aqui é a Bia", pause=True)
    shown = (await repasse("campaign", "send", shop.workspace, "volta", *SEND, "--yes")).out
    for text in ("0 contacts would get", "for a person: 2 more", "Skipped: 2, because the contact is paused"):
        assert text in shown


async def test_it_asks_and_then_shows_progress(repasse, shop):
    keyboard, terminal = pty.openpty()
    command, stdin = ("campaign", "send", shop.workspace, "volta", *SEND), Path(os.ttyname(terminal))
    async with repasse.started(*command, stdin=stdin, until="Send it to 2 contacts?") as declined:
        os.write(keyboard, b"\n")
        assert (await declined.wait(), (await shop.ListCampaigns()).campaigns) == (1, [])
    async with repasse.started(*command, stdin=stdin, until="Send it to 2 contacts?") as sending:
        os.write(keyboard, b"y\n")
        await sending.wait("0 of 2 sent")
        await shop.take(2, connection="vendas")
        assert await sending.wait() == 0
    assert "volta is finished: 2 of 2 sent, 0 failed, 0 skipped." in sending.out
    assert "there is a campaign named" in (await repasse(*command, "--yes", status=1)).err
    for end in (keyboard, terminal):
        os.close(end)


async def test_one_that_runs_by_itself_is_listed_shown_and_stopped(repasse, shop):
    await repasse("campaign", "send", shop.workspace, "volta", *SEND, "--yes", "--detach")
    assert "running" in (await repasse("campaign", "list", shop.workspace)).out
    assert "volta is stopped" in (await repasse("campaign", "stop", shop.workspace, "volta")).out
    assert "0 replied, 0 opted out" in (await repasse("campaign", "show", shop.workspace, "volta")).out
