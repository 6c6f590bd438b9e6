from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT, ACTOR_KIND_API, ACTOR_KIND_ENGINE, Actor
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, STAGE_KIND_WON
from tests.crm.office import LID, PHONE
from tests.support.refusals import refused


async def test_a_name_outside_the_funnel_is_refused_with_the_valid_ones(office):
    await office.resolve()
    with refused("INVALID_ARGUMENT", "stage") as caught:
        await office.move("Fechamento")
    assert "Triagem, SDR, Desqualificado, SDR - 1º Follow Up, Closer, Gerar Financeiro" in caught.value.message
    assert await office.stages() == ["Triagem", "SDR", "Desqualificado"]


async def test_a_move_opens_a_deal_if_there_is_none(office):
    await office.CreateContact(address=PHONE)
    assert (await office.move("sdr-1° follow up", funnel="COMERCIAL")).stage == "SDR - 1º Follow Up"
    assert await office.moves() == [("", "SDR - 1º Follow Up")]


async def test_a_closed_deal_is_read_until_a_move_to_an_open_stage_opens_another(office):
    await office.resolve()
    lost = await office.move("Desqualificado")
    assert (await office.resolve()).deal.stage == "Desqualificado"
    won = await office.move("Gerar Financeiro")
    assert (lost.kind, won.kind, won.id) == (STAGE_KIND_LOST, STAGE_KIND_WON, lost.id)
    again = await office.move("SDR")
    assert again.kind == STAGE_KIND_OPEN
    assert list((await office.contact()).deals) == [again, won]
    assert (await office.moves())[-1] == ("", "SDR")
    await office.move("Desqualificado")
    assert (await office.resolve()).deal.stage == "Desqualificado"


async def test_a_move_to_where_the_deal_is_records_nothing(office):
    before = await office.resolve()
    await office.move("triagem")
    assert await office.resolve() == before
    assert await office.moves() == [("", "Triagem")]


async def test_a_move_from_a_stage_that_the_deal_has_left_leaves_no_trace(office):
    await office.resolve()
    await office.move("SDR", from_stage="TRIAGEM")
    with refused("STAGE_CHANGED"):
        await office.move("Closer", from_stage="Triagem")
    assert (await office.resolve()).deal.stage == "SDR"
    assert "Closer" not in await office.stages()


async def test_a_repeated_move_answers_as_the_first_did_and_moves_nothing(office):
    await office.resolve()
    first = await office.move("SDR", request_id="r1", from_stage="Triagem")
    await office.move("Closer")
    assert await office.move("sdr", request_id="r1", from_stage="Triagem") == first
    with refused("REQUEST_ID_REUSED"):
        await office.move("Triagem", request_id="r1")
    with refused("REQUEST_ID_REUSED"):
        await office.AddNote(address=PHONE, text="x", request_id="r1")
    assert (await office.resolve()).deal.stage == "Closer"


async def test_each_move_is_recorded_with_who_made_it(office):
    moved = await office.apply(await office.resolve(), {"move_deal": "SDR"}, turn_id="turn-1")
    deal = await office.move("Closer", author="Paula")
    moves = (await office.ListDealMoves()).moves
    assert [move.actor for move in moves] == [
        Actor(kind=ACTOR_KIND_ENGINE),
        Actor(kind=ACTOR_KIND_AGENT, name="Sofia", turn_id="turn-1"),
        Actor(kind=ACTOR_KIND_API, name="Paula"),
    ]
    assert {(move.deal_id, move.contact_id, move.funnel) for move in moves} == {(deal.id, deal.contact_id, "Comercial")}
    assert [move.move_time for move in moves[1:]] == [moved.record.deal.move_time, deal.move_time]


async def test_a_cursor_goes_on_from_where_it_stopped_now_or_later(office, neighbour):
    start = (await office.ListDealMoves()).cursor
    contact_id = (await office.resolve()).contact_id
    await office.resolve(LID)
    await office.move("SDR")
    page = await office.ListDealMoves(cursor=start, page_size=2)
    assert await office.moves(cursor=page.moves[0].cursor) == [("", "Triagem"), ("Triagem", "SDR")]
    end = (await office.ListDealMoves(cursor=page.cursor)).cursor
    idle = await office.ListDealMoves(cursor=end)
    assert (list(idle.moves), idle.cursor) == ([], end)
    await office.move("Closer", LID)
    assert await office.moves(cursor=end) == [("Triagem", "Closer")]
    assert await office.moves(contact_id=contact_id) == [("", "Triagem"), ("Triagem", "SDR")]
    with refused("INVALID_ARGUMENT", "cursor"):
        await neighbour.ListDealMoves(cursor=end)


async def test_deals_are_listed_last_moved_first_and_counted_by_stage(office):
    address_of = {(await office.resolve(address)).contact_id: address for address in "abcde"}
    for address in "dac":
        await office.move("Closer", address)

    async def listed(**filters):
        pages = await office.pages("ListDeals", "deals", funnel="comercial", page_size=2, **filters)
        return ["".join(address_of[deal.contact_id] for deal in page) for page in pages]

    assert await listed() == ["ca", "de", "b"]
    assert await listed(stage="closer") == ["ca", "d"]
    assert await listed(stage="Gerar Financeiro") == [""]
    assert (await office.CountDeals(funnel="Comercial")).deals == {"Triagem": 2, "Closer": 3}
