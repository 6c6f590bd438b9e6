from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, STAGE_KIND_WON
from tests.crm.office import LID, funnel_with
from tests.support.refusals import refused


async def test_declared_stages_exist_before_any_deal(office):
    funnel = (await office.GetFunnel(name=" comercial")).funnel
    assert funnel.name == "Comercial"
    assert [(stage.name, stage.kind) for stage in funnel.stages] == [
        ("Triagem", STAGE_KIND_OPEN),
        ("SDR", STAGE_KIND_OPEN),
        ("Desqualificado", STAGE_KIND_LOST),
    ]
    assert [stage.name for stage in funnel.vocabulary] == ["SDR - 1º Follow Up", "Closer", "Gerar Financeiro"]
    assert list((await office.ListFunnels()).funnels) == [funnel]


async def test_an_unknown_funnel_is_refused_with_the_known_ones(office):
    with refused("FUNNEL_NOT_FOUND") as caught:
        await office.GetFunnel(name="Vendas")
    assert "Comercial" in caught.value.message


async def test_a_canonical_stage_is_created_on_first_use_with_open_ones_before_closed_ones(office):
    await office.resolve()
    for stage in ("gerar financeiro", "CLOSER", "Triagem", "closer"):
        await office.move(stage)
    assert await office.stages() == ["Triagem", "SDR", "Closer", "Desqualificado", "Gerar Financeiro"]
    assert [stage.name for stage in (await office.GetFunnel(name="Comercial")).funnel.vocabulary] == [
        "SDR - 1º Follow Up"
    ]


async def test_a_stage_or_a_funnel_published_an_instant_ago_can_be_used(office):
    await office.resolve()
    await office.move("SDR")
    await office.publish(funnel_with(vocabulary=["Proposta"]))
    assert (await office.move("Proposta")).stage == "Proposta"
    await office.publish(funnel_with(), funnel_with(name="Suporte"))
    assert (await office.move("SDR", funnel="Suporte")).funnel == "Suporte"


async def test_a_later_version_reorders_and_respells_stages_but_not_their_history(office):
    await office.resolve()
    await office.publish(funnel_with(["sdr", "Triágem", "Desqualificado:lost"], name="COMERCIAL"))
    assert await office.stages() == ["sdr", "Triágem", "Desqualificado"]
    assert [(deal.funnel, deal.stage) for deal in (await office.contact()).deals] == [("COMERCIAL", "Triágem")]
    assert (await office.resolve(LID)).deal.stage == "sdr"
    assert await office.moves() == [("", "Triagem"), ("", "sdr")]


async def test_a_dropped_stage_stays_with_its_deals_and_an_unused_name_goes(office):
    await office.resolve()
    await office.move("Closer")
    await office.publish(funnel_with(["Entrada", "Perdido:lost"], []))
    assert await office.stages() == ["Entrada", "Triagem", "SDR", "Closer", "Perdido", "Desqualificado"]
    assert (await office.resolve()).deal.stage == "Closer"
    assert len((await office.ListDeals(funnel="Comercial", stage="Closer")).deals) == 1
    assert (await office.move("SDR")).stage == "SDR"
    with refused("INVALID_ARGUMENT", "stage"):
        await office.move("Gerar Financeiro")


async def test_a_dropped_funnel_stays_readable(office):
    await office.resolve()
    await office.publish(funnel_with(name="Vendas"))
    assert [funnel.name for funnel in (await office.ListFunnels()).funnels] == ["Vendas", "Comercial"]
    assert (await office.CountDeals(funnel="Comercial")).deals == {"Triagem": 1}


async def test_a_deal_keeps_its_kind_when_its_stage_changes_kind_until_it_is_moved(office):
    await office.resolve()
    deal = await office.move("SDR")
    await office.publish(funnel_with(["Triagem", "SDR:won"]))
    assert (await office.GetFunnel(name="Comercial")).funnel.stages[1].kind == STAGE_KIND_WON
    assert list((await office.contact()).deals) == [deal]
    moved = await office.move("SDR")
    assert (moved.id, moved.kind) == (deal.id, STAGE_KIND_WON)


async def test_a_turn_on_an_older_version_uses_its_vocabulary_and_undoes_nothing_of_the_newer(office):
    await office.publish(funnel_with(["TRIAGEM"], []))
    record = await office.resolve()
    office.version = 1
    applied = await office.apply(record, {"move_deal": "Closer"})
    assert (applied.record.deal.stage, applied.skipped) == ("Closer", {})
    assert await office.stages() == ["TRIAGEM", "SDR", "Closer", "Desqualificado"]
