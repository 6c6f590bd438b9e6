"""Files on disk, as editors save them, and the documents and skills beside them."""

import hashlib
import json

import pytest

from repasse.client.files import load_file, load_text
from repasse.v1.workspace_pb2 import Document, Skill, WorkspaceFile

CLEAN = "workspace: clinica\nagents:\n  - name: João 🦷\n    instruction: |\n      Um.\n      Dois/três.\n"
MEANT = {"workspace": "clinica", "agents": [{"name": "João 🦷", "instruction": "Um.\nDois/três.\n"}]}
SAVED = {
    "clean": CLEAN,
    "by Notepad": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "with a title and blank lines": f"# Minha clínica\n\n---\n{CLEAN}\n\n...\n",
    "with spaces at the ends of lines": CLEAN.replace("agents:", "agents:  ").replace("🦷", "🦷  "),
    "as JSON with tabs": json.dumps(MEANT, indent="\t"),
    "as JSON by PHP": json.dumps(MEANT, separators=(",", ":")).replace("/", "\\/"),
}
SKILL = "---\nname: remarcar\ndescription: >\n  Para\n  remarcar.\nlicense: MIT\n---\n\n# Passos\n\n---\nFim.\n"
MANUAL = b"# Manual\r\n"
HASH = hashlib.sha256(MANUAL).hexdigest()


@pytest.fixture
def load(tmp_path):
    """Loads a workspace file from a folder that also holds these other files."""

    def load(content, others=()):
        for name, held in {"team.yaml": content, **dict(others)}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(held.encode() if isinstance(held, str) else held)
        return load_file(tmp_path / "team.yaml")

    return load


@pytest.mark.parametrize("how", SAVED)
def test_a_file_means_the_same_however_it_was_saved(load, how):
    for loaded in (load(SAVED[how]), load_text(SAVED[how])):
        assert (loaded.faults, loaded.file) == ([], WorkspaceFile(**MEANT))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_encodings_are_read(load, encoding):
    assert load(CLEAN.encode(encoding, "ignore")).file.agents[0].name.startswith("João")


def test_another_encoding_is_named_as_the_cause(load):
    (fault,) = load(CLEAN.replace("três", "3").encode("mac_roman", "ignore")).faults
    assert fault.message.startswith("team.yaml has garbled accents, as in '  - name: Jo‹o ' on line 3")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Use quando: pedirem outro dia", None),
        ("Para o pedido #12", None),
        ('"Remarcar" ou [adiar]:', None),
        ("*Sempre*: de manhã\n  ou à tarde # nota", "*Sempre*: de manhã ou à tarde"),
        ("'Entre aspas: d''água' # nota", "Entre aspas: d'água"),
    ],
)
def test_a_skills_description_is_prose(load, typed, meant):
    loaded = load("skills: [s]", {"s/SKILL.md": f"---\nName: s\nhint: [a] [b]\ndescription: {typed}\n---\nA"})
    assert (loaded.faults, loaded.file.skills) == ([], [Skill(name="s", description=meant or typed, body="A")])


def test_a_name_is_found_however_its_accents_are_stored(load):
    loaded = load("knowledge: [documents: [preço.md]]", {"prec\u0327o.md": MANUAL})
    assert loaded.file.knowledge[0].documents[0].content == MANUAL


def test_a_path_that_is_no_file_is_a_fault(tmp_path):
    for path in (tmp_path, tmp_path / "missing.yaml"):
        (fault,) = load_file(path).faults
        assert fault.message.startswith(f"cannot read {path}")


@pytest.mark.parametrize("path", ["docs/manual.md", "docs\\manual.md"])
def test_a_document_is_read_from_the_files_own_folder(load, path):
    loaded = load(f"knowledge: [documents: [{path}]]", {"docs/manual.md": MANUAL})
    assert (loaded.faults, loaded.file.knowledge[0].documents) == ([], [Document(path=path, content=MANUAL)])


def test_a_hash_stands_for_a_missing_document_but_does_not_hide_an_edit(load):
    text = f"knowledge: [documents: [{{path: manual.md, sha256: {HASH}}}]]"
    for others, content in (({}, b""), ({"manual.md": MANUAL}, MANUAL)):
        loaded = load(text, others)
        (document,) = loaded.file.knowledge[0].documents
        assert (loaded.faults, document.sha256, document.content) == ([], HASH, content)
    (fault,) = load(text, {"manual.md": "Editado"}).faults
    assert "manual.md has changed" in fault.message


@pytest.mark.parametrize("path", ["remarcar", "remarcar/SKILL.md"])
@pytest.mark.parametrize("saved", [SKILL, "\ufeff" + SKILL.replace("\n", "\r\n")], ids=["clean", "by Notepad"])
def test_a_skill_is_read_from_its_file_or_its_folder(load, path, saved):
    loaded = load(f"skills: [{path}]", {"remarcar/SKILL.md": saved})
    skill = Skill(name="remarcar", description="Para remarcar.", body="# Passos\n\n---\nFim.")
    assert (loaded.faults, loaded.file.skills) == ([], [skill])


@pytest.mark.parametrize(
    ("text", "others", "words"),
    [
        ("knowledge: [documents: [manual.md]]", {}, "there is no file"),
        ("knowledge: [documents: [docs]]", {"docs/a.md": "a"}, "there is no file"),
        ("skills: [s]", {"s/README.md": "a"}, "SKILL.md"),
        ("skills: [s]", {"s/SKILL.md": "# Passos"}, "between two lines of ---"),
        ("skills: [s]", {"s/SKILL.md": "---\nname: s\ndescription Use sempre\nb: c\n---\nA"}, "at its line 4"),
    ],
)
def test_a_file_that_cannot_be_used_is_a_fault_where_it_is_named(load, text, others, words):
    (fault,) = load(text, others).faults
    assert fault.field.endswith("[0]")
    assert words in fault.message


def test_documents_too_large_for_one_request_are_not_read(load, tmp_path):
    with (tmp_path / "big.pdf").open("wb") as sparse:
        sparse.truncate(10**9)
    (fault,) = load("knowledge: [documents: [big.pdf]]").faults
    assert "48,000,000 bytes in all" in fault.message


def test_text_with_no_folder_reads_nothing_from_the_disk(tmp_path):
    (path := tmp_path / "SKILL.md").write_text(SKILL)
    loaded = load_text(f"skills: ['{path}']\nknowledge: [documents: ['{path}']]")
    assert [fault.field for fault in loaded.faults] == ["skills[0]", "knowledge[0].documents[0]"]
    assert "Passos" not in str(loaded.file)
