"""A knowledge base's documents."""

import hashlib
import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from repasse.config.rules.validation import validate
from tests.config.teams import fields_of, with_documents
from tests.support.refusals import refused

FIELD = "knowledge[0].documents[0]"
MANUAL = {"path": "manual.md", "content": "# Horários\n\nAos sábados.".encode()}


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica", "Encoding": "/WinAnsiEncoding"}
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode("cp1252"))
        page[NameObject("/Resources")] = names(Font=names(F=names(**{k: NameObject(v) for k, v in font.items()})))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def hash_of(content):
    return hashlib.sha256(content).hexdigest()


READABLE = {
    "manual.md": (MANUAL["content"], ["# Horários\n\nAos sábados."]),
    "from Notepad.TXT": ("\ufeffPreços\r\nR$ 10".encode(), ["Preços\nR$ 10"]),
    "contrato.pdf": (pdf("Cláusula primeira", "", "Rescisão"), ["Cláusula primeira", "", "Rescisão"]),
    "locked only against edits.pdf": (pdf("Preço", password=""), ["Preço"]),
}
UNREADABLE = {
    "empty.md": (b"", "is empty"),
    "blank.md": (b" \n", "holds no text"),
    "latin.txt": ("ação".encode("cp1252"), "save it as UTF-8"),
    "binary.txt": (b"a\0b", "U+0000"),
    "long.txt": (b"a" * 5_000_001, "more than 5,000,000 characters"),
    "heavy.pdf": (b"a" * 20_000_001, "the limit is 20,000,000"),
    "scan.pdf": (pdf(""), "OCR"),
    "locked.pdf": (pdf("a", password="senha"), "needs a password"),
    "cut.pdf": (pdf("a")[:200], "not a readable PDF"),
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
        await tenant.Publish(file=with_documents({"path": "manual.docx", "content": b"PK\x03\x04\xff"}))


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
