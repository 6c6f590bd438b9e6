"""CSV, Excel and Word files, as offices save them."""

from datetime import date, datetime, time, timedelta

import pytest
from openpyxl.chart import BarChart

from repasse.extraction import Unreadable, extract, reading, unread_sentence
from repasse.extraction.cell_formats import displayed
from repasse.extraction.decoding import text_in
from tests.config.office_files import paragraph, replacing, run, table, word, workbook, zipped

PRICES = "| Serviço | Preço |\n| --- | --- |\n| Avaliação | 1.500,00 |\n| Raio X | 80,50 |"
SEMICOLONS = "Serviço;Preço\r\nAvaliação;1.500,00\r\nRaio X;80,50\r\n"
REAIS = '_-"R$"\\ * #,##0.00_-;\\-"R$"\\ * #,##0.00_-;_-"R$"\\ * "-"??_-;_-@_-'
TWO_TIERS = (
    "| Exame | Preço Particular | Preço Convênio |\n| --- | --- | --- |\n| Sangue | 90 | 40 |\n| Sangue | 70 | 30 |"
)
CSV = {
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "UTF-8 with a mark": SEMICOLONS.encode("utf-8-sig"),
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "UTF-32": SEMICOLONS.encode("utf-32"),
    "a declared separator": f"sep=^\r\n{SEMICOLONS.replace(';', '^')}".encode(),
    "commas and quotes": 'Serviço, Preço\nAvaliação, "1.500,00"\n"Raio\nX","80,50"'.encode(),
    "empty rows and columns": ";;;\r;Serviço;Preço;\r\r;Avaliação;1.500,00;\r;;;\r;Raio X;80,50;".encode(),
}


def text_of(path, content):
    (text,), unread = extract(path, content)
    assert unread == []
    return text


@pytest.mark.parametrize("saved", CSV)
def test_a_csv_is_one_table_however_it_was_saved(saved):
    assert text_of("a.csv", CSV[saved]) == PRICES


def test_titles_stay_above_their_tables():
    text = f"Clínica Sol, matriz;\n\n{SEMICOLONS}\nHorários\nDia;Abre\nSábado;8h | 9h"
    hours = "| Dia | Abre |\n| --- | --- |\n| Sábado | 8h \\| 9h |"
    assert text_of("a.csv", text.encode()) == f"Clínica Sol, matriz\n\n{PRICES}\n\nHorários\n\n{hours}"


def test_a_header_of_two_rows_becomes_one():
    assert text_of("a.csv", "Exame;Preço;\n;Particular;Convênio\nSangue;90;40\nSangue;70;30".encode()) == TWO_TIERS


def test_a_dated_line_above_the_header_is_a_title():
    text = text_of("a.csv", b"Em;03/02/2026;\nExame;Particular;Plano\nSangue;90;40")
    assert text.startswith("Em 03/02/2026\n\n| Exame | Particular | Plano |\n")


@pytest.mark.parametrize(
    ("value", "form", "in_brazil", "elsewhere"),
    [
        (1500, REAIS, "R$ 1.500,00", "R$ 1,500.00"),
        (-2.675, REAIS, "-R$ 2,68", "-R$ 2.68"),
        (9.9, "[$€-2] 0.0#", "€ 9,9", "€ 9.9"),
        (-5, "0.00;[Red](0.00)", "(5,00)", "(5.00)"),
        (-5, "0;[Red]0", "-5", "-5"),
        (1500, "#,##0", "1.500", "1500"),
        (0.125, "0.0%", "12,5%", "12.5%"),
        (0.1 + 0.2, "General", "0,3", "0.3"),
        (5511987654321, "General", "5511987654321", "5511987654321"),
        (30, '0" min"', "30 min", "30 min"),
        (1310100, "00000\\-000", "01310-100", "01310-100"),
        (1234567890, '000"."000"."000\\-00', "012.345.678-90", "012.345.678-90"),
        (1500, "0.00E+00", "1500", "1500"),
        (datetime(2026, 2, 3), "mm-dd-yy", "03/02/2026", "2026-02-03"),
        (datetime(2026, 2, 3, 8, 5), "dd/mm/yyyy hh:mm", "03/02/2026 08:05", "03/02/2026 08:05"),
        (date(2026, 2, 1), "mmm/yy", "02/2026", "2026-02"),
        (time(8, 30), "h:mm", "08:30", "08:30"),
        (timedelta(hours=36), "[h]:mm", "36:00", "36:00"),
        (True, "General", "VERDADEIRO", "TRUE"),
    ],
)
def test_a_cell_reads_as_it_is_shown(value, form, in_brazil, elsewhere):
    assert [displayed(value, form, brazilian=brazilian) for brazilian in (True, False)] == [in_brazil, elsewhere]


def test_a_workbooks_sheets_titles_and_merged_cells():
    def merge(book):
        for cells in ("A1:C1", "A3:A4", "B3:C3", "A5:A6"):
            book["Exames"].merge_cells(cells)
        book["Exames"]["XFD1048576"].number_format = "0.00"

    exams = [
        ["Tabela 2026"],
        [],
        ["Exame", "Preço"],
        [None, "Particular", "Convênio"],
        ["Sangue", 90, 40],
        [None, 70, 30],
    ]
    plans = [["Plano", "Valor", "Desde"], ["Ouro", (1500, REAIS), (date(2026, 2, 3), "mm-dd-yy")]]
    assert text_of("a.xlsx", workbook(merge, Exames=exams, Vazia=[], Planos=plans)) == (
        f"# Exames\n\nTabela 2026\n\n{TWO_TIERS}\n\n"
        "# Planos\n\n| Plano | Valor | Desde |\n| --- | --- | --- |\n| Ouro | R$ 1.500,00 | 03/02/2026 |"
    )


def test_a_workbook_gives_saved_results_and_names_what_it_leaves_out():
    def finish(book):
        book["Custos"].sheet_state = "hidden"
        book["Preços"].column_dimensions["C"].hidden = True
        book["Preços"].add_chart(BarChart())

    rows = [["Item", "Total", "Margem"], ["A", "=2*3", 40], ["B", "=2*4"], ["C", "#REF!"]]
    content = workbook(finish, Preços=rows, Custos=[["segredo"]])
    (text,), unread = extract("a.xlsx", replacing(content, b"<f>2*3</f>", b"<f>2*3</f><v>6</v>"))
    assert text == "# Preços\n\n| Item | Total |\n| --- | --- |\n| A | 6 |\n| B |  |\n| C |  |"
    assert unread_sentence("") not in map(unread_sentence, unread)
    assert [part.partition(";")[0] for part in unread] == [
        "cell B3 of the sheet 'Preços', where a formula has no saved value",
        "cell B4 of the sheet 'Preços', where there is an error",
        "the hidden column C of the sheet 'Preços'",
        "the images, charts and text boxes of the sheet 'Preços'",
        "the hidden sheet 'Custos'",
    ]


def test_a_word_document_keeps_its_structure_with_its_changes_accepted():
    def item(text, level):
        return paragraph(text, f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>')

    box = f"<w:txbxContent>{paragraph('Aviso')}</w:txbxContent>"
    first, next_ = '<w:vMerge w:val="restart"/>', ("", "<w:vMerge/>")
    content = word(
        paragraph("Preços", '<w:pStyle w:val="Ttulo1"/>'),
        paragraph(f"{run('Custa ')}<w:del><w:r><w:delText>80</w:delText></w:r></w:del><w:ins>{run('90')}</w:ins>"),
        item("Traga", 0) + item("RG", 1) + item("Pague", 0),
        table(
            [("Exame", first), ("Preço", '<w:gridSpan w:val="2"/>')],
            [next_, "Particular", "Convênio"],
            [("Sangue", first), "90", "40"],
            [next_, "70", "30"],
        ),
        paragraph(
            f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback><w:pict><v:shape>"
            f"<v:textbox>{box}</v:textbox></v:shape></w:pict></mc:Fallback></mc:AlternateContent></w:r>"
        ),
        paragraph(f'<w:hyperlink r:id="site">{run("Agende")}</w:hyperlink>'),
        footer=paragraph("Rua A, 10") + paragraph("1"),
    )
    (text,), (warning,) = extract("a.docx", content)
    assert "tracked changes" in warning
    assert text.split("\n\n") == [
        "Rua A, 10",
        "# Preços",
        "Custa 90",
        "1. Traga\n   - RG\n2. Pague",
        TWO_TIERS,
        "Aviso",
        "Agende (https://example.com/agenda)",
    ]


def test_images_and_charts_are_named():
    image = paragraph('<w:r><w:pict><v:shape><v:imagedata r:id="photo"/></v:shape></w:pict></w:r>')
    content = word(paragraph("Mapa", '<w:pStyle w:val="Ttulo1"/>'), image, **{"word/charts/chart1.xml": ""})
    unread = extract("a.docx", content).unread + extract("a.md", b"Mapa\n![](a.png)").unread
    assert unread_sentence("") not in map(unread_sentence, unread)
    assert [part.partition(";")[0] for part in unread] == [
        "its charts",
        "the images in section 'Mapa'",
        "the images on line 2",
    ]


@pytest.mark.parametrize("path", ["a.docx", "a.xlsx"])
def test_an_archive_that_unpacks_past_the_limit_is_not_opened(path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(Unreadable, match="unpacks to more than 1,000,000 bytes"):
        extract(path, zipped({"a": bytes(600_000), "b": bytes(600_000)}))


def test_a_first_row_with_no_digit_is_no_part_of_the_header():
    from repasse.extraction import delimited

    (page,) = delimited.read("Serviço;Preço;\nConsulta;grátis;ligar\nLimpeza;80;\n".encode()).pages
    assert "| Consulta | grátis | ligar |" in page


def test_an_empty_sheet_is_not_said_to_be_misencoded(caplog):
    assert (text_in(b""), caplog.records) == ("", [])
