"""A knowledge base's documents."""

import hashlib

import pytest

from repasse.config.rules.validation import validate
from repasse.config.service import MIGRATIONS
from repasse.config.storage import sweep
from repasse.extraction.passages import passages_of
from repasse.internal.v1.config_pb2 import ClaimEmbeddingRequest, ReleaseEmbeddingRequest
from repasse.runtime.database import open_database
from repasse.runtime.errors import NotFound
from repasse.v1.workspace_pb2 import Retention
from tests.config.office_files import pdf, workbook
from tests.config.teams import fields_of, with_documents
from tests.support.refusals import refused

FIELD = "knowledge[0].documents[0]"
MANUAL = {"path": "manual.md", "content": "# Horários\n\nAos sábados.".encode()}


def hash_of(content):
    return hashlib.sha256(content).hexdigest()


READABLE = {
    "manual.md": (MANUAL["content"], ["# Horários\n\nAos sábados."]),
    "from Notepad.TXT": ("\ufeffPreços\r\nR$ 10".encode(), ["Preços\nR$ 10"]),
    "preços.xlsx": (
        workbook(Plano=[["Nome", "Valor"], ["A", 1]]),
        ["# Plano\n\n| Nome | Valor |\n| --- | --- |\n| A | 1 |"],
    ),
    "contrato.pdf": (pdf("Cláusula primeira", "", "Rescisão"), ["Cláusula primeira", "", "Rescisão"]),
    "locked only against edits.pdf": (pdf("Preço", password=""), ["Preço"]),
}
UNREADABLE = {
    "empty.md": (b"", "is empty"),
    "blank.md": (b" \n", "holds no text"),
    "mac.txt": ("ação".encode("mac_roman"), "save it as UTF-8"),
    "binary.txt": (b"a\0b", "U+0000"),
    "long.txt": (b"a" * 5_000_001, "more than 5,000,000 characters"),
    "heavy.pdf": (b"a" * 20_000_001, "the limit is 20,000,000"),
    "scan.pdf": (pdf(""), "OCR"),
    "locked.pdf": (pdf("a", password="senha"), "needs a password"),
    "cut.pdf": (pdf("a")[:200], "not a readable PDF"),
    "renamed.docx": (b"Plain text", "not a readable Word document"),
    "locked.xlsx": (b"\xd0\xcf\x11\xe0", "needs a password"),
    "quote.csv": (b'a;b\n"c;d\ne;f', "line 2"),
    "renamed.pdf": (b"Plain text", "not a readable PDF"),
}


@pytest.mark.parametrize("path", READABLE)
async def test_a_document_is_stored_by_hash_with_its_text(tenant, path):
    content, pages = READABLE[path]
    await tenant.Publish(file=with_documents({"path": path, "content": content}))
    sha256 = hash_of(content)
    assert (await tenant.current()).file == tenant.own(with_documents({"path": path, "sha256": sha256}))
    for reader in (tenant, tenant.sandbox):
        assert (await reader.GetDocument(sha256=sha256)).content == content
        assert (await reader.ReadDocument(sha256=sha256)).pages == pages


@pytest.mark.parametrize("path", UNREADABLE)
async def test_a_document_that_gives_no_text_is_a_fault_offline_too(tenant, path):
    content, words = UNREADABLE[path]
    file = with_documents({"path": path, "content": content})
    with refused("INVALID_FILE", FIELD) as caught:
        await tenant.Publish(file=file)
    assert words in caught.value.message
    assert [(fault.field, fault.message) for fault in validate(file).faults] == caught.value.violations


async def test_another_format_is_refused_by_its_name(tenant):
    with refused("INVALID_FILE", f"{FIELD}.path"):
        await tenant.Publish(file=with_documents({"path": "manual.odt", "content": b"PK\x03\x04\xff"}))


async def test_a_hash_is_enough_only_in_the_workspace_that_holds_the_content(tenant, neighbour):
    await tenant.edit(with_documents(MANUAL))
    by_hash = with_documents({"path": "manual.md", "sha256": hash_of(MANUAL["content"])})
    assert (await tenant.Publish(file=by_hash)).created
    assert not (await tenant.Publish(file=with_documents(MANUAL))).created
    with refused("INVALID_FILE", FIELD):
        await neighbour.Publish(file=by_hash)
    for rpc in (neighbour.GetDocument, neighbour.ReadDocument):
        with refused("DOCUMENT_NOT_FOUND"):
            await rpc(sha256=hash_of(MANUAL["content"]))


async def test_new_content_is_a_new_version_and_the_old_one_keeps_its_own(tenant):
    await tenant.Publish(file=with_documents(MANUAL))
    changed = {"path": "manual.md", "content": b"Novo", "sha256": hash_of(MANUAL["content"])}
    assert (await tenant.Publish(file=with_documents(changed))).created
    (document,) = (await tenant.Rollback(version=1)).version.file.knowledge[0].documents
    assert (await tenant.GetDocument(sha256=document.sha256)).content == MANUAL["content"]


async def test_checking_or_refusing_a_file_stores_none_of_its_documents(tenant):
    assert fields_of((await tenant.ValidateFile(file=with_documents(MANUAL))).faults) == []
    with refused("INVALID_FILE", "knowledge[0].documents[1]"):
        await tenant.Publish(file=with_documents(MANUAL, {"path": "a.md", "sha256": "abc"}))
    with refused("ETAG_MISMATCH"):
        await tenant.UpdateDraft(file=with_documents(MANUAL), etag="old")
    with refused("DOCUMENT_NOT_FOUND"):
        await tenant.GetDocument(sha256=hash_of(MANUAL["content"]))


@pytest.fixture(scope="module")
async def database(stack):
    async with open_database(stack.settings, "config", MIGRATIONS) as database:
        yield database


async def test_a_part_that_cannot_be_read_is_named_at_every_check(tenant):
    file = with_documents({"path": "contrato.pdf", "content": pdf("Objeto", "", "Multa", "")})
    reports = [validate(file), await tenant.Publish(file=file), await tenant.Publish(file=file)]
    reports += [await tenant.ValidateFile(), await tenant.ReviewFile()]
    for report in reports:
        (warning,) = [each.message for each in report.warnings if each.field == FIELD]
        assert "is read without pages 2, 4, where there is no text" in warning


def note(text):
    return with_documents({"path": "a.md", "content": text.encode()})


async def held(tenant, *texts):
    file = with_documents(*({"path": f"{text}.md", "sha256": hash_of(text.encode())} for text in texts))
    faults = fields_of((await tenant.ValidateFile(file=file)).faults)
    return [text for at, text in enumerate(texts) if f"knowledge[0].documents[{at}]" not in faults]


async def test_documents_that_nothing_refers_to_are_deleted(tenant, neighbour, database, monkeypatch):
    await tenant.Publish(file=note("old"))
    await tenant.Publish(file=note("current"))
    await neighbour.Publish(file=note("dropped"))
    for text in ("tried", "retried"):
        await tenant.edit(note(text))
        await tenant.PublishSandbox()
    await tenant.edit(note("dropped"))
    await tenant.edit(note("drafted"))
    texts = ["old", "current", "tried", "retried", "drafted", "dropped"]
    for seconds, kept in ((3_600, texts), (0, texts[:-1])):
        monkeypatch.setattr(sweep, "UNUSED_SECONDS", seconds)
        for _ in range(2):
            await sweep.sweep(database)
        assert await held(tenant, *texts) == kept
    assert await held(neighbour, "dropped")


async def test_a_publish_in_the_middle_of_a_sweep_keeps_its_document(tenant, database, monkeypatch):
    monkeypatch.setattr(sweep, "UNUSED_SECONDS", 0)
    await tenant.edit(note("back"))
    await tenant.edit(note("other"))
    await sweep.sweep(database)
    look = sweep._published

    async def look_then_publish(database, workspace, hashes):
        found = await look(database, workspace, hashes)
        if workspace == tenant.workspace:
            await tenant.Publish(file=note("back"))
        return found

    monkeypatch.setattr(sweep, "_published", look_then_publish)
    await sweep.sweep(database)
    monkeypatch.setattr(sweep, "_published", look)
    await sweep.sweep(database)
    assert await held(tenant, "back")


async def test_a_shared_file_is_kept_while_something_refers_to_it(tenant, database, monkeypatch):
    monkeypatch.setattr(sweep, "UNUSED_SECONDS", 0)
    for text, save in (
        (b"published", lambda file: tenant.Publish(file=file)),
        (b"dropped", tenant.edit),
        (b"drafted", tenant.edit),
    ):
        file = note("a")
        file.files.add(name="a", description="A", path="a.txt", content=text)
        await save(file)
    for _ in range(2):
        await sweep.sweep(database)
    assert await held(tenant, "published", "drafted", "dropped") == ["published", "drafted"]


async def test_old_versions_go_with_the_documents_and_vectors_that_only_they_hold(stack, tenant, database, monkeypatch):
    def edition(text, **retention):
        file = note(f"# A\nSempre\n# B\n{text}")
        file.embedding_model = model
        file.retention.CopyFrom(Retention(**retention))
        return file

    async def swept():
        for _ in range(2):
            await sweep.sweep(database)
        return [version.number for version in (await tenant.ListVersions()).versions]

    monkeypatch.setattr(sweep, "UNUSED_SECONDS", 0)
    monkeypatch.setattr(sweep, "KEPT_VERSIONS", 2)
    model, texts = "openai/text-embedding-3-small", [f"# A\nSempre\n# B\n{text}" for text in ("um", "dois", "três")]
    keys = list(dict.fromkeys(passage.key for text in texts for passage in passages_of("a.md", [text])))
    first = edition("um")
    first.files.add(name="a", description="A", path="a.txt", content=b"sent")
    for file in (first, edition("dois"), edition("três")):
        await tenant.Publish(file=file)
        job = (await stack.peers.config_internal.ClaimEmbedding(ClaimEmbeddingRequest())).job
        await stack.peers.config_internal.ReleaseEmbedding(ReleaseEmbeddingRequest(job=job, done=True))
    await tenant.WriteVectors(model=model, vectors=dict.fromkeys(keys, b"123"))
    assert await swept() == [3, 2, 1]

    await tenant.Publish(file=edition("um", versions={"nanos": 1_000_000}))
    assert await swept() == [4, 3]
    assert (await tenant.FindMissingVectors(model=model, keys=keys)).keys == [keys[2]]
    with refused("DOCUMENT_NOT_FOUND"):
        await tenant.GetDocument(sha256=hash_of(texts[1].encode()))
    for kept in (texts[0].encode(), texts[2].encode(), b"sent"):
        assert (await tenant.GetDocument(sha256=hash_of(kept))).content == kept
    with pytest.raises(NotFound, match="deleted for its age; the oldest that is kept is 3"):
        await tenant.Rollback(version=2)
    assert (await stack.peers.versions.numbered(tenant.workspace, 2)).number == 4
    assert (await tenant.Rollback(version=3)).version.number == 5
