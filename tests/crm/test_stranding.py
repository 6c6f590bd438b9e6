"""The warning for a version that lacks a stage with deals in it."""

from repasse.v1 import config_pb2 as pb
from tests.crm.office import file_with, funnel_with
from tests.support.stack import running


def stranded(response):
    return [dict(one.details) for one in response.warnings if one.reason == pb.FINDING_REASON_STRANDS_DEALS]


async def test_review_publish_and_rollback_count_the_deals_that_would_be_stranded(office):
    config, workspace = office.stack.config, office.workspace
    for address, stage in (("a", "SDR"), ("b", "SDR"), ("c", "Closer")):
        await office.resolve(address)
        await office.move(stage, address)
    file = file_with(funnel_with(("Entrada", "Pré venda"), ("closer",)))
    file.workspace = workspace
    expected = [{"funnel": "Comercial", "stage": "SDR", "count": "2"}]
    review = await config.ReviewFile(pb.ReviewFileRequest(workspace=workspace, file=file, language_code="pt-BR"))
    assert stranded(review) == expected
    assert f"repasse deals move {workspace} Comercial SDR NEW_STAGE" in review.warnings[-1].message
    assert "etapa “SDR”" in review.warnings[-1].sentence
    assert stranded(await config.Publish(pb.PublishRequest(workspace=workspace, file=file))) == expected

    await office.move("Pré venda", "a")
    back = await config.Rollback(pb.RollbackRequest(workspace=workspace, version=1))
    assert stranded(back) == [{"funnel": "Comercial", "stage": "Pré venda", "count": "1"}]


async def test_a_version_is_published_while_the_crm_is_away(tmp_path):
    async with running(["config"], data_dir=tmp_path) as stack:
        workspace = await stack.publish(file_with())
        file = file_with(funnel_with(name="Vendas"))
        file.workspace = workspace
        done = await stack.config.Publish(pb.PublishRequest(workspace=workspace, file=file))
    assert done.version.number == 2
    assert "the CRM did not say" in done.warnings[-1].message
