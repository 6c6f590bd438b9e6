"""What one workspace's files cost is stopped at a limit, and makes no other workspace wait."""

import asyncio
import json

import pytest

from repasse.config.api import checking
from repasse.runtime.errors import ResourceExhausted
from tests.config.slow_pdf import slow_pdf
from tests.config.teams import fields_of, llm, router, team, with_documents
from tests.config.test_documents import FIELD, MANUAL
from tests.support.refusals import refused
from tests.support.workers import busy_worker, is_gone, until

pytestmark = pytest.mark.one_database


@pytest.fixture(scope="module")
def drawings():
    return with_documents({"path": "plantas.pdf", "content": slow_pdf()})


async def test_a_document_is_stopped_at_the_limit(tenant, drawings, monkeypatch):
    monkeypatch.setattr(checking, "DOCUMENT_SECONDS", 0.1)
    with refused("INVALID_FILE", FIELD) as caught:
        await tenant.Publish(file=drawings)
    assert "'plantas.pdf' takes more than the limit of 0.1 s of processor time; split it" in caught.value.message


async def test_others_publish_while_slow_files_are_checked_and_no_work_outlives_its_call(tenant, neighbour, drawings):
    await tenant.ValidateFile(file=team())
    calls = [asyncio.ensure_future(tenant.ValidateFile(file=drawings)) for _ in range(6)]
    worker = await busy_worker()
    assert (await neighbour.Publish(file=with_documents(MANUAL))).created
    assert not is_gone(worker) and not any(call.done() for call in calls)
    for call in reversed(calls):
        call.cancel()
    await until(lambda: is_gone(worker))
    # This waits behind whatever is left of the six.
    assert fields_of((await asyncio.wait_for(tenant.ValidateFile(file=team()), 15)).faults) == []


async def test_a_file_past_a_workspaces_queue_is_refused_at_once(tenant, drawings):
    calls = [asyncio.ensure_future(tenant.ValidateFile(file=drawings)) for _ in range(66)]
    (done,), waiting = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    for call in waiting:
        call.cancel()
    with pytest.raises(ResourceExhausted, match="64 files to check waiting"):
        done.result()


async def test_a_file_that_is_too_slow_to_check_stays_a_draft(tenant, monkeypatch):
    monkeypatch.setattr(checking, "FILE_SECONDS", 0.2)
    schema = json.dumps({"allOf": [{}] * 20_000})
    file = team(router(*(llm(f"n{n}", output_schema=schema) for n in range(20))))
    draft = await tenant.edit(file)
    with refused("INVALID_FILE", "") as caught:
        await tenant.Publish(draft_etag=draft.etag)
    assert "checking the file takes more than the limit of 0.2 s" in caught.value.message


async def test_the_text_of_one_requests_new_documents_is_limited(tenant, monkeypatch):
    monkeypatch.setattr(checking, "MAX_TEXT_BYTES", 150)
    file = with_documents(*({"path": f"{letter}.md", "content": letter.encode() * 100} for letter in "abc"))
    for left in (2, 1, 0):
        saved = await tenant.UpdateDraft(file=file, etag=(await tenant.draft()).etag)
        assert ["limit of 150 bytes" in fault.message for fault in saved.faults] == [True] * left
