"""One person has one conversation, however their number is written."""

from tests.router.office import agent


async def test_whatsapps_id_continues_the_conversation_of_the_number(open_team):
    office = await open_team(agent("Sofia"), default_region="BR")
    for forms in (("+52 55 1234 5678", "5215512345678"), ("(31) 98888-7777", "553188887777")):
        assert len({(await office.send(address=form)).conversation_id for form in forms}) == 1
        assert (await office.contact(forms[1])).addresses == [forms[0]]
