"""A document gives what its reader sees and can click, and warns of what it leaves out."""

import io

import pytest
from openpyxl.comments import Comment
from pypdf import PdfWriter
from pypdf.annotations import FreeText, Link, Text

from repasse.extraction import Unreadable, extract, unread_sentence
from tests.config.office_files import paragraph, pdf, replacing, run, word, workbook


def read(path, content):
    pages, unread = extract(path, content)
    assert unread_sentence("") not in map(unread_sentence, unread)
    return [line for line in "\n".join(pages).split("\n") if line], [part.partition(";")[0] for part in unread]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["É", "“Avaliação” – 1º andar, 25 m², d’água, it’s €5, IRMÃ”, àquela. charset=cp1252"])
def test_text_is_read_as_notepad_saves_it(text, encoding):
    assert read("a.txt", text.encode(encoding)) == ([text], [])


@pytest.mark.parametrize("encoding", ["mac_roman", "cp850", "a stray byte"])
@pytest.mark.parametrize("name", ["João", "José", "Márcia", "Vitória", "Luís", "Patrícia", "Antônio", "Lúcia", "Inês"])
def test_accents_that_would_be_garbled_are_refused(name, encoding):
    text = f"Nome;Preço\n{name};1".replace("ç", "c")
    with pytest.raises(Unreadable, match="save it as UTF-8"):
        extract("a.csv", text.encode() + b"\xe9" if encoding == "a stray byte" else text.encode(encoding))


def level(at, form, text, more="", start=1):
    rules = f'<w:start w:val="{start}"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>'
    return f'<w:lvl w:ilvl="{at}">{rules}{more}</w:lvl>'


def scheme(*levels, id_=0):
    return f'<w:abstractNum w:abstractNumId="{id_}">{"".join(levels)}</w:abstractNum>'


def listing(id_, overrides="", of=0):
    return f'<w:num w:numId="{id_}"><w:abstractNumId w:val="{of}"/>{overrides}</w:num>'


def item(text, depth=0, id_=1, more=""):
    return paragraph(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{id_}"/></w:numPr>{more}')


def style(id_, inner, kind="paragraph"):
    return f'<w:style w:type="{kind}" w:styleId="{id_}">{inner}</w:style>'


def numbered(*blocks, numbering, styles=""):
    return [line.strip() for line in read("a.docx", word(*blocks, numbering=numbering, styles=styles))[0]]


def test_clauses_keep_their_numbers_across_the_text_between_them():
    rules = scheme(level(0, "decimal", "Cláusula %1"), level(1, "decimal", "%1.%2"), level(2, "lowerLetter", "%3)"))
    blocks = [item("A"), paragraph("Texto"), item("B"), item("C", 1), item("D", 2), item("E"), item("F", 1)]
    assert numbered(*blocks, item("G", 2), numbering=rules + listing(1)) == [
        *("Cláusula 1 A", "Texto", "Cláusula 2 B", "2.1 C", "a) D", "Cláusula 3 E", "3.1 F", "a) G")
    ]


@pytest.mark.parametrize(
    ("form", "start", "shown"),
    [
        ("upperRoman", 49, "XLIX"),
        ("lowerRoman", 4, "iv"),
        ("upperLetter", 28, "BB"),
        ("decimalZero", 7, "07"),
        ("ordinal", 2, "2º"),
        ("ordinalText", 12, "Décimo segundo"),
        ("cardinalText", 16, "Dezesseis"),
        ("chicago", 2, "†"),
    ],
)
def test_a_number_has_its_format(form, start, shown):
    assert numbered(item("A"), numbering=scheme(level(0, form, "%1", start=start)) + listing(1)) == [f"{shown} A"]


def test_a_format_that_is_not_known_is_warned_of():
    lines, unread = read("a.docx", word(item("A"), numbering=scheme(level(0, "hebrew1", "%1.")) + listing(1)))
    assert (lines, "automatic numbers" in unread[0]) == (["1. A"], True)


def test_lists_go_on_restart_and_skip_as_in_word():
    never = '<w:lvlRestart w:val="0"/><w:isLgl/>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    rules = scheme(level(0, "upperRoman", "%1"), level(1, "decimal", "%1.%2", never))
    deleted, hidden = (
        item("<w:del/>", more="<w:rPr><w:del/></w:rPr>"),
        item("<w:r/>", more="<w:rPr><w:vanish/></w:rPr>"),
    )
    blocks = [item("A"), item("B", 1), deleted, item("C", id_=2), item("D", 1), hidden, item("E")]
    blocks += [item("F", id_=3), item("G", id_=3), item("H", id_=0)]
    assert numbered(*blocks, numbering=rules + listing(1) + listing(2) + listing(3, restart)) == [
        *("I A", "1.1 B", "II C", "2.2 D", "IV E", "I F", "II G", "H")
    ]


def test_numbers_come_through_styles():
    uses = '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    styles = style("T", f'<w:name w:val="heading 1"/>{uses}') + style("Sub", '<w:basedOn w:val="T"/>')
    styles += style("Mine", '<w:basedOn w:val="Sub"/>') + style("Legal", uses, "numbering")
    rules = scheme(
        level(0, "decimal", "Art. %1", '<w:pStyle w:val="T"/>'), level(1, "decimal", "§ %2", '<w:pStyle w:val="Sub"/>')
    )
    rules += scheme('<w:numStyleLink w:val="Legal"/>', id_=1) + listing(1) + listing(2, of=1)
    blocks = [paragraph(id_, f'<w:pStyle w:val="{id_}"/>') for id_ in ("T", "Sub", "Mine")]
    assert numbered(*blocks, item("L", id_=2), numbering=rules, styles=styles) == [
        *("# Art. 1 T", "§ 1 Sub", "§ 2 Mine", "Art. 2 L")
    ]


def test_hidden_text_and_comments_are_left_out_with_a_warning():
    def styled(text, properties):
        return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"

    hides = "<w:rPr><w:vanish/></w:rPr>"
    styles = style("Note", hides) + style("Secret", hides, "character")
    styles += style("Heir", '<w:basedOn w:val="Secret"/>', "character")
    content = word(
        paragraph(run("Custa 90") + styled("a", "<w:vanish/>") + styled("b", '<w:rStyle w:val="Heir"/>')),
        paragraph(run("c") + styled("Visível", '<w:vanish w:val="0"/>'), '<w:pStyle w:val="Note"/>'),
        paragraph(f'<w:moveFrom>{run("d")}</w:moveFrom><w:r><w:commentReference w:id="1"/></w:r>'),
        paragraph(styled("80", "<w:dstrike/>")),
        footer=paragraph(run("Rua A") + styled("e", "<w:vanish/>") + f"<w:moveFrom>{run('f')}</w:moveFrom>"),
        styles=styles,
    )
    assert read("a.docx", content) == (
        ["Rua A", "Custa 90", "Visível", "~~80~~"],
        ["its comments", "its hidden text", "the text that its tracked changes delete"],
    )


def test_words_links_are_read_in_every_form_and_a_footer_that_is_off_is_not():
    def mark(kind):
        return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'

    code = '<w:r><w:instrText>HYPERLINK "https://example.com/b" \\o "Dica"</w:instrText></w:r>'
    blocks = [
        paragraph(f"""<w:fldSimple w:instr='HYPERLINK "https://example.com/a"'>{run("A")}</w:fldSimple>"""),
        paragraph(mark("begin") + code + mark("separate") + run("B") + mark("end")),
    ]
    footer = paragraph(f'<w:hyperlink r:id="site">{run("Site")}</w:hyperlink>')
    shown = ["Site (https://example.com/agenda)", "A (https://example.com/a)", "B (https://example.com/b)"]
    assert read("a.docx", word(*blocks, footer=footer))[0] == shown
    off = '<w:sectPr><w:footerReference w:type="first" r:id="footer"/></w:sectPr>'
    assert read("a.docx", word(*blocks, off, footer=footer))[0] == shown[1:]


def test_a_sheet_gives_its_links_and_not_what_is_hidden():
    def finish(book):
        book["A"]["B2"].hyperlink = "https://example.com/a"
        book["A"]["A2"].comment = Comment("margem", "Ana")
        book["A"].row_dimensions[3].hidden = True

    formulas = 'HYPERLINK("https://example.com/c","Pagar")', 'HYPERLINK("https://example.com/"&A6,"Ver")'
    rows = [["Item", "Link"], ["a", "Agendar"], ["b", "x"], ["c", f"={formulas[0]}"], ["d", (4, ";;;")]]
    content = workbook(finish, A=[*rows, ["e", f"={formulas[1]}"]])
    content = replacing(content, b'"Pagar")</f>', b'"Pagar")</f><v>1</v>')
    lines, unread = read("a.xlsx", replacing(content, b'"Ver")</f>', b'"Ver")</f><v>2</v>'))
    assert lines[3:] == [
        "| a | Agendar (https://example.com/a) |",
        "| c | 1 (https://example.com/c) |",
        "| d |  |",
        "| e | 2 |",
    ]
    assert [part.partition(" of the sheet")[0] for part in unread] == [
        *("the links in cell B6", "the hidden row 3", "the hidden cell B5", "the comments on cell A2")
    ]


@pytest.mark.parametrize(
    ("lines", "shown"),
    [
        ("O reem-\nbolso sai", "O reembolso sai"),
        ("REEM-\nBOLSO", "REEMBOLSO"),
        ("a análi-\nse", "a análise"),
        ("a próte-\nse, e pode-\nse", "a prótese, e pode-se"),
        ("segunda-\nfeira", "segunda-feira"),
        ("couve-\n-flor", "couve-flor"),
        ("pagá-\nlo", "pagá-lo"),
        ("auxílio-doença, auxílio-\ndoença", "auxílio-doença, auxílio-doença"),
        ("www.example.com/meu-\nplano", "www.example.com/meu-plano"),
        ("Preço -\nconsulta, 10-\nvezes", "Preço -\nconsulta, 10-\nvezes"),
    ],
)
def test_a_pdfs_broken_words_are_joined(lines, shown):
    assert extract("a.pdf", pdf(lines)).pages == [shown]


def test_a_pdfs_links_follow_their_lines():
    writer, file = PdfWriter(io.BytesIO(pdf("Agende aqui\nPague aqui\nFim"))), io.BytesIO()
    writer.add_annotation(0, Link(rect=(50, 83, 80, 96), url="https://example.com/pagar"))
    writer.add_annotation(0, Link(rect=(50, 97, 80, 110), url="https://example.com/agenda"))
    writer.add_annotation(0, FreeText(rect=(10, 10, 80, 20), text="Novo preço"))
    writer.add_annotation(0, Text(rect=(10, 10, 20, 20), text="Rever"))
    writer.write(file)
    assert read("a.pdf", file.getvalue()) == (
        ["Agende aqui (https://example.com/agenda)", "Pague aqui (https://example.com/pagar)", "Fim", "Novo preço"],
        ["the comments on page 1"],
    )
