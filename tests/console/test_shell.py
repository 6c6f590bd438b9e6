"""The top bar for each role, and how an open page is answered."""

from tests.support.stack import ADMIN_KEY

IN_PLACE = {"hx-request": "true"}


def sections(page):
    return [link.get("href") for link in page.find("header[@class='top']/nav/a")]


async def test_an_attendant_sees_their_own_name_and_only_what_they_can_use(office, new_person, person):
    turn = await office.receive("Oi")
    attendant = await new_person((await office.key_of("Ana", "attendant")).key)
    page = await attendant.open("/")
    assert (page.url.path, page.texts("*[@id='account-menu']/p")) == ("/inbox", [f"AnaAttendant · {office.workspace}"])
    assert set(sections(await person.open("/"))) - set(sections(page)) >= {"/team", "/playground"}
    for path in (*sections(page), f"/inbox/{turn.conversation_id}", f"/contacts/{(await office.contact()).id}"):
        assert (await attendant.open(path)).status == 200, path
    page = await attendant.open("/team")
    assert (page.status, "Your role does not allow this" in page.text) == (403, True)


async def test_only_the_operator_switches_workspace_and_the_old_ones_pages_stop(office, new_person, person, stack):
    assert "Switch workspace" not in (await person.open("/inbox")).text
    assert (await person.open("/workspaces")).status == 403
    page = await (await (await new_person()).open("/sign-in")).submit(
        "Sign in", key=ADMIN_KEY, workspace=office.workspace
    )
    old, listing, other = page, await page.follow("Switch workspace"), await stack.new_workspace()
    page = await listing.submit(listing.texts("main//button")[0], workspace=other)
    assert page.texts("span[@class='workspace']") == [other]
    assert (await old.submit("Save")).status == 403
    assert (await page.person.open("/inbox", headers=IN_PLACE | {"x-workspace": office.workspace})).status == 401


async def test_an_open_page_is_told_where_to_go_or_why_not(person):
    token = (await person.open("/secrets")).find("input[@name='csrf']")[0].get("value")
    done = await person.open("/secrets", {"csrf": token, "name": "ERP", "value": "1"}, headers=IN_PLACE)
    assert (done.status, done.headers["location"], done.text) == (200, "/secrets", "Secret saved")
    refused = await person.open("/secrets", {"csrf": token, "name": "a b", "value": "1"}, headers=IN_PLACE)
    assert (refused.status, refused.body.startswith(b"A value was refused")) == (400, True)
