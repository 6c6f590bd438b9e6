"""How long a change's first answer is kept."""

from repasse.crm.service import MIGRATIONS
from repasse.crm.storage import receipts
from repasse.runtime.database import open_database
from tests.crm.office import PHONE
from tests.support.storage import sql


async def test_a_receipt_lasts_thirty_days(office):
    async def note(request_id):
        return (await office.AddNote(address=PHONE, text="Ligou", request_id=request_id)).note.id

    await office.resolve()
    first = {request_id: await note(request_id) for request_id in ("old", "recent")}
    day = 86_400 * 10**6
    for request_id, since in (
        ("old", f"kept_since - {31 * day}"),
        ("recent", f"kept_since - {29 * day}"),
    ):
        await sql(
            office.stack, "crm", f"UPDATE crm_receipts SET kept_since = {since} WHERE key = 'request:{request_id}'"
        )
    async with open_database(office.stack.settings, "crm", MIGRATIONS) as database:
        await receipts.expire(database)
    assert [await note(request_id) == id_ for request_id, id_ in first.items()] == [False, True]
