"""Reading contact lists as people save them."""

import csv
import io
from datetime import date

import pytest
from openpyxl import Workbook

from repasse.client.contacts import Options, Unreadable, lists, read_contacts, reading
from repasse.team.fields import spelling_of
from repasse.team.imports import in_batches
from repasse.team.typed_phones import NoPhone, phone_in
from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

FIELDS = [
    {"key": "nascimento", "type": "FIELD_TYPE_DATE", "description": "Data de nascimento"},
    {"key": "cpf", "type": "FIELD_TYPE_CPF"},
    {"key": "renda", "type": "FIELD_TYPE_NUMBER"},
]
FILE = WorkspaceFile(default_region="BR", contact_fields=FIELDS)
HEADER = ["Nome", "Telefone", "Etiquetas", "Etapa", "Data de nascimento", "CPF", "Renda", "Cidade"]
ROWS = [
    ["João", "(31) 98888-7777", "vip, feira", "Novo", "25/03/1990", "012.345.678-90", "1.500,50", "Belém"],
    ["Conceição", "+55 21 97777-6666", "", "", "03/04/1985", "", "", ""],
]
JOAO = {"nascimento": "1990-03-25", "cpf": "01234567890", "renda": "1500.5"}
CLEAN = [
    ("João", "+5531988887777", ["vip", "feira"], "Novo", JOAO),
    ("Conceição", "+5521977776666", [], "", {"nascimento": "1985-04-03"}),
]


def saved(rows, separator=",", encoding="utf-8", before=""):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return (before + text.getvalue()).encode(encoding)


def workbook(**sheets):
    book, content = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def read(content, file=FILE, **options):
    return read_contacts(content, file, Options(**options))


def stored(row, file=FILE):
    region = file.default_region
    fields = {
        one.key: spelling_of(one, row.fields[one.key], region) for one in file.contact_fields if one.key in row.fields
    }
    return row.name, phone_in(row.address, region), list(row.tags), row.stage, fields


def with_dates(*dates):
    return [HEADER, *([*row[:4], day, *row[5:]] for row, day in zip(ROWS, dates, strict=True))]


SAVED = {
    "clean": saved([HEADER, *ROWS]),
    "Brazilian Excel": saved([HEADER, *ROWS], ";", "cp1252"),
    "Unicode text": saved([HEADER, *ROWS], "\t", "utf-16"),
    "a declared separator": saved([HEADER, *ROWS], "|", "utf-8-sig", "sep=|\r\n"),
    "titles and gaps": saved([["WhatsApp"], ["Clientes; março"], [], HEADER, ROWS[0], [""] * 8, HEADER, ROWS[1]]),
    "English": saved([["NAME ", "mobile number", "Tags", "STAGE", "NASCIMENTO", "cpf", "renda", "Cidade"], *ROWS]),
    "month first": saved(with_dates("3/25/1990", "4/3/85")),
    "times of day": saved(with_dates("1990-03-25T00:00:00", "3 abr 1985 12:00 AM")),
    "a workbook": workbook(
        Capa=[["Leia-me"]],
        Lista=[
            ["Clientes"],
            HEADER,
            ["João", 5531988887777, "vip; feira", "Novo", date(1990, 3, 25), 1234567890, 1500.5, "Belém"],
            ["Conceição", 21977776666.0, None, None, date(1985, 4, 3)],
        ],
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_a_list_was_saved_it_reads_as_the_clean_one(form):
    found = read(SAVED[form])
    assert [stored(line.row) for line in found.lines] == CLEAN
    assert found.unused == ["Cidade"]
    assert found.notices == (["Only the sheet “Lista” is read, and not: Capa."] if form == "a workbook" else [])


def test_a_date_that_could_be_either_is_never_guessed_in_silence():
    content = saved(with_dates("01/02/1990", "03/04/1985"))
    assert "such as 01/02/1990, are ambiguous. They are read as day/month/year" in read(content).notices[0]
    assert stored(read(content, date_order="month-first").lines[1].row)[-1] == {"nascimento": "1985-03-04"}
    nowhere = read(content, WorkspaceFile(contact_fields=FIELDS)).lines
    mixed = read(b"fone,nascimento\n1,25/03/1990\n2,03/25/1990\n3,03/04/1985").lines
    assert {line.result.reason for line in (*nowhere, mixed[2])} == {pb.IMPORT_REASON_AMBIGUOUS_DATE}
    assert mixed[0].row.fields == mixed[1].row.fields


def test_columns_are_joined_chosen_and_renamed_and_rows_keep_their_numbers():
    header = "Nome,Sobrenome,DDD,Telefone,Celular,Número,Status,Cidade"
    content = f"Lista\n\n{header}\nAna,Lima,31,3333-4444,,12,Novo,BH\n\nBia,,21,3333-4444,97777-6666\nx,,,,,,,Rio,RJ"
    found = read(content.encode(), columns={"status": "etapa", "Cidade": "field:cidade"})
    ana, bia, slipped = found.lines
    assert ana.row == pb.ImportRow(name="Ana Lima", address="31 3333-4444", stage="Novo", fields={"cidade": "BH"})
    assert (bia.number, bia.row.address, found.unused) == (6, "21 97777-6666", ["Número"])
    assert slipped.result.reason == pb.IMPORT_REASON_EXTRA_CELLS
    assert read(b"telefone\n5,53198E+12\n").lines[0].row.address == "5,53198E+12"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Ana,31988887777", "has no column of phone numbers"),
        (b'fone,nome\n1,"Ana\n2,Bia', "misplaced quote in the row on line 2"),
        (b"\xd0\xcf\x11\xe0", "Office 2003"),
        (b"PK\x03\x04", "not a readable Excel workbook"),
        (b"fone\n1\n2\n3\n4", "more than 3 rows"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(content, cause, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINES", 3)
    with pytest.raises(Unreadable, match=cause):
        read(content)


@pytest.mark.parametrize(
    "cell",
    [
        "553188887777",
        "031 98888-7777",
        "5531988887777.0",
        "5,531988887777E+12",
        '="5531988887777"',
        "wa.me/5531988887777",
    ],
)
def test_a_number_is_read_through_what_programs_do_to_it(cell):
    assert phone_in(cell, "BR") == "+5531988887777"


@pytest.mark.parametrize(
    ("cell", "region", "reason"),
    [
        (" ", "BR", "NO_PHONE"),
        ("sem telefone", "BR", "NOT_A_PHONE"),
        ("98888-7777", "BR", "NOT_A_PHONE"),
        ("(31) 98888-777", "BR", "NOT_A_PHONE"),
        ("5.53198e+12", "BR", "ROUNDED_NUMBER"),
        ("31 98888-7777 / 31 3333-4444", "BR", "SEVERAL_PHONES"),
        ("(51) 98888-7777", "", "NEEDS_REGION"),
    ],
)
def test_what_is_no_number_has_its_reason(cell, region, reason):
    with pytest.raises(NoPhone) as caught:
        phone_in(cell, region)
    assert caught.value.reason == pb.ImportReason.Value(f"IMPORT_REASON_{reason}")


def test_tags_with_separators_read_back_and_repeats_share_a_batch():
    tags = ["a, b", 'diz "oi"', "c;d", "e"]
    assert lists.split(lists.joined(tags)) == tags
    assert list(in_batches("abcadddd", 3)) == [[0, 1, 3], [2], [4, 5, 6], [7]]
